"""The interactive docs: they need no network, and every example in them works."""

import json

import pytest
from playwright.sync_api import expect as expect_page
from playwright.sync_api import sync_playwright

from tests.support.api import expect
from tests.support.servers import program
from tests.support.service import KEY

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def requests(api):
    """By method and path, the media type and the examples of each request that has a body."""
    paths = api.fetch("/openapi.json")["paths"].items()
    bodies = {(method, path): one.get("requestBody") for path, own in paths for method, one in own.items()}
    found = {route: next(iter(body["content"].items())) for route, body in bodies.items() if body}
    return dict(sorted(found.items(), key=lambda item: item[0][0] == "patch"))  # renaming needs results


def test_every_example_works(api, requests):
    assert [path for path, (_, content) in requests.items() if not content.get("examples")] == []
    ids, sent = {}, 0
    for (method, path), (media_type, content) in requests.items():
        for name, example in content["examples"].items():
            body = example["value"] if media_type == "text/csv" else json.dumps(example["value"])
            for placeholder in ("ds_1", "mdl_1", "set_1"):
                body = body.replace(f'"{placeholder}"', json.dumps(ids.get(placeholder)))
            body = body.replace('"ds_2"', json.dumps(ids.get("measurements")))
            subject = {"datasets": "measurements", "models": "mdl_1", "rashomon-sets": "set_1"}
            subject_id = ids.get((subject | {"studies": "study"}).get(path.split("/")[2]))
            if method == "patch":
                subject_id = api.fetch(path.removesuffix("/{id}"))["items"][0]["id"]
            url = path.format(id=subject_id, name="example")
            accept = "application/fhir+json" if name == "fhir" else "application/json"
            headers = {"Content-Type": media_type, "Accept": accept}
            if path.endswith("/undo"):
                expect(api.delete(url.removesuffix("/undo")), 204)
            if name == "logged":
                expect(api.put(url.removesuffix("/predictions"), json={"log": True}), 200)
            response = api.request(method, url, content=body, headers=headers)
            if path.endswith("/predictions"):
                assert len(expect(response, 200)["entry" if name == "fhir" else "predictions"]) == 2
            elif method == "patch":
                expect(response, 204)
            elif method == "put" or path.endswith(
                ("sample-sizes", "-checks", "selections", "}/explanations", "undo", "outcomes")
            ):
                assert expect(response, 200)
            else:
                made = api.result(expect(response, 202))["id"]
                ids["study" if path == "/v1/studies" else name] = made
                ids.setdefault(f"{made.partition('_')[0]}_1", made)
            sent += 1
    assert sent > len(requests) >= 12


def test_a_cohort_is_uploaded_and_a_report_saved_with_no_outside_request(embedded, requests, tmp_path):
    outside, errors = [], []

    def only_the_service(route):
        if route.request.url.startswith(f"{embedded.url}/"):
            return route.continue_()
        outside.append(route.request.url)
        return route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1200, "height": 1500})
        page.set_default_timeout(120_000)
        page.route("**/*", only_the_service)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(f"{embedded.url}/docs")
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".auth-container input").fill(KEY)
        page.locator(".auth-btn-wrapper .authorize").click()
        page.locator(".auth-btn-wrapper .btn-done").click()
        page.locator("#operations-Datasets-upload_dataset .opblock-summary-control").click()
        expect_page(page.locator("textarea")).to_contain_text("patient,age,sex", timeout=120_000)
        with page.expect_response("**/v1/datasets*") as answer:
            page.get_by_role("button", name="Execute").click()
        job = answer.value.json()
        page.evaluate("scrollTo(0, 0)")
        page.screenshot(path=tmp_path / "docs.png")
        assert page.locator(".errors-wrapper").count() == 0

        dataset = embedded.api.result(job)
        question = requests["post", "/v1/models"][1]["examples"]
        model = embedded.api.run(
            "/v1/models", next(iter(question.values()))["value"] | {"dataset_id": dataset["id"]}
        )
        page.goto(f"{embedded.url}/docs#/Models/get_model_report")
        page.reload()
        report = page.locator("#operations-Models-get_model_report")
        report.get_by_placeholder("id").fill(model["id"])
        report.get_by_role("button", name="Execute").click()
        with page.expect_download() as saved:
            report.get_by_role("link", name="Download file").click()
        assert saved.value.suggested_filename == f"{model['id']}.html"
        assert "Model card" in saved.value.path().read_text(encoding="utf-8")
        browser.close()

    assert (outside, errors) == ([], [])
    assert (dataset["row_count"], dataset["warnings"]) == (150, [])
