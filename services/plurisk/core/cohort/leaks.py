"""Finding columns that nearly give the outcome on their own."""

from statistics import NormalDist

import numpy as np

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.metrics.target import Target
from plurisk.core.values import Bools, Floats, Ints

LEAK_STRENGTH = 0.95

_ROWS_PER_STRATUM = 5_000
_BINS = 32


def leaking_features(cohort: Cohort, fold: Ints) -> list[str]:
    """Features whose AUC for the outcome, or rank correlation with it, is 0.95 or more, beyond chance.

    A number is tried by its order. Every feature is also tried as groups, with missing as one of them,
    which finds a telling code or a cell that is filled in only after the event.
    """
    rows = _sample(cohort.target)
    labels, amount = _outcomes(cohort.target, rows)
    half = fold[rows] % 2
    # A small cohort with thousands of columns holds near-perfect ones by chance.
    least_z = NormalDist().inv_cdf(1 - 0.005 / (len(cohort.features) * (len(labels) + 1)))
    return [
        feature.name
        for j, feature in enumerate(cohort.features)
        if _leaks(cohort.matrix[rows, j], len(feature.levels or ()), labels, amount, half, least_z)
    ]


def _sample(target: Target) -> Ints:
    """Evenly spaced rows of each stratum, so that a rare outcome keeps all of its own."""
    strata = target.strata
    groups = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    return np.sort(np.concatenate([rows[:: -(-len(rows) // _ROWS_PER_STRATUM)] for rows in groups]))


def _outcomes(target: Target, rows: Ints) -> tuple[Ints, Floats]:
    """What could leak: yes/no facts (facts, rows), with -1 for unknown, and an amount, which may be empty."""
    y = target.y[rows]
    if target.kind == "continuous":
        return np.empty((0, len(rows)), dtype=np.int64), y
    if target.follow_up is None:
        classes = np.arange(target.outputs) if target.kind == "multiclass" else np.ones(1)
        return (y == classes[:, None]).astype(np.int64), np.empty(0)
    cause = target.follow_up.cause[rows]
    facts = [np.where(target.weights[rows] > 0, y, -1), cause == 1, cause > 0, cause > 1]
    return np.array(facts, dtype=np.int64), target.follow_up.time[rows]


def _leaks(values: Floats, levels: int, labels: Ints, amount: Floats, half: Ints, least_z: float) -> bool:
    """`levels` is 0 for a number."""
    seen = ~np.isnan(values)
    count = seen.sum()
    if count == 0:
        return False
    ranks = _midranks(values[seen])
    group = np.zeros(len(values), dtype=np.int64)
    group[seen] = 1 + (values[seen] if levels else ranks * _BINS / (count + 1)).astype(np.int64)
    for label in labels:
        known = label >= 0
        event = label[known] == 1
        if _separates(_group_scores(group[known], event, half[known]), event, least_z):
            return True
        if not levels and _separates(
            values[seen & known], label[seen & known] == 1, least_z, either_way=True
        ):
            return True
    if len(amount) == 0:
        return False
    if levels:
        return _correlation(_group_scores(group, _midranks(amount), half), amount, least_z) >= LEAK_STRENGTH
    return abs(_correlation(ranks, amount[seen], least_z)) >= LEAK_STRENGTH


def _group_scores(group: Ints, outcome: Floats | Bools, half: Ints) -> Floats:
    """The mean outcome of each row's group in the other half, so that many small groups gain nothing."""
    size = 2 * (group.max() + 1)
    sums, counts = (np.bincount(2 * group + 1 - half, weights, size) for weights in (outcome, None))
    return np.where(counts > 0, sums / np.maximum(counts, 1), outcome.mean())[2 * group + half]


def _separates(scores: Floats, event: Bools, least_z: float, *, either_way: bool = False) -> bool:
    cases = event.sum()
    pairs = cases * (len(event) - cases)
    if pairs == 0:
        return False
    excess = (_midranks(scores)[event].sum() - cases * (cases + 1) / 2) / pairs - 0.5
    excess = abs(excess) if either_way else excess
    by_chance = least_z * np.sqrt((len(event) + 1) / (12 * pairs))
    return bool(excess >= max(LEAK_STRENGTH - 0.5, by_chance))


def _correlation(first: Floats, second: Floats, least_z: float) -> float:
    """Spearman's, or 0 if chance could explain it."""
    middle = (len(first) + 1) / 2
    x, y = _midranks(first) - middle, _midranks(second) - middle
    scale = np.sqrt((x * x).sum() * (y * y).sum())
    correlation = (x * y).sum() / scale if scale > 0 else 0.0
    return correlation if abs(correlation) * np.sqrt(len(x) - 1) >= least_z else 0.0


def _midranks(values: Floats) -> Floats:
    from scipy.stats import rankdata

    return rankdata(values)
