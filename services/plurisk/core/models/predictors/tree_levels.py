"""Many models' trees, laid out for a few rows.

One row reads little of each tree, so its time goes in waiting for memory. Here all of a model's trees take
each step together, and their nodes are stored level by level, so that memory is read in order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from plurisk.core.models.predictors.tree_kernels import Array, first_splits
from plurisk.core.models.predictors.trees import Trees, as_single
from plurisk.core.values import Floats, Ints


@dataclass(frozen=True)
class TreeLevels:
    """A row of `nodes` holds an input, the place of the left child, which the right follows, and a threshold.

    Input 0 is NaN, which no threshold sends right. So a leaf reads that and is its own child. Its values
    start at the threshold's place. Inputs 2c + 1 and 2c + 2 are column c, with a gap sent right and left.
    A row of `models` holds the place of the first root, the number of trees, and their depth.
    """

    nodes: NDArray[np.uint32]
    models: Ints
    base: Floats

    @classmethod
    def of(cls, models: Sequence[Trees], starts: Ints) -> Self:
        """Model m's inputs begin at the column `starts[m]`."""
        parts, about, first = [], [], 0
        for one, start in zip(models, starts, strict=True):
            parts.append(_by_level(one, start, first))
            about.append((first, len(one.roots), first_splits(one.column, one.children)[1]))
            first += len(parts[-1])
        return cls(np.concatenate(parts), np.array(about), np.array([one.base for one in models]))

    def scores(self, inputs: Floats) -> Floats:
        """Each model's, (models, rows, K)."""
        return _descend(as_single(inputs), self.nodes, self.models) + self.base[:, None]


def _by_level(trees: Trees, start: int, first: int) -> NDArray[np.uint32]:
    """The roots, and then both children of each split. A child that is shared is held twice."""
    waiting, levels = trees.column >= 0, []
    level = trees.roots
    while len(level := np.unique(level[waiting[level]])):
        levels.append(level)
        waiting[level] = False
        level = trees.children[level].ravel()
    splits = np.concatenate([*levels, trees.roots[:0]])
    left = np.zeros(len(trees.column), dtype=np.int64)
    left[splits] = len(trees.roots) + 2 * np.arange(len(splits))
    held = np.append(trees.roots, trees.children[splits])
    inner, numbers = trees.column[held] >= 0, trees.value[held].astype(np.float32)
    numbers[inner, 0] = np.fmin(
        trees.threshold[held[inner]], np.inf
    )  # no number reaches NaN, as none does this
    inputs = np.where(inner, 2 * (start + trees.column[held]) + 1 + trees.missing_left[held], 0)
    places = first + np.where(inner, left[held], np.arange(len(held)))
    return np.column_stack([inputs, places, numbers.view(np.uint32)]).astype(np.uint32)


@njit(nogil=True, cache=True)
def _descend(inputs: Array, nodes: Array, models: Array) -> Array:
    numbers = nodes.view(np.float32)
    sums = np.zeros((len(models), len(inputs), nodes.shape[1] - 2))
    both = np.full((len(inputs), 2 * inputs.shape[1] + 1), np.nan, dtype=np.float32)
    for row in range(len(inputs)):
        for c in range(inputs.shape[1]):
            x = inputs[row, c]
            both[row, 2 * c + 1], both[row, 2 * c + 2] = x if x == x else np.float32(np.inf), x
    at = np.empty(models[:, 1].max(), dtype=np.uint32)
    for model in range(len(models)):
        first, trees, depth = models[model, 0], models[model, 1], models[model, 2]
        for row in range(len(inputs)):
            own = both[row]
            for tree in range(trees):
                at[tree] = first + tree
            for _ in range(depth):
                for tree in range(trees):
                    node = at[tree]
                    at[tree] = nodes[node, 1] + np.uint32(own[nodes[node, 0]] >= numbers[node, 2])
            for k in range(sums.shape[2]):
                total = 0.0
                for tree in range(trees):
                    total += numbers[at[tree], 2 + k]
                sums[model, row, k] = total
    return sums
