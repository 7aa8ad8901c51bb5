"""Choosing patients, codes and sites in a request gives what editing the file would."""

import numpy as np
import pytest

from plurisk.core.values import Remedy
from tests.support.cohorts import FEATURES, OUTCOMES, clinic

COHORT = clinic(900)


def fit(api, frame, outcome=OUTCOMES["binary"], family="logistic", **question):
    request = {"dataset_id": api.upload(frame)["id"], "outcome": outcome, "features": FEATURES}
    return api.run("/v1/models", request | {"model": {"family": family}} | question)


def same(first, second):
    return (first["coefficients"], first["metrics"]) == (second["coefficients"], second["metrics"])


def test_several_codes_are_one_event(api):
    late = fit(api, COHORT, {"type": "binary", "column": "stage", "positive": ["ii", "III"]})
    assert same(late, fit(api, COHORT.assign(died=1 * (COHORT.stage != "I"))))
    assert (late["outcome"]["positive"], late["outcome"]["negative"]) == (["II", "III"], ["I"])
    assert "stage = II or III" in api.get(f"/v1/models/{late['id']}/report").text
    unknown = api.upload(clinic(200, seed=1).replace({"stage": {"II": "not staged"}}))
    problem = api.refusal("/v1/evaluations", {"model_ids": [late["id"]], "dataset_id": unknown["id"]})
    assert "'not staged'" in problem["detail"]

    either = OUTCOMES["time_to_event"] | {"positive": [1, 2], "competing": []}
    joined = COHORT.assign(status=COHORT.status.clip(upper=1))
    assert same(fit(api, COHORT, either, "cox"), fit(api, joined, either | {"positive": 1}, "cox"))


def test_a_remedy_keeps_all_of_the_events_codes(api):
    frame = COHORT.assign(status=COHORT.status.mask(COHORT.index < 30, 3))
    outcome = OUTCOMES["time_to_event"] | {"positive": [1, 2], "competing": []}
    request = {"dataset_id": api.upload(frame)["id"], "outcome": outcome, "features": FEATURES}
    request["model"] = {"family": "cox"}
    remedy = Remedy(**api.refusal("/v1/models", request)["remedies"][0])
    settled = api.run("/v1/models", remedy.applied_to(request))["outcome"]
    assert (settled["positive"], settled["competing"]) == (["1", "2"], ["3"])


def test_hundreds_of_sites_are_left_out_in_groups(api):
    frame = clinic(3000).assign(site=[f"H{k}" for k in np.random.default_rng(0).integers(0, 200, 3000)])
    model = fit(api, frame, fold_by="site")
    evaluation = api.run("/v1/evaluations", {"model_ids": [model["id"]]})
    sites = evaluation["models"][0]["sites"]
    assert (model["folds"], len(sites["sites"])) == (10, 200)
    assert sites["pooled"]["observed_expected"]["estimate"]["value"] == pytest.approx(1, abs=0.1)
    assert "the 50 largest are shown" in api.get(f"/v1/evaluations/{evaluation['id']}/report").text
