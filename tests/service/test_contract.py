"""The conventions that hold on every route: errors, idempotency, paging, deletion and limits."""

import csv
import io
import json

import pandas as pd
import pytest

from tests.support.api import expect
from tests.support.cohorts import FEATURES, OUTCOMES, clinic

COHORT = clinic(120).assign(everyone=1, rare=[1, 1] + [0] * 118)
PATIENT = dict.fromkeys(FEATURES) | {"age": 70}


def model_request(dataset, **changes):
    question = {"dataset_id": dataset["id"], "outcome": OUTCOMES["binary"], "features": FEATURES, "folds": 3}
    return question | {"model": {"family": "xgboost", "rounds": 5}} | changes


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(COHORT)


@pytest.fixture(scope="module")
def model(api, dataset):
    return api.run("/v1/models", model_request(dataset))


@pytest.mark.parametrize(
    ("changes", "pointer", "cause"),
    [
        ({"outcome": {"type": "binary", "column": "dead"}}, "/outcome/column", "no column 'dead'"),
        ({"outcome": {"type": "binary", "column": "everyone"}}, "/outcome/column", "only one class"),
        (
            {"outcome": {"type": "binary", "column": "rare"}},
            "/folds",
            "Too few patients with the event for 3 folds",
        ),
        ({"outcome": {"type": "binary", "column": "stage"}}, "/outcome/column", "has 3 values"),
        ({"outcome": {"type": "binary"}}, "/outcome/column", "Field required"),
        ({"outcome": OUTCOMES["time_to_event"] | {"competing": []}}, "/outcome/event", "Say what '2' means"),
        (
            {"outcome": OUTCOMES["time_to_event"] | {"horizon": 99}},
            "/outcome/horizon",
            "the longest follow-up",
        ),
        ({"features": ["age", "weight"]}, "/features/1", "no column 'weight'"),
        ({"features": ["age", "died"]}, "/features", "can't be a feature"),
        ({"fold": 3}, "/fold", "no such field"),
        ({"model": {"family": "xgboost", "rounds": 0}}, "/model/rounds", "greater than or equal to 1"),
        (
            {"model": {"family": "xgboost", "monotone": {"ward": "increasing"}}},
            "/model/monotone",
            "not a numeric",
        ),
        ({"model": {"family": "cox"}}, "/model", "'logistic'"),
    ],
)
def test_a_wrong_question_is_refused_before_any_job(api, dataset, changes, pointer, cause):
    response = api.post("/v1/models", json=model_request(dataset, **changes))
    problem = expect(response, 422)
    assert response.headers["content-type"] == "application/problem+json"
    assert set(problem) == {"type", "title", "status", "detail", "errors", "remedies"}
    assert problem["errors"][0]["pointer"] == pointer
    assert cause in problem["detail"]


@pytest.mark.parametrize(
    ("changes", "pointer", "cause"),
    [
        ({"trials": 5001}, "/trials", "PLURISK_MAX_TRIALS"),
        ({"metric": "rmse"}, "/metric", "'roc_auc'"),
        ({"families": ["xgboost", "trees"]}, "/families/1", "no family 'trees'"),
        ({"families": ["linear"]}, "/families/0", "doesn't fit a binary outcome"),
        ({"search_space": {"svm": {}}}, "/search_space", "not in families"),
        ({"search_space": {"xgboost": {"depth": 3}}}, "/search_space/xgboost/depth", "'max_depth'"),
        (
            {"search_space": {"xgboost": {"eta": {"low": 0.1, "high": 2}}}},
            "/search_space/xgboost/eta",
            "equal to 1",
        ),
        (
            {"search_space": {"xgboost": {"eta": {"low": 1, "high": 0.1}}}},
            "/search_space/xgboost/eta",
            "above high",
        ),
        ({"search_space": {"xgboost": {"eta": [0.1, 1]}}}, "/search_space/xgboost/eta", '"low"'),
        ({"families": ["ridge"], "monotone": {"age": "increasing"}}, "/monotone", "'xgboost'"),
    ],
)
def test_a_wrong_search_is_refused_before_any_job(api, dataset, changes, pointer, cause):
    problem = api.refusal(
        "/v1/rashomon-sets",
        {"dataset_id": dataset["id"], "outcome": OUTCOMES["binary"], "features": FEATURES} | changes,
    )
    assert problem["errors"][0]["pointer"] == pointer
    assert cause in problem["detail"]


def test_a_search_that_learns_nothing_fails_with_the_reason(api, dataset):
    body = model_request(dataset, trials=3, search_space={"xgboost": {"min_child_weight": 1000, "rounds": 5}})
    del body["model"]
    assert "learned anything" in api.failure(api.post("/v1/rashomon-sets", json=body))["detail"]


@pytest.mark.parametrize(
    ("file", "cause"), [(b"", "empty"), (b"a,b,c\n1,2,3\n4,5,6,7,8\n1,2,3\n", "Row 3 has 5 cells")]
)
def test_a_bad_file_gets_its_cause(service, file, cause):
    problem = service.api.failure(service.api.send_file(file))
    assert problem["status"] == 422
    assert cause in problem["detail"]


def test_a_multipart_upload_equals_a_raw_one(api, dataset):
    file = ("clinic.csv", COHORT.to_csv(index=False).encode())
    sent = api.result(expect(api.post("/v1/datasets", files={"file": file}), 202))
    assert (sent["name"], sent["sha256"], sent["columns"]) == (
        "clinic.csv",
        dataset["sha256"],
        dataset["columns"],
    )
    assert "'file'" in expect(api.post("/v1/datasets", files={"data": file}), 422)["detail"]


def test_an_idempotency_key_gives_the_same_job_for_the_same_request_only(service):
    api, once = service.api_for("idempotency"), {"Idempotency-Key": "upload"}
    file = COHORT.to_csv(index=False).encode()
    first, again = (api.post("/v1/datasets", content=file, headers=once) for _ in range(2))
    assert expect(first, 202)["id"] == expect(again, 202)["id"]
    assert first.headers["location"] == f"/v1/jobs/{first.json()['id']}"
    for other in ({"content": file + b"\n"}, {"content": file, "params": {"name": "b.csv"}}):
        assert "different request" in expect(api.post("/v1/datasets", headers=once, **other), 422)["detail"]
    expect(api.post("/v1/models", json=model_request(api.result(first.json())), headers=once), 422)
    assert (
        expect(service.api.post("/v1/datasets", content=file, headers=once), 202)["id"] != first.json()["id"]
    )


def test_pages_list_everything_once_newest_first(service):
    api = service.api_for("paging")
    ids = [api.upload(COHORT.head(5 + i))["id"] for i in range(3)]
    first = api.fetch("/v1/datasets", limit=2)
    api.upload(COHORT.head(4))
    second = api.fetch("/v1/datasets", limit=2, cursor=first["next_cursor"])
    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]
    assert second["next_cursor"] is None
    rows = api.fetch(f"/v1/datasets/{ids[0]}/rows", limit=3)
    rest = api.fetch(f"/v1/datasets/{ids[0]}/rows", cursor=rows["next_cursor"])
    assert [row["age"] for row in rows["items"] + rest["items"]] == COHORT["age"].head(5).tolist()
    for query in ({"cursor": "x"}, {"limit": 1001}, {"limt": 1}):
        expect(api.get("/v1/datasets", params=query), 422)


def test_deleting_what_others_need_takes_cascade(service):
    api = service.api
    dataset = api.upload(COHORT)
    model = api.run("/v1/models", model_request(dataset))
    explanation = api.run(
        "/v1/explanations", {"model_ids": [model["id"]], "method": {"type": "partial_dependence"}}
    )
    paths = [
        f"/v1/datasets/{dataset['id']}",
        f"/v1/models/{model['id']}",
        f"/v1/explanations/{explanation['id']}",
    ]
    api.answer(f"{paths[1]}/predictions", {"rows": [PATIENT], "force": True})

    assert model["id"] in expect(api.delete(paths[0]), 409)["detail"]
    assert [api.get(path).status_code for path in paths] == [200] * 3
    expect(api.delete(paths[0], params={"cascade": True}), 204)

    assert [api.get(path).status_code for path in paths] == [404] * 3
    api.refusal(f"{paths[1]}/predictions", {"rows": [PATIENT]}, 404)


def test_cancelling_ends_a_search_and_leaves_no_models(service):
    api = service.api_for("cancelling")
    body = model_request(api.upload(COHORT), trials=2000, search_space={"xgboost": {"rounds": 5}})
    del body["model"]
    job = api.start("/v1/rashomon-sets", body)
    while job["progress"]["done"] < 3:
        response = api.get(f"/v1/jobs/{job['id']}", params={"wait": 0.1})
        job = response.json()
    assert (job["status"], job["progress"]["stage"], response.headers["retry-after"]) == (
        "running",
        "search",
        "1",
    )
    assert job["progress"]["total"] > 2000
    expect(api.delete(f"/v1/jobs/{job['id']}"), 409)
    assert api.answer(f"/v1/jobs/{job['id']}/cancel", None)["status"] == "cancelled"
    assert api.fetch("/v1/models")["items"] == []
    expect(api.delete(f"/v1/jobs/{job['id']}"), 204)


def test_a_row_must_name_every_feature(api, model):
    path = f"/v1/models/{model['id']}/predictions"
    problem = api.refusal(path, {"rows": [PATIENT, {name: 1 for name in FEATURES if name != "smoker"}]})
    assert "'smoker'" in problem["detail"]
    assert problem["errors"][0]["pointer"].startswith("/rows/1")
    plain, padded = api.answer(path, {"rows": [PATIENT, PATIENT | {"bed": 7}], "force": True})["predictions"]
    assert plain == padded


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (json.dumps({"rows": [PATIENT] * 1001}), 422, "PLURISK_MAX_PREDICTION_ROWS"),
        (" " * 10_000_001, 413, "PLURISK_MAX_JSON_BYTES"),
        ("[" * 33 + "]" * 33, 413, "PLURISK_MAX_JSON_DEPTH"),
        ("[" * 50_000 + "]" * 50_000, 413, "PLURISK_MAX_JSON_DEPTH"),
        ('{"rows": [{"age": NaN}]}', 400, "send null"),
    ],
    ids=["rows", "bytes", "depth", "great depth", "nan"],
)
def test_a_body_past_a_limit_is_refused_by_name(api, model, content, status, cause):
    assert (
        cause in expect(api.post(f"/v1/models/{model['id']}/predictions", content=content), status)["detail"]
    )


def test_a_body_without_a_stated_length_is_limited_too(api, model):
    chunks = (b" " * 1_000_000 for _ in range(11))
    expect(api.post(f"/v1/models/{model['id']}/predictions", content=chunks), 413)


def test_a_csv_download_holds_every_row_and_no_formula(api, model):
    names = ["=1+1", "@SUM(A1)", "-2+3", "a;=cmd", "007", *(f"p{i}" for i in range(2095))]
    patients = pd.concat([COHORT] * 18).head(2100).assign(who=names)
    body = {"dataset_id": api.upload(patients)["id"], "patient_id": "who", "force": True}
    batch = api.run(f"/v1/models/{model['id']}/batch-predictions", body)
    path = f"/v1/batch-predictions/{batch['id']}"

    rows = list(
        csv.DictReader(io.StringIO(api.get(path, headers={"Accept": "text/csv"}).content.decode("utf-8-sig")))
    )

    assert [row["patient_id"] for row in rows[:5]] == ["'=1+1", "'@SUM(A1)", "'-2+3", "a;'=cmd", "007"]
    assert [int(row["row"]) for row in rows] == list(range(2100))
    across_pages = api.fetch(path, cursor=990, limit=20)["items"]
    assert [(one["patient_id"], one["value"]) for one in across_pages] == [
        (row["patient_id"], float(row["value"])) for row in rows[990:1010]
    ]


def test_a_result_says_how_to_get_it_again(api, dataset, model):
    provenance = model["provenance"]
    assert provenance["data"] == [{"dataset_id": dataset["id"], "sha256": dataset["sha256"]}]
    assert {"plurisk", "xgboost", "numpy"} <= set(provenance["versions"])
    assert api.run("/v1/models", provenance["request"])["metrics"] == model["metrics"]


def test_unknown_routes_and_methods_are_problems_too(api):
    assert expect(api.get("/v1/cohorts"), 404)["type"].endswith("not-found")
    response = api.put("/v1/datasets")
    assert (expect(response, 405)["status"], response.headers["allow"]) == (405, "GET, HEAD, POST")


def test_a_second_cohort_is_read_with_the_training_files_codes_for_missing(api):
    coded = COHORT.fillna({"Na [mmol/L]": -99})
    model = api.run(
        "/v1/models", model_request(api.upload(coded, missing="-99"), model={"family": "logistic"})
    )
    answers = []
    for second in (api.upload(coded.head(100)), api.upload(COHORT.head(100))):
        body = {"dataset_id": second["id"]}
        judged = api.run("/v1/evaluations", body | {"model_ids": [model["id"]], "keep_training_rows": True})[
            "models"
        ][0]["metrics"]
        answers.append((judged, api.run(f"/v1/models/{model['id']}/batch-predictions", body)["items"]))
    assert answers[0] == answers[1]
