"""Rows that copy other rows. Those with a few coarse columns coincide anyway, so chance is allowed for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from plurisk.core.matrix import Cohort
from plurisk.core.parallel import blocks
from plurisk.core.values import Bools, Floats, Ints

_SAMPLE_ROWS = 20_000
_TELLING_COLUMNS = 8
_LEAST_Z = 3
_NEVER_BY_CHANCE = 1e-6


@dataclass(frozen=True)
class Copies:
    """`count` of `rows` equal a row of the other cohort. If rows are `distinctive`, hardly any by chance."""

    count: int
    rows: int
    distinctive: bool


def repeated_rows(cohort: Cohort) -> tuple[Bools, Ints]:
    """The rows that repeat an earlier one beyond chance, and for each row the first that it equals."""
    target = cohort.target
    outcome = [target.y] if target.follow_up is None else [target.follow_up.time, target.follow_up.cause]
    parts = [cohort.matrix, np.column_stack(outcome)]
    _, first, group = np.unique(_fingerprints(parts), return_index=True, return_inverse=True)
    original, none = first[group], np.zeros(len(cohort), dtype=bool)
    if len(first) == len(cohort):
        return none, original
    twins = _chance_twins(parts)
    distinctive = twins < 0.05
    copies = distinctive & (original != np.arange(len(cohort)))
    by_chance = twins[distinctive].sum() / 2
    return (copies if copies.sum() > 5 * (by_chance + np.sqrt(by_chance)) else none), original


def copied_rows(first: Sequence[Floats], second: Sequence[Floats]) -> Copies | None:
    """The second cohort's rows that are in the first. Each is given as blocks of the same columns.

    Two samples of one population share out any set of equal rows at random. Copies pair off between them.
    """
    keys, size = np.concatenate([_fingerprints(first), _fingerprints(second)]), len(first[0])
    _, group = np.unique(keys, return_inverse=True)
    there, here = (np.bincount(part, minlength=group.max() + 1) for part in (group[:size], group[size:]))
    if not (count := int(here[there > 0].sum())):
        return None
    rows, pairs = len(keys) - size, np.minimum(there, here).sum()
    expected, variance = _pairs_by_chance(there + here, rows / len(keys))
    # With many varied columns, a single copy is beyond chance.
    unmistakable = (_chance_twins(first) < _NEVER_BY_CHANCE) & (there == 1)[group[:size]]
    if (
        (there == here).all()
        or pairs - 0.5 > expected + _LEAST_Z * np.sqrt(variance)
        or (there.max() == 1 and (here[group[:size]][unmistakable] > 0).any())
    ):
        return Copies(count, rows, distinctive=bool((there == 1).sum() >= 0.95 * size))
    return None


def evenly_spaced(values: Floats) -> Floats:
    """Few enough rows to sort quickly."""
    return values[:: -(-len(values) // _SAMPLE_ROWS)]


def _pairs_by_chance(sizes: Ints, share: float) -> tuple[float, float]:
    """Their mean and variance, if each row of these sets of equal rows is dealt with this probability."""
    mean = variance = 0.0
    for size, sets in zip(*np.unique(sizes[sizes > 1], return_counts=True), strict=True):
        dealt = np.arange(size + 1)
        chance, pairs = scipy.stats.binom.pmf(dealt, size, share), np.minimum(dealt, size - dealt)
        mean += sets * (own := chance @ pairs)
        variance += sets * (chance @ (pairs - own) ** 2)
    return mean, variance


def _chance_twins(parts: Sequence[Floats]) -> Floats:
    """How many equal rows each would have, if the most varied columns of each block were independent."""
    rows = len(parts[0])
    twins = np.full(rows, float(rows))
    for part in parts:
        variety = [len(np.unique(values)) for values in evenly_spaced(part).T]
        for values in part[:, np.argsort(variety)[-_TELLING_COLUMNS:]].T:
            _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
            twins *= np.where(np.isnan(values), 1, counts[level] / rows)
    return twins


def _fingerprints(parts: Sequence[Floats]) -> Ints:
    """A 64-bit hash of each row. Numbers count to seven digits, which any format or program keeps."""
    keys = np.zeros(len(parts[0]), dtype=np.int64)
    for seed, matrix in enumerate(parts):
        multipliers = np.random.default_rng(seed).integers(2**63, size=matrix.shape[1]) | 1
        for rows in blocks(len(matrix), max(1, 2**18 // matrix.shape[1])):
            rounded = (matrix[rows] + 0.0).astype(np.float32).astype(np.float64)
            bits = np.where(np.isnan(rounded), np.inf, rounded).view(np.int64)
            mixed = (bits ^ (bits >> 32)) * multipliers
            keys[rows] += ((mixed ^ (mixed >> 29)) * multipliers).sum(axis=1)
    return keys
