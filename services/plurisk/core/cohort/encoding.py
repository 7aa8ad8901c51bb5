"""From a feature matrix to the inputs of a predictor."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.features import Feature
from plurisk.core.errors import FitError, quoted
from plurisk.core.values import Floats, Ints

LARGEST_INPUT = float(np.finfo(np.float32).max)
_MOST_DUMMY_CELLS = 250_000_000


class Reduction(ABC):
    """Fewer inputs made from many encoded columns."""

    @abstractmethod
    def apply(self, columns: Floats) -> Floats: ...


@dataclass(frozen=True)
class Change:
    """One feature set to other values, in terms of a predictor's inputs.

    `values` has the shape (variants, rows, len(columns)), where rows is 1 if all rows get the same.
    """

    columns: Ints
    values: Floats


@dataclass(frozen=True)
class Encoder:
    """Encoded column c is made from feature `source[c]`, in three steps.

    If the feature is a category, its level is looked up in row `lookup_row[c]` of `lookup`; for a number
    that is -1. A missing value then becomes `fill[c]`, and the result is (value - center[c]) / scale[c].
    A feature that was constant in training is the source of no column.
    """

    source: Ints
    lookup_row: Ints
    lookup: Floats
    fill: Floats
    center: Floats
    scale: Floats
    reduction: Reduction | None = None

    @classmethod
    def standardising(cls, cohort: Cohort) -> Self:
        """Impute the median or the commonest level, give each level but the first a dummy, standardise."""
        source: list[int] = []
        lookups: list[Floats | None] = []
        fill: list[float] = []
        for j, feature in enumerate(cohort.features):
            values = cohort.matrix[:, j]
            values = values[~np.isnan(values)]
            if not len(values) or values.min() == values.max():
                continue
            if feature.levels is None:
                source.append(j)
                lookups.append(None)
                fill.append(float(np.median(values)))
                continue
            counts = np.bincount(values.astype(np.int64), minlength=len(feature.levels))
            for level in np.flatnonzero(counts)[1:]:
                source.append(j)
                lookups.append(np.where(counts > 0, np.arange(len(counts)) == level, np.nan))
                fill.append(float(counts.argmax() == level))
        if len(cohort) * (len(source) - len(set(source))) > _MOST_DUMMY_CELLS:
            widest = cohort.features[np.bincount(source).argmax()].name
            raise FitError(
                f"The categories make too many columns to hold ({len(source):,}), '{widest}' most of all. "
                "Group its levels, or exclude it."
            )
        plain = cls._unscaled(source, lookups, fill)
        columns = plain.expand(cohort.matrix)
        center = columns.mean(axis=0)
        columns -= center
        scale = np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(columns))
        if len(flat := np.flatnonzero(scale == 0)):
            names = quoted(cohort.features[source[column]].name for column in flat)
            raise FitError(f"The numbers in {names} are too large or too small to scale. Change their unit.")
        return replace(plain, center=center, scale=scale)

    @classmethod
    def passing(cls, cohort: Cohort) -> Self:
        """For trees: numbers, level positions and missing values go through as they are."""
        matrix = cohort.matrix
        varies = (matrix != matrix[0]).any(axis=0) & ~np.isnan(matrix).all(axis=0)
        source = np.flatnonzero(varies).tolist()
        levels = [cohort.features[j].levels for j in source]
        lookups = [None if names is None else np.arange(len(names), dtype=np.float64) for names in levels]
        return cls._unscaled(source, lookups, [np.nan] * len(source))

    @classmethod
    def _unscaled(cls, source: list[int], lookups: Sequence[Floats | None], fill: list[float]) -> Self:
        if not source:
            raise FitError("No feature varies in the rows of a training fold. Use fewer folds or more data.")
        tables = [table for table in lookups if table is not None]
        lookup = np.full((len(tables), max(map(len, tables), default=0)), np.nan)
        for row, table in enumerate(tables):
            lookup[row, : len(table)] = table
        coded = np.array([table is not None for table in lookups])
        lookup_row = np.where(coded, np.cumsum(coded) - 1, -1)
        width = len(source)
        return cls(np.array(source), lookup_row, lookup, np.array(fill), np.zeros(width), np.ones(width))

    @cached_property
    def identity(self) -> Hashable:
        """Encoders that share it give the same inputs."""
        arrays = (self.source, self.lookup_row, self.lookup, self.fill, self.center, self.scale)
        return *(array.tobytes() for array in arrays), id(self.reduction)

    def encode(self, matrix: Floats) -> Floats:
        """The predictor's inputs, (rows, inputs)."""
        columns = self.expand(matrix)
        return columns if self.reduction is None else self.reduction.apply(columns)

    def expand(self, matrix: Floats) -> Floats:
        """The encoded columns, before any reduction."""
        return self._finish(matrix.take(self.source, axis=1), slice(None))

    def change(self, feature: int, values: Floats) -> Change:
        """What setting a feature to `values`, (variants, rows or 1), does to the encoded columns."""
        columns = np.flatnonzero(self.source == feature)
        return Change(columns, self._finish(np.repeat(values[..., None], len(columns), axis=-1), columns))

    def _finish(self, values: Floats, columns: Ints | slice) -> Floats:
        rows = self.lookup_row[columns]
        if len(coded := np.flatnonzero(rows >= 0)):
            levels = values[..., coded]
            found = self.lookup[rows[coded], np.fmax(levels, 0).astype(np.int64)]
            values[..., coded] = np.where(np.isnan(levels), np.nan, found)
        np.copyto(values, self.fill[columns], where=np.isnan(values))
        # Leaves room to square and add the wildest entry without overflow.
        values.clip(-LARGEST_INPUT, LARGEST_INPUT, out=values)
        values -= self.center[columns]
        values /= self.scale[columns]
        return values

    def keep(self, columns: Ints) -> Self:
        """The same encoder with only some of its columns."""
        fields = ("source", "lookup_row", "fill", "center", "scale")
        return replace(self, **{name: getattr(self, name)[columns] for name in fields})

    def over(self, own: Sequence[Feature], wider: Sequence[Feature]) -> Self:
        """The same encoder for a matrix of `wider` features, which include its `own` ones by name."""
        position = {feature.name: j for j, feature in enumerate(wider)}
        source = np.array([position[own[j].name] for j in self.source])
        lookup = np.full((len(self.lookup), max(len(feature.levels or ()) for feature in wider)), np.nan)
        for column in np.flatnonzero(self.lookup_row >= 0):
            row = self.lookup_row[column]
            known = dict(zip(own[self.source[column]].levels or (), self.lookup[row], strict=False))
            levels = wider[source[column]].levels or ()
            lookup[row, : len(levels)] = [known.get(level, np.nan) for level in levels]
        return replace(self, source=source, lookup=lookup)
