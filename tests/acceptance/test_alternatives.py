"""Ladders of real studies, and how often a score's intervals hold."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from plurisk.core.families.sparse.points import PointsScore
from plurisk.core.sample_cohorts import simulate
from tests.support.cohorts import study_of
from tests.support.stepper import open_stepper

pytestmark = pytest.mark.acceptance

DISEASE = {"type": "binary", "column": "disease"}


def ladders(folder, frame, *requests):
    with open_stepper(folder) as api:
        asked = {"dataset_id": api.upload(frame)["id"], "outcome": DISEASE, "bootstraps": 0}
        study = api.result(api.start("/v1/studies", asked))
        made = [api.result(api.start(f"/v1/studies/{study['id']}/alternatives", one)) for one in requests]
        assert all(api.get(f"/v1/alternatives/{one['id']}/report").status_code == 200 for one in made)
        return made


def test_hubers_simulation_stops_at_its_three_factors_and_a_copy_stands_in(tmp_path):
    frame = pd.DataFrame(simulate()).assign(twin=lambda rows: rows.x1)
    for made in ladders(tmp_path, frame, {}, {"form": "points", "max_features": 5}):
        print(made["reason"])
        assert sorted(made["recommended"]["features"]) == ["x1", "x2", "x3"]
        assert made["recommended"]["stand_ins"] == {"x1": ["twin"]}


def test_without_signal_nothing_is_recommended_and_no_feature_is_named(tmp_path):
    (made,) = ladders(tmp_path, pd.DataFrame(simulate(200)).drop(columns=["x1", "x2", "x3"]), {})
    assert (made["steps"], made["recommended"], made["findings"][0]["code"]) == ([], None, "no_signal")


@pytest.mark.parametrize("rows", [300, 2000])
def test_a_totals_interval_holds_its_true_risk(rows):
    """Five of 20 features, of which six matter."""
    weights, held = np.append([0.8, -0.6, 0.5, 0.4, -0.3, 0.2], np.zeros(14)), []
    others = np.random.default_rng(99).normal(size=(20_000, 20))
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(rows, 20)).round(2)
        frame = (
            pd.DataFrame(x).add_prefix("x").assign(disease=1 * (rng.random(rows) < expit(x @ weights - 1)))
        )
        fit = PointsScore(max_features=5).fit(study_of(frame, DISEASE).cohort, 0, "cpu")
        low, high = fit.uncertainty().interval(fit.export(), others).T
        truth = pd.Series(expit(others @ weights - 1)).groupby(fit.predict(others)[:, 0]).transform("mean")
        held.append(np.mean((low <= truth) & (truth <= high)))
    print(f"{rows} rows: the interval holds for {np.mean(held):.1%} of new patients")
    assert np.mean(held) >= 0.9
