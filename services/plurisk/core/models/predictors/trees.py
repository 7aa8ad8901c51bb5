"""Sums of decision trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from plurisk.core.encoding.encoder import Change
from plurisk.core.models.links import Link
from plurisk.core.models.predictors.base import Predictor
from plurisk.core.values import Bools, Floats, Ints

_REACH_BYTES = 2**25
# With this many rows, and no more nodes than this in an average tree, sweeping beats walking.
_SWEPT_ROWS, _SWEPT_NODES = 32, 200


@dataclass(frozen=True)
class Trees(Predictor):
    """The score is `base` plus the `value` (nodes, K) of one leaf under each of the `roots`.

    At a node, a row goes to `children[node, 0]` if its input `column`, as float32, is less than
    `threshold`, or is missing and `missing_left`; otherwise to `children[node, 1]`. A leaf has column -1.
    Children come after their parents. Two nodes may share a child: a split on one level of a category
    is stored as two splits on the level's position.
    """

    column: NDArray[np.int32]
    threshold: NDArray[np.float32]
    missing_left: Bools
    children: NDArray[np.int32]
    value: NDArray[np.float32]
    roots: NDArray[np.int32]
    base: Floats

    @property
    def block_rows(self) -> int:
        return int(np.clip(_REACH_BYTES // (8 * len(self.column)), 2, 16)) * 64

    def scores(self, inputs: Floats) -> Floats:
        from plurisk.core.models.predictors import tree_kernels

        nodes = (self.column, self.threshold, self.missing_left, self.children, self.value, self.roots)
        if len(inputs) >= _SWEPT_ROWS and (most := self._most_swept_nodes):
            return tree_kernels.swept_sums(as_single(inputs.T), *nodes, most).T + self.base
        return tree_kernels.leaf_sums(as_single(inputs), *nodes) + self.base

    def varied_scores(self, inputs: Floats, changes: Sequence[Change]) -> Iterator[Floats]:
        rows = np.arange(len(inputs))
        return (table[slots, rows] for table, slots in self._tables(inputs, changes))

    def summed_outputs(self, inputs: Floats, changes: Sequence[Change], link: Link) -> Iterator[Floats]:
        # The link is the costliest part, and values between the same two thresholds share its result.
        return (link(table).sum(axis=1)[slots[:, 0]] for table, slots in self._tables(inputs, changes))

    def leaves(self, inputs: Floats) -> Iterator[Ints]:
        """For each tree, every row's leaf."""
        single = as_single(inputs)
        for root in self.roots:
            rows, at = np.arange(len(inputs)), np.full(len(inputs), root, dtype=np.int64)
            while len(rows := rows[self.column[at[rows]] >= 0]):
                node = at[rows]
                x = single[rows, self.column[node]]
                right = np.where(np.isnan(x), ~self.missing_left[node], x >= self.threshold[node])
                at[rows] = self.children[node, right.astype(np.int64)]
            yield at

    @cached_property
    def _most_swept_nodes(self) -> int:
        """The size of the largest tree. 0 if they are too large to sweep, or don't lie end to end."""
        sizes = np.diff(self.roots, append=len(self.column))
        if self.roots[0] or sizes.min() < 1 or sizes.mean() * self.value.shape[1] > _SWEPT_NODES:
            return 0
        ends, inner = np.repeat(self.roots + sizes, sizes), self.column >= 0
        return int(sizes.max()) if (self.children[inner] < ends[inner, None]).all() else 0

    @cached_property
    def _splits(self) -> "_Splits":
        return _Splits.of(self)

    def _tables(self, inputs: Floats, changes: Sequence[Change]) -> Iterator[tuple[Floats, Ints]]:
        """For each change, scores (slots, rows, K), and the slot of each of the change's values."""
        from plurisk.core.models.predictors import tree_kernels

        splits = self._splits
        goes_left = tree_kernels.split_rows(as_single(inputs), splits.cuts, splits.first_cut)
        reach, scores = tree_kernels.reach_nodes(
            len(inputs), goes_left, splits.condition, self.children, self.value, self.roots, self.base
        )
        for change in changes:
            column = int(change.columns[0]) if len(change.columns) else -1
            if not 0 <= column < len(splits.first_cut) - 1:
                yield scores[None], np.zeros(change.values.shape[:2], dtype=np.int64)
                continue
            first, end = splits.first_cut[column : column + 2]
            slots, slots_below, missing_slot = tree_kernels.assign_slots(
                as_single(change.values[..., 0]), splits.cuts[first:end]
            )
            entries = splits.entries[splits.first_entry[column] : splits.first_entry[column + 1]]
            tree = (splits.condition, self.children, self.value, splits.depth)
            changed = (entries, first, slots_below, missing_slot)
            yield tree_kernels.slot_scores(scores, reach, goes_left, *tree, *changed), slots


@dataclass(frozen=True)
class _Splits:
    """The trees' splits, indexed by column.

    Column c has the sorted thresholds `cuts[first_cut[c]:first_cut[c + 1]]`. A node's `condition` is
    2 * (its cut's position) + missing_left, or -1 for a leaf. `entries` are the nodes that split on a column
    which no ancestor splits on, grouped by `first_entry` likewise.
    """

    cuts: NDArray[np.float32]
    first_cut: Ints
    condition: NDArray[np.int32]
    entries: Ints
    first_entry: Ints
    depth: int

    @classmethod
    def of(cls, trees: Trees) -> "_Splits":
        from plurisk.core.models.predictors import tree_kernels

        nodes = np.flatnonzero(trees.column >= 0)
        nodes = nodes[np.lexsort((trees.threshold[nodes], trees.column[nodes]))]
        column, threshold = trees.column[nodes], trees.threshold[nodes]
        new = np.ones(len(nodes), dtype=bool)
        new[1:] = (column[1:] != column[:-1]) | (threshold[1:] != threshold[:-1])
        condition = np.full(len(trees.column), -1, dtype=np.int32)
        condition[nodes] = 2 * (np.cumsum(new) - 1) + trees.missing_left[nodes]
        is_entry, depth = tree_kernels.first_splits(trees.column, trees.children)
        entries = np.flatnonzero(is_entry)
        entries = entries[np.argsort(trees.column[entries], kind="stable")]
        bounds = np.arange(trees.column.max() + 2)
        first_cut = np.searchsorted(column[new], bounds)
        return cls(
            threshold[new],
            first_cut,
            condition,
            entries,
            np.searchsorted(trees.column[entries], bounds),
            depth,
        )


def as_single(values: Floats) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, dtype=np.float32)
