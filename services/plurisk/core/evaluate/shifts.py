"""How a second cohort's features differ from the training rows'."""

from collections.abc import Sequence

import numpy as np
import scipy

from plurisk.core.evaluate.results import Shift
from plurisk.core.matrix import Feature
from plurisk.core.values import Floats, finite

LEAST_SHIFT = 0.1
_FALSE_ALARMS = 0.05
_MOST_ROWS = 50_000


def feature_shifts(features: Sequence[Feature], training: Floats, cohort: Floats) -> list[Shift]:
    """Of two feature matrices, in which a level that is new to the model has a code of its own."""
    # Each feature is tested twice, for its values and for its gaps.
    level = _FALSE_ALARMS / (2 * len(features))
    return [_shift(feature, training[:, j], cohort[:, j], level) for j, feature in enumerate(features)]


def shift_size(shift: Shift) -> float:
    return max(shift.distance or 0, abs(shift.missing_in_cohort - shift.missing_in_training))


def _shift(feature: Feature, before: Floats, after: Floats, level: float) -> Shift:
    gaps = np.isnan(before), np.isnan(after)
    shifted = _compare_levels(gaps[0], gaps[1], level)[1]
    before, after = before[~gaps[0]], after[~gaps[1]]
    distance = difference = None
    if len(before) and len(after):
        compare = _compare_numbers if feature.levels is None else _compare_levels
        distance, differs = compare(before, after, level)
        shifted |= differs
        if feature.levels is None and (spread := np.sqrt((before.var() + after.var()) / 2)) > 0:
            difference = finite((after.mean() - before.mean()) / spread)
    return Shift(
        feature=feature.name,
        distance=distance,
        standardized_difference=difference,
        missing_in_training=gaps[0].mean(),
        missing_in_cohort=gaps[1].mean(),
        shifted=shifted,
    )


def _compare_numbers(before: Floats, after: Floats, level: float) -> tuple[float, bool]:
    """The Kolmogorov-Smirnov distance, and whether it is both large and beyond chance."""
    before, after = (values[:: -(-len(values) // _MOST_ROWS)] for values in (before, after))
    # Its own p-value has no meaning for a single row, so the limiting distribution decides.
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = float(scipy.stats.ks_2samp(before, after, method="asymp").statistic)
    by_chance = scipy.special.kolmogi(level) * np.sqrt(1 / len(before) + 1 / len(after))
    return distance, bool(distance >= max(LEAST_SHIFT, by_chance))


def _compare_levels(before: np.ndarray, after: np.ndarray, level: float) -> tuple[float, bool]:
    """The total variation distance, and whether it is both large and, by Pearson's test, beyond chance."""
    size = int(max(before.max(), after.max())) + 1
    counts = np.array([np.bincount(codes.astype(np.int64), minlength=size) for codes in (before, after)])
    counts = counts[:, counts.any(axis=0)]
    distance = float(np.abs(counts[0] / len(before) - counts[1] / len(after)).sum() / 2)
    if distance < LEAST_SHIFT:
        return distance, False
    return distance, bool(scipy.stats.chi2_contingency(counts, correction=False).pvalue < level)
