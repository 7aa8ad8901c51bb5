"""Which values are far beyond those that were seen."""

import numpy as np
import pytest

from plurisk.core.cohort.new_patients.ranges import plausible_range

RNG = np.random.default_rng(0)
CREATININE = np.exp(RNG.normal(0, 0.5, 2000)).round(1)
SEEN = {
    "temperature": (RNG.normal(37, 0.8, 2000).round(1), [34, 41], [98.6, 0]),
    "coma scale": (np.minimum(RNG.integers(3, 25, 2000), 15.0), [3, 16], [99, 0, -9]),
    "age": (RNG.integers(18, 91, 2000).astype(float), [16, 104], [600, -1]),
    "points": (RNG.integers(0, 16, 300).astype(float), [0, 17], [55, -1]),
    "mg/dL": (CREATININE, [0.1, 8], [60]),
    "µmol/L": (88.4 * CREATININE, [10, 700], [1.1]),
    "pH with wild values": (np.append(RNG.normal(7.4, 0.07, 2000), [735, 94, 1]), [6.9, 7.8], [74, 735, 1]),
    "a dose that few get": (np.append(np.zeros(995), [1, 2, 5, 20, 40.0]), [0, 40], [500]),
    "a flag that nobody has": (np.zeros(50), [0, 1], [99]),
}


@pytest.mark.parametrize("name", SEEN)
def test_a_little_outside_is_plausible_and_another_unit_or_a_code_is_not(name):
    values, near, far = SEEN[name]
    low, high = plausible_range(values)
    assert [low <= one <= high for one in near + far] == [True] * len(near) + [False] * len(far)


@pytest.mark.parametrize("draw", ["normal", "lognormal", "exponential", "uniform", "poisson"])
def test_ordinary_patients_are_hardly_ever_far_out(draw):
    random, outside = np.random.default_rng(1), []
    for _ in range(50):
        seen, new = np.split(getattr(random, draw)(size=2300).astype(float), [300])
        low, high = plausible_range(seen)
        outside.append(((new < low) | (new > high)).mean())
    assert np.mean(outside) < 0.001
