"""Between a tree library's columns and nodes, and the `Trees` predictor.

Libraries split a category by one indicator for each level. `Trees` reads the level's position instead, so
that one uploaded column is one input, and a split on an indicator becomes two splits on that position.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from plurisk.core.encoding.encoder import LARGEST_INPUT, Encoder
from plurisk.core.expectations import FREE, Stretches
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
    """The library's column c is the encoder's input `source[c]`, or if `level[c]` >= 0, its indicator.

    With `spans` (columns, 2), a column is cut off below and above, so it moves along that stretch alone.
    """

    encoder: Encoder
    source: Ints
    level: Ints
    spans: NDArray[np.float32] | None = None

    @classmethod
    def of(cls, encoder: Encoder, inputs: int) -> Self:
        levels = np.zeros(inputs, dtype=np.int64)
        if encoder.reduction is None:
            levels[encoder.lookup_row >= 0] = (~np.isnan(encoder.lookup)).sum(axis=1)
        # With two levels, the position is itself an indicator.
        parts = [np.arange(count) if count > 2 else np.array([-1]) for count in levels]
        return cls(encoder, np.repeat(np.arange(inputs), list(map(len, parts))), np.concatenate(parts))

    def constrained(self, held: Mapping[int, Stretches]) -> tuple[Self, tuple[int, ...]]:
        """With a column for each of these features' stretches that isn't flat, and every column's sign."""
        parts: list[tuple[int, int, float, float]] = []
        for column, j in enumerate(self.encoder.source[self.source].tolist()):
            own = held.get(j, FREE)
            parts += [(column, int(own.signs[k]), *own.span(k)) for k in own.moving.tolist()]
        columns, signs, *ends = map(list, zip(*parts, strict=True))
        spans = np.array(ends).T.clip(-LARGEST_INPUT, LARGEST_INPUT).astype(np.float32)
        return replace(self, source=self.source[columns], level=self.level[columns], spans=spans), tuple(
            signs
        )

    def matrix(self, features: Floats) -> NDArray[np.float32]:
        """What the library sees of a feature matrix."""
        columns = self.encoder.encode(features).take(self.source, axis=1)
        coded = np.flatnonzero(self.level >= 0)
        levels = columns[:, coded]
        columns[:, coded] = np.where(np.isnan(levels), np.nan, levels == self.level[coded])
        ends = (-LARGEST_INPUT, LARGEST_INPUT) if self.spans is None else self.spans.T
        return columns.clip(*ends).astype(np.float32)

    def export(self, nodes: Nodes, base: Floats) -> Trees:
        leaf = nodes.left < 0
        column = np.where(leaf, 0, nodes.column)
        level = np.where(leaf, -1, self.level[column])
        # A threshold outside (0, 1] parts an indicator's missing values from the rest, and stays one split.
        doubled = (level >= 0) & (nodes.threshold > 0) & (nodes.threshold <= 1)
        threshold = np.where(level >= 0, np.where(nodes.threshold > 0, np.inf, -np.inf), nodes.threshold)
        if self.spans is not None:
            low, high = self.spans[column].T
            threshold = np.where(threshold <= low, -np.inf, np.where(threshold > high, np.inf, threshold))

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
