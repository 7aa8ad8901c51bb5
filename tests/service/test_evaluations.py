"""Validating models and choosing among them, through the service."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from tests.support.cohorts import FEATURES, OUTCOMES, clinic, data_file

SECOND = clinic(300, seed=1).assign(age=lambda frame: frame.age + 15)
QUICK = {"xgboost": {"rounds": 25, "eta": 0.3, "min_child_weight": 1, "reg_alpha": 0, "colsample_bytree": 1}}
BOTH_RISE = {"expectations": [{"feature": name, "shape": "increasing"} for name in ("age", "noise")]}


def fit(api, file, outcome, family="logistic", **question):
    request = {"dataset_id": api.upload(file)["id"], "outcome": outcome, "model": {"family": family}}
    return api.run("/v1/models", request | question)


def warned(result):
    return {notice["code"]: notice["columns"] for notice in result["warnings"]}


@pytest.fixture(scope="module")
def search(api):
    question = {"dataset_id": api.upload(clinic())["id"], "outcome": OUTCOMES["binary"], "features": FEATURES}
    return question | {"trials": 6, "folds": 3, "keep": {"rule": "top", "count": 3}, "search_space": QUICK}


@pytest.fixture(scope="module")
def found(api, search):
    return api.run("/v1/rashomon-sets", search)


@pytest.fixture(scope="module")
def second(api):
    return api.upload(SECOND)["id"]


@pytest.fixture(scope="module")
def risks(api, found):
    """Each member's served risks for the second cohort."""
    body = {"rows": json.loads(SECOND.to_json(orient="records")), "force": True}
    answers = [api.answer(f"/v1/models/{m['model_id']}/predictions", body) for m in found["members"]]
    return np.array([[prediction["value"] for prediction in answer["predictions"]] for answer in answers])


def test_a_second_cohort_is_scored_on_the_served_risks(api, found, second, risks):
    request = {
        "rashomon_set_id": found["id"],
        "dataset_id": second,
        "thresholds": [0.4],
        "subgroups": ["ward"],
    }
    result = api.run("/v1/evaluations", request)
    for entry, risk in zip(result["models"], risks, strict=True):
        assert entry["metrics"]["roc_auc"]["value"] == pytest.approx(roc_auc_score(SECOND.died, risk))
        assert entry["metrics"]["brier"]["value"] == pytest.approx(brier_score_loss(SECOND.died, risk))
        assert entry["thresholds"][0]["alert_rate"]["value"] == pytest.approx((risk >= 0.4).mean())
        assert sum(group["rows"] for group in entry["subgroups"]) == len(SECOND)
    crosses = (risks.min(axis=0) < 0.4) & (risks.max(axis=0) >= 0.4)
    assert result["across_models"]["multiplicity"][0]["ambiguity"] == pytest.approx(crosses.mean())
    assert warned(result)["feature_shift"] == ["age"]


def test_out_of_fold_figures_agree_wherever_they_are_given(api, found):
    result = api.run("/v1/evaluations", {"rashomon_set_id": found["id"], "thresholds": [0.4]})
    for name, estimate in api.fetch(f"/v1/models/{found['base_model_id']}")["metrics"].items():
        assert result["models"][0]["metrics"][name]["value"] == pytest.approx(estimate["value"])
    asked = api.fetch(f"/v1/rashomon-sets/{found['id']}/multiplicity", threshold=0.4)
    (evaluated,) = result["across_models"]["multiplicity"]
    assert 0 < asked["discrepancy"] <= asked["ambiguity"] == evaluated["ambiguity"]
    assert found["corrected_score"]["low"] < found["corrected_score"]["value"] <= found["best_score"] + 1e-9


def test_risk_ranges_are_the_same_at_once_and_in_a_batch(api, found, second, risks):
    path, rows = f"/v1/rashomon-sets/{found['id']}", json.loads(SECOND.to_json(orient="records"))
    asked = {"threshold": 0.4, "force": True}
    at_once = pd.DataFrame(api.answer(f"{path}/predictions", {"rows": rows} | asked)["predictions"])
    batch = api.run(f"{path}/batch-predictions", {"dataset_id": second} | asked)
    as_csv = pd.read_csv(io.BytesIO(api.get(f"/v1/batch-predictions/{batch['id']}?format=csv").content))
    low, high = risks.min(axis=0), risks.max(axis=0)
    open_ = [any(one["low"] < 0.4 <= one["high"] for one in own) for own in at_once.if_known]
    for frame in (at_once, as_csv):
        np.testing.assert_allclose(frame[["value", "low", "high"]].T, [risks[0], low, high])
        assert list(frame.crosses_threshold) == list(((low < 0.4) & (high >= 0.4)) | open_)
    for age, warnings in zip(SECOND.age, at_once.warnings, strict=True):
        assert any(w["code"] == "out_of_range" and "age" in w["columns"] for w in warnings) == (age > 89)


def test_a_review_leads_to_a_search_whose_members_all_conform(api, search, found):
    review = api.run(f"/v1/rashomon-sets/{found['id']}/reviews", BOTH_RISE)
    departures = [member["departure"] for member in review["members"]]
    assert departures == sorted(departures)
    assert departures[0] > 0
    again = api.run("/v1/rashomon-sets", search | {"monotone": review["monotone"], "compare_to": found["id"]})
    members = api.run(f"/v1/rashomon-sets/{again['id']}/reviews", BOTH_RISE)["members"]
    assert [member["conforms"] for member in members] == [True] * 3
    assert again["score_cost"]["cost"]["value"] == pytest.approx(found["best_score"] - again["best_score"])


def test_bad_requests_are_refused_before_any_work(api, found):
    without_outcome = api.upload(SECOND.drop(columns="died"))["id"]
    for fields, pointer in [
        ({"thresholds": [20]}, "/thresholds/0"),
        ({"dataset_id": without_outcome}, "/dataset_id"),
    ]:
        problem = api.refusal("/v1/evaluations", {"rashomon_set_id": found["id"]} | fields)
        assert problem["errors"][0]["pointer"] == pointer
    stated = {"expectations": [{"feature": "ward", "shape": "increasing"}]}
    assert "no order" in api.refusal(f"/v1/rashomon-sets/{found['id']}/reviews", stated)["detail"]


def test_a_patients_rows_do_not_give_each_other_away(api):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 8)).repeat(4, axis=0) + rng.normal(0, 0.01, (1600, 8))
    frame = pd.DataFrame(values.round(4)).add_prefix("x")
    frame = frame.assign(patient_id=np.arange(1600) // 4, died=rng.integers(0, 2, 400).repeat(4))
    grouped = fit(api, frame, OUTCOMES["binary"], "xgboost", patient_id="patient_id")
    ungrouped = fit(
        api,
        frame,
        OUTCOMES["binary"],
        "xgboost",
        as_sent=["patient_id"],
        copies_by=[],
        exclude=["patient_id"],
    )
    honest, flattered = (model["metrics"]["roc_auc"] for model in (grouped, ungrouped))
    print(f"AUC with patient_id: {honest}; without: {flattered}")
    assert honest["low"] < 0.5 < honest["high"] < 0.62
    assert flattered["value"] > 0.85
    for sent in (frame, frame.drop(columns="patient_id")):
        found = fit(api, sent, OUTCOMES["binary"], "xgboost")
        assert (found["patients"], found["metrics"]["roc_auc"]["low"] < 0.5) == (
            pytest.approx(400, abs=4),
            True,
        )


@pytest.mark.parametrize("name", ["lung", "lung_wtloss"])
def test_concordances_match_the_published_ones(api, name):
    published = json.loads(data_file("published.json").read_text())[name]["published"]
    outcome = {"type": "time_to_event", "time": "time", "event": "status", "positive": 2, "censored": [1]}
    question = {"features": list(published["coef"]), "missing": "drop_rows"}
    model = fit(api, data_file("lung.csv"), outcome | {"horizon": 365}, "cox", **question)
    apparent = {"dataset_id": model["dataset_id"], "keep_training_rows": True}
    result = api.run("/v1/evaluations", {"model_ids": [model["id"]], **apparent})
    (entry,) = result["models"]
    concordance = entry["metrics"]["concordance"]
    print(name, concordance)
    assert (entry["rows"], round(concordance["value"], 3)) == (published["n"], published["concordance"])
    assert (concordance["high"] - concordance["low"]) / 3.92 == pytest.approx(
        published["concordance_se"], rel=0.1
    )
    assert "same_cohort" in warned(result)


def test_open_cohorts_raise_the_warnings_they_deserve(api):
    def warnings(name, column):
        return warned(fit(api, data_file(name), {"type": "binary", "column": column}, folds=2))

    assert warnings("saheart.csv", "chd") == {}
    icu = warnings("icu_mortality.csv", "in_hospital_death")
    assert icu["identifier"] == ["record_id"]
    assert {"ph_min", "ph_max", "ph_mean"} <= set(icu["impossible_values"])
