"""A library's model in plain values: what each of its inputs is, and its weights or its trees."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from plurisk.core.errors import InputError, LimitError
from plurisk.core.values import Bools, Code, Floats, Ints, Spec

MOST_TREES, MOST_NODES, MOST_INPUTS = 50_000, 2_000_000, 50_000
_MOST_LEAF_VALUES, _MOST_DEPTH = 2**24, 2_000
# XGBoost holds a category's code as a float32, which is exact up to here.
_LARGEST_CODE = 2**24

LinkName = Literal["identity", "logit", "softmax", "probability"]


class Scaling(Spec):
    """(number − `minus`) ÷ `over` × `times` + `plus`, in this order, and then held `within` two ends."""

    minus: float = 0
    over: float = Field(1, gt=0)
    times: float = Field(1, ge=0)
    plus: float = 0
    within: tuple[float, float] | None = None


class Input(Spec):
    """One column of the matrix that the library's model was given."""

    column: str = Field(description="The dataset's column that it is made from.")
    scalings: list[Scaling] = Field([], max_length=8, description="Of a number, in order.")
    values: list[float | None] | None = Field(None, description="Of a category: one for each of its levels.")
    gap: float | None = Field(None, description="What it holds for a missing value. By default, a gap.")


class Exported(Spec):
    """What the client makes of a fitted estimator."""

    inputs: list[Input] = Field(min_length=1, max_length=MOST_INPUTS)
    levels: dict[str, Annotated[list[str], Field(min_length=1, max_length=1000)]] = Field({})
    missing_codes: dict[str, float] = Field({}, description="By column, a number that is imputed as a gap.")
    takes_new_levels: list[str] = Field([], description="Their inputs end with a value for any other level.")
    fails_on_gaps: list[str] = Field([], description="A gap in these is averaged over.")
    link: LinkName
    classes: list[Code] = Field([], max_length=50)
    weights: list[list[float]] = Field([], description="For each score, a weight for each input.")
    intercepts: list[float] = Field([])
    trees: str | None = Field(None, description="In place of weights: the arrays, as an .npz in base64.")
    single_precision: bool = Field(False, description="The trees read their inputs as float32.")
    library: Literal["scikit-learn", "XGBoost", "LightGBM"] = "scikit-learn"


def damaged(reason: str) -> InputError:
    return InputError(f"The model is damaged: {reason}.", "/content")


@dataclass(frozen=True)
class Forest:
    """All trees' nodes end to end, each tree numbering its own from 0, with -1 as a leaf's children.

    A row goes left if its input `column` is less than `threshold`. Where `listed` isn't -1, that many of the
    `codes` are the node's, and go left unless `listed_right`. A leaf's `value` (nodes, 1 or K) is added to
    `base` (K,), if it is one number to the `output` of its tree. `cover` is the training data that came by.
    """

    sizes: Ints
    output: Ints
    base: Floats
    column: Ints
    threshold: Floats
    missing_left: Bools
    children: Ints
    value: Floats
    cover: Floats
    listed: Ints
    listed_right: Bools
    codes: Ints

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray], width: int) -> Self:
        """From arrays that anyone may have written, for a model of so many inputs."""
        kinds: dict[object, Any] = {Ints: np.int64, Floats: np.float64, Bools: np.bool_}
        try:
            own = {one.name: arrays[one.name].astype(kinds[one.type], casting="safe") for one in fields(cls)}
        except (KeyError, TypeError):
            raise damaged("an array is absent, or of the wrong type") from None
        forest = cls(**own)
        forest._check_shapes()
        return forest._from_the_roots(width)

    def _check_shapes(self) -> None:
        trees, nodes, outputs = self.sizes.size, self.column.size, self.base.size
        if trees > MOST_TREES or nodes > MOST_NODES or nodes * outputs > _MOST_LEAF_VALUES:
            raise too_large()
        shapes = dict.fromkeys(["sizes", "output"], (trees,)) | {"base": (outputs,), "children": (nodes, 2)}
        shapes |= {"codes": (self.codes.size,), "value": (nodes, outputs if self.value.size > nodes else 1)}
        if any(array.shape != shapes.get(name, (nodes,)) for name, array in vars(self).items()):
            raise damaged("its arrays differ in length")
        counted = (
            trees > 0
            and _within(self.sizes, 1, nodes + 1)
            and self.sizes.sum() == nodes
            and _within(self.listed, -1, len(self.codes) + 1)
            and self.listed.clip(0).sum() == len(self.codes)
        )
        if not (counted and _within(self.output, 0, outputs) and _within(self.codes, 0, _LARGEST_CODE)):
            raise damaged("its trees don't match its outputs or its categories")

    def _from_the_roots(self, width: int) -> Self:
        """Without pruned nodes, and with children after their parents."""
        sizes, inner = np.repeat(self.sizes, self.sizes), self.children[:, 0] >= 0
        depth, level = np.full(len(inner), -1), self.roots
        for below in range(_MOST_DEPTH):
            if (depth[level] >= 0).any() or len(np.unique(level)) < len(level):
                raise damaged("its nodes make no tree")
            depth[level] = below
            if not len(level := level[inner[level]]):
                break
            if not _within(self.children[level], 0, sizes[level, None]):
                raise damaged("its nodes make no tree")
            level = (self.children[level] + self.roots[self.tree[level], None]).ravel()
        else:
            raise LimitError(f"A tree may be {_MOST_DEPTH:,} splits deep.", "/content")
        kept = np.flatnonzero(depth >= 0)
        forest = self._take(kept[np.lexsort((depth[kept], self.tree[kept]))])
        numbers = forest.threshold[forest.splits][forest.listed[forest.splits] < 0]
        if not _within(forest.column[forest.splits], 0, width) or np.isnan(numbers).any():
            raise damaged("a split has no threshold, or is of an unknown feature")
        return forest

    def first(self, trees: int) -> Self:
        return self._take(np.arange(self.sizes[:trees].sum()))

    def _take(self, nodes: Ints) -> Self:
        """All that some of the first trees reach, tree by tree."""
        sizes, inner = np.bincount(self.tree[nodes]), self.children[nodes, 0] >= 0
        place = np.zeros(len(self.column), dtype=np.int64)
        place[nodes] = positions_within(sizes)
        children = np.full((len(nodes), 2), -1)
        children[inner] = place[self.children[nodes[inner]] + self.roots[self.tree[nodes[inner]], None]]
        listed, starts = np.where(inner, self.listed[nodes], -1), starts_of(self.listed.clip(0))
        codes = self.codes[np.repeat(starts[nodes], listed.clip(0)) + positions_within(listed.clip(0))]
        each = ("column", "threshold", "missing_left", "value", "cover", "listed_right")
        own = {name: getattr(self, name)[nodes] for name in each}
        own |= {"sizes": sizes, "output": self.output[: len(sizes)], "children": children}
        return replace(self, listed=listed, codes=codes, **own)

    @cached_property
    def roots(self) -> Ints:
        return starts_of(self.sizes)

    @cached_property
    def tree(self) -> Ints:
        """Each node's."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def splits(self) -> Ints:
        return np.flatnonzero(self.children[:, 0] >= 0)


def too_large() -> LimitError:
    return LimitError(
        f"A model may have {MOST_TREES:,} trees and {MOST_NODES:,} nodes, or fewer nodes with many classes.",
        "/content",
    )


def starts_of(counts: Ints) -> Ints:
    return np.cumsum(counts) - counts


def positions_within(counts: Ints) -> Ints:
    """0, 1, 0, 1, 2 for the counts 2 and 3."""
    return np.arange(counts.sum()) - np.repeat(starts_of(counts), counts)


def _within(indices: Ints, low: int, end: int | Ints) -> bool:
    return bool(((low <= indices) & (indices < end)).all())
