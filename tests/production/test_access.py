"""Every route of the OpenAPI document, with each kind of key."""

import json
import re
from contextlib import closing

import httpx
import pytest

from tests.production.studies import SLOW, Furnished, cancel, ids_in
from tests.support.api import Api

OPEN = {"/health/live", "/health/ready", "/metrics"}
PREDICTORS = ("models", "rashomon-sets", "studies")
REPORTED = (*PREDICTORS, "alternatives", "explanations", "evaluations")
RESULTS = (*REPORTED, "datasets", "reviews", "batch-predictions")


def each(line, words):
    return [line.replace("*", word) for word in words]


# Each role may call its own routes and those above them. `rows` is a read key with --rows.
LEAST_ROLE = {
    "predict": [
        *each("POST /v1/aliases/{name}/*", ["predictions", "explanations"]),
        "GET /v1/aliases/{name}/features",
    ],
    "read": [
        *each(
            "GET /v1/*", [*RESULTS, "jobs", "aliases", "aliases/{name}", "audit-events", "key", "demo-cohort"]
        ),
        *each("GET /v1/*/{id}", [*REPORTED, "datasets", "reviews", "jobs"]),
        *each("GET /v1/*/{id}/dependents", RESULTS),
        *each("GET /v1/*/{id}/report", REPORTED),
        *each("GET /v1/*/{id}/findings", REPORTED),
        *each("GET /v1/datasets/{id}/*", ["summary", "distributions"]),
        *each("GET /v1/models/{id}/*", ["features", "equation", "archive"]),
        *each("GET /v1/aliases/{name}/*", ["monitor", "monitor/report"]),
        "GET /v1/rashomon-sets/{id}/multiplicity",
        *each("POST /v1/*/{id}/predictions", PREDICTORS),
        *each("POST /v1/*/{id}/explanations", ["models", "studies"]),
        "POST /v1/sample-sizes",
    ],
    "rows": [
        "GET /v1/datasets/{id}/rows",
        "GET /v1/batch-predictions/{id}",
        *each("POST /v1/*/{id}/batch-predictions", PREDICTORS),
        "POST /v1/aliases/{name}/batch-predictions",
        *each("POST /v1/*", ["study-checks", "extraction-checks", "datasets/{id}/selections"]),
        "GET /v1/aliases/{name}/log",
    ],
    "write": [
        *each("POST /v1/*", [*PREDICTORS, "datasets", "extractions", "explanations", "evaluations"]),
        *each("PATCH /v1/*/{id}", RESULTS),
        *each("DELETE /v1/*/{id}", [*RESULTS, "jobs"]),
        *each("POST /v1/rashomon-sets/{id}/*", ["cuts", "consensus", "reviews"]),
        "POST /v1/datasets/{id}/aggregations",
        "POST /v1/models/{id}/recalibrations",
        *each("POST /v1/studies/{id}/*", ["alternatives", "reviews", "revisions"]),
        "POST /v1/jobs/{id}/cancel",  # of another's job
        *each("* /v1/aliases/{name}", ["PUT", "DELETE"]),
        *each("POST /v1/aliases/{name}/*", ["undo", "outcomes", "datasets"]),
        "DELETE /v1/aliases/{name}/log",
    ],
}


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


def test_every_route_answers_each_role_as_the_table_says(stack, hospital, routes):
    least = {tuple(line.split()): role for role, lines in LEAST_ROLE.items() for line in lines}
    assert set(routes) == set(least), "Say in LEAST_ROLE who may call it."
    keys = {
        "stranger": stack.api_for("hospital", "predict", aliases=["another"]),
        "predict": stack.api_for("hospital", "predict", aliases=[hospital.alias]),
        "read": stack.api_for("hospital", "read"),
        "rows": stack.api_for("hospital", "read", rows=True),
        "write": stack.api_for("hospital"),
    }
    for rank, (role, api) in enumerate(keys.items()):
        for method, route in routes:
            if least[method, route] == role == "write":
                # These would change the furniture. A write key gets past the guard, to a fault of its own.
                answer = api.request(
                    method, re.sub(r"{\w+}", "nothing", route), params={"no": 1}, json={"no": 1}
                )
                assert answer.status_code in (404, 422), (method, route)
            else:
                allowed = rank >= [*keys].index(least[method, route])
                answer = hospital.call(api, method, route)
                assert answer.status_code in ((200, 202) if allowed else (403,)), (role, method, route)
        api.close()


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
