"""The monitor's error rates. `-s` prints them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from plurisk.core.monitoring.figures import shadow_trial
from plurisk.core.monitoring.tallies import Tally
from tests.support.wards import DAYS_A_MONTH, Ward

pytestmark = pytest.mark.acceptance

RUNS = 400


def rate(what, happens, runs=RUNS):
    share = np.mean([happens(seed) for seed in range(1000, 1000 + runs)])
    print(f"{what}: {share:.1%} of {runs}")
    return share


def without_inputs(ward):
    return replace(ward, baseline=ward.baseline.model_copy(update={"inputs": [], "bins": []}))


@pytest.mark.parametrize("fitted_to", [None, 1000])
def test_a_steady_model_seldom_alarms_in_three_years(fitted_to):
    """Past alarms count, so this is a look on every day."""
    assert (
        rate(
            f"False alarms, fitted to {fitted_to}",
            lambda seed: bool(Ward.of(seed, 36, 0, 0, fitted_to).alarms(300)),
        )
        <= 0.05
    )


def test_censoring_raises_no_more_alarms():
    def alarms(seed):
        ward, rng = without_inputs(Ward.of(seed, 36)), np.random.default_rng(seed + 1)
        event, lost = np.where(ward.y, rng.random(len(ward.y)), 2), rng.uniform(0, 2.5, len(ward.y))
        ward = replace(
            ward, y=1.0 * (event < lost.clip(max=1)), baseline=ward.baseline.model_copy(update={"horizon": 1})
        )
        return bool(ward.alarms(time=np.minimum(event, lost)))

    assert rate("False alarms, with 40% censored", alarms) <= 0.05


@pytest.mark.parametrize(
    ("since", "fitted_to"), [(0, None), (3, None), (24, None), (0, 3000), (3, 3000), (12, 1000)]
)
def test_a_fall_of_a_half_is_found_within_six_months(since, fitted_to):
    def found(seed):
        alarms = without_inputs(Ward.of(seed, since + 6, 0.5, since, fitted_to)).alarms()
        return any(one.measure == "too_high" and not one.until for one in alarms)

    assert rate(f"A fall after {since} months, fitted to {fitted_to}", found) >= 0.9


@pytest.mark.parametrize("factor", [np.nan, 18, 1 / 10])
def test_a_broken_feed_shows_within_a_days_eight_patients(factor):
    def found(seed):
        ward = Ward.of(seed, 12)
        ward.matrix[-8:, 5] *= factor
        return any(one.feature == "x5" and not one.until for one in ward.alarms(300))

    assert rate(f"A feed times {factor:.3g}", found, 100) >= 0.9


def test_a_shadow_that_is_as_good_is_seldom_called_better():
    def better(seed):
        ward, rng = without_inputs(Ward.of(seed, 36)), np.random.default_rng(seed + 1)
        ward.value, shadow = expit(ward.odds + 0.3 * rng.normal(size=(2, len(ward.y))))
        months = ward.tally(ward.day // DAYS_A_MONTH, shadow=shadow).flat.cumsum(axis=0)
        return any(shadow_trial("shadow", Tally(one, ward.baseline), 0).verdict == "better" for one in months)

    assert rate("An equal shadow called better at any of 36 looks", better) <= 0.05
