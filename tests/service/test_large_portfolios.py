"""Where fits are costly the portfolio does less, and must come to the same answer."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from plurisk.core.explain.explained import Explained
from plurisk.core.values import Estimate
from plurisk.findings.reliance import reliance_table
from tests.support.stepper import open_stepper
from tests.support.truths import DIED, known_truth


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("portfolios")) as stepper:
        yield stepper


def search(api, cohort, **more):
    asked = {"dataset_id": api.upload(cohort)["id"], "outcome": DIED, "strategy": "portfolio"}
    return api.result(api.start("/v1/rashomon-sets", asked | more))


def test_a_race_drops_only_what_the_keep_rule_would(api, monkeypatch):
    cohort, families = known_truth("curved", 2000, 0)[0], ["ridge", "gam", "lasso"]
    monkeypatch.setattr("plurisk.core.rashomon.portfolio.COSTLY_CELLS", 0)
    raced = search(api, cohort, families=families)
    monkeypatch.setattr("plurisk.work.search.portfolio.within_reach", lambda _, path, *rest: len(path))
    whole = search(api, cohort, families=families)

    assert {one["status"] for one in whole["trials"]} == {"succeeded"}
    assert sum(len(one["fold_scores"]) < 5 for one in raced["trials"] if one["status"] == "dropped") > 5
    assert [one["trial"] for one in raced["members"]] == [one["trial"] for one in whole["members"]]
    assert raced["corrected_score"] == pytest.approx(whole["corrected_score"], abs=5e-4)
    assert raced["warnings"] == whole["warnings"]


def test_a_few_real_features_are_found_among_thousands(api):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(150, 1200)).round(2)).add_prefix("g")
    cohort = frame.assign(died=1 * (rng.random(150) < expit(2.5 * (frame.g3 - frame.g700))))
    asked = {
        "dataset_id": api.upload(cohort)["id"],
        "outcome": DIED,
        "folds": 3,
        "members": 2,
        "bootstraps": 0,
    }
    study = api.result(api.start("/v1/studies", asked))
    found = api.fetch(f"/v1/rashomon-sets/{study['rashomon_set_id']}")
    best = api.fetch(f"/v1/models/{found['base_model_id']}")
    assert best["metrics"]["roc_auc"]["value"] > 0.8
    curves = api.fetch(f"/v1/explanations/{found['explanation_id']}")["models"][0]["features"]
    assert {"g3", "g700"} <= {one["name"] for one in curves}

    importance = Explained.model_validate(api.fetch(f"/v1/explanations/{study['importance_id']}"))
    entry = importance.models[0]
    assert ([one.name for one in entry.features], entry.picked_from) == (
        [one["name"] for one in curves],
        1200,
    )
    # Beyond chance among 200 features, and not among 1,200.
    entry.features[0] = entry.features[0].model_copy(update={"importance": Estimate.of(3.7, 1.74, 5.66)})
    assert not reliance_table(importance)[0, 0]
    assert reliance_table(
        importance.model_copy(update={"models": [entry.model_copy(update={"picked_from": None})]})
    )[0, 0]
