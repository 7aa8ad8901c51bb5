"""The settings that shape a regression's terms, and the encoder that follows from them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Annotated, TypeVar

import numpy as np
from pydantic import AfterValidator, Field

from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.encoding.bases import (
    SCALES,
    Basis,
    Dummies,
    Spline,
    Transform,
    median,
    plain_basis,
    transformed,
)
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.errors import FitError, InputError, pointer_to, quoted
from plurisk.core.families.base import Family
from plurisk.core.families.constraints import broken_line, stretches_of
from plurisk.core.limits import Limits
from plurisk.core.matrix import Cohort, Feature
from plurisk.core.metrics.weighted import population
from plurisk.core.tables.table import Table, label, match
from plurisk.core.values import Code, Floats, Notice
from plurisk.core.wording import counted, listed, plain

FEWEST_KNOTS = 3
_FEWEST_VALUES = 10
_HEAP = 0.05
T = TypeVar("T")
MOST_KNOTS = 10
MOST_INTERACTIONS = 200
MOST_PRODUCTS = 2_000


def place_knots(values: Floats, count: int) -> Floats:
    """At Harrell's quantiles, as R's rms has them. Tied values may leave fewer, and too few leave none."""
    distinct, tally = np.unique(values, return_counts=True)
    knots = distinct[1:-1]
    if len(knots) > count:
        # A heap at one end, such as all who never smoked, would draw several knots onto one value.
        heaps = tally / len(values) >= _HEAP
        low, high = heaps[[0, -1]] & ~heaps[1:-1].any()
        rest = values[(values > (knots[0] if low else -np.inf)) & (values < (knots[-1] if high else np.inf))]
        inner = _at_quantiles(np.sort(rest), count, bool(low), bool(high))
        knots = np.unique([*knots[:1][: int(low)], *inner, *knots[-1:][: int(high)]])
    return knots if len(knots) >= FEWEST_KNOTS and len(values) >= _FEWEST_VALUES else knots[:0]


def _at_quantiles(rising: Floats, count: int, low: bool, high: bool) -> Floats:
    """All knots but those placed next to a `low` or a `high` heap."""
    tail, left = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025, count - low - high
    if left == 1:
        return np.quantile(rising, [0.5])
    knots = np.quantile(rising, np.linspace(0.5 if left == 2 else tail, 1 - tail, left))
    if len(np.unique(knots)) < min(left, FEWEST_KNOTS):
        knots = np.quantile(rising, np.linspace(tail, 1 - tail, 2 * left))
    # In a small sample, the outer knots are the fifth smallest and the fifth largest value.
    if 5 <= len(rising) < 100:
        knots[0] = knots[0] if low else rising[4]
        knots[left - 1] = knots[left - 1] if high else rising[-5]
    return knots


def _usable_knots(knots: int | list[float]) -> int | list[float]:
    if not FEWEST_KNOTS <= (knots if isinstance(knots, int) else len(knots)) <= MOST_KNOTS:
        raise ValueError(f"a spline has from {FEWEST_KNOTS} to {MOST_KNOTS} knots")
    if isinstance(knots, list) and len(set(knots)) < len(knots):
        raise ValueError("a spline's knots must differ")
    return knots if isinstance(knots, int) else sorted(knots)


Knots = Annotated[int | list[float], AfterValidator(_usable_knots)]
Pair = Annotated[list[str], Field(min_length=2, max_length=2)]


class TermSettings(Family):
    """A family whose score is a weighted sum of terms that the user may shape."""

    splines: dict[str, Knots] = Field(
        default_factory=dict,
        description="A restricted cubic spline of a number: how many knots, or where, in the column's units.",
    )
    transforms: dict[str, Transform] = Field(default_factory=dict, description="Taken before any spline.")
    reference: dict[str, Code] = Field(
        default_factory=dict, description="The level that a category's others are compared with."
    )
    interactions: list[Pair] = Field(
        default_factory=list,
        max_length=MOST_INTERACTIONS,
        description="Pairs of features. Each term of one is multiplied by each term of the other.",
    )

    def coded_columns(self) -> dict[str, str]:
        return {pointer_to("/reference", name): name for name in self.reference}

    def _named(self) -> Iterator[tuple[str, str, bool | None]]:
        """Each feature that a setting names: its pointer, its name, and whether it must be a category."""
        for setting in ("splines", "transforms"):
            yield from ((pointer_to(f"/{setting}", name), name, False) for name in getattr(self, setting))
        yield from ((pointer, name, True) for pointer, name in self.coded_columns().items())
        for i, pair in enumerate(self.interactions):
            yield from ((f"/interactions/{i}/{k}", name, None) for k, name in enumerate(pair))

    def check(self, design: CohortDesign, limits: Limits) -> None:
        super().check(design, limits)
        features, categorical = design.question.features or [], set(design.question.categorical)
        for pointer, name, coded in self._named():
            setting, found = pointer.split("/")[1], match(name, features)
            if self.reduce:
                raise InputError(f"reduce replaces the columns, so it can't go with {setting}.", pointer)
            if len(found) != 1:
                raise InputError(
                    f"{setting} names '{name}', which is not one of the features: {quoted(features, 20)}.",
                    pointer,
                )
            if any(one.feature == found[0] for one in design.question.constraints):
                raise InputError(
                    f"An expectation gives '{name}' its shape, so {setting} can't name it too.", pointer
                )
            if coded is not None and coded != (found[0] in categorical):
                reason = "a number. List it in categorical" if coded else "a category, and not a number"
                raise InputError(f"{setting} names '{name}', which is {reason}.", pointer)
        seen: set[frozenset[str]] = set()
        for i, pair in enumerate(self.interactions):
            names = frozenset(match(name, features)[0] for name in pair)
            if len(names) == 1 or names in seen:
                reason = "is listed twice" if names in seen else "with itself is no interaction. Use splines"
                raise InputError(f"{quoted(sorted(names))} {reason}.", f"/interactions/{i}")
            seen.add(names)

    def check_values(self, table: Table, design: CohortDesign) -> None:
        for name, level in self.reference.items():
            codes, levels = table.codes(table.find(name).name)
            used = np.unique(codes[design.rows])
            _level_named(name, level, [levels[code] for code in used[used >= 0]])
        for name, transform in self.transforms.items():
            column = table.find(name).name
            knots = next((own for other, own in self.splines.items() if match(other, [column])), None)
            if isinstance(knots, list) and SCALES[transform].outside(np.array(knots)).any():
                reason = f"The knots of '{column}' are in its own units, and need values"
                raise InputError(f"{reason} {SCALES[transform].domain}.", pointer_to("/splines", name))
            transformed(
                column, transform, table.numbers(column)[design.rows], pointer_to("/transforms", name)
            )

    def encoder(self, cohort: Cohort, seed: int, *, for_trees: bool = False) -> Encoder:
        bent = self.constrainable and not all(one.is_whole for one in stretches_of(cohort).values())
        if not (self.splines or self.transforms or self.reference or self.interactions or bent):
            return super().encoder(cohort, seed, for_trees=for_trees)
        key = self.model_dump_json(include={"splines", "transforms", "reference", "interactions"})
        return cohort.once(("encoder", key, bent), lambda: self._shaped_encoder(cohort))

    def _shaped_encoder(self, cohort: Cohort) -> Encoder:
        splines, transforms = by_position(self.splines, cohort), by_position(self.transforms, cohort)
        references, weights = by_position(self.reference, cohort), cohort.target.sampling_weights
        bases: dict[int, Basis | None] = {}
        for j in splines | transforms | references:
            feature, values = cohort.features[j], cohort.matrix[:, j]
            if plain_basis(feature, values) is None:
                continue
            if j in references:
                level = _level_named(feature.name, references[j], feature.levels or ())
                bases[j] = Dummies.of(feature, values, level, weights)
            else:
                bases[j] = _spline(feature, values, weights, transforms.get(j), splines.get(j, []))
        for j, stretches in stretches_of(cohort).items() if self.constrainable else ():
            if not stretches.is_whole:
                bases[j] = broken_line(cohort.matrix[:, j], weights, stretches)
        encoder = Encoder.standardising(cohort, bases)
        pairs = [by_position(dict.fromkeys(pair), cohort) for pair in self.interactions]
        columns = [[encoder.columns_of(j) for j in pair] for pair in pairs if len(pair) == 2]
        if (count := sum(len(one) * len(other) for one, other in columns)) > MOST_PRODUCTS:
            raise FitError(
                f"The interactions make {count:,} terms, and the most is {MOST_PRODUCTS:,}. "
                "Group the categories' levels, or ask for fewer."
            )
        factors = [pair for one, other in columns for pair in product(one, other)]
        return encoder.with_products(np.array(factors), cohort.matrix, weights) if factors else encoder

    def term_warnings(self, cohort: Cohort, encoder: Encoder) -> list[Notice]:
        """Name the splines that aren't as they were asked for, or have knots where no patient is."""
        fewer, outside = {}, []
        for j, asked in by_position(self.splines, cohort).items():
            feature = cohort.features[j]
            if not isinstance(basis := encoder.basis(j, feature), Spline):
                continue
            if isinstance(asked, int) and len(basis.knots) != asked:
                shape = counted(len(basis.knots), "knot") if basis.knots else "a straight line"
                fewer[feature.name] = f"'{feature.name}' has {shape}"
            low, high = np.nanmin(cohort.matrix[:, j]), np.nanmax(cohort.matrix[:, j])
            if far := [plain(knot) for knot in basis.knots if not low - 1e-9 <= knot <= high + 1e-9]:
                message = (
                    f"'{feature.name}' runs from {plain(low)} to {plain(high)}, so no patient informs its "
                    f"spline at {listed(far)}. Give knots in the column's own units."
                )
                outside.append(Notice(code="knots_outside_range", message=message, columns=[feature.name]))
        message = f"Too many values are tied to place the knots asked for, so {listed(fewer.values())}."
        return [Notice(code="tied_knots", message=message, columns=list(fewer))] * bool(fewer) + outside


def by_position(setting: Mapping[str, T], cohort: Cohort) -> dict[int, T]:
    """A setting by its features' places in the matrix. One left out for being constant has none."""
    position = {feature.name: j for j, feature in enumerate(cohort.features)} if setting else {}
    return {position[found]: value for name, value in setting.items() for found in match(name, position)[:1]}


def _level_named(name: str, level: Code, levels: Sequence[str]) -> str:
    if len(found := match(label(level), levels)) != 1:
        raise InputError(
            f"'{name}' has no level '{label(level)}'. Its levels are {quoted(levels, 20)}.",
            pointer_to("/reference", name),
        )
    return found[0]


def _spline(
    feature: Feature,
    values: Floats,
    weights: Floats | None,
    transform: Transform | None,
    knots: int | list[float],
) -> Spline:
    if isinstance(knots, int):
        placed = place_knots(transformed(feature.name, transform, population(values, weights)), knots)
        knots = (SCALES[transform].back(placed) if transform else placed).tolist()
    return Spline(feature.name, median(values, weights), transform, tuple(knots))
