"""From a feature matrix to the inputs of a predictor."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from plurisk.core.encoding.bases import (
    Basis,
    Dummies,
    Formula,
    Levels,
    Number,
    PiecewiseLinear,
    Positions,
    Ranks,
    Term,
    medians,
)
from plurisk.core.errors import FitError, quoted
from plurisk.core.matrix import Cohort, Feature
from plurisk.core.values import Floats, Ints

if TYPE_CHECKING:
    from plurisk.core.encoding.interpolation import Polylines
LARGEST_INPUT = float(np.finfo(np.float32).max)
_MOST_DUMMY_CELLS = 250_000_000
# Hundreds of levels make a table of their number squared, and each bootstrap refit holds its own.
_LARGE_LOOKUP = 2**16


class Packed(NamedTuple):
    """The fields of `Encoder` with these names."""

    source: Ints
    lookup_row: Ints
    lookup: Floats
    fill: Floats
    bases: tuple[Basis, ...]
    basis_row: Ints
    term: Ints


def pack(features: Sequence[Feature], bases: Mapping[int, Basis | None]) -> Packed:
    columns: list[tuple[int, int, int]] = []
    held: list[Basis] = []
    fill: list[float] = []
    tables: dict[int, Floats] = {}
    for j, basis in bases.items():
        if isinstance(basis, Number):
            columns.append((j, -1, 0))
            fill.append(basis.fill)
        elif basis is not None:
            own = np.full((basis.width, 1), np.nan if isinstance(basis, Ranks) else 0)
            if isinstance(basis, Levels):
                own = basis.table(features[j].levels or ())
                tables.update(enumerate(own[:, :-1], len(columns)))
            columns += [(j, len(held), k) for k in range(basis.width)]
            fill += own[:, -1].tolist()
            held.append(basis)
    if not columns:
        raise FitError("No feature varies in the rows of a training fold. Use fewer folds or more data.")
    source, basis_row, term = np.array(columns).T.copy()
    lookup = np.full((len(tables), max(map(len, tables.values()), default=0)), np.nan)
    lookup_row = np.full(len(source), -1)
    for row, (column, table) in enumerate(tables.items()):
        lookup[row, : len(table)], lookup_row[column] = table, row
    if lookup.size > _LARGE_LOOKUP and np.array_equal(
        half := lookup.astype(np.float16), lookup, equal_nan=True
    ):
        lookup = half
    return Packed(source, lookup_row, lookup, np.array(fill), tuple(held), basis_row, term)


def unpack_levels(levels: tuple[str, ...], lookup: Floats, fill: Floats) -> Levels:
    """The basis of a category in an encoder of format 1, which stored the packed form alone."""
    known = np.flatnonzero(~np.isnan(lookup[0]))
    if np.isnan(fill[0]):
        return Positions(tuple(levels[k] for k in known[lookup[0, known].argsort()]), None)

    def level(terms: Floats) -> str:
        return levels[known[np.equal(lookup[:, known].T, terms).all(axis=1).argmax()]]

    return Dummies(level(0 * fill), tuple(map(level, np.eye(len(fill)))), level(fill))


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
    """Encoded column c is term `term[c]` of the basis `bases[basis_row[c]]` of feature `source[c]`.

    Numbers and categories are packed, so that thousands cost one pass. A plain number has the `basis_row`
    -1. A category's level is looked up in row `lookup_row[c]` of `lookup`, which for a number is -1. A
    missing value then becomes `fill[c]`, and the result is (value - center[c]) / scale[c]. The last columns
    are interactions: each is the product of the two finished columns in its row of `factors`, scaled in
    turn. A feature that was constant in training is the source of no column.
    """

    source: Ints
    lookup_row: Ints
    lookup: Floats
    fill: Floats
    center: Floats
    scale: Floats
    reduction: Reduction | None = None
    bases: tuple[Basis, ...] = ()
    basis_row: Ints | None = None
    term: Ints | None = None
    factors: Ints = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))

    @classmethod
    def of(cls, features: Sequence[Feature], bases: Mapping[int, Basis | None]) -> Self:
        """The terms of these features' bases as they are, in the order given. None leaves a feature out."""
        packed = pack(features, bases)
        return cls(**packed._asdict(), center=np.zeros(len(packed.source)), scale=np.ones(len(packed.source)))

    @classmethod
    def standardising(cls, cohort: Cohort, bases: Mapping[int, Basis | None] | None = None) -> Self:
        """Impute the median or the commonest level, give each level but the first a dummy, standardise.

        The features in `bases` get those instead.
        """
        matrix, every = cohort.matrix, dict[int, Basis | None]()
        weights = cohort.target.sampling_weights
        middles = medians(matrix, weights).tolist()
        for j, (feature, median) in enumerate(zip(cohort.features, middles, strict=True)):
            if bases and j in bases:
                every[j] = bases[j]
            elif median == median:
                every[j] = (
                    Number(median)
                    if feature.levels is None
                    else Dummies.of(feature, matrix[:, j], weights=weights)
                )
        widths = np.array([basis.width if basis else 0 for basis in every.values()])
        if len(cohort) * (widths.sum() - np.count_nonzero(widths)) > _MOST_DUMMY_CELLS:
            widest = cohort.features[list(every)[widths.argmax()]].name
            raise FitError(
                f"The categories make too many columns to hold ({widths.sum():,}), "
                f"'{widest}' most of all. Group its levels, or exclude it."
            )
        plain = cls.of(cohort.features, every)
        center, scale = _moments(plain.expand(matrix), weights)
        if len(flat := np.flatnonzero((scale == 0) & (plain._basis_rows < 0))):
            names = quoted(cohort.features[j].name for j in plain.source[flat])
            raise FitError(f"The numbers in {names} are too large or too small to scale. Change their unit.")
        return replace(plain, center=center, scale=np.where(scale > 0, scale, 1))

    @classmethod
    def passing(cls, cohort: Cohort) -> Self:
        """For trees: numbers and level positions go through as they are.

        So do a feature's missing values, if trees can learn from some here. Otherwise they are imputed.
        """
        matrix, weights = cohort.matrix, cohort.target.sampling_weights
        gaps = np.isnan(matrix)
        varies, complete = (matrix != matrix[0]).any(axis=0) & ~gaps.all(axis=0), gaps.sum(axis=0) == 0
        bases: dict[int, Basis] = {}
        fill = np.where(complete, medians(matrix, weights), np.nan).tolist()
        for j in np.flatnonzero(varies).tolist():
            feature = cohort.features[j]
            if feature.levels is None:
                bases[j] = Number(fill[j])
            else:
                bases[j] = Positions(
                    feature.levels,
                    Dummies.of(feature, matrix[:, j], weights=weights).fill if complete[j] else None,
                )
        return cls.of(cohort.features, bases)

    def with_products(self, factors: Ints, matrix: Floats, weights: Floats | None = None) -> Self:
        """With a column for the product of each pair of columns, standardised over these rows."""
        center, scale = _moments(self.expand(matrix)[:, factors].prod(axis=2), weights)
        none = np.full(len(factors), -1)
        more = {"source": self.source[factors[:, 0]], "lookup_row": none, "basis_row": none, "term": none}
        more |= {"fill": np.zeros(len(factors)), "center": center, "scale": np.where(scale > 1e-9, scale, 1)}
        longer = {name: np.append(getattr(self, name), values) for name, values in more.items()}
        return replace(self, factors=np.vstack([self.factors, factors]), **longer)  # type: ignore[arg-type]

    @property
    def main_width(self) -> int:
        """The columns before the interactions."""
        return len(self.source) - len(self.factors)

    def columns_of(self, feature: int) -> Ints:
        """The feature's own terms, without its interactions."""
        return np.flatnonzero(self.source[: self.main_width] == feature)

    def basis(self, position: int, feature: Feature) -> Basis | None:
        """That of the feature at this position of the matrix, or None if it isn't read."""
        columns = self.columns_of(position).tolist()
        return self._basis(columns, feature) if columns else None

    def _basis(self, columns: list[int], feature: Feature) -> Basis:
        if (row := self._basis_rows[columns[0]]) >= 0:
            return self.bases[row]
        if feature.levels is None:
            return Number(float(self.fill[columns[0]]))
        return unpack_levels(feature.levels, self.lookup[self.lookup_row[columns]], self.fill[columns])

    def terms(self, features: Sequence[Feature]) -> list[Term]:
        """The name of each encoded column."""
        terms: list[Term] = []
        for j, run in groupby(range(self.main_width), self.source.tolist().__getitem__):
            columns = list(run)
            named = self._basis(columns, features[j]).terms(features[j].name)
            terms += named if self.term is None else [named[k] for k in self.term[columns]]
        return terms + [terms[a].times(terms[b]) for a, b in self.factors]

    def stand_in(self, position: int, feature: Feature) -> float | str | None:
        """What a missing value is taken for. None if it is a value of its own, or the feature isn't read."""
        basis = self.basis(position, feature)
        return basis.stand_in if basis else None

    @cached_property
    def identity(self) -> Hashable:
        """Encoders that share it give the same inputs."""
        arrays = [self.source, self.lookup_row, self.lookup, self.fill, self.center, self.scale, self.factors]
        if lines := self._polylines:
            arrays += [lines.spans, lines.knots, lines.values]
        formulas = tuple((basis, own.tobytes(), terms.tobytes()) for basis, own, terms in self.formulas)
        return *(blake2b(array.tobytes()).digest() for array in arrays), formulas, id(self.reduction)

    def encode(self, matrix: Floats) -> Floats:
        """The predictor's inputs, (rows, inputs)."""
        columns = self.expand(matrix)
        return columns if self.reduction is None else self.reduction.apply(columns)

    def expand(self, matrix: Floats) -> Floats:
        """The encoded columns, before any reduction."""
        columns = self._finish(matrix.take(self.source, axis=1), slice(None))
        self.multiply(columns)
        return columns

    def multiply(self, columns: Floats) -> None:
        """Fill in the interactions of encoded columns from the others."""
        if len(self.factors):
            own = slice(self.main_width, None)
            columns[:, own] = self._scaled(columns[:, self.factors].prod(axis=2), own)

    def change(self, feature: int, values: Floats, inputs: Floats | None = None) -> Change:
        """What setting a feature to `values`, (variants, rows or 1), does to the encoded columns.

        Its interactions differ from row to row, so they need the rows' encoded `inputs`.
        """
        columns = self.columns_of(feature)
        terms = self._finish(np.repeat(values[..., None], len(columns), axis=-1), columns)
        product, side = np.nonzero(self.source[self.factors] == feature)
        if not len(product):
            return Change(columns, terms)
        assert inputs is not None
        own, other = self.factors[product, side], self.factors[product, 1 - side]
        product += self.main_width
        products = self._scaled(terms[..., np.searchsorted(columns, own)] * inputs[:, other], product)
        terms = np.broadcast_to(terms, (*products.shape[:2], len(columns)))
        return Change(np.append(columns, product), np.concatenate([terms, products], axis=-1))

    def unscale(self, weights: Floats, bias: Floats) -> tuple[Floats, Floats]:
        """From the weights (columns, K) and bias (K,) of the encoded columns to those of the bare terms."""
        weights = weights / self.scale[:, None]
        bias = bias - self.center @ weights
        products = weights[self.main_width :]
        products /= self.scale[self.factors].prod(axis=1)[:, None]
        # (a - ā)(b - b̄) = ab - b̄a - āb + āb̄
        means = self.center[self.factors]
        np.subtract.at(weights, self.factors, means[:, ::-1, None] * products[:, None])
        return weights, bias + means.prod(axis=1) @ products

    def _finish(self, values: Floats, columns: Ints | slice) -> Floats:
        rows = self.lookup_row[columns]
        if len(coded := np.flatnonzero(rows >= 0)):
            levels = values[..., coded]
            found = self.lookup[rows[coded], np.fmax(levels, 0).astype(np.int64)]
            values[..., coded] = np.where(np.isnan(levels), np.nan, found)
        if self._polylines and values.size:
            self._polylines.apply(values, columns)
        for basis, own, terms in self.formulas:
            if isinstance(columns, slice):
                values[..., own] = basis.expand(values[..., own[0]])[..., terms]
            elif len(columns) and columns[0] == own[0]:
                values = basis.expand(values[..., 0])[..., terms]
        np.copyto(values, self.fill[columns], where=np.isnan(values))
        return self._scaled(values, columns)

    def _scaled(self, values: Floats, columns: Ints | slice) -> Floats:
        # Leaves room to square and add the wildest entry without overflow.
        values.clip(-LARGEST_INPUT, LARGEST_INPUT, out=values)
        values -= self.center[columns]
        values /= self.scale[columns]
        return values

    @cached_property
    def _basis_rows(self) -> Ints:
        return np.full(len(self.source), -1) if self.basis_row is None else self.basis_row

    @cached_property
    def formulas(self) -> list[tuple[Formula, Ints, Ints]]:
        """Each with its columns, and which of its terms those are."""
        rows = [(row, basis) for row, basis in enumerate(self.bases) if isinstance(basis, Formula)]
        found = [(basis, np.flatnonzero(self._basis_rows == row)) for row, basis in rows]
        return [(basis, own, np.asarray(self.term)[own]) for basis, own in found if len(own)]

    @cached_property
    def _polylines(self) -> "Polylines | None":
        if not any(isinstance(basis, PiecewiseLinear) for basis in self.bases):
            return None
        from plurisk.core.encoding.interpolation import Polylines

        return Polylines.of(self.bases, self._basis_rows, np.asarray(self.term))

    def keep(self, columns: Ints) -> Self:
        """The same encoder, which has no interactions, with only some of its columns."""
        assert not len(self.factors)
        fields = ("source", "lookup_row", "fill", "center", "scale", "basis_row", "term")
        held = {name: values for name in fields if (values := getattr(self, name)) is not None}
        return replace(self, **{name: values[columns] for name, values in held.items()})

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


def _moments(columns: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Means and standard deviations. The columns are overwritten."""
    center = columns.mean(axis=0) if weights is None else weights @ columns / weights.sum()
    columns -= center
    if weights is not None:
        columns *= np.sqrt(weights / weights.mean())[:, None]
    return center, np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(columns))
