"""Fits and imports that once gave a wrong answer, through the service. The right values are R's."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from plurisk.core.values import Remedy
from tests.support.api import expect
from tests.support.cohorts import data_file
from tests.support.monitoring import DIED, SURVIVAL, admissions
from tests.support.stepper import open_stepper


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("field")) as stepper:
        yield stepper


def run(api, path, body):
    return api.result(api.start(path, body))


def fit(api, file, model, outcome=DIED, **question):
    dataset = api.upload(data_file(f"../field/{file}") if isinstance(file, str) else file)["id"]
    return run(api, "/v1/models", {"dataset_id": dataset, "outcome": outcome, "model": model} | question)


def field(name):
    return pd.read_csv(data_file(f"../field/{name}"))


def predicted(api, model, *rows):
    return expect(api.post(f"/v1/models/{model['id']}/predictions", json={"rows": rows}), 200)["predictions"]


def codes(result):
    return [one["code"] for one in result["warnings"]]


def test_a_score_of_exactly_zero_is_a_rounded_one(api):
    model = fit(api, "score_zero.csv", {"family": "score", "column": "vendor", "scale": "percent"})
    assert model["metrics"]["calibration_slope"]["value"] == pytest.approx(0.977, abs=0.001)
    mended = run(api, f"/v1/models/{model['id']}/recalibrations", {"dataset_id": model["dataset_id"]})
    made = mended["recalibration"]
    assert (made["chosen"], made["p_values"]["none"]) == ("none", pytest.approx(0.75, abs=0.01))
    risks = [row["value"] for row in predicted(api, mended, {"vendor": 60}, {"vendor": 0})]
    assert risks == pytest.approx([0.6, 0.0025])


def test_points_have_cut_offs(api):
    points, frame = {"family": "score", "column": "news", "scale": "points"}, field("news_cutoff.csv")
    model = fit(api, frame, points, {"type": "binary", "column": "icu"})
    (judged,) = run(api, "/v1/evaluations", {"model_ids": [model["id"]], "thresholds": [5, 4.5]})["models"]
    for at in judged["thresholds"]:
        assert (at["sensitivity"]["value"], at["specificity"]["value"]) == pytest.approx(
            (0.466, 0.877), abs=5e-4
        )
    assert [at["threshold"] for at in judged["thresholds"]] == [4.5, 5]
    (point,) = [one for one in judged["roc_curve"] if one["threshold"] == 5]
    assert point["sensitivity"] == pytest.approx(0.466, abs=5e-4)
    every = run(api, "/v1/evaluations", {"model_ids": [model["id"]]})
    assert [at["threshold"] for at in every["models"][0]["thresholds"]] == sorted(set(frame.news))[1:]
    assert "At each cut-off" in api.get(f"/v1/evaluations/{every['id']}/report").text

    mended = run(api, f"/v1/models/{model['id']}/recalibrations", {"dataset_id": model["dataset_id"]})
    both = run(api, "/v1/evaluations", {"model_ids": [model["id"], mended["id"]], "thresholds": [5, 0.1]})
    assert [[at["threshold"] for at in one["thresholds"]] for one in both["models"]] == [[5], [0.1]]
    assert api.get(f"/v1/evaluations/{both['id']}/report").status_code == 200


def test_points_that_run_the_other_way_are_a_signal(api):
    frame, ulcer = field("braden.csv"), {"type": "binary", "column": "ulcer"}
    model = fit(api, frame, {"family": "score", "column": "braden", "scale": "points"}, ulcer)
    assert model["metrics"]["roc_auc"]["value"] == pytest.approx(0.809, abs=5e-4)
    said = {one["code"]: one["message"] for one in api.fetch(f"/v1/models/{model['id']}/findings")["items"]}
    assert ("signal" in said, "reversed_score" in codes(model)) == (True, False)
    assert "fewer points mean more risk" in said["points"]
    assert predicted(api, model, {"braden": 12})[0]["value"] == 12
    (judged,) = run(api, "/v1/evaluations", {"model_ids": [model["id"]], "thresholds": [14]})["models"]
    sensitivity = (frame.braden[frame.ulcer == 1] <= 14).mean()
    assert judged["thresholds"][0]["sensitivity"]["value"] == pytest.approx(sensitivity)
    as_a_risk = fit(api, frame, {"family": "score", "column": "braden", "scale": "percent"}, ulcer)
    assert "reversed_score" in codes(as_a_risk)


@pytest.mark.parametrize(
    ("base", "factor", "sent", "right"),
    [(-2, 1, "percent", "probability"), (-2, 1, "log_odds", "probability"), (-6, 100, "percent", None)],
)
def test_a_scale_is_doubted_where_the_outcomes_fit_another(api, base, factor, sent, right):
    rng = np.random.default_rng(0)
    risk = expit(base + rng.uniform(-1, 1, 4000))
    frame = pd.DataFrame({"vendor": (factor * risk).round(4), "died": 1 * (rng.random(4000) < risk)})
    model = fit(api, frame, {"family": "score", "column": "vendor", "scale": sent})
    doubts = [one["remedies"][0]["options"] for one in model["warnings"] if one["code"] == "doubtful_scale"]
    assert doubts == [{"model": {"scale": right}}] * bool(right)


def test_a_points_score_gives_a_rare_deadly_level_its_own_band(api):
    model = fit(api, "rare_band.csv", {"family": "points"})
    (killip,) = [one["bands"] for one in model["points"] if one["feature"] == "killip"]
    assert ["IV"] in [band.get("levels") for band in killip]
    worst, next_ = predicted(api, model, {"age": 62, "killip": "IV"}, {"age": 62, "killip": "III"})
    assert (worst["value"], next_["value"]) == pytest.approx((0.75, 0.123), abs=0.06)
    assert worst["interval"] == pytest.approx({"low": 0.541, "high": 0.884}, abs=0.07)


@pytest.mark.parametrize("glucose", [40, 300])
def test_and_a_rare_deadly_tail_of_a_number(api, glucose):
    rng = np.random.default_rng(1)
    age, values = rng.normal(60, 12, 4000).round(), rng.lognormal(4.8, 0.3, 4000).round()
    rare = values < 58 if glucose < 100 else values > 260
    died = 1 * (rng.random(4000) < expit(-2.5 + (age - 60) / 20 + 0.002 * (values - 120) + 3.5 * rare))
    model = fit(
        api, pd.DataFrame({"age": age, "glucose": values, "died": died}), {"family": "points"}, folds=2
    )
    (row,) = predicted(api, model, {"age": 60, "glucose": glucose})
    assert rare.mean() < 0.01
    assert 0.3 < row["interval"]["low"] < expit(1 + 0.002 * (glucose - 120)) < row["interval"]["high"]


def test_a_sandwich_does_not_collapse_under_separation(api):
    model = fit(api, "sandwich_rare.csv", {"family": "logistic"}, patient_id="patient")
    (ratio,) = [one["ratio"] for one in model["coefficients"] if one["level"] == "AB"]
    assert model["standard_errors"] == "robust"
    assert ratio["high"] == pytest.approx(5.83, rel=0.25)


@pytest.mark.parametrize("family", ["linear", "logistic", "cox", "fine_gray"])
def test_two_patients_who_agree_prove_nothing_however_often_they_are_seen(api, family):
    """Their ward has no effect. The plain sandwich gives it an interval that excludes 0."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.arange(300), "age": rng.normal(60, 10, 300).round(), "ward": "a"})
    frame = frame.assign(stay=rng.exponential(5, 300).round(2), died=1 * (rng.random(300) < 0.4))
    frame.loc[:1, ["ward", "stay", "died", "age"]] = ["b", 9, 0, 60]
    frame = frame.loc[frame.index.repeat(3)].assign(age=lambda own: own.age + rng.normal(size=900))
    outcome = {"linear": {"type": "continuous", "column": "stay"}, "logistic": DIED}.get(
        family, {"type": "time_to_event", "time": "stay", "event": "died", "horizon": 5}
    )
    frame = frame.drop_duplicates("id") if outcome["type"] == "time_to_event" else frame
    model = fit(
        api, frame, {"family": family, "robust": True}, outcome, patient_id="id", features=["age", "ward"]
    )
    (estimate,) = [one["estimate"] for one in model["coefficients"] if one["level"] == "b"]
    assert estimate["low"] < 0 < estimate["high"]


@pytest.mark.parametrize("family", ["cox", "fine_gray"])
def test_a_hazard_ratio_that_turns_after_the_horizon_does_not_spoil_the_risks(api, family):
    """Surgery triples the hazard for a year, and then cuts it to a quarter."""
    rng = np.random.default_rng(0)
    surgery, luck = rng.integers(0, 2, 1500), rng.exponential(size=1500)
    early, late = np.where(surgery, 0.6, 0.2), np.where(surgery, 0.1, 0.4)
    years = np.where(luck < early, luck / early, 1 + (luck - early) / late)
    frame = pd.DataFrame(
        {"surgery": surgery, "years": np.minimum(years, 8).round(3), "died": 1 * (years < 8)}
    )
    outcome = {"type": "time_to_event", "time": "years", "event": "died", "horizon": 1}
    model = fit(api, frame, {"family": family}, outcome)
    risks = [row["value"] for row in predicted(api, model, {"surgery": 0}, {"surgery": 1})]
    assert risks == pytest.approx((frame.years <= 1).groupby(surgery).mean().tolist(), abs=0.005)
    assert model["settings"]["follow_up"] == "horizon"
    (said,) = [one for one in model["warnings"] if one["code"] == "follow_up_ended"]
    as_sent = fit(api, frame, {"family": family} | said["remedies"][0]["options"]["model"], outcome)
    assert as_sent["coefficients"][0]["ratio"]["value"] < 1 < model["coefficients"][0]["ratio"]["value"]
    assert fit(api, frame, {"family": family}, outcome | {"horizon": 7})["fit_statistics"]["events"] > 900


def test_a_level_that_the_equation_spells_otherwise_is_not_taken_for_its_reference(api):
    rng = np.random.default_rng(0)
    smoking = rng.choice(["never", "ex", "current"], 2000)
    died = 1 * (rng.random(2000) < expit(-2 + 0.8 * (smoking == "ex") + 1.5 * (smoking == "current")))
    levels = {"never": 0, "former": 0.8, "current": 1.5}
    sent = {
        "dataset_id": api.upload(pd.DataFrame({"smoking": smoking, "died": died}))["id"],
        "outcome": DIED,
        "model": {"family": "equation", "intercept": -2, "coefficients": {"smoking": levels}},
    }
    mended, as_sent = (
        run(api, "/v1/models", Remedy(**one).applied_to(sent))
        for one in expect(api.post("/v1/models", json=sent), 422)["remedies"]
    )
    risks = [row["value"] for row in predicted(api, mended, {"smoking": "ex"}, {"smoking": "never"})]
    assert risks == pytest.approx(expit([-1.2, -2]))
    assert as_sent["levels"]["smoking"][0] == "ex"


def test_a_small_stratum_without_an_event_is_not_told_that_its_risk_is_zero(api):
    frame = admissions(600, base=-1).drop(columns="admitted").assign(site="a")
    frame.loc[frame.query("days > 365").index[:6], "site"] = "b"
    model = fit(api, frame, {"family": "cox", "strata": "site"}, SURVIVAL, features=["points"])
    usual, few = predicted(api, model, {"points": 9, "site": "a"}, {"points": 9, "site": "b"})
    assert (usual["value"] > 0.1, few["value"], few["withheld"]["code"]) == (True, None, "short_follow_up")
