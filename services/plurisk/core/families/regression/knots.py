"""Where a restricted cubic spline's knots go when only their number is given."""

import numpy as np

from plurisk.core.values import Floats

FEWEST_KNOTS = 3
_FEWEST_VALUES = 10
_HEAP = 0.05


def place_knots(values: Floats, count: int) -> Floats:
    """At Harrell's quantiles, as R's rms has them. Tied values may leave fewer, and too few leave none."""
    distinct, tally = np.unique(values, return_counts=True)
    knots = distinct[1:-1]
    if len(knots) > count:
        # A heap at one end, such as all who never smoked, would draw several knots onto one value.
        heaps = tally / len(values) >= _HEAP
        low, high = heaps[[0, -1]] & ~heaps[1:-1].any()
        rest = values[(values > (knots[0] if low else -np.inf)) & (values < (knots[-1] if high else np.inf))]
        inner = _at_quantiles(np.sort(rest), count, bool(low), bool(high))
        knots = np.unique([*knots[:1][: int(low)], *inner, *knots[-1:][: int(high)]])
    return knots if len(knots) >= FEWEST_KNOTS and len(values) >= _FEWEST_VALUES else knots[:0]


def _at_quantiles(rising: Floats, count: int, low: bool, high: bool) -> Floats:
    """All knots but those placed next to a `low` or a `high` heap."""
    tail, left = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025, count - low - high
    if left == 1:
        return np.quantile(rising, [0.5])
    knots = np.quantile(rising, np.linspace(0.5 if left == 2 else tail, 1 - tail, left))
    if len(np.unique(knots)) < min(left, FEWEST_KNOTS):
        knots = np.quantile(rising, np.linspace(tail, 1 - tail, 2 * left))
    # In a small sample, the outer knots are the fifth smallest and the fifth largest value.
    if 5 <= len(rising) < 100:
        knots[0] = knots[0] if low else rising[4]
        knots[left - 1] = knots[left - 1] if high else rising[-5]
    return knots
