"""What one search's best score gives up against another's."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.metrics.scoring import Metric
from plurisk.core.rashomon.membership import merit_sign
from plurisk.core.values import Estimate


def score_cost(metric: Metric, ours: Sequence[float], theirs: Sequence[float], *, paired: bool) -> Estimate:
    """Positive if our fold scores are worse. There is an interval only if the folds are the same.

    Folds share training rows, so the variance of their mean is widened (Nadeau and Bengio 2003).
    """
    from scipy.special import stdtrit

    cost = merit_sign(metric) * float(np.mean(theirs) - np.mean(ours))
    if not paired:
        return Estimate.of(cost)
    folds = len(ours)
    variance = np.var(np.subtract(theirs, ours), ddof=1) * (1 / folds + 1 / (folds - 1))
    half_width = stdtrit(folds - 1, 0.975) * np.sqrt(variance)
    return Estimate.of(cost, cost - half_width, cost + half_width)
