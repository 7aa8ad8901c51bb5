"""How a second cohort's features differ from the training rows'."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy

from plurisk.core.evaluate.results import Shift
from plurisk.core.matrix import Feature
from plurisk.core.metrics.weighted import effective_size, population, taken
from plurisk.core.values import Floats, finite

LEAST_SHIFT = 0.1
_FALSE_ALARMS = 0.05
_MOST_ROWS = 50_000


class _Values(NamedTuple):
    """A column's `known` values as its population has them, which are worth so many rows: its `size`."""

    known: Floats
    size: float

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> Self:
        own, known = taken(weights, ~np.isnan(values)), population(values, weights)
        return cls(known, len(known) if own is None else effective_size(own))


def feature_shifts(
    features: Sequence[Feature],
    training: Floats,
    cohort: Floats,
    weights: Sequence[Floats | None] = (None, None),
) -> list[Shift]:
    """Of two feature matrices, with their sampling `weights`. A level new to the model has its own code."""
    # Each feature is tested twice, for its values and for its gaps.
    level = _FALSE_ALARMS / (2 * len(features))
    return [
        _shift(feature, (training[:, j], cohort[:, j]), weights, level) for j, feature in enumerate(features)
    ]


def shift_size(shift: Shift) -> float:
    return max(shift.distance or 0, abs(shift.missing_in_cohort - shift.missing_in_training))


def _shift(
    feature: Feature, columns: Sequence[Floats], weights: Sequence[Floats | None], level: float
) -> Shift:
    gaps = [_Values.of(1.0 * np.isnan(own), by) for own, by in zip(columns, weights, strict=True)]
    shifted = _compare_levels(gaps[0], gaps[1], level)[1]
    first, second = map(_Values.of, columns, weights)
    before, after = first.known, second.known
    distance = difference = None
    if len(before) and len(after):
        compare = _compare_numbers if feature.levels is None else _compare_levels
        distance, differs = compare(first, second, level)
        shifted |= differs
        if feature.levels is None and (spread := np.sqrt((before.var() + after.var()) / 2)) > 0:
            difference = finite((after.mean() - before.mean()) / spread)
    return Shift(
        feature=feature.name,
        distance=distance,
        standardized_difference=difference,
        missing_in_training=gaps[0].known.mean(),
        missing_in_cohort=gaps[1].known.mean(),
        shifted=shifted,
    )


def _compare_numbers(first: _Values, second: _Values, level: float) -> tuple[float, bool]:
    """The Kolmogorov-Smirnov distance, and whether it is both large and beyond chance."""
    before, after = (values[:: -(-len(values) // _MOST_ROWS)] for values in (first.known, second.known))
    # Its own p-value has no meaning for a single row, so the limiting distribution decides.
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = float(scipy.stats.ks_2samp(before, after, method="asymp").statistic)
    by_chance = scipy.special.kolmogi(level) * np.sqrt(
        1 / min(first.size, len(before)) + 1 / min(second.size, len(after))
    )
    return distance, bool(distance >= max(LEAST_SHIFT, by_chance))


def _compare_levels(first: _Values, second: _Values, level: float) -> tuple[float, bool]:
    """The total variation distance, and whether it is both large and, by Pearson's test, beyond chance."""
    before, after = first.known, second.known
    size = int(max(before.max(), after.max())) + 1
    counts = np.array([np.bincount(codes.astype(np.int64), minlength=size) for codes in (before, after)])
    counts = counts[:, counts.any(axis=0)]
    distance = float(np.abs(counts[0] / len(before) - counts[1] / len(after)).sum() / 2)
    if distance < LEAST_SHIFT:
        return distance, False
    worth = counts * np.array([[first.size / len(before)], [second.size / len(after)]])
    return distance, bool(scipy.stats.chi2_contingency(worth, correction=False).pvalue < level)
