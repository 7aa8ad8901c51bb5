"""Every route of the OpenAPI document, with each kind of key."""

import json
from contextlib import closing

import httpx
import pytest

from tests.production.studies import SLOW, Furnished, cancel, ids_in
from tests.support.api import Api

OPEN = {"/health/live", "/health/ready", "/metrics"}
OPEN_TO_READERS = ("predictions", "sample-sizes", "study-checks", "}/explanations")


@pytest.fixture(scope="module")
def document(bare_stack):
    return bare_stack.api.fetch("/openapi.json")


@pytest.fixture(scope="module")
def routes(document):
    found = [(method.upper(), path) for path, methods in document["paths"].items() for method in methods]
    assert {path for _, path in found if not path.startswith("/v1/")} == OPEN
    return [(method, path) for method, path in found if path not in OPEN]


@pytest.fixture(scope="module")
def neighbour(bare_stack):
    bare_stack.worker()
    with closing(bare_stack.api_for("neighbour")) as api:
        yield Furnished(api)


def test_without_a_valid_key_only_the_open_routes_answer(stack, hospital, routes):
    with httpx.Client(base_url=stack.url, trust_env=False) as nobody, closing(Api(stack.url, "x")) as wrong:
        for client in (nobody, wrong):
            for method, route in routes:
                answer = client.request(method, hospital.path(route))
                assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer"), route
        for path in [*OPEN, "/docs", "/openapi.json"]:
            answer = nobody.get(path)
            assert (answer.status_code, ids_in(answer.text) & set(hospital.ids.values())) == (200, set())


def test_a_read_key_fetches_and_predicts_and_no_more(stack, hospital, routes):
    with closing(stack.api_for("hospital", "read")) as reader:
        for method, route in routes:
            answer = hospital.call(reader, method, route)
            allowed = method == "GET" or route.endswith(OPEN_TO_READERS)
            assert answer.status_code in ((200, 202) if allowed else (403,)), (method, route)


def test_another_workspace_sees_nothing_by_path_or_in_lists(stack, hospital, neighbour, routes):
    for method, route in routes:
        if "{id}" in route:
            body = neighbour.body(method, route)
            answer = neighbour.api.request(method, hospital.path(route), json=body)
            unknown = hospital.id_for(route)[:-8] + "0" * 8
            nothing = neighbour.api.request(method, route.replace("{id}", unknown), json=body)
            assert answer.status_code == 404, (method, route)
            assert answer.text.replace(hospital.id_for(route), unknown) == nothing.text
        elif "{name}" in route:
            if method != "PUT":
                answer = neighbour.api.request(
                    method, hospital.path(route), json=neighbour.body(method, route)
                )
                assert answer.status_code == 404, (method, route)
        elif method == "GET" and route != "/v1/demo-cohort":
            hospital.id_for(route) if route in SLOW else hospital.path(route)
            theirs, ours = (ids_in(one.api.get(route).text) for one in (hospital, neighbour))
            assert theirs
            assert not theirs & ours, route


def test_another_workspaces_ids_in_a_body_are_not_found(stack, hospital, neighbour, routes, document):
    foreign_target = hospital.body("PUT", "/v1/aliases/{name}")
    assert neighbour.api.put("/v1/aliases/taken", json=foreign_target).status_code == 404
    for route in (route for method, route in routes if method == "POST"):
        tried = set()
        for own, foreign in zip(neighbour.examples[route], hospital.examples[route], strict=True):
            for field in [field for field in own or () if ids_in(json.dumps(own[field]))]:
                # In a list, only the last id is foreign.
                value = [*own[field][:-1], foreign[field][-1]] if field.endswith("_ids") else foreign[field]
                (fault,) = neighbour.api.refusal(neighbour.path(route), own | {field: value}, 404)["errors"]
                assert fault["pointer"].startswith(f"/{field}")
                tried.add(field)
            if own and "job_" in (answer := neighbour.api.post(neighbour.path(route), json=own)).text:
                cancel(neighbour.api, answer.json())
            assert own is None or answer.is_success, route
        assert tried >= id_fields(document, route), f"Add an example for {route} to Furnished."


def id_fields(document, route):
    content = document["paths"][route]["post"].get("requestBody", {}).get("content", {})
    if "application/json" not in content:
        return set()
    schema = document["components"]["schemas"][content["application/json"]["schema"]["$ref"].split("/")[-1]]
    return {name for name in schema["properties"] if name.endswith(("_id", "_ids"))} - {"patient_id"}


def test_an_idempotency_key_belongs_to_its_workspace(stack, hospital, neighbour):
    route, key = "/v1/rashomon-sets/{id}/reviews", {"Idempotency-Key": "shared"}
    jobs = [one.api.start(one.path(route), one.examples[route][0], **key) for one in (hospital, neighbour)]
    assert jobs[0]["id"] != jobs[1]["id"]
