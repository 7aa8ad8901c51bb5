"""Rows that copy other rows. Those with a few coarse columns coincide anyway, so chance is allowed for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from plurisk.core.parallel import blocks
from plurisk.core.values import Bools, Floats, Ints

_SAMPLE_ROWS = 20_000
_TELLING_COLUMNS = 8
_LEAST_Z = 3
_NEVER_BY_CHANCE = 1e-6


@dataclass(frozen=True)
class Copies:
    """The rows that are `equal` to one of the other cohort. If rows are `distinctive`, hardly any by chance.

    Where rows coincide by chance, the `copied` ones can be told only if the whole of the other cohort is
    there.
    """

    equal: Bools
    distinctive: bool
    copied: Bools


def copied_rows(first: Sequence[Floats], second: Sequence[Floats]) -> Copies | None:
    """The second cohort's rows that are in the first. Each is given as blocks of the same columns.

    Two samples of one population share out any set of equal rows at random. Copies pair off between them.
    """
    keys, size = np.concatenate([_fingerprints(first), _fingerprints(second)]), len(first[0])
    _, group = np.unique(keys, return_inverse=True)
    there, here = (np.bincount(part, minlength=group.max() + 1) for part in (group[:size], group[size:]))
    if not (equal := there[group[size:]] > 0).any():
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
        if (there == 1).sum() >= 0.95 * size:
            return Copies(equal, True, equal)
        order = np.argsort(group[size:], kind="stable")
        place = np.argsort(order) - (np.cumsum(here) - here)[group[size:]]
        return Copies(equal, False, (place < there[group[size:]]) & (here >= there).all())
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


def cell_hashes(matrix: Floats, seed: int = 0) -> Ints:
    """A row's add up to its 64-bit hash. Numbers count to seven digits, which any format or program keeps."""
    multipliers = np.random.default_rng(seed).integers(2**63, size=matrix.shape[1]) | 1
    rounded = (matrix + 0.0).astype(np.float32).astype(np.float64)
    bits = np.where(np.isnan(rounded), np.inf, rounded).view(np.int64)
    mixed = (bits ^ (bits >> 32)) * multipliers
    return (mixed ^ (mixed >> 29)) * multipliers


def _fingerprints(parts: Sequence[Floats]) -> Ints:
    keys = np.zeros(len(parts[0]), dtype=np.int64)
    for seed, matrix in enumerate(parts):
        for rows in blocks(len(matrix), max(1, 2**18 // matrix.shape[1])):
            keys[rows] += cell_hashes(matrix[rows], seed).sum(axis=1)
    return keys
