"""Groups too small for a band of their own, whose outcomes a points score clearly gets wrong."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from plurisk.core.matrix import Cohort
from plurisk.core.values import Bools, Floats

# The log likelihood that a group's own risk must gain. By chance, one group in 15,000 gains so much.
_CLEAR = 8.0
_FEWEST, _TAILS = 5, 8
_MOST_SHIFT = 8.0


@dataclass(frozen=True)
class RareGroup:
    """Its `rows` need their log odds moved by `shift`."""

    rows: Bools
    shift: float
    gain: float


def rare_groups(cohort: Cohort, position: int, odds: Floats, smallest_band: float) -> list[RareGroup]:
    """Of one feature: any of its levels, or one tail at each end. `odds` are the score's log odds."""
    values, found = cohort.matrix[:, position], []
    if cohort.features[position].levels:
        choices = [[values == level] for level in np.unique(values[~np.isnan(values)])]
    else:
        choices = [list(_tails(side, smallest_band)) for side in (values, -values)]
    for each in choices:
        tried = [_weighed(cohort, rows, odds) for rows in each if _FEWEST <= rows.sum() < smallest_band]
        if (best := max(tried, key=lambda one: one.gain, default=None)) and best.gain > _CLEAR:
            found.append(best)
    return found


def _tails(values: Floats, most: float) -> Iterator[Bools]:
    known = np.sort(values[~np.isnan(values)])
    sizes = np.geomspace(_FEWEST, max(most - 1, _FEWEST), _TAILS).astype(np.int64).clip(max=len(known))
    return (values >= edge for edge in np.unique(known[-sizes]))


def _weighed(cohort: Cohort, rows: Bools, odds: Floats) -> RareGroup:
    y, weights, own = cohort.target.y[rows], cohort.target.weights[rows], odds[rows]

    def loss(shift: float) -> float:
        """Half a patient with each outcome keeps the shift finite where all had the same."""
        padding = np.logaddexp(0, own + shift) - (own + shift) / 2
        return float(weights @ (np.logaddexp(0, own + shift) - y * (own + shift)) + padding.mean())

    best = scipy.optimize.minimize_scalar(loss, bounds=(-_MOST_SHIFT, _MOST_SHIFT), method="bounded")
    # Weights and repeated rows make the likelihood look surer than it is.
    counts = cohort.target.counts[rows]
    by_patient = np.bincount(np.unique(cohort.patients[rows], return_inverse=True)[1], weights / counts)
    inflation = max(float(by_patient @ by_patient) / max(float(by_patient.sum()), 1), 1)
    misses = weights * np.square(y - scipy.special.expit(own))
    inflation *= max(float(counts @ misses / (misses.sum() or 1)), 1)
    return RareGroup(rows, float(best.x), (loss(0) - float(best.fun)) / inflation)
