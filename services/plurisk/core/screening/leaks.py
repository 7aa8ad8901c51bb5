"""Finding columns that nearly give the outcome on their own."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import scipy

from plurisk.core.matrix import Cohort
from plurisk.core.metrics.target import Target
from plurisk.core.values import Bools, Floats, Ints

LEAK_STRENGTH = 0.95

_BEYOND_MEASUREMENT = 0.99
_STRONG, _SEVERAL = 0.85, 3
_ROWS_PER_STRATUM = 5_000
_BINS = 32


@dataclass(frozen=True, order=True)
class Leak:
    """`strength` is the `measure` of one column for what it `gives`, such as "the time"."""

    strength: float
    measure: str
    gives: str


def find_leaks(cohort: Cohort, fold: Ints) -> dict[str, Leak]:
    """Features whose AUC for the outcome, or rank correlation with it, is 0.95 or more, beyond chance.

    A number is tried by its order. Every feature is also tried as groups, with missing as one of them,
    which finds a telling code or a cell that is filled in only after the event. Where several other features
    come close, as a biopsy's measurements do, the outcome is just easy to see, and a leak must reach 0.99.
    """
    rows = _sample(cohort.target)
    facts, amount = _outcomes(cohort.target, rows)
    half = fold[rows] % 2
    # A small cohort with thousands of columns holds near-perfect ones by chance.
    least_z = NormalDist().inv_cdf(1 - 0.005 / (len(cohort.features) * (len(facts) + 1)))
    found = {
        feature.name: _strongest(
            cohort.matrix[rows, j], len(feature.levels or ()), facts, amount, half, least_z
        )
        for j, feature in enumerate(cohort.features)
    }
    close = sum(_STRONG <= leak.strength < LEAK_STRENGTH for leak in found.values())
    least = _BEYOND_MEASUREMENT if close >= _SEVERAL else LEAK_STRENGTH
    return {name: leak for name, leak in found.items() if leak.strength >= least}


def _sample(target: Target) -> Ints:
    """Evenly spaced rows of each stratum, so that a rare outcome keeps all of its own."""
    strata = target.strata
    groups = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    return np.sort(np.concatenate([rows[:: -(-len(rows) // _ROWS_PER_STRATUM)] for rows in groups]))


def _outcomes(target: Target, rows: Ints) -> tuple[dict[str, Ints], dict[str, Floats]]:
    """What could leak, by its name in a message: yes/no facts, with -1 for unknown, and amounts."""
    y = target.y[rows]
    if target.kind == "continuous":
        return {}, {"the outcome": y}
    if target.kind == "multiclass":
        return {f"the class '{name}'": 1 * (y == k) for k, name in enumerate(target.classes)}, {}
    if target.follow_up is None:
        return {"the outcome": y.astype(np.int64)}, {}
    cause = target.follow_up.cause[rows]
    facts = {
        "the event by the horizon": np.where(target.censoring_weights[rows] > 0, y, -1).astype(np.int64),
        "the event": 1 * (cause == 1),
    }
    if (cause > 1).any():
        facts |= {"any event": 1 * (cause > 0), "a competing event": 1 * (cause > 1)}
    return facts, {"the time": target.follow_up.time[rows]}


def _strongest(
    values: Floats,
    levels: int,
    facts: dict[str, Ints],
    amounts: dict[str, Floats],
    half: Ints,
    least_z: float,
) -> Leak:
    """`levels` is 0 for a number."""
    seen = ~np.isnan(values)
    ranks = _midranks(values[seen])
    group = np.zeros(len(values), dtype=np.int64)
    group[seen] = 1 + (values[seen] if levels else ranks * _BINS / (len(ranks) + 1)).astype(np.int64)
    found = []
    for name, label in facts.items():
        known = label >= 0
        event = label[known] == 1
        auc = _auc(_midranks(_group_scores(group[known], event, half[known])), event, least_z)
        if not levels:
            own = ranks if known.all() else _midranks(values[seen & known])
            auc = max(auc, _auc(own, label[seen & known] == 1, least_z, either_way=True))
        found.append(Leak(auc, "an AUC", name))
    for name, amount in amounts.items():
        if levels:
            correlation = _correlation(_group_scores(group, _midranks(amount), half), amount, least_z)
        else:
            correlation = abs(_correlation(ranks, amount[seen], least_z))
        found.append(Leak(correlation, "a rank correlation", name))
        if (
            len(np.unique(ranks)) == 2
            and _auc(_midranks(amount[seen]), ranks > ranks.min(), least_z, either_way=True) > 0.999
        ):
            found.append(Leak(1, "an AUC", f"high against low values of {name}"))
    return max(found)


def _group_scores(group: Ints, outcome: Floats | Bools, half: Ints) -> Floats:
    """The mean outcome of each row's group in the other half, so that many small groups gain nothing."""
    size = 2 * (group.max() + 1)
    sums, counts = (np.bincount(2 * group + 1 - half, weights, size) for weights in (outcome, None))
    return np.where(counts > 0, sums / np.maximum(counts, 1), outcome.mean())[2 * group + half]


def _auc(ranks: Floats, event: Bools, least_z: float, *, either_way: bool = False) -> float:
    """Or 0 if chance could explain it."""
    cases = event.sum()
    pairs = cases * (len(event) - cases)
    if pairs == 0:
        return 0
    excess = (ranks[event].sum() - cases * (cases + 1) / 2) / pairs - 0.5
    excess = abs(excess) if either_way else excess
    by_chance = least_z * np.sqrt((len(event) + 1) / (12 * pairs))
    return float(0.5 + excess) if excess >= by_chance else 0


def _correlation(first: Floats, second: Floats, least_z: float) -> float:
    """Spearman's, or 0 if chance could explain it."""
    middle = (len(first) + 1) / 2
    x, y = _midranks(first) - middle, _midranks(second) - middle
    scale = np.sqrt((x * x).sum() * (y * y).sum())
    correlation = (x * y).sum() / scale if scale > 0 else 0.0
    return correlation if abs(correlation) * np.sqrt(max(len(x) - 1, 0)) >= least_z else 0.0


def _midranks(values: Floats) -> Floats:
    return scipy.stats.rankdata(values)
