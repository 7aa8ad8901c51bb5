"""Tests from estimates and their 95% intervals, and the allowance for making many of them."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist

from plurisk.core.metrics.resampling import Z_95
from plurisk.core.values import Estimate

Scale = Callable[[float], float]


def critical_z(tests: float = 1) -> float:
    """What each of so many two-sided tests must pass, for a 5% chance of any false claim (Bonferroni)."""
    return -NormalDist().inv_cdf(0.025 / max(tests, 1))


def standard_error(estimate: Estimate, scale: Scale = float) -> float:
    """On a scale where the interval is about symmetric. Infinite without an interval."""
    if estimate.low is None or estimate.high is None:
        return math.inf
    return (scale(estimate.high) - scale(estimate.low)) / (2 * Z_95)


def z_score(estimate: Estimate | None, null: float = 0.0, scale: Scale = float) -> float:
    """How many standard errors the value lies above `null`, going by the bound on that side, or else 0."""
    if estimate is None or estimate.value is None or estimate.low is None or estimate.high is None:
        return 0.0
    gap = scale(estimate.value) - scale(null)
    reach = abs(scale(estimate.value) - scale(estimate.low if gap > 0 else estimate.high))
    return Z_95 * gap / reach if reach else math.copysign(math.inf, gap) if gap else 0.0


def beyond_chance(scores: Sequence[float], tests: float | None = None, sides: int = 1) -> list[bool]:
    """Which z scores are above zero, by Holm's method, at a 5% chance of any false claim.

    `tests` counts all that were made, if `scores` holds only some. With two `sides`, they are sizes
    without their sign. None passes unless its own 95% interval clears zero too.
    """
    passed = [False] * len(scores)
    for place, j in enumerate(sorted(range(len(scores)), key=lambda j: -scores[j])):
        if not scores[j] > critical_z(((tests or len(scores)) - place) * sides / 2):
            break
        passed[j] = True
    return passed


def log(value: float) -> float:
    """The scale of a ratio, which may be 0."""
    return math.log(max(value, 1e-12))


def logit(share: float) -> float:
    return log(share) - log(1 - share)
