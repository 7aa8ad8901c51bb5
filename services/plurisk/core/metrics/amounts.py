"""A positive, skewed outcome, such as a cost or a length of stay.

Its errors grow with its mean, so a squared error is all about a few large values. It is fitted and judged by
Tweedie's deviance of power 1.5, which the true mean minimises whatever the distribution. It takes zeros.
"""

import numpy as np

from plurisk.core.values import Floats

TWEEDIE_POWER = 1.5

_LEAST_VARIATION, _LEAST_SKEWNESS = 0.6, 1.0
# A share of the mean. Otherwise one prediction of 0 would cost without limit.
_SMALLEST = 1e-3


def is_skewed(y: Floats) -> bool:
    if y.min() < 0 or y.std() <= _LEAST_VARIATION * y.mean():
        return False
    return bool(np.mean(((y - y.mean()) / y.std()) ** 3) > _LEAST_SKEWNESS)


def smallest_amount(y: Floats) -> float:
    """What a lower prediction counts as."""
    return _SMALLEST * (float(y.mean()) or 1)


def log_amounts(y: Floats, predicted: Floats) -> Floats:
    return np.log(np.maximum(predicted, smallest_amount(y)))


def deviances(y: Floats, logs: Floats) -> Floats:
    """Of each row, from the `logs` of its predicted mean."""
    root = _root(logs)
    return 4 * np.square(root - np.sqrt(y)) / root


def deviance_slopes(y: Floats, logs: Floats) -> tuple[Floats, Floats]:
    """Of half the deviance, in the `logs`: minus its slope, and its curvature."""
    root = _root(logs)
    return y / root - root, (y / root + root) / 2


def _root(logs: Floats) -> Floats:
    return np.exp(logs.clip(-100, 100) / 2)
