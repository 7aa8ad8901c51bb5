"""Numbers that aren't what they seem: codes, the length of follow-up, and gaps that mean 0."""

import numpy as np
import scipy

from plurisk.core.matrix import Cohort
from plurisk.core.metrics.target import Target
from plurisk.core.screening.names import (
    MAY_NAME_FOLLOW_UP,
    NAMES_A_CODE,
    NAMES_AN_AMOUNT,
    NAMES_FOLLOW_UP,
    SAYS_NO,
    name_words,
)
from plurisk.core.tables.table import Inapplicable
from plurisk.core.values import Bools, Floats, Ints

_FEWEST_LEVELS, _MOST_LEVELS = 5, 60
_FALSE_ALARMS = 0.01
_MOST_ROWS = 20_000


def likely_codes(cohort: Cohort) -> list[str]:
    """Three or more whole numbers, named like a code, or a run of them with which the outcome jumps about."""
    found: dict[str, float] = {}
    first = np.unique(cohort.patients, return_index=True)[1]
    first = first[cohort.target.censoring_weights[first] > 0]
    for feature, values in zip(cohort.features, cohort.matrix.T, strict=True):
        if feature.levels is not None or (feature.low or 0) < 0 or (values[:100] % 1 > 0).any():
            continue
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) < 3 or (distinct % 1).any():
            continue
        name = name_words(feature.name)
        if NAMES_AN_AMOUNT.fullmatch(name):
            continue
        # A count, such as of stays in `hospital`, is mostly 0 and then ever rarer.
        counts = np.unique(values[values == values], return_counts=True)[1]
        is_count = (
            distinct[0] == 0
            and len(distinct) > 3
            and (np.diff(counts[:4]) < 0).all()
            and counts[0] > counts[1:].sum()
        )
        if NAMES_A_CODE.fullmatch(name) and not is_count:
            found[feature.name] = 0
        elif max(_FEWEST_LEVELS, 0.75 * np.ptp(distinct)) <= len(distinct) <= _MOST_LEVELS:
            found[feature.name] = _zigzag(values[first], _outcome(cohort.target)[first])
    return [name for name, p in found.items() if p < _FALSE_ALARMS / len(found)]


def likely_follow_up(cohort: Cohort) -> list[str]:
    """By a name that says so; by a name that may, if events come sooner; or if all others reach its end."""
    target = cohort.target
    if target.kind == "continuous":
        return []
    found = []
    for feature, values in zip(cohort.features, cohort.matrix.T, strict=True):
        if feature.levels is not None or (feature.low or 0) < 0:
            continue
        name, seen = name_words(feature.name), ~np.isnan(values)
        likely = bool(NAMES_FOLLOW_UP.fullmatch(name))
        if not likely and target.kind == "binary":
            own, event = values[seen], target.y[seen] == 1
            # The time of a visit starts at 0, and is no follow-up.
            if 10 * (own == 0).sum() > len(own):
                continue
            likely = _ends_together(own, event) or bool(
                MAY_NAME_FOLLOW_UP.fullmatch(name) and _sooner(own, event)
            )
        if likely and len(np.unique(values[seen])) > 2:
            found.append(feature.name)
    return found


def _outcome(target: Target) -> Floats:
    return (
        target.y if target.kind != "multiclass" else 1.0 * (target.y == np.bincount(target.strata).argmax())
    )


def _zigzag(values: Floats, y: Floats) -> float:
    """The p-value that a smooth curve fits the outcome's means, or 1 if it does explain most of them.

    A quantity may have a threshold or a U shape. Only a code's neighbours are as unlike as any two values.
    """
    seen = ~np.isnan(values)
    _, group, sizes = np.unique(values[seen], return_inverse=True, return_counts=True)
    y, levels = y[seen], len(sizes)
    if levels < _FEWEST_LEVELS or not np.ptp(y):
        return 1
    means = np.bincount(group, y) / sizes
    # With few events, a small group's mean is too skewed for the test.
    noise = y.var()
    large = sizes * (4 * noise if np.isin(y, (0, 1)).all() else 1) >= 5
    if large.sum() < _FEWEST_LEVELS:
        return 1
    means, sizes, position = means[large], sizes[large], np.linspace(-1, 1, large.sum())
    degree = 2 if len(means) < 8 else 3
    # One odd value is no code: it may be where gaps were filled in.
    others = np.arange(len(means)) != _misfits(position, means, sizes, degree).argmax()
    means, sizes, position = means[others], sizes[others], position[others]
    freedom = len(means) - degree - 1
    beyond = _misfits(position, means, sizes, degree).sum() / freedom
    between = _misfits(position, means, sizes, 0).sum() / (len(means) - 1)
    if beyond - noise < 0.5 * (between - noise):
        return 1
    return float(scipy.stats.f.sf(beyond / noise, freedom, len(y) - levels))


def _misfits(position: Floats, means: Floats, sizes: Ints, degree: int) -> Floats:
    curve = np.polyval(np.polyfit(position, means, degree, w=np.sqrt(sizes)), position)
    return sizes * (means - curve) ** 2


def _ends_together(values: Floats, event: Bools) -> bool:
    """Nearly all without the event have the highest value, and those with it lie anywhere below."""
    if min(event.sum(), (~event).sum()) < 10:
        return False
    at_end = values == values.max()
    return at_end[~event].mean() >= 0.9 and at_end[event].mean() <= 0.1 and len(np.unique(values)) >= 15


def _sooner(values: Floats, event: Bools) -> bool:
    """Some events come early in any follow-up, but no birth in the first half of a pregnancy."""
    if event.all() or not event.any() or values[event].min() > values.max() / 4:
        return False
    return bool(
        scipy.stats.mannwhitneyu(values[event], values[~event], alternative="less").pvalue < _FALSE_ALARMS
    )


def inapplicable_gaps(cohort: Cohort) -> dict[str, Inapplicable]:
    """Amounts that reach down to 0 and are missing just where another feature says no, as pack-years are."""
    matrix = cohort.matrix[:: -(-len(cohort) // _MOST_ROWS)]
    noes: dict[tuple[str, str], Bools] = {}
    for feature, values in zip(cohort.features, matrix.T, strict=True):
        if feature.levels:
            levels = [one for one in feature.levels if SAYS_NO.fullmatch(name_words(one))]
            noes |= {(feature.name, one): values == feature.levels.index(one) for one in levels}
        elif feature.low == 0 and (feature.high or 0) <= _FEWEST_LEVELS and not (values % 1 > 0).any():
            noes[feature.name, "0"] = values == 0
    amounts = [
        j for j, one in enumerate(cohort.features) if one.missing and one.low is not None and one.low >= 0
    ]
    if not noes or not amounts:
        return {}
    gaps, groups = np.isnan(matrix[:, amounts]), np.array(list(noes.values()))
    sizes, both = groups.sum(axis=1)[:, None], groups.astype(np.float32) @ gaps.astype(np.float32)
    # All who say no have the gap, and most of the others don't.
    stray = (gaps.sum(axis=0) - both) / np.maximum(len(matrix) - sizes, 1)
    fitting = (sizes >= 10) & (both >= 0.98 * sizes) & (stray < 0.5) & (stray**sizes < 1e-6)
    found = {}
    for k in np.flatnonzero(fitting.any(axis=0)).tolist():
        known = matrix[~gaps[:, k], amounts[k]]
        if len(known) and known.min() <= max(np.median(known) / 3, 1):
            column, level = list(noes)[int(np.where(fitting[:, k], stray[:, k], 1).argmin())]
            found[cohort.features[amounts[k]].name] = Inapplicable(column=column, level=level)
    return found
