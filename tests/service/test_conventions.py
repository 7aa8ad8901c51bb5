"""What client systems expect of every result and list."""

import threading
from concurrent.futures import ThreadPoolExecutor

import orjson
import pandas as pd
import pytest
from sqlalchemy import func, select, update

from plurisk.jobs.removal import forget_old
from plurisk.store import keys, paging
from plurisk.store.tables import AuditRow, StepRow, StepTimeRow
from plurisk_api import pages, reporting
from tests.production.studies import COHORT, ROWS, model_request
from tests.support.api import expect
from tests.support.processes import wait_for
from tests.support.stepper import open_stepper

ORIGIN = "https://ward.example.org"
LOGISTIC = {"family": "logistic"}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(
        tmp_path_factory.mktemp("conventions"), cors_origins=f"{ORIGIN}/, http://a.test"
    ) as api:
        api.dataset = api.result(expect(api.send_file(COHORT, name="2026", label=["site:north", "raw"]), 202))
        api.asked = model_request(
            api.dataset, model=LOGISTIC, name="Sepsis", labels={"ward": "icu", "v": "2"}
        )
        api.model = api.result(api.start("/v1/models", api.asked))
        yield api


def key_for(api, workspace="default", role="write", **grants):
    with api.backend.database.write() as session:
        key_id, key = keys.create(session, workspace, role, **grants)
    return key_id, {"Authorization": f"Bearer {key}"}


def ids(api, path, **query):
    return [one["id"] for one in api.fetch(path, **query)["items"]]


def test_results_and_their_jobs_are_found_by_name_label_dataset_and_time(api):
    model, dataset = api.model, api.dataset
    assert (model["name"], model["labels"]) == ("Sepsis", {"ward": "icu", "v": "2"})
    assert dataset["labels"] == {"site": "north", "raw": ""}
    other = api.upload(COHORT)
    later = api.result(api.start("/v1/models", model_request(other, model=LOGISTIC, labels=["ward:day"])))
    assert (later["name"], later["labels"]) == (None, ["ward:day"])

    for query, found in [
        ({"name": "Sepsis"}, [model]),
        ({"label": "ward"}, [later, model]),
        ({"label": ["ward:icu", "v=2"]}, [model]),
        ({"label": ["ward:icu", "v=3"]}, []),
        ({"label": "WARD"}, []),
        ({"label": "%"}, []),
        ({"dataset_id": other["id"]}, [later]),
    ]:
        assert ids(api, "/v1/models", **query) == [one["id"] for one in found], query
        assert ids(api, "/v1/jobs", kind="model", **query) == [one["job_id"] for one in found], query
    assert ids(api, "/v1/models", created_after=model["created_at"]) == [later["id"]]
    assert ids(api, "/v1/datasets", label="site=north") == [dataset["id"]]
    first = api.fetch(f"/v1/jobs/{model['job_id']}")
    assert ids(api, "/v1/jobs", created_after=first["created_at"]) == [later["job_id"], other["job_id"]]
    expect(api.get("/v1/models", params={"name": "a\0b"}), 422)


def test_a_job_shows_its_dataset_and_its_request_without_patients(api):
    job = api.fetch(f"/v1/jobs/{api.model['job_id']}")
    assert (job["dataset_id"], job["request"]) == (api.dataset["id"], api.asked)
    asked = {"model_ids": [api.model["id"]], "method": {"type": "ceteris_paribus"}, "name": "One patient"}
    job = api.start("/v1/explanations", asked | {"method": asked["method"] | {"rows": ROWS}})
    assert (job["dataset_id"], job["request"], job["name"]) == (api.dataset["id"], asked, "One patient")
    expect(api.post(f"/v1/jobs/{job['id']}/cancel"), 200)


def test_a_repeat_after_the_results_deletion_says_so(api):
    headers = {"Idempotency-Key": "again"}
    request = model_request(api.dataset, model=LOGISTIC, name="Short-lived")
    model = api.result(api.start("/v1/models", request, **headers))
    expect(api.delete(f"/v1/models/{model['id']}"), 204)
    assert (
        "has since been deleted"
        in expect(api.post("/v1/models", json=request, headers=headers), 409)["detail"]
    )
    job = api.fetch(f"/v1/jobs/{model['job_id']}")
    assert (job["result_deleted"], job["request"], job["name"]) == (True, None, None)


def test_etags_head_and_compression(api):
    path = f"/v1/models/{api.model['id']}"
    whole, head = api.get(path), api.head(path)
    assert whole.headers["content-encoding"] == "gzip"
    assert (head.status_code, head.content, head.headers["etag"]) == (200, b"", whole.headers["etag"])
    held = {"If-None-Match": f'"other", {whole.headers["etag"]}'}
    again = api.get(path, headers=held)
    assert (again.status_code, again.content, again.headers["etag"]) == (304, b"", whole.headers["etag"])
    assert api.get(path, headers=held | key_for(api, "another")[1]).status_code == 404
    assert api.get(f"{path}/findings", headers=held).status_code == 200
    assert api.get(f"/v1/datasets/{api.model['id']}", headers={"If-None-Match": "*"}).status_code == 404
    assert "etag" not in {
        **api.get("/v1/models").headers,
        **api.get(f"/v1/jobs/{api.model['job_id']}").headers,
    }
    assert api.head("/health/live").status_code == 200


def test_only_the_listed_origins_may_call_from_a_browser(api):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    allowed = "access-control-allow-origin"
    assert api.options("/v1/models", headers=asking | {"Origin": ORIGIN}).headers[allowed] == ORIGIN
    assert api.get("/v1/models/none", headers={"Origin": ORIGIN}).headers[allowed] == ORIGIN
    exposed = api.get("/v1/models", headers={"Origin": ORIGIN}).headers["access-control-expose-headers"]
    assert "Plurisk-Target-Id" in exposed
    assert allowed not in api.get("/v1/models", headers={"Origin": "https://else.example.org"}).headers


def test_pages_are_bounded_by_size_and_lose_nothing(api, monkeypatch):
    notes = [f"note {row} " + "x" * (3000 if row == 7 else 40 * row) for row in range(30)]
    path = f"/v1/datasets/{api.upload(pd.DataFrame({'n': range(30), 'note': notes}))['id']}/rows"
    whole = {route: api.fetch(route)["items"] for route in (path, "/v1/models", "/v1/jobs")}
    monkeypatch.setattr(pages, "PAGE_BYTES", 2000)
    monkeypatch.setattr(paging, "PAGE_BYTES", 300)
    for route, items in whole.items():
        found = [api.fetch(route)]
        while cursor := found[-1]["next_cursor"]:
            found.append(api.fetch(route, cursor=cursor))
        assert [item for page in found for item in page["items"]] == items
        assert len(found) > 1 or len(items) == 1
        if route == path:
            assert all(len(page["items"]) == 1 or len(orjson.dumps(page)) < 2050 for page in found)


def test_a_report_is_drawn_once_however_many_ask_at_once(api, monkeypatch):
    drawn, render = [], reporting.render
    monkeypatch.setattr(reporting, "render", lambda report: drawn.append(report) or render(report))

    def fetch(number):
        coding = {"Accept-Encoding": "gzip" if number % 2 else "identity"}
        return api.get(f"/v1/models/{api.model['id']}/report", headers=coding).text

    with ThreadPoolExecutor(6) as pool:
        (page,) = set(pool.map(fetch, range(6)))
    assert ("vegaEmbed" in page, len(drawn)) == (True, 1)


@pytest.mark.parametrize(
    ("wish", "packed"),
    [
        ("br, GZIP;q=0.5", True),
        ("gzip;q=0", False),
        ("deflate, gzip ; q=0.000", False),
        ("identity, gzip;q=0.5", False),
        ("notgzip", False),
    ],
)
def test_gzip_is_only_for_those_who_want_it(api, wish, packed):
    for path in "", "/report":
        answer = api.get(f"/v1/models/{api.model['id']}{path}", headers={"Accept-Encoding": wish})
        assert (answer.status_code, "content-encoding" in answer.headers) == (200, packed)


def test_a_heavy_request_holds_up_its_own_kind_and_no_prediction(api, monkeypatch):
    entered, free, render = [], threading.Event(), reporting.render
    monkeypatch.setattr(
        reporting, "render", lambda page: entered.append(1) or (free.wait(60) and render(page))
    )
    path = f"/v1/models/{api.model['id']}"
    with ThreadPoolExecutor(45) as pool:  # more than the API has threads
        reports = [pool.submit(api.get, f"{path}/report?held") for _ in range(45)]
        wait_for(lambda: entered, "a report")
        expect(api.post(f"{path}/predictions", json={"rows": ROWS, "force": True}), 200)
        assert (len(entered), any(one.done() for one in reports)) == (1, False)
        free.set()


def test_a_read_key_cancels_only_its_own_jobs(api):
    (_, mine), (_, other) = (key_for(api, role="read", rows=True) for _ in range(2))
    path = f"/v1/models/{api.model['id']}/batch-predictions"
    cancel = (
        f"/v1/jobs/{api.start(path, {'dataset_id': api.dataset['id'], 'force': True}, **mine)['id']}/cancel"
    )
    expect(api.post(cancel, headers=other), 403)
    assert expect(api.post(cancel, headers=mine), 200)["status"] == "cancelled"


def test_a_long_poll_ends_with_its_job_or_its_key(api):
    job, (key_id, headers) = api.start("/v1/models", api.asked | {"name": None}), key_for(api)
    path = f"/v1/jobs/{job['id']}?wait=100"
    with ThreadPoolExecutor(2) as pool:
        revoked, kept = pool.submit(api.get, path, headers=headers), pool.submit(api.get, path)
        wait_for(lambda: len(api.backend.polls._open) == 2, "both polls")
        with api.backend.database.write() as session:
            keys.revoke(session, key_id)
        expect(revoked.result(50), 401)
        assert not kept.done()
        api.post(f"/v1/jobs/{job['id']}/cancel")
        assert expect(kept.result(50), 200)["status"] == "cancelled"


def test_a_full_workspace_is_refused_until_it_deletes(tmp_path):
    size = len(COHORT.to_csv(index=False))
    with open_stepper(tmp_path, max_workspace_bytes=size + 100) as api:
        dataset = api.upload(COHORT)
        assert "PLURISK_MAX_WORKSPACE_BYTES" in expect(api.send_file(COHORT), 422)["detail"]
        other = key_for(api, "another")[1]
        expect(api.post("/v1/datasets", content=COHORT.to_csv(index=False), headers=other), 202)
        expect(api.delete(f"/v1/datasets/{dataset['id']}"), 204)
        expect(api.send_file(COHORT), 202)


def test_old_events_and_timings_are_forgotten(api):
    def count(table):
        with api.backend.database.read() as session:
            return session.scalar(select(func.count()).select_from(table))

    backend, events = api.backend, count(AuditRow)
    with backend.database.write() as session:
        first = select(AuditRow.id).order_by(AuditRow.id).limit(2)
        session.execute(update(AuditRow).where(AuditRow.id.in_(first)).values(created_at=1))
        session.execute(update(StepTimeRow).values(finished_at=1))
    forget_old(backend.settings, backend.database)
    assert (count(AuditRow), count(StepTimeRow), count(StepRow)) == (events, 0, 0)
    forget_old(backend.settings.model_copy(update={"audit_retention_days": 30}), backend.database)
    assert count(AuditRow) == events - 2
