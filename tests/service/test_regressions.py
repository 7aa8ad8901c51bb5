"""Publishable regressions over HTTP, against R's values."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.support.cohorts import FEATURES, OUTCOMES, clinic, data_file

LUNG = {
    "type": "time_to_event",
    "time": "time",
    "event": "status",
    "positive": 2,
    "censored": [1],
    "horizon": 365,
}
MGUS = {"type": "time_to_event", "time": "etime", "event": "event", "competing": [2], "horizon": 120}


def close(found, expected, tolerance=1e-6):
    assert found == pytest.approx(expected, rel=0, abs=tolerance)


def fit_as_in_r(api, entry, outcome, features, model, **question):
    """R's figures, our model, and its predictions for the first three rows."""
    expected = json.loads(data_file("regressions.json").read_text())[entry]
    path = data_file(expected["file"])
    request = {"dataset_id": api.upload(path)["id"], "outcome": outcome, "features": features, "folds": 2}
    found = api.run("/v1/models", request | question | {"model": model})
    rows = pd.read_csv(path)[found["features"]][:3].to_dict("records")
    return expected, found, api.answer(f"/v1/models/{found['id']}/predictions", {"rows": rows})["predictions"]


def test_splines(api):
    model = {"family": "logistic", "splines": {"age": 4}, "transforms": {"ldl": "log"}}
    outcome = {"type": "binary", "column": "chd"}
    expected, found, predictions = fit_as_in_r(api, "spline", outcome, ["age", "ldl", "famhist"], model)
    close(found["knots"]["age"], expected["knots"])
    close(found["fit_statistics"]["log_likelihood"], expected["log_likelihood"])
    age, ldl, famhist = found["wald_tests"]["features"]
    tests = [age, age["nonlinear"], ldl, famhist, found["wald_tests"]["overall"]]
    close([test["statistic"] for test in tests], [test["chi_square"] for test in expected["wald_tests"]])
    assert [test["degrees_of_freedom"] for test in tests] == [test["df"] for test in expected["wald_tests"]]
    close([one["value"] for one in predictions], expected["risks_of_first_rows"])


def test_an_interaction_and_a_reference_level(api):
    model = {"family": "logistic", "reference": {"race": "3"}, "interactions": [["age", "smoke"]]}
    outcome, features = {"type": "binary", "column": "low"}, ["lwt", "race", "age", "smoke"]
    expected, found, predictions = fit_as_in_r(api, "interaction", outcome, features, model)
    terms = {"(Intercept)": found["intercepts"][0]}
    terms |= {term["feature"] + (term["level"] or ""): term for term in found["coefficients"]}
    close({name: term["estimate"]["value"] for name, term in terms.items()}, expected["coefficients"])
    close({name: term["std_error"] for name, term in terms.items()}, expected["std_errors"])
    close(found["fit_statistics"]["log_likelihood"], expected["log_likelihood"])
    assert found["levels"] == {"race": ["3", "1", "2"]}
    close([one["value"] for one in predictions], expected["first_rows"]["risk"])
    for end in ("low", "high"):
        close([one["interval"][end] for one in predictions], expected["first_rows"][end])


def test_strata_need_not_be_listed_among_the_features(api):
    expected, found, predictions = fit_as_in_r(
        api, "strata", LUNG, ["age"], {"family": "cox", "strata": "sex"}
    )
    (age,) = found["coefficients"]
    close([age["estimate"]["value"], age["std_error"]], [expected["coefficient"], expected["std_error"]])
    close(found["fit_statistics"]["log_likelihood"], expected["log_likelihood"])
    close([one["value"] for one in predictions], expected["risks_of_first_rows_at_365"])


def test_fine_gray(api):
    model, features = {"family": "fine_gray"}, ["age", "mspike"]
    expected, found, predictions = fit_as_in_r(api, "fine_gray", MGUS, features, model, missing="drop_rows")
    values = {term["feature"]: term["estimate"]["value"] for term in found["coefficients"]}
    close(values, expected["coefficients"], 1e-4)
    close([term["std_error"] for term in found["coefficients"]], expected["std_errors"], 1e-4)
    close([one["value"] for one in predictions], expected["risks_of_first_rows_at_120"], 1e-4)
    assert "Subdistribution hazard ratios" in api.get(f"/v1/models/{found['id']}/report").text


@pytest.fixture(scope="module")
def question(api):
    dataset = api.upload(clinic(300))
    return {"dataset_id": dataset["id"], "outcome": OUTCOMES["binary"], "features": FEATURES, "folds": 2}


def test_a_pooled_models_equation_gives_its_served_risks(api, question):
    model = {"family": "logistic", "splines": {"Na [mmol/L]": 3}, "imputations": 5}
    found = api.run("/v1/models", question | {"missing": "multiple", "model": model})
    assert found["imputation"]["features"] == ["Na [mmol/L]", "ward"]
    path, frame = f"/v1/models/{found['id']}", clinic(40, seed=1)[FEATURES]
    equation = api.fetch(f"{path}/equation", force=True)
    for form in ("text", "sql"):
        assert api.get(f"{path}/equation", params={"format": form, "force": True}).text == equation[form]
    served = api.answer(
        f"{path}/predictions", {"rows": json.loads(frame.to_json(orient="records")), "force": True}
    )
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("patients", connection)
        risks = np.ravel(connection.execute(f"SELECT {equation['sql']} FROM patients").fetchall())
    # Only the service averages over a gap.
    complete = frame.notna().all(axis=1).to_numpy()
    assert [risk is not None for risk in risks] == complete.tolist()
    close(
        risks[complete].astype(float),
        np.array([one["value"] for one in served["predictions"]])[complete],
        1e-9,
    )


def test_a_value_without_a_logarithm_is_refused_when_fitting_and_withheld_when_predicting(api, question):
    problem = api.refusal(
        "/v1/models", question | {"model": {"family": "logistic", "transforms": {"smoker": "log"}}}
    )
    assert "'smoker' holds 0" in problem["detail"]
    model = {"family": "logistic", "transforms": {"age": "log"}}
    found = api.run("/v1/models", question | {"features": ["age"], "model": model})
    answer = api.answer(f"/v1/models/{found['id']}/predictions", {"rows": [{"age": 50}, {"age": 0}]})
    assert [one["withheld"] and one["withheld"]["columns"] for one in answer["predictions"]] == [
        None,
        ["age"],
    ]
