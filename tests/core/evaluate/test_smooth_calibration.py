import numpy as np
import pytest

from plurisk.core.evaluate.smooth_calibration import spread
from plurisk.core.metrics.target import Target
from tests.support.calibrated_cohorts import coverage, miscalibrated, smooth_curve


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("binary", [0.00586965071, 0.32704296489, 0.65387131748]),
        ("time_to_event", [0.00417550796, 0.33170576453, 0.63386445312]),
        ("continuous", [0.0510818723, 0.3210148710, 0.8680929999]),
    ],
)
def test_the_curve_matches_r(kind, expected):
    """From rms's `rcs` in `glm` or `ols`, with censoring weights from `survfit`."""
    assert smooth_curve(*miscalibrated(kind, 600, 1))[[0, 13, 39], 1] == pytest.approx(expected, abs=1e-7)


def test_the_band_holds_the_truth_under_censoring_and_competing_events():
    assert 0.9 <= coverage("time_to_event", 300, 40).mean() <= 0.99


def test_repeating_each_patient_does_not_narrow_the_band():
    once, thrice = (smooth_curve(*miscalibrated(kind, 600, 1))[13] for kind in ("binary", "repeated"))
    assert thrice[3] - thrice[2] == pytest.approx(once[3] - once[2], rel=0.1)


@pytest.mark.parametrize(
    ("y", "predicted"),
    [
        (np.arange(200) % 2, np.full(200, 0.5)),
        (np.arange(200) % 2, 0.5 + np.arange(200) % 5 / 100),
        (np.arange(200) % 20 == 0, np.linspace(0.01, 0.1, 200)),
        (np.arange(200) > 100, np.linspace(0, 1, 200)),
    ],
    ids=["constant", "five values", "ten events", "separated"],
)
def test_no_curve_is_drawn_where_none_can_be_known(y, predicted):
    assert not len(smooth_curve(Target("binary", 1.0 * y), predicted, np.arange(200)))


def test_the_spread_counts_every_row():
    bars = spread(np.array([0.1, 0.1, 0.105, 0.5]))
    assert (bars[0].low, bars[0].rows, bars[-1].high, sum(bar.rows for bar in bars)) == (0.1, 3, 0.5, 4)
    assert [bar.rows for bar in spread(np.full(7, 0.3))] == [7]
