"""Whether the mean of some values changes over a series of periods, and when.

Every split into earlier and later periods gets a z score, and the largest is tested. Neighbouring splits
share most of their patients, which Worsley's (1982) bound on the largest of correlated normals allows for.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from plurisk.core.values import Floats, Ints

_FEWEST = 20
# Past these, a side has too few of the rare values for its mean to be near enough to normal.
_MOST_SKEWNESS, _MOST_KURTOSIS = 0.5, 0.25


@dataclass(frozen=True)
class ChangePoint:
    """`first` is the first period after the change, and `size` is in standard deviations of one row."""

    first: int
    size: float
    p_value: float


def change_point(
    values: Floats, period: Ints, weights: Floats, patients: Ints | None, sampling: Floats | None = None
) -> ChangePoint | None:
    """None if no split has rows enough on both sides. `patients` is None if each row is one.

    The part of the `weights` that comes from `sampling` may depend on the values, so it is tested with them.
    """
    total = np.bincount(period, weights)
    held = np.flatnonzero(total > 0)
    if len(held) < 2:
        return None
    centred = values - weights @ values / total.sum()
    if sampling is not None:
        unit = np.sqrt(np.average(centred**2, weights=weights))
        weights = weights / sampling
        means = total / np.bincount(period, weights).clip(1e-300)
        parts = centred * sampling / np.where(means, means, 1)[period]
        point = change_point(parts, period, weights, patients)
        return point and replace(
            point, size=point.size * np.sqrt(np.average(parts**2, weights=weights)) / unit
        )
    squares = centred * centred
    variance, third, fourth = (
        weights @ one / total.sum() for one in (squares, squares * centred, squares**2)
    )
    if not variance > 1e-20:
        return None
    # A period counts as the unweighted, independent rows that would be as precise (Kish 1965).
    sizes = total[held] ** 2 / np.bincount(period, weights**2)[held]
    weighted = weights * centred
    if patients is not None:
        by_patient = np.bincount(patients, weighted)
        sizes /= max(by_patient @ by_patient / (weighted @ weighted), 1)
    sums = np.cumsum(sizes * np.bincount(period, weighted)[held] / total[held])
    early, count = np.cumsum(sizes)[:-1], sizes.sum()
    share = early / count
    spread = np.sqrt(early * (1 - share))
    z = (sums[:-1] - share * sums[-1]) / (spread * np.sqrt(variance))
    skewness = third / variance**1.5 * (1 - 2 * share) / spread
    kurtosis = (fourth / variance**2 - 3) / spread**2
    usable = np.minimum(early, count - early) >= _FEWEST
    usable &= (np.abs(skewness) <= _MOST_SKEWNESS) & (kurtosis <= _MOST_KURTOSIS)
    if not len(splits := np.flatnonzero(usable)):
        return None
    # Wilson and Hilferty's cube root takes out the skew that a rare outcome gives a short side. Where it
    # would raise a score it isn't trusted, since it bends sharply there.
    root = np.cbrt(1 + skewness * z / 2)
    scores = np.minimum(np.abs(3 * z / (1 + root + root**2) + skewness / 6), np.abs(z))
    best = splits[scores[splits].argmax()]
    odds = share[splits] / (1 - share[splits])
    correlations = np.sqrt(odds[:-1] / odds[1:])
    crossings = scipy.special.owens_t(scores[best], np.sqrt((1 - correlations) / (1 + correlations))).sum()
    p_value = min(float(2 * scipy.special.ndtr(-scores[best]) + 4 * crossings), 1.0)
    return ChangePoint(int(held[best + 1]), float(-z[best] / spread[best]), p_value)
