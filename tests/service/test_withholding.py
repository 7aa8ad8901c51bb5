"""Rows and models that get no answer, and what `force` gives for them."""

import base64

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.api import expect
from tests.support.cohorts import data_file
from tests.support.stepper import open_stepper

RNG = np.random.default_rng(0)
LDL, AGE = np.exp(RNG.normal(1.4, 0.4, 800)).round(2), RNG.integers(30, 80, 800)
RISK = expit(0.4 * LDL + 0.05 * AGE - 5.5)
COHORT = pd.DataFrame(
    {
        "ldl": LDL,
        "age": AGE,
        "risk": RISK,
        "safety": 1 - RISK,
        "points": np.minimum((20 * RISK).round(), 15),
        "braden": 23 - np.minimum((20 * RISK).round(), 15),
        "noise": RNG.random(800).round(3),
        "died": 1 * (RNG.random(800) < RISK),
    }
)
DIED = {"type": "binary", "column": "died"}
EQUATION = {"family": "equation", "intercept": -5.5, "coefficients": {"ldl": 0.4, "age": 0.05}}
USUAL = COHORT.iloc[0].to_dict()


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("withholding")) as stepper:
        stepper.cohort = stepper.upload(COHORT)["id"]
        yield stepper


def fit(api, model, dataset=None, outcome=DIED, **question):
    question |= {"dataset_id": dataset or api.cohort, "outcome": outcome, "model": model}
    return api.result(api.start("/v1/models", question))


def path(model, route="predictions"):
    return f"/v1/models/{model['id']}/{route}"


def predict(api, model, *rows, **more):
    return expect(api.post(path(model), json={"rows": rows} | more), 200)["predictions"]


def codes(rows):
    return [row["withheld"] and row["withheld"]["code"] for row in rows]


def recalibrate(api, model):
    return api.result(api.start(path(model, "recalibrations"), {"dataset_id": api.cohort}))


def test_imported_and_recalibrated_models_answer_within_the_cohort_that_checked_them(api):
    equation = fit(api, EQUATION)
    archive = base64.b64encode(api.get(path(equation, "archive")).content).decode()
    rows = [{"ldl": 150, "age": 50}, {"ldl": 4, "age": 600}, {"ldl": 4, "age": 85}, {"ldl": 4, "age": None}]
    for model in (equation, recalibrate(api, equation), fit(api, {"family": "archive", "content": archive})):
        answers = predict(api, model, *rows)
        assert codes(answers) == ["far_out_of_range", "far_out_of_range", None, None]
        assert answers[2]["value"] == pytest.approx(expit(0.35), abs=0.05)
        assert answers[3]["value"] == pytest.approx(expit(0.05 * AGE - 3.9).mean(), abs=0.03)
    assert [one["code"] for one in predict(api, equation, rows[2])[0]["warnings"]] == ["out_of_range"]
    assert predict(api, equation, rows[0], force=True)[0]["value"] == pytest.approx(expit(57))
    ruled = fit(api, EQUATION | {"imputed": {"age": 40}})
    assert predict(api, ruled, rows[3])[0]["value"] == pytest.approx(expit(-1.9))


def test_a_value_that_a_formula_cannot_take_withholds_its_row_alone(api):
    logged = fit(api, {"family": "logistic", "transforms": {"ldl": "log"}}, features=["ldl", "age"])
    rows = [{"ldl": ldl, "age": 60} for ldl in (0, None)]
    assert codes(predict(api, logged, *rows)) == ["far_out_of_range", None]
    forced, missing = predict(api, logged, *rows, force=True)
    assert forced["value"] == missing["value"]

    score = fit(api, {"family": "score", "column": "risk"})
    answers = predict(api, score, {"risk": 0.999}, {"risk": 60}, {"risk": None})
    assert (codes(answers), answers[0]["value"]) == ([None, "far_out_of_range", "nothing_known"], 0.999)


@pytest.mark.parametrize("column", ["points", "braden"])
def test_points_serve_whichever_way_they_run(api, column):
    score = fit(api, {"family": "score", "column": column, "scale": "points"})
    for model in (score, recalibrate(api, score)):
        assert codes(predict(api, model, {column: 12}, {column: 55})) == [None, "far_out_of_range"]


@pytest.mark.parametrize(
    ("model", "question", "code", "way_on"),
    [
        ({"family": "xgboost", "rounds": 30}, {"features": ["noise"]}, "no_signal", "More patients"),
        ({"family": "score", "column": "noise"}, {}, "no_signal", "more patients"),
        (EQUATION | {"intercept": -4}, {}, "miscalibrated", "/recalibrations"),
        ({"family": "score", "column": "safety"}, {}, "reversed_score", "recalibrate"),
        ({"family": "score", "column": "risk", "scale": "percent"}, {}, "doubtful_scale", "right scale"),
    ],
)
def test_a_model_that_should_not_serve_is_refused_everywhere_until_forced(api, model, question, code, way_on):
    model = fit(api, model, **question)
    alias, target = f"/v1/aliases/{model['id']}", {"target_id": model["id"]}
    assert [one["code"] for one in expect(api.put(alias, json=target), 409)["doubts"]] == [code]
    expect(api.put(alias, json=target | {"force": True}), 200)
    asked, batch = {"rows": [USUAL]}, {"dataset_id": api.cohort}
    problem, *others = (
        expect(api.post(url, json=body, headers=headers), 422)
        for url, body, headers in [
            (path(model), asked, {}),
            (path(model), asked, {"Accept": "application/fhir+json"}),
            (f"{alias}/predictions", asked, {}),
            (f"{alias}/explanations", asked, {}),
            (f"{alias}/batch-predictions", batch, {}),
            (path(model, "explanations"), asked, {}),
            (path(model, "batch-predictions"), batch, {}),
        ]
    )
    assert others == [problem] * 6
    if model["family"] == "equation":
        assert expect(api.get(path(model, "equation"), params={"format": "sql"}), 422) == problem
        plain, forced = (api.fetch(path(model, "equation"), force=force) for force in (False, True))
        assert (plain["sql"].endswith("*/ NULL"), problem["detail"] in plain["text"]) == (True, True)
        assert forced["sql"].startswith(f"/* The service warns of this model: {code}. */\n(CASE")
    assert f"average risk in its cohort is {COHORT.died.mean():.1%}" in problem["detail"]
    assert way_on in problem["detail"]

    (force,) = (one["options"] for one in problem["remedies"])
    (row,) = predict(api, model, USUAL, **force)
    assert (row["warnings"][0]["code"], row["warnings"][0]["message"]) == (code, problem["detail"])
    first = api.result(api.start(path(model, "batch-predictions"), batch | force))["items"][0]
    assert (first["value"], first["warnings"]) == (pytest.approx(row["value"]), row["warnings"])
    if code in ("miscalibrated", "reversed_score"):
        assert predict(api, recalibrate(api, model), USUAL)[0]["value"] == pytest.approx(RISK[0], abs=0.05)


@pytest.mark.parametrize(
    ("ldl", "said"),
    [
        (38.67 * LDL, "far beyond"),
        (LDL / 2.8, "another unit"),
        (np.where(LDL > 3, "high", "low"), "no number"),
    ],
    ids=["far", "rescaled", "text"],
)
def test_a_batch_is_refused_if_a_whole_column_is_off(api, ldl, said):
    model, off = fit(api, EQUATION), COHORT.assign(ldl=ldl)
    asked = {"dataset_id": api.upload(off)["id"]}
    problem = expect(api.post(path(model, "batch-predictions"), json=asked), 422)
    assert "'ldl'" in problem["detail"]
    assert said in problem["detail"]
    assert all(codes(predict(api, model, *off[:100].to_dict("records"))))
    batch = api.result(api.start(path(model, "batch-predictions"), asked | problem["remedies"][0]["options"]))
    assert batch["withheld_count"] == 0
    assert all("column_off" in {one["code"] for one in row["warnings"]} for row in batch["items"])


def test_a_batch_of_the_sickest_patients_is_not_taken_for_another_unit(api):
    asked = {"dataset_id": api.upload(COHORT.nlargest(40, "ldl"))["id"]}
    assert api.result(api.start(path(fit(api, EQUATION), "batch-predictions"), asked))["withheld_count"] == 0


def test_the_median_no_longer_fills_a_gap(api):
    dataset = api.upload(data_file("../field/median_fill.csv"))["id"]
    model = fit(api, {"family": "logistic"}, dataset, DIED | {"column": "stroke"}, missing="multiple")
    answers = predict(api, model, {"sbp": 165, "dbp": None}, {"sbp": 100, "dbp": None})
    # By R's glm on sbp alone, and by mice in each fold.
    assert [row["value"] for row in answers] == pytest.approx([0.343, 0.129], abs=0.02)
    assert model["metrics"]["calibration_slope"]["value"] == pytest.approx(0.94, abs=0.06)


def young_site():
    random = np.random.default_rng(0)
    age, site = random.normal(60, 10, 600).round(), random.choice(list("ABC"), 600)
    event = random.exponential(10 * np.exp((60 - age) / 15))
    end = np.where(site == "C", 1.5, 9) * random.uniform(0.3, 1, 600)
    return pd.DataFrame(
        {"age": age, "site": site, "years": np.minimum(event, end), "died": 1 * (event < end)}
    )


@pytest.mark.parametrize("cohort", [young_site, lambda: data_file("../field/young_stratum.csv")])
def test_a_group_that_was_not_followed_to_the_horizon_gets_no_risk(api, cohort):
    dataset = api.upload(cohort())["id"]
    outcome = {"type": "time_to_event", "time": "years", "event": "died", "horizon": 5}
    rows = [{"age": 62, "site": site} for site in ("C", None, "A")]
    stratified = fit(api, {"family": "cox", "strata": "site"}, dataset, outcome)
    assert "short_follow_up" in {one["code"] for one in stratified["warnings"]}
    archive = base64.b64encode(api.get(path(stratified, "archive")).content).decode()
    others = [
        {"family": "ridge"},
        {"family": "archive", "content": archive},
        {"family": "equation"} | api.fetch(path(stratified, "equation")),
    ]
    for model in (stratified, *(fit(api, one, dataset, outcome) for one in others)):
        assert codes(predict(api, model, *rows)) == ["short_follow_up", "short_follow_up", None]
    assert ["curve" in row for row in predict(api, stratified, *rows, curves=True)] == [False, False, True]
    # Proportional hazards do carry the site's first years forward.
    assert predict(api, fit(api, {"family": "cox"}, dataset, outcome), rows[0])[0]["value"] > 0.3
