"""Numeric features that are probably no measurements: codes, and the length of follow-up."""

import numpy as np
import scipy

from plurisk.core.matrix import Cohort
from plurisk.core.metrics.target import Target
from plurisk.core.screening.names import (
    MAY_NAME_FOLLOW_UP,
    NAMES_A_CODE,
    NAMES_AN_AMOUNT,
    NAMES_FOLLOW_UP,
    name_words,
)
from plurisk.core.values import Bools, Floats, Ints

_FEWEST_LEVELS, _MOST_LEVELS = 5, 60
_FALSE_ALARMS = 0.01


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
        if NAMES_A_CODE.fullmatch(name):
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
        likely = bool(NAMES_FOLLOW_UP.fullmatch(name)) or (name == "time" and target.follow_up is None)
        if not likely and target.kind == "binary":
            own, event = values[seen], target.y[seen] == 1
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
    if event.all() or not event.any():
        return False
    return bool(
        scipy.stats.mannwhitneyu(values[event], values[~event], alternative="less").pvalue < _FALSE_ALARMS
    )
