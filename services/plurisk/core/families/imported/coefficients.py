"""An equation as a paper prints it, and the same written out term by term."""

import re
from collections import defaultdict
from difflib import SequenceMatcher

from pydantic import Field

from plurisk.core.cohort.new_patients.entries import NEW_LEVEL, entry
from plurisk.core.cohort.new_patients.reading import check_dataset
from plurisk.core.cohort.outcome.kinds import occurring
from plurisk.core.encoding.bases import Transform
from plurisk.core.errors import InputError, pointer_to, quoted
from plurisk.core.matrix import Feature
from plurisk.core.models.equations.form import Factor, Score, Variable, WeightedTerm
from plurisk.core.tables.table import Table, folded, label
from plurisk.core.values import Code, Notice, Remedy, Spec
from plurisk.core.wording import by_count, counted


class Coefficients(Spec):
    intercept: float | None = Field(None, description="For Cox, minus the score of the average patient.")
    coefficients: dict[str, float | list[float] | dict[str, float]] = Field(
        default_factory=dict,
        max_length=20_000,
        description="By column: a number, a spline's list, or one for each level. A key may also be a level, "
        "`race = 2`, or a product, `age * smoke`.",
    )
    transforms: dict[str, Transform] = Field(default_factory=dict)
    splines: dict[str, list[float]] = Field(
        default_factory=dict, description="The knots of restricted cubic splines, as in R's rms."
    )
    reference: dict[str, Code] = Field(
        default_factory=dict, description="By default, the one level that has no coefficient."
    )
    imputed: dict[str, float | str] = Field(
        default_factory=dict, description="What stands in for a gap. By default, it is averaged over."
    )

    def written_out(self, table: Table) -> tuple[list[Variable], list[Score], list[Notice]]:
        if self.intercept is None and not getattr(self, "baseline_survival", None):
            raise InputError("Give the equation's intercept, even if it is 0.", "/intercept")
        columns = {folded(column.name) for column in table.columns}
        terms = [term for key in self.coefficients for term in self._terms(key, table, columns)]
        alone = {
            (one.factors[0].feature, one.factors[0].level): one.coefficient
            for one in terms
            if not one.factors[1:]
        }
        named: defaultdict[str, dict[str | None, None]] = defaultdict(dict)
        bends: defaultdict[str, int] = defaultdict(int)
        for factor in (factor for term in terms for factor in term.factors):
            named[factor.feature][factor.level] = None
            bends[factor.feature] = max(bends[factor.feature], factor.bend)
        options = {}
        for option in ("transforms", "splines", "reference", "imputed"):
            own = getattr(self, option)
            options[option] = {table.find(key, pointer_to(f"/{option}", key)).name: own[key] for key in own}
            if unused := [name for name in options[option] if name not in named]:
                raise InputError(f"{option} names {quoted(unused)}, without a coefficient.", f"/{option}")
        variables, warnings = [], []
        all_numbers = _read_as_numbers(table, [name for name, levels in named.items() if None in levels])
        for name, levels in named.items():
            knots, reference = options["splines"].get(name, []), options["reference"].get(name)
            if bends[name] != max(len(knots) - 2, 0):
                raise InputError(
                    f"'{name}' has {counted(bends[name] + 1, 'coefficient')} and "
                    f"{counted(len(knots), 'knot')}. A spline has one coefficient fewer than its knots.",
                    "/splines",
                )
            if None in levels and (len(levels) > 1 or reference is not None):
                raise InputError(f"'{name}' is used both as a number and by its levels.", "/coefficients")
            if None in levels and not (all_numbers or _read_as_numbers(table, [name])):
                raise InputError(
                    f"Column '{name}' holds {quoted(table.codes(name)[1], 5)}, which aren't all numbers. "
                    "For a category, give a coefficient for each level.",
                    "/coefficients",
                )
            every = None
            if None not in levels:
                weights = {one: alone.get((name, one)) for one in levels if one}
                every, absent = _with_reference(table, name, weights, reference)
                warnings += absent
            variables.append(
                Variable(
                    name=name,
                    levels=every,
                    imputed=options["imputed"].get(name),
                    transform=options["transforms"].get(name),
                    knots=knots,
                )
            )
        return variables, [Score(intercept=self.intercept or 0, terms=terms)], warnings

    def _terms(self, key: str, table: Table, columns: set[str]) -> list[WeightedTerm]:
        pointer, given = pointer_to("/coefficients", key), self.coefficients[key]
        first, *others = _factors(key, table, columns, pointer)
        if not isinstance(given, float) and (others or first.level is not None):
            raise InputError("A level or a product has one coefficient.", pointer)
        if isinstance(given, float):
            return [WeightedTerm(name=key, coefficient=given, factors=[first, *others])]
        if not given or (isinstance(given, dict) and not all(map(label, given))):
            raise InputError(f"'{key}' has no coefficient, or a level without a name.", pointer)
        each = (
            [(Factor(feature=first.feature, bend=k), value) for k, value in enumerate(given)]
            if isinstance(given, list)
            else [(Factor(feature=first.feature, level=label(one)), value) for one, value in given.items()]
        )
        return [WeightedTerm(name=key, coefficient=value, factors=[factor]) for factor, value in each]


def _factors(key: str, table: Table, columns: set[str], pointer: str) -> list[Factor]:
    """A column's own name wins, whatever signs it holds. `columns` are the table's, folded."""
    factors = []
    for part in [key] if folded(key) in columns else re.split("[*×]", key):
        name, _, level = (part, "", "") if folded(part) in columns else part.partition("=")
        factors.append(Factor(feature=table.find(name.strip(), pointer).name, level=level.strip() or None))
    return factors


def _read_as_numbers(table: Table, names: list[str]) -> bool:
    """Yes and no do, as 1 and 0."""
    try:
        check_dataset(table, list(map(Feature, names)), table.conventions)
    except InputError:
        return False
    return True


def _with_reference(
    table: Table, name: str, named: dict[str, float | None], reference: Code | None
) -> tuple[list[str], list[Notice]]:
    """A misspelt level must not pass for the reference, so only one of the cohort's may go unnamed."""
    levels = list(dict.fromkeys([*([] if reference is None else [label(reference)]), *named]))
    feature = Feature(name, tuple(levels))
    held = {one: entry(one, feature, table.conventions) for one in occurring(*table.codes(name))[1]}
    unnamed = [one for one, position in held.items() if position == NEW_LEVEL]
    if len(unnamed) > (reference is None):
        raise InputError(
            f"Column '{name}' holds {quoted(unnamed)}, and the equation's levels are {quoted(levels)}. Give "
            "every level but the reference a coefficient, even if it is 0.",
            "/coefficients",
        )
    absent = [one for position, one in enumerate(levels) if position not in held.values()]
    if unnamed:
        _check_reference(name, unnamed[0], named, absent)
    message = f"No row has the {by_count(len(absent), 'level', 'levels')} {quoted(absent)} of '{name}'."
    if unnamed:
        message += f" '{unnamed[0]}' has no coefficient, so it is taken for the reference."
    return [*unnamed, *levels], [Notice(code="absent_level", message=message, columns=[name])] * bool(absent)


def _check_reference(name: str, unnamed: str, named: dict[str, float | None], absent: list[str]) -> None:
    """The level without a coefficient may be none if the equation has one at 0, or spells it otherwise."""

    def alike(level: str) -> bool:
        short, long = sorted(map(folded, (level, unnamed)), key=len)
        return (short.isalpha() and long.startswith(short)) or SequenceMatcher(
            None, short, long
        ).ratio() >= 0.8

    respelt = [level for level in absent if named.get(level) and alike(level)]
    zeros = [level for level, weight in named.items() if weight == 0]
    if not respelt and not (zeros and any(named[level] for level in absent)):
        return
    meant = respelt or [level for level in absent if named[level]]
    raise InputError(
        f"Column '{name}' holds '{unnamed}', which has no coefficient, and no row has {quoted(meant)}. "
        "If it is one of those, spell it in the equation as the cohort does.",
        "/coefficients",
        [
            *(
                Remedy.question(
                    f"'{unnamed}' is '{level}'", model={"coefficients": {f"{name} = {unnamed}": named[level]}}
                )
                for level in meant[:3]
            ),
            Remedy.question(
                f"It is as I sent it: '{unnamed}' is the reference", model={"reference": {name: unnamed}}
            ),
        ],
    )
