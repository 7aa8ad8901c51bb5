import pytest

from tests.support.calibrated_cohorts import coverage

pytestmark = pytest.mark.acceptance


@pytest.mark.parametrize("size", [200, 2000])
@pytest.mark.parametrize("kind", ["binary", "time_to_event", "continuous", "repeated"])
def test_the_band_covers_the_true_curve(kind, size):
    covered = coverage(kind, size, 200)
    assert 0.93 <= covered.mean() <= 0.975
    assert covered.min() >= 0.89
