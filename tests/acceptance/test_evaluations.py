"""Coverage, the corrected score, and the ICU set on a second cohort."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

from plurisk.core.metrics.target import FollowUp, Target
from tests.support.cohorts import data_file
from tests.support.families import estimate_metrics

pytestmark = pytest.mark.acceptance

RISES_WITH_AGE = {"expectations": [{"feature": "age", "shape": "increasing"}]}
TRUE_SLOPE = 0.8


def true_risk(x):
    return expit(-1.5 + 1.2 * x)


def true_auc():
    """By quadrature over the standard normal factor."""
    x = np.linspace(-8, 8, 100_001)
    cases, others = norm.pdf(x) * true_risk(x), norm.pdf(x) * (1 - true_risk(x))
    return cases @ (np.cumsum(others) - others / 2) / (cases.sum() * others.sum())


def second_cohort(design, patients, rng):
    """The model's logit is too steep by 1 / TRUE_SLOPE. The horizon is 1."""
    x = rng.normal(size=patients)
    event, predictions = rng.random(patients) < true_risk(x), expit(-1.3 + 1.2 / TRUE_SLOPE * x)[:, None]
    target, patient = Target("binary", 1.0 * event), np.arange(patients)
    if design == "censored":
        competing, lost = rng.exponential(4, patients), rng.exponential(2.5, patients)
        time = np.where(event, rng.random(patients), competing)
        cause = np.where(lost < time, 0, np.where(event, 1, 2))
        target = Target.of_follow_up(FollowUp(np.minimum(time, lost), cause, 1))
    rows = patient.repeat(rng.integers(1, 6, patients)) if design == "repeated" else patient
    return target.take(rows), predictions[rows], patient[rows]


@pytest.mark.parametrize(
    ("design", "patients"), [("binary", 150), ("binary", 1000), ("repeated", 500), ("censored", 500)]
)
def test_intervals_cover_the_truth(design, patients):
    truth = {"roc_auc": true_auc(), "calibration_slope": TRUE_SLOPE}
    runs = [
        estimate_metrics(*second_cohort(design, patients, np.random.default_rng([1, run])), run)
        for run in range(500)
    ]
    coverage = {
        name: np.mean([run[name].low <= value <= run[name].high for run in runs])
        for name, value in truth.items()
    }
    print(design, patients, {name: f"{share:.1%}" for name, share in coverage.items()})
    assert all(0.92 <= share <= 0.98 for share in coverage.values())


def test_a_search_on_noise_is_corrected_to_chance(api):
    space = {"rounds": {"low": 5, "high": 30}, "reg_alpha": 0, "min_child_weight": {"low": 1, "high": 8}}
    search = {"trials": 20, "search_space": {"xgboost": space}, "keep": {"rule": "top", "count": 1}}
    scores = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(500, 10)).round(3)).add_prefix("x")
        dataset = api.upload(frame.assign(died=1 * (rng.random(500) < 0.3)))
        question = {
            "dataset_id": dataset["id"],
            "outcome": {"type": "binary", "column": "died"},
            "seed": seed,
        }
        found = api.run("/v1/rashomon-sets", question | search)
        scores.append((found["best_score"], found["corrected_score"]["value"]))
    best, corrected = np.transpose(scores)
    error = corrected.std(ddof=1) / np.sqrt(len(corrected))
    print(f"best {best.mean():.3f}, corrected {corrected.mean():.3f} (standard error {error:.3f})")
    assert corrected.mean() == pytest.approx(0.5, abs=0.02)
    assert corrected.mean() < best.mean()


@pytest.fixture(scope="module")
def icu_search(api):
    space = {
        "rounds": {"low": 80, "high": 160},
        "eta": 0.06,
        "max_depth": {"low": 2, "high": 5},
        "reg_alpha": 0,
    }
    return {
        "dataset_id": api.upload(data_file("icu_mortality.csv"))["id"],
        "outcome": {"type": "binary", "column": "in_hospital_death"},
        "trials": 12,
        "search_space": {
            "xgboost": space | {"min_child_weight": 4, "colsample_bytree": 0.5, "colsample_bylevel": 0.5}
        },
    }


@pytest.fixture(scope="module")
def icu_set(api, icu_search):
    return api.run("/v1/rashomon-sets", icu_search)


def test_the_icu_set_is_validated_on_a_second_cohort(api, icu_set):
    request = {"rashomon_set_id": icu_set["id"], "thresholds": [0.2], "subgroups": ["sex", "icu_type", "age"]}
    second = api.upload(data_file("icu_mortality_set_b.csv"))
    result = api.run("/v1/evaluations", request | {"dataset_id": second["id"]})
    assert (len(result["models"]), len(result["across_models"]["differences"])) == (10, 9)
    assert len(result["shifts"]) == len(icu_set["features"])
    for entry in result["models"]:
        assert (entry["rows"], entry["events"]) == (4000, 568)
        assert all(e["low"] < e["value"] < e["high"] for e in entry["metrics"].values())
        assert entry["metrics"]["roc_auc"]["value"] > 0.83
        (point,) = [point for point in entry["net_benefit"] if point["threshold"] == 0.2]
        assert point["model"]["low"] > max(point["treat_all"]["value"], 0)
        assert {group["column"] for group in entry["subgroups"]} == {"sex", "icu_type", "age"}
    print(
        result["models"][0]["metrics"], result["across_models"]["multiplicity"], result["warnings"], sep="\n"
    )


def test_a_constrained_search_makes_risk_rise_with_age(api, icu_search, icu_set):
    members = api.run(f"/v1/rashomon-sets/{icu_set['id']}/reviews", RISES_WITH_AGE)["members"]
    departures = [member["departure"] for member in members]
    assert (len(members), departures) == (10, sorted(departures))
    constraint = {"monotone": {"age": "increasing"}, "compare_to": icu_set["id"]}
    constrained = api.run("/v1/rashomon-sets", icu_search | constraint)
    for entry in api.fetch(f"/v1/explanations/{constrained['explanation_id']}")["models"]:
        (curve,) = [feature["values"] for feature in entry["features"] if feature["name"] == "age"]
        assert np.diff(curve).min() >= -1e-9
        assert curve[-1] > curve[0] + 0.01
    again = api.run(f"/v1/rashomon-sets/{constrained['id']}/reviews", RISES_WITH_AGE)["members"]
    assert all(member["conforms"] for member in again)
    print("departures", np.round(departures, 4), "cost", constrained["score_cost"]["cost"])
