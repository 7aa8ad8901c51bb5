"""Bases: the ways in which one feature becomes the terms that a predictor weighs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from plurisk.core.errors import InputError
from plurisk.core.matrix import Feature
from plurisk.core.metrics.weighted import quantile, taken
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats
from plurisk.core.wording import plain

_BLOCK_CELLS = 2**20

Transform = Literal["log", "log1p", "sqrt"]


class Term(NamedTuple):
    """`name` is the term in the user's words: `age`, `log(ldl)`, `age'` or `race = 2`."""

    name: str
    level: str | None = None
    nonlinear: bool = False

    def times(self, other: "Term") -> "Term":
        levels = [term.level for term in (self, other) if term.level is not None]
        level = ":".join(levels) if levels else None
        return Term(f"{self.name} × {other.name}", level, self.nonlinear or other.nonlinear)


class Basis(ABC):
    @property
    def width(self) -> int:
        return 1

    @property
    @abstractmethod
    def stand_in(self) -> float | str | None:
        """What a missing value is taken for. None if the model learned what to do with one."""

    def terms(self, name: str) -> list[Term]:
        """Its terms, for a feature of this name."""
        return [Term(name)]


@dataclass(frozen=True)
class Number(Basis):
    """The number itself. A missing one becomes `fill`, which for trees may be NaN."""

    fill: float

    @property
    def stand_in(self) -> float | None:
        return None if np.isnan(self.fill) else self.fill


class Levels(Basis):
    """A basis of a category. It knows levels by name, so it holds however a matrix numbers them."""

    @abstractmethod
    def table(self, levels: tuple[str, ...]) -> Floats:
        """The terms (T, levels + 1) of each level, NaN where it is unknown, and last of a missing value."""


@dataclass(frozen=True)
class Dummies(Levels):
    """An indicator for each of `levels`, against `reference`. Any other level is taken for `fill`."""

    reference: str
    levels: tuple[str, ...]
    fill: str

    @classmethod
    def of(
        cls, feature: Feature, values: Floats, reference: str | None = None, weights: Floats | None = None
    ) -> Self:
        """For the levels among `values`. Where the reference isn't one of them, the first is."""
        assert feature.levels is not None
        names, known = feature.levels, ~np.isnan(values)
        counts = np.bincount(values[known].astype(np.int64), taken(weights, known))
        seen = [names[level] for level in np.flatnonzero(counts)]
        first = reference if reference is not None and reference in seen else seen[0]
        return cls(first, tuple(name for name in seen if name != first), names[counts.argmax()])

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def stand_in(self) -> str:
        return self.fill

    def terms(self, name: str) -> list[Term]:
        return [Term(f"{name} = {level}", level) for level in self.levels]

    def table(self, levels: tuple[str, ...]) -> Floats:
        term = {level: k for k, level in enumerate(self.levels)} | {self.reference: -1}
        own = np.array([term.get(level, np.nan) for level in (*levels, self.fill)], dtype=np.float64)
        return np.where(np.isnan(own), np.nan, own == np.arange(self.width)[:, None])


@dataclass(frozen=True)
class Positions(Levels):
    """For trees: a level's position among `levels`. Without a `fill`, a missing value stays missing."""

    levels: tuple[str, ...]
    fill: str | None

    @property
    def stand_in(self) -> str | None:
        return self.fill

    def table(self, levels: tuple[str, ...]) -> Floats:
        position: dict[str | None, int] = {level: k for k, level in enumerate(self.levels)}
        return np.array([[position.get(level, np.nan) for level in (*levels, self.fill)]], dtype=np.float64)


class Formula(Basis):
    """A basis of a number, which works out its own terms."""

    @abstractmethod
    def expand(self, values: Floats) -> Floats:
        """The terms (..., T) of values that may be missing."""


class Scale(NamedTuple):
    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    least: float
    domain: str

    def outside(self, values: Floats) -> np.ndarray:
        return values < self.least


SCALES: dict[Transform, Scale] = {
    "log": Scale(np.log, np.exp, np.nextafter(0, 1), "above 0"),
    "log1p": Scale(np.log1p, np.expm1, np.nextafter(-1, 0), "above −1"),
    "sqrt": Scale(np.sqrt, np.square, 0, "of 0 or more"),
}


def transformed(name: str, transform: Transform | None, values: Floats, pointer: str = "") -> Floats:
    if transform is None:
        return values
    scale = SCALES[transform]
    if (outside := scale.outside(values)).any():
        raise InputError(
            f"'{name}' holds {plain(float(values[outside][0]))}, but the model takes its {transform}, "
            f"which needs a value {scale.domain}.",
            pointer,
        )
    return scale.forward(values)


@dataclass(frozen=True)
class Spline(Formula):
    """The feature `name` after any `transform`, and with `knots` a restricted cubic spline of that.

    `fill` and `knots` are in the feature's own units. The terms are those of R's rms: the value, and for
    each knot but the last two a truncated cubic, divided by the squared distance between the outer knots.
    """

    name: str
    fill: float
    transform: Transform | None = None
    knots: tuple[float, ...] = ()

    @property
    def width(self) -> int:
        return max(len(self.knots) - 1, 1)

    @property
    def stand_in(self) -> float:
        return self.fill

    @property
    def scaled_knots(self) -> Floats:
        return transformed(self.name, self.transform, np.array(self.knots, dtype=np.float64))

    def terms(self, name: str) -> list[Term]:
        name = f"{self.transform}({name})" if self.transform else name
        return [Term(name + "'" * k, nonlinear=k > 0) for k in range(self.width)]

    def expand(self, values: Floats) -> Floats:
        x = transformed(self.name, self.transform, np.where(np.isnan(values), self.fill, values))[..., None]
        if not self.knots:
            return x
        knots = self.scaled_knots
        early, late, last = knots[:-2], knots[-2], knots[-1]
        # Past the last knot the cubes cancel, so the straight line that is left is written out.
        cubes = np.maximum(np.minimum(x, last) - knots[:-1], 0) ** 3
        bends = cubes[..., :-1] - cubes[..., -1:] * (last - early) / (last - late)
        bends += 3 * (last - early) * (late - early) * np.maximum(x - last, 0)
        return np.concatenate([x, bends / (last - knots[0]) ** 2], axis=-1)


@dataclass(frozen=True)
class PiecewiseLinear(Basis):
    """Terms that are `values` (K, T) at the rising `knots` (K,), straight between and level beyond them.

    A missing value gets the terms `missing` (T,). Give `fill` if those are the terms of a value that stands
    in for it. A term that is 0 at every knot and 1 in `missing` is a missing flag.
    """

    knots: Floats
    values: Floats
    missing: Floats
    fill: float | None = None

    @property
    def width(self) -> int:
        return len(self.missing)

    @property
    def stand_in(self) -> float | None:
        return self.fill

    def terms(self, name: str) -> list[Term]:
        flags = ~self.values.any(axis=0) & (self.missing != 0)
        return [
            Term(f"{name} is missing") if flag else Term(f"f{k + 1}({name})", nonlinear=True)
            for k, flag in enumerate(flags)
        ]


def plain_basis(feature: Feature, values: Floats, weights: Floats | None = None) -> Number | Dummies | None:
    """The number with its median for a missing one, or dummies. None if the known values never differ."""
    known = values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        return None
    if feature.levels is not None:
        return Dummies.of(feature, values, weights=weights)
    return Number(median(values, weights))


def median(values: Floats, weights: Floats | None) -> float:
    """Of the values that aren't missing."""
    known = ~np.isnan(values)
    return float(
        np.median(values[known]) if weights is None else quantile(values[known], 0.5, weights[known])
    )


def medians(matrix: Floats, weights: Floats | None) -> Floats:
    """Of each column's known values. NaN where those never differ."""
    found = []
    for part in blocks(matrix.shape[1], 1 + _BLOCK_CELLS // len(matrix)):
        rising = np.sort(np.ascontiguousarray(matrix[:, part].T))
        count = np.count_nonzero(rising == rising, axis=1)
        ranks = np.column_stack([0 * count, (count - 1) // 2, count // 2, count - 1])
        least, lower, upper, most = np.take_along_axis(rising, ranks, axis=1).T
        found.append(np.where(least < most, (lower + upper) / 2, np.nan))
    middles = np.concatenate(found)
    for j in () if weights is None else np.flatnonzero(middles == middles).tolist():
        middles[j] = median(matrix[:, j], weights)
    return middles


@dataclass(frozen=True)
class Bands(Formula):
    """A number earns `points[k]` from `cuts[k - 1]` up to, but not at, `cuts[k]`.

    Give `fill` if the points for a `missing` value are those of a value that stands in for it.
    """

    cuts: tuple[float, ...]
    points: tuple[int, ...]
    missing: int
    fill: float | None = None

    @property
    def stand_in(self) -> float | None:
        return self.fill

    def expand(self, values: Floats) -> Floats:
        earned = np.array(self.points, dtype=np.float64)[np.searchsorted(self.cuts, values, side="right")]
        return np.where(np.isnan(values), self.missing, earned)[..., None]


@dataclass(frozen=True, eq=False)
class Ranks(Formula):
    """For trees: how many of the rising `cuts` a number reaches. A missing value stays missing."""

    cuts: Floats

    @property
    def stand_in(self) -> None:
        return None

    def expand(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), np.nan, np.searchsorted(self.cuts, values, side="right"))[..., None]


@dataclass(frozen=True)
class LevelBands(Levels):
    """Each of `levels` earns its `points`, and any other level counts as `missing`."""

    levels: tuple[str, ...]
    points: tuple[int, ...]
    missing: int
    fill: str | None = None

    @property
    def stand_in(self) -> str | None:
        return self.fill

    def table(self, levels: tuple[str, ...]) -> Floats:
        earned = dict(zip(self.levels, self.points, strict=True))
        return np.array([[*(earned.get(level, np.nan) for level in levels), self.missing]], dtype=np.float64)
