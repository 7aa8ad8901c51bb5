import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from plurisk.core.families.regression.gam import GeneralisedAdditive
from plurisk.core.families.regression.ridge import Ridge
from tests.support.cohorts import study_of
from tests.support.truths import DIED, known_truth


def test_it_finds_curves_that_a_line_misses():
    cohort = study_of(known_truth("curved", 3000, 0)[0], DIED).cohort
    unseen, risk = known_truth("curved", 1000, 1)
    matrix = unseen.drop(columns="died").to_numpy()
    curved, straight = (
        np.abs(family.refit(cohort, 0, "cpu").predict(matrix)[:, 0] - risk).mean()
        for family in (GeneralisedAdditive(), Ridge())
    )
    assert curved < straight / 2


def test_a_gap_has_an_effect_of_its_own_and_a_wild_value_has_none():
    rng = np.random.default_rng(0)
    lactate, unmeasured = rng.normal(size=3000), rng.random(3000) < 0.3
    died = rng.random(3000) < np.where(unmeasured, 0.05, expit(lactate))
    frame = pd.DataFrame({"lactate": np.where(unmeasured, np.nan, lactate), "died": 1 * died})
    model = GeneralisedAdditive().refit(study_of(frame, DIED).cohort, 0, "cpu")
    gap, usual, high, wild = model.predict(np.array([[np.nan], [0], [4], [4000]]))[:, 0]
    assert (gap, usual) == pytest.approx((0.05, 0.5), abs=0.04)
    assert wild == high


def test_the_unit_of_a_feature_changes_nothing():
    frame = known_truth("kinked", 300, 0)[0]
    cohorts = [study_of(one, DIED).cohort for one in (frame, frame.assign(x0=1000 * frame.x0 + 7))]
    risks = [GeneralisedAdditive(penalty=5).refit(one, 0, "cpu").predict(one.matrix) for one in cohorts]
    np.testing.assert_allclose(*risks, atol=1e-6)


@pytest.mark.parametrize("rows", [60, 600])
def test_adapted_penalties_favour_the_one_feature_that_matters(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows + 500, 20))).add_prefix("x")
    frame["stay"] = (truth := frame.x0 + frame.x0**2) + rng.normal(size=len(frame))
    cohort = study_of(frame.head(rows), {"type": "continuous", "column": "stay"}).cohort
    unseen = frame.drop(columns="stay").to_numpy()[rows:]
    adapted, even = (
        np.abs(
            GeneralisedAdditive(adaptive=one).refit(cohort, 0, "cpu").predict(unseen)[:, 0] - truth[rows:]
        ).mean()
        for one in (True, False)
    )
    assert adapted < 0.9 * even


def test_only_the_most_telling_features_bend():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 12)).round(3)).add_prefix("x")
    cohort = study_of(frame.assign(died=1 * (rng.random(2000) < expit(frame.x7**2 - 1))), DIED).cohort
    family = GeneralisedAdditive(bending=1, penalty=3)
    assert np.bincount(family.encoder(cohort, 0).source).tolist() == [2] * 7 + [6] + [2] * 4
    rows = np.outer([-1.5, 0, 1.5], np.arange(12) == 7)
    risks = family.refit(cohort, 0, "cpu").predict(rows)[:, 0]
    assert risks == pytest.approx(expit([1.25, -1, 1.25]), abs=0.07)
