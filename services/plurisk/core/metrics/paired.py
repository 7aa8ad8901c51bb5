"""What one model loses against another, on the same patients or the same folds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from plurisk.core.metrics.resampling import Z_95
from plurisk.core.metrics.scoring import merit_sign
from plurisk.core.metrics.target import Target
from plurisk.core.values import Estimate, Floats, Ints, Metric


class Measured(NamedTuple):
    """A figure, with a standard error that counts each patient once."""

    value: float
    error: float

    @property
    def estimate(self) -> Estimate:
        return Estimate.of(self.value, self.value - Z_95 * self.error, self.value + Z_95 * self.error)


def paired_loss(excess: Floats, target: Target, patients: Ints) -> Measured:
    """The mean of one model's loss less another's, from that `excess` in each row."""
    shares = target.weights / target.weights.sum()
    mean = float(shares @ excess)
    parts = shares * (excess - mean)
    by_patient = np.bincount(patients, parts - target.fixed_part(parts) if target.has_fixed_share else parts)
    return Measured(mean, float(np.sqrt(by_patient @ by_patient)))


def score_cost(metric: Metric, ours: Sequence[float], theirs: Sequence[float], *, paired: bool) -> Estimate:
    """Positive if our fold scores are worse. There is an interval only if the folds are the same.

    Folds share training rows, so the variance of their mean is widened (Nadeau and Bengio 2003).
    """
    cost = merit_sign(metric) * float(np.mean(theirs) - np.mean(ours))
    if not paired:
        return Estimate.of(cost)
    folds = len(ours)
    variance = np.var(np.subtract(theirs, ours), ddof=1) * (1 / folds + 1 / (folds - 1))
    half_width = scipy.special.stdtrit(folds - 1, 0.975) * np.sqrt(variance)
    return Estimate.of(cost, cost - half_width, cost + half_width)
