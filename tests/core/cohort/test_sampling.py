import numpy as np
import pytest

from plurisk.core.cohort.folds import assign_folds
from plurisk.core.cohort.sampling import enough_rows, sampled_rows
from plurisk.core.metrics.target import Target


def outcomes(rows, events):
    return Target("binary", 1.0 * (np.arange(rows) < events))


@pytest.mark.parametrize(
    ("rows", "events", "features", "expected"),
    [
        (45_000, 9_000, 50, None),
        (200_000, 28_000, 50, 40_000),
        (200_000, 5_000, 50, 100_000),
        (200_000, 1_000, 50, None),
        (200_000, 28_000, 700, 100_000),
    ],
)
def test_a_rare_outcome_or_many_features_need_a_larger_sample(rows, events, features, expected):
    assert enough_rows(outcomes(rows, events), np.arange(rows), features) == expected


def test_a_sample_has_the_cohorts_share_of_events_in_each_fold():
    target, patients = outcomes(10_000, 1_000), np.arange(10_000)
    fold = assign_folds(target, patients, 5, seed=0)
    kept = sampled_rows(target, patients, fold, 1_000, seed=1)
    assert np.bincount(fold[kept]).tolist() == [200] * 5
    assert np.bincount(fold[kept], target.y[kept]).tolist() == [20] * 5
    assert (kept & sampled_rows(target, patients, fold, 1_000, seed=2)).sum() == pytest.approx(100, abs=40)


def test_patients_stay_whole_and_a_small_site_keeps_an_event():
    target, patients = outcomes(9_000, 900), np.arange(9_000) // 3
    site = 1 * np.isin(patients, [0, 2_999])
    kept = sampled_rows(target, patients, site, 900, seed=0)
    assert set(np.bincount(patients, kept)) == {0, 3}
    assert kept[site == 1].all()
    assert kept.sum() == pytest.approx(900, abs=6)
