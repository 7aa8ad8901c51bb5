"""Finding columns that nearly give the outcome on their own."""

from dataclasses import dataclass
from itertools import product
from statistics import NormalDist

import numpy as np
import scipy

from plurisk.core.matrix import Cohort, Feature
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import midranks
from plurisk.core.tables.table import label
from plurisk.core.values import Bools, Floats, Ints
from plurisk.core.wording import counted

LEAK_STRENGTH = 0.95

_BEYOND_MEASUREMENT = 0.99
_STRONG, _SEVERAL = 0.85, 3
_ROWS_PER_STRATUM = 5_000
_BINS = 32
# A group with one outcome alone is a leak if it holds this share of that outcome's patients, and even the
# least odds that it allows are so many times the others'. For the commoner outcome, and above all for being
# spared, such groups are natural, so it takes more.
_LEAST_SHARE, _ODDS_OF_THE_EVENT, _ODDS_OF_NO_EVENT = 0.15, 10, 60


@dataclass(frozen=True, order=True)
class Leak:
    """`evidence` follows the column's name in a sentence. `strength` is an AUC or a rank correlation."""

    strength: float
    evidence: str


def find_leaks(cohort: Cohort, fold: Ints, columns: int) -> dict[str, Leak]:
    """Features that nearly give the outcome, or give it for a large group, beyond chance in `columns`.

    The first have an AUC for the outcome, or a rank correlation with it, of 0.95 or more. A number is tried
    by its order. Every feature is also tried as groups, with missing as one of them, which finds a telling
    code or a cell that is filled in only after the event. Where several other features come close, as a
    biopsy's measurements do, the outcome is just easy to see, and a leak must reach 0.99.
    """
    rows = _sample(cohort.target)
    facts, amount = _outcomes(cohort.target, rows)
    half, firsts = fold[rows] % 2, np.sort(np.unique(cohort.patients, return_index=True)[1])
    once = firsts[_sample(cohort.target.take(firsts))]
    own_facts = _outcomes(cohort.target, once)[0]
    # A small cohort with thousands of columns holds near-perfect ones by chance.
    least_z = NormalDist().inv_cdf(1 - 0.005 / (columns * (len(facts) + 1)))
    found, one_sided = {}, {}
    for feature, column in zip(cohort.features, cohort.matrix.T, strict=True):
        values = column[rows]
        found[feature.name] = _strongest(values, len(feature.levels or ()), facts, amount, half, least_z)
        if evidence := _one_sided(feature, column[once], own_facts):
            one_sided[feature.name] = Leak(1, evidence)
    # A one-sided feature may be another leak, so it counts half.
    close = [name for name, leak in found.items() if _STRONG <= leak.strength < LEAK_STRENGTH]
    if sum(0.5 if name in one_sided else 1 for name in close) >= _SEVERAL:
        return {name: leak for name, leak in found.items() if leak.strength >= _BEYOND_MEASUREMENT}
    return one_sided | {name: leak for name, leak in found.items() if leak.strength >= LEAK_STRENGTH}


def _one_sided(feature: Feature, values: Floats, facts: dict[str, Ints]) -> str | None:
    """A value or a gap that only those with one outcome have, or the lack of a value that most have."""
    missing = np.isnan(values)
    distinct, counts = np.unique(values[~missing], return_counts=True)
    groups = {"is missing": missing, "has a value": ~missing} if missing.any() else {}
    for value in distinct[counts >= 10][:_BINS] if feature.levels or len(distinct) <= _BINS else ():
        groups[f"is '{label(feature.shown(value))}'"] = values == value
    if len(distinct) > 2 and 4 * counts.max() > counts.sum():
        usual = distinct[counts.argmax()]
        groups[f"is '{label(feature.shown(usual))}'"] = values == usual
        groups[f"is not '{label(feature.shown(usual))}'"] = (values != usual) & ~missing
    for (name, fact), (which, rows) in product(facts.items(), groups.items()):
        own, others = (np.bincount(fact[part & (fact >= 0)], minlength=2) for part in (rows, ~rows))
        side = int(own.argmax())
        size, exceptions = own[side], own[1 - side]
        if size < _LEAST_SHARE * (size + others[side]) or exceptions > size // 50 or not others.any():
            continue
        least_odds = size / scipy.special.gammaincinv(exceptions + 1, 0.99)
        grave = side == 1 or size + others[0] < exceptions + others[1]
        if least_odds * (others[1 - side] + 1) / (others[side] + 1) > (
            _ODDS_OF_THE_EVENT if grave else _ODDS_OF_NO_EVENT
        ):
            had = f"{size:,} of the {own.sum():,}" if side else f"{exceptions:,} of the {own.sum():,}"
            return f"{which} for {counted(own.sum(), 'patient')}, and {had} had {name}"
    return None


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
        return {"the event": y.astype(np.int64)}, {}
    cause = target.follow_up.cause[rows]
    facts = {
        "the event by the horizon": np.where(target.censoring_weights[rows] > 0, y, -1).astype(np.int64),
        "the event": 1 * (cause == 1),
    }
    if target.follow_up.changing:
        del facts["the event by the horizon"]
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
    ranks = midranks(values[seen])
    group = np.zeros(len(values), dtype=np.int64)
    group[seen] = 1 + (values[seen] if levels else ranks * _BINS / (len(ranks) + 1)).astype(np.int64)
    found = []
    for name, fact in facts.items():
        known = fact >= 0
        event = fact[known] == 1
        auc = _auc(midranks(_group_scores(group[known], event, half[known])), event, least_z)
        if not levels:
            own = ranks if known.all() else midranks(values[seen & known])
            auc = max(auc, _auc(own, fact[seen & known] == 1, least_z, either_way=True))
        found.append(Leak(auc, f"has an AUC of {auc:.2f} for {name}"))
    for name, amount in amounts.items():
        if levels:
            correlation = _correlation(_group_scores(group, midranks(amount), half), amount, least_z)
        else:
            correlation = abs(_correlation(ranks, amount[seen], least_z))
        found.append(Leak(correlation, f"has a rank correlation of {correlation:.2f} with {name}"))
        if (
            len(np.unique(ranks)) == 2
            and _auc(midranks(amount[seen]), ranks > ranks.min(), least_z, either_way=True) > 0.999
        ):
            found.append(Leak(1, f"tells high from low values of {name}"))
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
    x, y = midranks(first) - middle, midranks(second) - middle
    scale = np.sqrt((x * x).sum() * (y * y).sum())
    correlation = (x * y).sum() / scale if scale > 0 else 0.0
    return correlation if abs(correlation) * np.sqrt(max(len(x) - 1, 0)) >= least_z else 0.0
