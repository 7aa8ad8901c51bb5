"""What a study says where its second cohort or its rival knows better, and which search runs by default."""

import base64
import html

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from tests.support.api import expect
from tests.support.cohorts import data_file
from tests.support.stepper import open_stepper

DIED = {"type": "binary", "column": "died"}
QUICK = {"outcome": DIED, "folds": 2, "members": 2, "bootstraps": 0}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("verdicts")) as stepper:
        yield stepper


def run(api, path, body):
    return api.result(api.start(path, body))


def ward(rows, seed, slope=1.0):
    """The vendor knows the true risk, most of which comes from something that the table lacks."""
    rng = np.random.default_rng(seed)
    age, urea, unseen = rng.normal(size=(3, rows))
    risk = expit(slope * (0.9 * age + 0.5 * urea + 1.8 * unseen) - 1)
    columns = {"age": age, "urea": urea, "vendor": 100 * risk, "risk": risk}
    return pd.DataFrame(columns).round(3).assign(died=1 * (rng.random(rows) < risk))


def test_a_study_that_fails_on_its_second_cohort_says_so_first(api):
    first, second = api.upload(ward(1000, 0)), api.upload(ward(3000, 4, slope=0.2))
    asked = {"dataset_id": first["id"], "validation_dataset_id": second["id"], "features": ["age", "urea"]}
    study = run(api, "/v1/studies", asked | QUICK)
    verdict, then = study["findings"][:2]
    assert study["verdict"] == verdict["code"] == api.fetch("/v1/studies")["items"][0]["verdict"]
    assert (study["verdict"], then["code"]) == ("not_validated", "second_cohort")
    assert verdict["values"]["calibration"]["slope"]["high"] < 0.7
    page = html.unescape(api.get(f"/v1/studies/{study['id']}/report").text)
    assert verdict["message"] in page
    assert "These data support" not in page
    rows = {"rows": [{"age": 1, "urea": 0}]}
    (row,) = expect(api.post(f"/v1/studies/{study['id']}/predictions", json=rows), 200)["predictions"]
    assert [one["code"] for one in row["warnings"]] == ["not_validated"]
    for target in (study["id"], study["consensus_model_id"]):
        assert (
            expect(api.put("/v1/aliases/ward", json={"target_id": target}), 409)["doubts"] == row["warnings"]
        )

    # Its advice gives the risk that the second cohort has at these values.
    path = f"/v1/models/{study['consensus_model_id']}/recalibrations"
    mended = run(api, path, {"dataset_id": second["id"]})
    (row,) = expect(api.post(f"/v1/models/{mended['id']}/predictions", json=rows), 200)["predictions"]
    assert (row["value"], row["warnings"]) == (pytest.approx(0.31, abs=0.03), [])


def test_a_rivals_column_is_no_feature_and_what_the_consensus_adds_is_said(api):
    frame = ward(1000, 2).assign(urea_score=lambda own: own.urea.round())
    dataset = api.upload(frame)["id"]

    def imported(column, scale):
        model = {"family": "score", "column": column, "scale": scale}
        return run(api, "/v1/models", {"dataset_id": dataset, "outcome": DIED, "model": model})["id"]

    vendor = run(api, f"/v1/models/{imported('vendor', 'percent')}/recalibrations", {"dataset_id": dataset})
    rivals = [vendor["id"], imported("urea_score", "points")]
    asked = {"dataset_id": dataset, "compare_with": rivals} | QUICK
    checked = expect(api.post("/v1/study-checks", json=asked), 200)["cohort"]
    study = run(api, "/v1/studies", asked)
    assert study["features"] == checked["question"]["features"] == ["age", "urea"]
    for warnings in (study["warnings"], checked["warnings"]):
        (said,) = [one for one in warnings if one["code"] == "rival_column"]
        assert said["columns"] == ["vendor", "risk", "urea_score"]
    compared = [one["values"] for one in study["findings"] if one["code"] == "compared_with"]
    assert compared[0]["better"]["roc_auc"] == vendor["id"]
    assert compared[1]["consensus_is_better"]
    added = [(one["code"], one["values"]["model_id"]) for one in study["findings"] if "added" in one["code"]]
    assert added == [("added_value_not_shown", rivals[0]), ("added_value", rivals[1])]


def crossed(rows, seed):
    """Interactions so steep, and so unlike a product, that every candidate is too timid."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 6)).round(3)
    frame, odds = pd.DataFrame(x).add_prefix("x"), 10 * x[:, 0] * x[:, 1] * np.sign(x[:, 2])
    graded = 10 * (np.abs(x[:, 0]) - 0.7) * x[:, 1]
    stage = (
        softmax(np.outer(graded, [-1, 0, 1]) + np.array([0, 2, 0]), axis=1).cumsum(axis=1)
        < rng.random((rows, 1))
    ).sum(1)
    return frame.assign(died=1 * (rng.random(rows) < expit(odds)), stage=np.array(["a", "b", "c"])[stage])


@pytest.mark.parametrize(
    "outcome", [DIED, {"type": "multiclass", "column": "stage"}], ids=lambda one: one["type"]
)
def test_a_study_mends_a_consensus_that_is_clearly_miscalibrated(api, outcome):
    features, new = [f"x{j}" for j in range(6)], crossed(3000, 1)
    second = api.upload(new)["id"]
    asked = {"dataset_id": api.upload(crossed(1000, 0))["id"], "outcome": outcome, "features": features}
    study = run(api, "/v1/studies", QUICK | asked | {"bootstraps": 4})
    consensus = api.fetch(f"/v1/models/{study['consensus_model_id']}")
    made, codes = consensus["recalibration"], [one["code"] for one in study["findings"]]
    assert (made["chosen"], "recalibration" in codes, "miscalibrated" in codes) == ("slope", True, False)

    plain = run(api, f"/v1/rashomon-sets/{study['rashomon_set_id']}/consensus", {"bootstraps": 0})
    judged = run(api, "/v1/evaluations", {"model_ids": [consensus["id"], plain["id"]], "dataset_id": second})
    mended, timid = (one["metrics"]["log_loss"]["value"] for one in judged["models"])
    assert mended < timid

    def served(path):
        rows = {"rows": new[features].head(20).to_dict("records")}
        return expect(api.post(f"/v1/{path}/predictions", json=rows), 200)["predictions"]

    rows = served(f"studies/{study['id']}")
    explained = api.fetch(f"/v1/rashomon-sets/{study['rashomon_set_id']}")["profile"]["class"]
    for row in rows:
        value = row["probabilities"][explained] if explained else row["value"]
        assert row["low"] - 1e-12 <= value <= row["high"] + 1e-12
        assert row["interval"]["low"] <= value <= row["interval"]["high"]
    content = base64.b64encode(api.get(f"/v1/models/{consensus['id']}/archive").content).decode()
    archive = {"dataset_id": second, "outcome": outcome, "model": {"family": "archive", "content": content}}
    assert run(api, "/v1/models", archive)["metrics"]["log_loss"]["value"] == pytest.approx(mended)
    method = {"type": "partial_dependence", "features": ["x0"], "points": 3}
    assert run(api, "/v1/explanations", {"model_ids": [consensus["id"]], "method": method})["models"]


def test_a_fold_that_runs_against_the_others_does_not_get_the_boldest_trials(api):
    """Nested cross-validation gives slopes of 0.56 to 0.98 on this cohort. Such a choice gave 0.17."""
    outcome = {"type": "time_to_event", "time": "time", "event": "status", "positive": 2, "censored": [1]}
    asked = {"dataset_id": api.upload(data_file("lung.csv"))["id"], "outcome": outcome | {"horizon": 365}}
    found = run(
        api, "/v1/rashomon-sets", asked | {"exclude": ["inst"], "families": ["ridge", "lasso", "gam"]}
    )
    consensus = run(api, f"/v1/rashomon-sets/{found['id']}/consensus", {"bootstraps": 0})
    assert 0.55 < consensus["metrics"]["calibration_slope"]["value"] < 1


@pytest.mark.parametrize(
    ("asked", "strategy", "metric"),
    [
        ({"families": ["ridge"]}, "portfolio", "log_loss"),
        ({"families": ["ridge"], "strategy": "portfolio", "trials": 3}, "portfolio", "log_loss"),
        ({"families": ["ridge"], "trials": 3}, "random", "roc_auc"),
        ({"families": ["ridge"], "search_space": {"ridge": {"penalty": 1}}}, "random", "roc_auc"),
        ({"families": ["logistic"]}, "random", "roc_auc"),
    ],
)
def test_a_search_is_a_portfolio_unless_its_settings_are_a_random_ones(api, asked, strategy, metric):
    question = {"dataset_id": api.upload(ward(200, 3))["id"], "outcome": DIED, "features": ["age", "urea"]}
    found = run(
        api, "/v1/rashomon-sets", question | {"folds": 2, "keep": {"rule": "top", "count": 1}} | asked
    )
    assert (found["strategy"], found["metric"]) == (strategy, metric)
