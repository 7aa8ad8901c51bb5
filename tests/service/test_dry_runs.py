"""Looking before acting: at a dataset's columns, at a study's question, and at what a deletion would take."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.support.api import expect
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.stepper import open_stepper

COHORT = clinic(300).assign(
    record_id=np.arange(1000, 1300),
    admitted=pd.date_range("2020-01-01", periods=300),
    copied=lambda rows: rows["died"] + rows["noise"] / 100,
)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("dry-runs")) as stepper:
        yield stepper


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(COHORT)


def check(api, dataset, **question):
    request = {"dataset_id": dataset["id"], "outcome": OUTCOMES["binary"]} | question
    return expect(api.post("/v1/study-checks", json=request), 200)


def test_a_key_learns_what_it_may_do_and_the_demo_cohort_is_scikit_learns(api):
    assert api.fetch("/v1/key").items() >= {"workspace": "default", "role": "write"}.items()
    demo = pd.read_csv(io.StringIO(api.get("/v1/demo-cohort").text))
    assert demo["diagnosis"].value_counts().to_dict() == {"benign": 357, "malignant": 212}


def test_distributions_count_what_pandas_counts(api, dataset):
    path = f"/v1/datasets/{dataset['id']}/distributions"
    columns = {column["name"]: column for column in api.fetch(path)["items"]}
    assert list(columns) == list(COHORT)
    for name in ("ward", "status"):
        counts = {level["level"]: level["count"] for level in columns[name]["levels"]}
        assert counts == COHORT[name].dropna().astype(str).value_counts().to_dict()
    sodium, numbers = COHORT["Na [mmol/L]"].dropna(), columns["Na [mmol/L]"]["numbers"]
    histogram = numbers.pop("histogram")
    assert numbers == {"lowest": sodium.min(), "median": sodium.median(), "highest": sodium.max()}
    assert sum(histogram["counts"]) == sodium.between(histogram["start"], histogram["end"]).sum()
    assert sum(histogram["counts"]) + histogram["below"] + histogram["above"] == len(sodium)
    assert columns["admitted"]["dates"] == ["2020-01-01", "2020-10-26"]
    assert (columns["record_id"]["identifier"], columns["record_id"]["numbers"]) == (True, None)
    page = api.fetch(path, columns=["stay", "age"], limit=1, cursor="1")
    assert (page["items"], page["next_cursor"]) == ([columns["age"]], None)


def test_a_check_names_leaks_and_identifiers_and_starts_nothing(api, dataset, monkeypatch):
    jobs, refusal = api.fetch("/v1/jobs"), check(api, dataset)["refusal"]
    assert {doubt["code"]: doubt["columns"] for doubt in refusal["doubts"]} == {
        "possible_leak": ["copied"],
        "follow_up_as_feature": ["years"],
    }
    cohort = check(api, dataset, **refusal["remedies"][0]["options"])["cohort"]
    assert {notice["code"]: notice["columns"] for notice in cohort["warnings"]}["identifier"] == ["record_id"]
    assert (cohort["rows_used"], cohort["events"]) == (300, COHORT["died"].sum())
    assert cohort["question"]["outcome"]["positive"] == "1"
    assert api.fetch("/v1/jobs") == jobs
    monkeypatch.setattr("plurisk_api.access.MOST_SCREENED_CELLS", 1000)
    assert (cohort["screened"], check(api, dataset)["cohort"]["screened"]) == (True, False)


@pytest.mark.parametrize(
    "change", [{"outcome": OUTCOMES["time_to_event"] | {"competing": []}}, {"threshold": 20}]
)
def test_a_check_gives_the_studys_own_refusal(api, dataset, change):
    request = {"dataset_id": dataset["id"], "outcome": OUTCOMES["binary"]} | change
    refusal = expect(api.post("/v1/studies", json=request), 422)
    assert check(api, dataset, **change) == {"refusal": refusal, "cohort": None}


def test_a_preview_names_just_what_a_deletion_takes(api):
    dataset = api.upload(COHORT.head(200))
    request = {"dataset_id": dataset["id"], "outcome": OUTCOMES["binary"], "features": FEATURES}
    model = api.result(api.start("/v1/models", request | {"model": {"family": "logistic"}, "name": "Plain"}))
    waiting = api.start("/v1/evaluations", {"model_ids": [model["id"]]})
    api.put("/v1/aliases/ward", json={"target_id": model["id"], "force": True})
    path = f"/v1/datasets/{dataset['id']}"
    preview = api.get(f"{path}/dependents")
    made = [{"id": model["id"], "kind": "model", "name": "Plain"}]
    assert preview.json() == {
        "results": made,
        "job_ids": [waiting["id"]],
        "aliases": ["ward"],
        "other_readings": [],
    }
    assert "etag" not in preview.headers
    api.delete("/v1/aliases/ward")
    expect(api.delete(path, params={"cascade": True}), 204)
    assert api.fetch(f"/v1/jobs/{waiting['id']}")["status"] == "cancelled"
    expect(api.get(f"/v1/models/{model['id']}/dependents"), 404)


def test_a_new_name_shows_in_fetches_and_lists_and_spoils_a_held_copy(api):
    dataset = api.upload(COHORT.head(50))
    path = f"/v1/datasets/{dataset['id']}"
    held = {"If-None-Match": api.get(path).headers["etag"]}
    expect(api.patch(path, json={"name": "März <b>"}), 204)
    assert expect(api.get(path, headers=held), 200) == dataset | {"name": "März <b>"}
    assert [(one["id"], one["name"]) for one in api.fetch("/v1/datasets", name="März <b>")["items"]] == [
        (dataset["id"], "März <b>")
    ]
    for name in ("", "two\nlines", None):
        expect(api.patch(path, json={"name": name}), 422)
