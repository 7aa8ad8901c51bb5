"""Rows that are copies or near copies of each other, as a patient's rows are.

Near copies are found as in Fellegi and Sunter's linkage. In each column, two rows give the evidence
-log(the share of rows that lie as close). Among strangers, its sum over unrelated columns has a known
distribution. Rows are linked where far more pairs reach a sum than that allows.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import scipy
from numpy.typing import NDArray

from plurisk.core.screening.copies import cell_hashes
from plurisk.core.values import Bools, Floats, Ints

_MOST_COLUMNS, _TRIED_COLUMNS = 12, 60
_MOST_EXPLAINED = 0.5
_MOST_STEPS = 1_000
_STEPS_IN_A_NAT, _FEWEST_LEVELS = 4, 12
_ONE_BLOCK, _BLOCK, _SMALL_BLOCK, _LARGE_COHORT = 2_000, 1_000, 250, 50_000
_PROBED_ROWS, _FEWEST_SETS = 3_000, 40
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
# How many times more pairs than chance gives must be near copies: for 2% of the rows, or for a few.
_MANY, _A_FEW = 25, 2_000


def telling_columns(sample: Floats) -> list[int]:
    """The positions of the most varied columns, less any that those before it mostly explain."""
    tried = np.argsort([-_entropy(values) for values in sample.T], kind="stable")[:_TRIED_COLUMNS]
    chosen: list[int] = []
    basis = np.empty((len(sample), 0))
    for j in tried.tolist():
        ranks = np.nan_to_num(_ranks(sample[:, j])[0] - 0.5)
        ranks -= ranks.mean()
        rest = ranks - basis @ (basis.T @ ranks)
        if len(chosen) < _MOST_COLUMNS and rest @ rest > (1 - _MOST_EXPLAINED) * (ranks @ ranks) > 0:
            chosen.append(j)
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    return chosen


def copy_groups(matrix: Floats, sides: Bools | None = None) -> Ints:
    """For each row, a number that it shares with its copies. With `sides`, near pairs across them count."""
    if matrix.shape[1] < 2 or len(matrix) < 20:
        return np.arange(len(matrix))
    exact = _exact_groups(matrix) if sides is None else np.arange(len(matrix))
    rows, own = np.unique(joined_groups(exact), return_inverse=True)
    # A request may name more columns than the evidence has room for.
    near = (
        matrix[rows]
        if matrix.shape[1] <= 2 * _MOST_COLUMNS
        else matrix[rows][:, telling_columns(matrix[:2000])]
    )
    return joined_groups(own, *(groups[own] for groups in _near_groups(near, sides)))


def joined_groups(*groupings: Ints) -> Ints:
    """Rows that share a number in any grouping share one in this, which is their first row."""
    rows = np.arange(len(groupings[0]))
    firsts = [first[group] for _, first, group in (np.unique(one, True, True) for one in groupings)]
    ends = np.tile(rows, len(firsts)), np.concatenate(firsts)
    links = scipy.sparse.coo_array((np.ones(len(ends[0])), ends), shape=(len(rows), len(rows)))
    _, first, group = np.unique(
        scipy.sparse.csgraph.connected_components(links, directed=False)[1], True, True
    )
    return first[group]


def _exact_groups(matrix: Floats) -> Ints:
    """Where rows coincide by chance, many more differ in just one column. Copies have no such near misses."""
    hashes, sparse = cell_hashes(matrix), np.isnan(matrix).mean(axis=1) > 0.6
    # Rows that are mostly empty are alike without being copies.
    hashes[sparse] = np.arange(sparse.sum())[:, None]
    whole = hashes.sum(axis=1)

    def pairs(keys: Ints) -> float:
        sizes = np.unique(keys, return_counts=True)[1]
        return float(sizes @ (sizes - 1.0) / 2)

    # By chance, many rows stay single and sets of equal ones have every size.
    sets = np.bincount(np.unique(whole, return_counts=True)[1])
    if sets.sum() >= _FEWEST_SETS and sets[1] <= sets.sum() / 20 and sets.max() >= sets.sum() / 2:
        return whole
    if (equal := pairs(whole)) >= max(2, len(matrix) / 200):
        every, ties = pairs(0 * whole), [pairs(own) for own in hashes.T]
        chance = max(
            (pairs(whole - own) - equal + 0.5) * tied / max(every - tied, 1)
            for own, tied in zip(hashes.T, ties, strict=True)
            if tied < 0.8 * every or tied == min(ties)
        )
        if equal > 4 * chance + 3 * np.sqrt(chance):
            return whole
    return np.arange(len(matrix))


def _near_groups(matrix: Floats, sides: Bools | None) -> Iterator[Ints]:
    if sum(len(np.unique(values[:_ONE_BLOCK])) >= _FEWEST_LEVELS for values in matrix.T) < 3:
        return
    rows, large = np.arange(len(matrix)), len(matrix) > _LARGE_COHORT
    size = _SMALL_BLOCK if large else _BLOCK if len(matrix) > _ONE_BLOCK else _ONE_BLOCK
    # A large cohort is searched whole only if some of its blocks hold copies.
    probed = _blocks(matrix, rows, 0, size)[:: max(len(matrix) // _PROBED_ROWS, 1)]
    if (least := _least_evidence(matrix, probed, sides)) is None:
        return
    # A cut between blocks parts some copies, which cuts along other columns keep together.
    for turn in (0,) if large or len(matrix) <= size else (0, matrix.shape[1] // 3, 2 * matrix.shape[1] // 3):
        groups = rows.copy()
        for block in _blocks(matrix, rows, turn, size):
            distances = _MOST_STEPS - scipy.spatial.distance.squareform(
                _evidence(matrix[block])[0], checks=False
            )
            # By their mean evidence, so that one chance link doesn't chain two patients.
            tree = scipy.cluster.hierarchy.linkage(distances, "average")
            own = scipy.cluster.hierarchy.fcluster(tree, _MOST_STEPS - least, "distance")
            groups[block] = block[np.unique(own, return_index=True)[1]][own - 1]
        yield groups


def _blocks(matrix: Floats, rows: Ints, turn: int, size: int) -> list[Ints]:
    if len(rows) <= size:
        return [rows]
    rows = rows[np.argsort(matrix[rows, turn % matrix.shape[1]], kind="stable")]
    return [block for half in np.array_split(rows, 2) for block in _blocks(matrix, half, turn + 1, size)]


def _least_evidence(matrix: Floats, blocks: list[Ints], sides: Bools | None) -> int | None:
    """The sum from which rows are taken for one patient's. None if there are no copies."""
    observed, expected = np.zeros((2, _MOST_STEPS))
    for rows in blocks:
        total, chance = _evidence(matrix[rows])
        compared = np.tri(len(rows), k=-1, dtype=bool)
        compared &= True if sides is None else sides[rows, None] != sides[rows]
        observed += np.bincount(total[compared], minlength=_MOST_STEPS)
        expected[: len(chance)] += chance * compared.sum()
    count = sum(map(len, blocks))
    observed, expected = (np.cumsum(one[::-1])[::-1] for one in (observed, expected))
    # What is left of the columns' dependence makes near pairs commoner too, and the nearest most of all.
    usual, rare = (int(np.argmax(expected <= share * count)) for share in (8, 0.02))
    expected *= max((observed[usual] - observed[rare]) / max(expected[usual], 1), 1) ** 2
    many = (observed >= max(count / 50, 5)) & (observed > _MANY * expected)
    if not (many | ((observed >= max(count / 200, 2)) & (observed > _A_FEW * expected))).any():
        return None
    # A missed copy leaks, and a false one only shares a fold. So weaker pairs count too, while copies are
    # among them.
    copies = observed[rare] - expected[rare]
    if sides is not None:
        # Across cohorts, a false one is a lost patient.
        return int(np.argmax(expected < copies / 20))
    weakest = int(np.argmax(expected < copies * np.clip(10 * copies / count, 0.1, 4)))
    least, nat = max(rare, weakest), _STEPS_IN_A_NAT
    while least > weakest and observed[least - nat] - observed[least] > 1.3 * (
        expected[least - nat] - expected[least]
    ):
        least -= 1
    return max(least - nat, weakest)


def _evidence(block: Floats) -> tuple[NDArray[np.int16], Floats]:
    """Each pair's sum in steps, and the share of strangers' pairs that would have each sum."""
    total, chance, size = np.zeros((len(block),) * 2, dtype=np.int16), np.ones(1), len(block)
    for values in block.T:
        # A missing value is a level of its own, which is close to nothing.
        _, first, level, counts = np.unique(
            values, return_index=True, return_inverse=True, return_counts=True
        )
        ranks, shares = (one[first].astype(np.float32) for one in _ranks(values))
        close = np.maximum(2 * np.abs(ranks[:, None] - ranks), (shares[:, None] + shares) / 2)
        steps = np.round(-_STEPS_IN_A_NAT * np.log(np.fmin(close, 1))).astype(np.uint8)
        if len(counts) < _FEWEST_LEVELS:
            # Rare levels often go together, as when every answer is "not known".
            steps = steps.clip(max=_STEPS_IN_A_NAT)
        total += steps[level][:, level]
        weights = np.outer(counts, counts) - np.diag(counts)
        chance = np.convolve(chance, np.bincount(steps.ravel(), weights.ravel()) / (size * (size - 1)))
    return total, chance


def _ranks(values: Floats) -> tuple[Floats, Floats]:
    """Each row's middle rank among the known values, and the share of them that equal it. NaN if missing."""
    known = np.sort(values[values == values])
    low, high = (np.searchsorted(known, values, side) / max(len(known), 1) for side in _SIDES)
    return np.where(values == values, (low + high) / 2, np.nan), np.where(
        values == values, high - low, np.nan
    )


def _entropy(values: Floats) -> float:
    """Of the known values, times the share of pairs in which both are known."""
    counts = np.unique(values[values == values], return_counts=True)[1]
    return float(scipy.special.entr(counts / counts.sum()).sum() * (counts.sum() / len(values)) ** 2)
