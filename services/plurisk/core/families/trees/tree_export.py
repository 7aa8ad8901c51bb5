"""Between a tree library's columns and nodes, and the `Trees` predictor.

Libraries split a category by one indicator for each level. `Trees` reads the level's position instead, so
that one uploaded column is one input, and a split on an indicator becomes two splits on that position.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from plurisk.core.encoding.encoder import LARGEST_INPUT, Encoder
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.values import Bools, Floats, Ints


@dataclass(frozen=True)
class Nodes:
    """All trees' nodes end to end, each tree numbering its own from 0, with -1 as a leaf's children.

    A row goes left if its value is less than `threshold`. `sizes` counts each tree's nodes.
    """

    sizes: Ints
    column: Ints
    threshold: NDArray[np.float32]
    missing_left: Bools
    left: Ints
    right: Ints
    value: Floats


@dataclass(frozen=True)
class TreeColumns:
    """The library's column c is the encoder's input `source[c]`, or if `level[c]` >= 0, its indicator."""

    encoder: Encoder
    source: Ints
    level: Ints

    @classmethod
    def of(cls, encoder: Encoder, inputs: int) -> Self:
        levels = np.zeros(inputs, dtype=np.int64)
        if encoder.reduction is None:
            levels[encoder.lookup_row >= 0] = (~np.isnan(encoder.lookup)).sum(axis=1)
        # With two levels, the position is itself an indicator.
        parts = [np.arange(count) if count > 2 else np.array([-1]) for count in levels]
        return cls(encoder, np.repeat(np.arange(inputs), list(map(len, parts))), np.concatenate(parts))

    def matrix(self, features: Floats) -> NDArray[np.float32]:
        """What the library sees of a feature matrix."""
        columns = self.encoder.encode(features).take(self.source, axis=1)
        coded = np.flatnonzero(self.level >= 0)
        levels = columns[:, coded]
        columns[:, coded] = np.where(np.isnan(levels), np.nan, levels == self.level[coded])
        return columns.clip(-LARGEST_INPUT, LARGEST_INPUT).astype(np.float32)

    def export(self, nodes: Nodes, base: Floats) -> Trees:
        leaf = nodes.left < 0
        column = np.where(leaf, 0, nodes.column)
        level = np.where(leaf, -1, self.level[column])
        # A threshold outside (0, 1] parts an indicator's missing values from the rest, and stays one split.
        doubled = (level >= 0) & (nodes.threshold > 0) & (nodes.threshold <= 1)
        threshold = np.where(level >= 0, np.where(nodes.threshold > 0, np.inf, -np.inf), nodes.threshold)

        roots = np.cumsum(nodes.sizes) - nodes.sizes
        copies = 1 + doubled
        moved = np.cumsum(copies) - copies
        children = np.column_stack([nodes.left, nodes.right]) + np.repeat(roots, nodes.sizes)[:, None]
        children = np.where(leaf[:, None], 0, moved[children])
        children, threshold = children.repeat(copies, axis=0), threshold.repeat(copies)
        missing_left = nodes.missing_left.repeat(copies)
        # Below the level, go to the "other levels" child. Otherwise ask whether it is below the next.
        first = moved[doubled]
        threshold[first], threshold[first + 1] = level[doubled], level[doubled] + 1
        children[first + 1] = children[first, ::-1]
        children[first, 1] = first + 1
        missing_left[first + 1] = True
        return Trees(
            column=np.repeat(np.where(leaf, -1, self.source[column]), copies).astype(np.int32),
            threshold=threshold.astype(np.float32),
            missing_left=missing_left,
            children=children.astype(np.int32),
            value=np.repeat(nodes.value * leaf[:, None], copies, axis=0).astype(np.float32),
            roots=moved[roots].astype(np.int32),
            base=base,
        )
