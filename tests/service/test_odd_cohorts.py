"""Costs with a heavy tail, outcomes that are perfectly parted, and hardly any events."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import d2_tweedie_score, mean_tweedie_deviance

from plurisk.core.evaluate.appraisal import appraise
from plurisk.core.metrics.target import Target
from tests.support.stepper import open_stepper
from tests.support.truths import COST, DIED, costs

QUICK = {"members": 3, "bootstraps": 10, "folds": 3}
ROWS = [{"x": x, "z": 0} for x in (-2.5, 0, 1.5)]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("odd")) as stepper:
        yield stepper


def made(api, frame, outcome, path="/v1/models", **more):
    return api.result(api.start(path, {"dataset_id": api.upload(frame)["id"], "outcome": outcome} | more))


def predictions(api, path, **more):
    return api.post(f"{path}/predictions", json={"rows": ROWS} | more).json()["predictions"]


def test_the_deviance_and_a_ridge_on_the_log_scale_are_scikit_learns(api):
    frame = costs(600)
    truth = 2000 * np.exp(1.25 * frame.x.to_numpy())
    target = Target("continuous", frame.cost.to_numpy(), skewed=True)
    metrics = appraise(target, truth[:, None], np.arange(600), None, 0).metrics
    assert metrics["deviance"].value == pytest.approx(mean_tweedie_deviance(frame.cost, truth, power=1.5))
    assert metrics["scaled_deviance"].value == pytest.approx(d2_tweedie_score(frame.cost, truth, power=1.5))
    peer = TweedieRegressor(power=1.5, alpha=0, tol=1e-10, solver="newton-cholesky")
    slope = peer.fit(np.log(truth)[:, None], frame.cost).coef_[0]
    assert metrics["calibration_slope"].value == pytest.approx(slope, 1e-6)

    model = made(api, frame, COST, model={"family": "ridge", "penalty": 1e-6})
    assert (model["outcome"]["scale"], model["ratio_name"]) == ("log", "ratio of means")
    served = [one["value"] for one in predictions(api, f"/v1/models/{model['id']}")]
    assert served == pytest.approx(peer.fit(frame[["x", "z"]], frame.cost).predict(pd.DataFrame(ROWS)), 1e-5)


@pytest.mark.parametrize(
    "family",
    ["linear", "lasso", "gam", "sparse_regression", "xgboost", "random_forest", "svm", "neural_network"],
)
def test_no_family_predicts_a_negative_cost_and_an_equation_agrees(api, family):
    model = made(api, costs(400, spread=0.6), COST, model={"family": family}, folds=2)
    path = f"/v1/models/{model['id']}"
    served = [one["value"] for one in predictions(api, path, force=True)]
    assert 0 <= served[0] < served[2]
    assert served[2] == pytest.approx(2000 * np.exp(1.25 * 1.5), rel=0.5)
    assert api.get(f"{path}/report").status_code == 200
    if "sql" in (equation := api.get(f"{path}/equation?force=true").json()):
        with sqlite3.connect(":memory:") as database:
            pd.DataFrame(ROWS).to_sql("t", database)
            found = database.execute(f"SELECT {equation['sql']} FROM t").fetchall()
        assert np.ravel(found) == pytest.approx(served)
        copy = made(api, costs(400, 1), COST, model=equation | {"family": "equation"})
        again = predictions(api, f"/v1/models/{copy['id']}", force=True)
        assert [one["value"] for one in again] == pytest.approx(served)


def test_a_study_of_heavy_tailed_costs_finds_their_signal_and_can_be_recalibrated(api):
    study = made(api, costs(1000), COST, "/v1/studies", **QUICK)
    assert study["verdict"] != "no_signal"
    for row, one in zip(ROWS, before := predictions(api, f"/v1/studies/{study['id']}"), strict=True):
        assert 0 <= one["interval"]["low"] < one["value"] < one["interval"]["high"]
        assert row["x"] < 0 or 0.5 < one["value"] / (2000 * np.exp(1.25 * row["x"])) < 2
    assert api.get(f"/v1/studies/{study['id']}/report").status_code == 200
    dearer = costs(3000, 1, 0.5)
    asked = {"dataset_id": api.upload(dearer.assign(cost=3 * dearer.cost))["id"]}
    mended = api.result(api.start(f"/v1/models/{study['consensus_model_id']}/recalibrations", asked))
    after = predictions(api, f"/v1/models/{mended['id']}")
    assert after[1]["value"] == pytest.approx(6000, rel=0.25)
    assert after[0]["value"] > before[0]["value"] > 0


def test_parted_outcomes_give_no_certainty(api):
    frame = costs(300).assign(died=lambda own: 1 * (own.x > 0.3)).drop(columns="cost")
    known = {"known_at_prediction": ["x"]}
    study = made(api, frame, DIED, "/v1/studies", **QUICK | known)
    model = made(api, frame, DIED, model={"family": "logistic"}, **known)
    for path in (f"/v1/studies/{study['id']}", f"/v1/models/{model['id']}"):
        for one in predictions(api, path):
            assert 0 < one["value"] < 1
            assert one["interval"]["low"] < one["interval"]["high"]
    lowest, _, highest = predictions(api, f"/v1/studies/{study['id']}")
    assert (lowest["interval"]["high"] >= 0.01, highest["interval"]["low"] <= 0.99) == (True, True)
    judged = api.fetch(f"/v1/evaluations/{study['evaluation_id']}")["models"]
    assert max(one["metrics"]["scaled_brier"]["high"] for one in judged) < 1


def test_five_events_leave_a_gain_unsure_and_none_are_refused(api):
    frame = costs(300).assign(died=lambda own: 1 * (own.index < 5))
    study = made(api, frame, DIED, "/v1/studies", features=["x", "z"], members=2, bootstraps=0)
    gain = study["findings"][0]["values"]["selection"]["gain"]
    assert gain["high"] - gain["low"] > 0.002
    followed = {"type": "time_to_event", "time": "cost", "event": "died", "horizon": 100}
    asked = {"dataset_id": api.upload(frame.assign(died=0))["id"], "outcome": followed}
    assert "Nobody had the event" in api.refusal("/v1/studies", asked)["detail"]
