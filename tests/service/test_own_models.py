"""Bringing, mending, watching, carrying and serving a hospital's own models, over HTTP."""

import base64
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from scipy.special import expit, logit

from tests.support.api import expect
from tests.support.cohorts import data_file
from tests.support.monitoring import DIED, admissions
from tests.support.stepper import open_stepper

COHORT = admissions(800, fall=1.5, base=-0.8)
VENDOR = {"family": "score", "column": "vendor", "scale": "percent"}
ROWS = {"rows": [{"age": 70, "sex": "f", "vendor": 30, "points": 9}], "force": True}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("own")) as stepper:
        yield stepper


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(COHORT)["id"]


def run(api, path, body):
    return api.result(api.start(path, body))


def create(api, dataset, model, **question):
    return run(api, "/v1/models", {"dataset_id": dataset, "outcome": DIED, "model": model} | question)


def value(api, path, rows=ROWS):
    return expect(api.post(f"{path}/predictions", json=rows), 200)["predictions"][0]["value"]


def said(api, path):
    return {one["code"]: one["message"] for one in api.fetch(f"{path}/findings")["items"]}


def page(api, path):
    response = api.get(f"{path}/report")
    assert response.status_code == 200
    return response.text


@pytest.fixture(scope="module")
def vendor(api, dataset):
    return create(api, dataset, VENDOR)


@pytest.fixture(scope="module")
def fitted(api, dataset):
    return create(api, dataset, {"family": "logistic"}, features=["age", "sex"], folds=3)


def test_an_imported_model_is_externally_validated_and_watched(api, vendor):
    assert (vendor["origin"], vendor["sample_size"]) == ("imported", None)
    assert vendor["metrics"]["brier"]["value"] == pytest.approx(
        ((COHORT.vendor / 100 - COHORT.died) ** 2).mean()
    )
    asked = {
        "model_ids": [vendor["id"]],
        "over_time": {"column": "admitted", "period": "year"},
        "subgroups": ["sex"],
    }
    evaluation = run(api, "/v1/evaluations", asked)
    assert evaluation["models"][0]["drift"]["since"] == "2022"
    for path in (f"/v1/models/{vendor['id']}", f"/v1/evaluations/{evaluation['id']}"):
        assert "external validation" in said(api, path)["external_validation"]
        assert "out of fold" not in page(api, path).lower()
    assert "From 2022, observed / expected is" in said(api, path)["drift"]


def test_an_imported_model_is_compared_and_explained_beside_ours(api, vendor, fitted):
    ids = [vendor["id"], fitted["id"]]
    evaluation = run(api, "/v1/evaluations", {"model_ids": ids, "repeats": 1})
    assert evaluation["across_models"]["repeats"] == 1
    assert evaluation["across_models"]["differences"][0]["metrics"]["roc_auc"]["high"] < 0
    for method in ("partial_dependence", "permutation"):
        explanation = run(api, "/v1/explanations", {"model_ids": ids, "method": {"type": method}})
        assert "Nothing was fitted for Imported score" in page(api, f"/v1/explanations/{explanation['id']}")


def test_recalibrations_match_r(api):
    expected = json.loads(data_file("regressions.json").read_text())["recalibration"]
    dataset = api.upload(data_file(expected["file"]))["id"]
    model = {
        "family": "equation",
        "intercept": -5.5,
        "coefficients": {"age": 0.04, "ldl": 0.25, "tobacco": 0.1},
    }
    parent = create(api, dataset, model, outcome={"type": "binary", "column": "chd"})
    assert parent["metrics"]["observed_expected"]["value"] == pytest.approx(
        expected["observed_expected"], abs=1e-6
    )
    alone = [expected["intercept_alone"], 1]
    for method, (a, b) in {
        "intercept": alone,
        "slope": expected["intercept_and_slope"],
        "auto": alone,
    }.items():
        child = run(
            api, f"/v1/models/{parent['id']}/recalibrations", {"dataset_id": dataset, "method": method}
        )
        made = child["recalibration"]
        assert (child["origin"], child["parent_ids"]) == ("recalibrated", [parent["id"]])
        assert [made["intercept"], made["slope"]] == pytest.approx([a, b], abs=1e-6)
        assert list(made["deviances"].values()) == pytest.approx(expected["deviances"], abs=1e-6)
        risk = value(api, f"/v1/models/{child['id']}", {"rows": [{"age": 50, "ldl": 4, "tobacco": 5}]})
        assert risk == pytest.approx(expit(a + b * -2), abs=1e-6)
        assert child["metrics"]["log_loss"]["value"] > made["deviances"][made["chosen"]] / (2 * 462)


def test_a_recalibration_is_refitted_in_repeated_folds(api, dataset, vendor, fitted):
    asked = {"dataset_id": dataset, "method": "slope", "pool": True}
    children = [run(api, f"/v1/models/{parent['id']}/recalibrations", asked) for parent in (vendor, fitted)]
    made = children[0]["recalibration"]
    assert value(api, f"/v1/models/{children[0]['id']}") == pytest.approx(
        expit(made["intercept"] + made["slope"] * logit(0.3))
    )
    # On the patients that it was fitted to, a logistic regression's apparent slope is exactly 1.
    assert children[1]["recalibration"]["slope"] == pytest.approx(
        fitted["metrics"]["calibration_slope"]["value"]
    )
    ids = [vendor["id"], *(child["id"] for child in children)]
    evaluation = run(api, "/v1/evaluations", {"model_ids": ids, "repeats": 1})
    gap = evaluation["across_models"]["differences"][0]
    assert gap["refitted"]["brier"]["high"] < 0
    assert gap["refitted"]["brier"]["value"] != gap["metrics"]["brier"]["value"]
    assert "its parent’s log odds" in page(api, f"/v1/models/{children[0]['id']}")


@pytest.mark.parametrize("family", ["logistic", "gam", "points"])
def test_a_recalibrated_equation_is_written_out_with_its_new_risks(api, dataset, family):
    parent = create(api, dataset, {"family": family}, features=["age", "vendor"], folds=2)
    later = {"dataset_id": api.upload(admissions(300, seed=2, base=0.5))["id"], "method": "slope"}
    child = run(api, f"/v1/models/{parent['id']}/recalibrations", later)
    path = f"/v1/models/{child['id']}"
    equation = api.fetch(f"{path}/equation")
    with closing(sqlite3.connect(":memory:")) as connection:
        (risk,) = connection.execute(f"SELECT {equation['sql']} FROM (SELECT 70 age, 30 vendor)").fetchone()
    assert risk == pytest.approx(value(api, path), abs=1e-9)
    assert abs(risk - value(api, f"/v1/models/{parent['id']}")) > 0.01
    assert "The equation" in page(api, path)


def test_points_only_rank_until_they_are_recalibrated(api, dataset, vendor):
    points = create(api, dataset, VENDOR | {"column": "points", "scale": "points"})
    path = f"/v1/models/{points['id']}"
    assert {name for name, own in points["metrics"].items() if own["value"] is not None} == {"roc_auc"}
    assert set(said(api, path)) == {"external_validation", "points", "signal"}
    assert "Net benefit</h" not in page(api, path)
    assert value(api, path) == 9
    assert (
        api.post(f"{path}/predictions", json=ROWS, headers={"Accept": "application/fhir+json"}).status_code
        == 422
    )
    asked = {
        "model_ids": [points["id"], vendor["id"]],
        "subgroups": ["sex"],
        "over_time": {"column": "admitted", "period": "year"},
    }
    evaluation = run(api, "/v1/evaluations", asked)
    assert evaluation["across_models"]["differences"][0]["metrics"]["brier"]["value"] is None
    assert "calibration" not in evaluation["models"][0]["drift"]["tested"]
    assert "gives points" in page(api, f"/v1/evaluations/{evaluation['id']}")
    expect(api.post(f"{path}/recalibrations", json={"dataset_id": dataset, "method": "intercept"}), 422)
    child = run(api, f"{path}/recalibrations", {"dataset_id": dataset})
    assert child["metrics"]["observed_expected"]["value"] == pytest.approx(1, abs=0.02)


def test_an_equation_and_an_archive_carry_a_model_to_a_second_service(api, dataset, fitted, tmp_path):
    path = f"/v1/models/{fitted['id']}"
    specs = [
        {"family": "equation", **api.fetch(f"{path}/equation")},
        {"family": "archive", "content": base64.b64encode(api.get(f"{path}/archive").content).decode()},
    ]
    with open_stepper(tmp_path) as second:
        elsewhere = second.upload(admissions(200, seed=1))["id"]
        for spec in specs:
            there, here = create(second, elsewhere, spec), create(api, dataset, spec)
            assert value(second, f"/v1/models/{there['id']}") == pytest.approx(value(api, path), abs=1e-12)
            assert "external_validation" in said(second, f"/v1/models/{there['id']}")
            assert {"same_cohort", "external_validation"} & set(said(api, f"/v1/models/{here['id']}")) == {
                "same_cohort"
            }
    assert specs[1]["content"] not in json.dumps(there)


def test_an_alias_serves_its_target_keeps_its_history_and_protects_it(api, dataset, fitted):
    first, path = create(api, dataset, VENDOR), "/v1/aliases/sepsis"
    expect(api.post(f"{path}/predictions", json=ROWS), 404)
    expect(api.put(path, json={"target_id": dataset}), 422)
    for target in (first, first, fitted):
        alias = expect(api.put(path, json={"target_id": target["id"], "force": True}), 200)
        answer = expect(api.post(f"{path}/predictions", json=ROWS | {"threshold": 0.2}), 200)
        assert (answer["target_id"], answer["predictions"][0]["value"]) == (
            target["id"],
            value(api, f"/v1/models/{target['id']}"),
        )
        for doomed in (f"/v1/models/{target['id']}", f"/v1/datasets/{dataset}"):
            assert "'sepsis'" in expect(api.delete(doomed, params={"cascade": True}), 409)["detail"]
    assert [move["target_id"] for move in api.fetch(path)["history"]] == [fitted["id"], first["id"]]
    assert alias["warnings"][0]["columns"] == ["age", "sex"]
    assert [one["name"] for one in api.fetch("/v1/aliases")["items"]] == ["sepsis"]
    routes = {one["route"] for one in api.fetch("/v1/audit-events", resource_id=first["id"])["items"]}
    assert {"PUT /v1/aliases/{name}", "POST /v1/aliases/{name}/predictions"} <= routes
    assert api.delete(f"/v1/models/{first['id']}").status_code == api.delete(path).status_code == 204
    expect(api.get(path), 404)


def test_a_study_says_whether_its_consensus_beats_the_model_in_use(api):
    frame = admissions(240, base=0).assign(old=lambda own: np.roll(own.vendor, 1))
    dataset = api.upload(frame)["id"]
    old = create(api, api.upload(frame[:200])["id"], VENDOR | {"column": "old"})
    asked = {"features": ["points"], "folds": 2, "members": 1, "bootstraps": 0, "compare_with": [old["id"]]}
    study = run(api, "/v1/studies", {"dataset_id": dataset, "outcome": DIED} | asked)
    (finding,) = [one for one in study["findings"] if one["code"] == "compared_with"]
    assert finding["values"]["consensus_is_better"]
    assert "on 240 rows" in finding["message"]
    assert "external validation" in finding["message"]
    content = base64.b64encode(api.get(f"/v1/models/{study['consensus_model_id']}/archive").content).decode()
    carried = create(api, dataset, {"family": "archive", "content": content})
    assert value(api, f"/v1/models/{carried['id']}") == value(api, f"/v1/studies/{study['id']}")
    expect(api.put("/v1/aliases/ward", json={"target_id": study["id"], "force": True}), 200)
    assert value(api, "/v1/aliases/ward") == value(api, f"/v1/studies/{study['id']}")
