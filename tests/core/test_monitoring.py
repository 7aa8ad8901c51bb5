"""The monitor's statistics, on simulated wards. Its error rates are in tests/acceptance/test_monitor.py."""

import numpy as np
import pytest
from scipy.special import expit, logit, logsumexp

from plurisk.core.errors import InputError
from plurisk.core.monitoring.sequential import episodes, start_weights
from tests.support.wards import Ward


def test_an_alarm_comes_when_the_weighted_sum_over_every_start_passes_its_limit():
    rng = np.random.default_rng(0)
    ratios, weights = rng.normal(0.1, 1, (60, 40)), start_weights(np.sort(rng.integers(900, size=60)))
    sums = [[weights[k] + ratios[k : t + 1].sum(axis=0) for k in range(t + 1)] for t in range(60)]
    passed = np.array([logsumexp(one, axis=0) for one in sums]) >= 4
    found = episodes(ratios[..., None], weights, 4, lasting=True)
    assert 5 < passed.any(axis=0).sum() < 40
    assert ((found.shown >= 0) == passed.any(axis=0)).all()
    assert all(passed[step, k] for k, step in enumerate(found.shown) if step >= 0)
    assert np.exp(start_weights(np.arange(100_000) // 2)).sum() == pytest.approx(1, abs=0.02)
    assert np.exp(start_weights(np.array([0, 0, 5, 10**9]))).sum() <= 1


def test_predictions_that_no_longer_tell_patients_apart_are_found_at_the_same_mean():
    ward = Ward.of(0, 12)
    ward.y[1500:] = np.random.default_rng(0).permutation(ward.y[1500:])
    (alarm,) = ward.alarms()
    assert (alarm.measure, alarm.observed) == ("slope", pytest.approx(0, abs=0.25))


def test_a_shadow_is_better_worse_or_undecided():
    ward = Ward.of(1, 24, fall=0.5)
    shadows = expit(ward.odds), expit(logit(ward.value) + 0.5), ward.value
    assert [ward.course(shadow=one).trial("shadow").verdict for one in shadows] == [
        "better",
        "worse",
        "undecided",
    ]


@pytest.mark.parametrize(
    ("codes", "sent", "read"),
    [
        ({"0": 0, "1": 1}, [True, "No", 1.0], ["1", "0", "1"]),
        ({"alive": 0, "dead": 1}, ["Dead", 0, True], ["dead", "alive", "dead"]),
        ({"1": 0, "2": 1}, [1, 2, True, "yes", 0], ["1", "2", None, None, None]),
        ({}, [3.5, "2", True, "nan"], ["3.5", "2", None, None]),
    ],
)
def test_an_outcome_is_read_in_the_cohorts_codes_or_refused(codes, sent, read):
    baseline = Ward.of(0, 1).baseline.model_copy(update={"codes": codes})
    for cell, expected in zip(sent, read, strict=True):
        if expected:
            assert baseline.spelled(cell) == expected
        else:
            with pytest.raises(InputError):
                baseline.spelled(cell)
