"""Whom a model was made for, and which new patients clearly aren't among them."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from plurisk.core.cohort.new_patients.entries import NEW_LEVEL, Unreadable, entry
from plurisk.core.matrix import Feature
from plurisk.core.tables.conditions import AnyOf, Condition, columns_in
from plurisk.core.tables.filtering import levels_hold, numbers_hold
from plurisk.core.tables.table import Column, Conventions, Table, folded, label
from plurisk.core.values import Bools, Cell

Conditions = Sequence[Condition | AnyOf]
_YEARS = (1900, 2100)


def population_of(where: Conditions, table: Table) -> list[Condition | AnyOf]:
    """The conditions that say who a patient is. Dates, years and identifiers only divide the data."""
    lasting = [one for one in where if all(_describes(table, name) for name in columns_in([one]))]
    return [
        AnyOf(any=[_portable(own, table) for own in one.any])
        if isinstance(one, AnyOf)
        else _portable(one, table)
        for one in lasting
    ]


def overriding(earlier: Conditions, later: Conditions) -> list[Condition | AnyOf]:
    """A later condition replaces the earlier ones about its column."""
    names = {*map(folded, columns_in(later))}
    return [*(one for one in earlier if names.isdisjoint(map(folded, columns_in([one])))), *later]


def _describes(table: Table, name: str) -> bool:
    if (
        not table.has(name)
        or (column := table.find(name)).type == "date"
        or column.role in ("identifier", "date")
    ):
        return False
    return not _holds_years(table, column)


def _holds_years(table: Table, column: Column) -> bool:
    values = table.numbers(column.name) if column.type == "numeric" and column.distinct else np.zeros(1)
    return bool(_YEARS[0] <= np.nanmin(values) and np.nanmax(values) <= _YEARS[1])


def _portable(condition: Condition, table: Table) -> Condition:
    """A new patient's cell brings no order of levels."""
    column, changes = table.find(condition.column), {}
    if column.levels and column.type != "numeric" and condition.op[0] in "<>":
        kept = np.array(column.levels)[levels_hold(column.levels, condition, column.levels)].tolist()
        changes = {"op": "in", "value": kept or condition.values}
    return condition.model_copy(update=changes | {"column": column.name})


def outsiders(conventions: Conventions, count: int, cells: Callable[[str], Sequence[Cell] | None]) -> Bools:
    """By row and condition. `cells` gives None for a column that wasn't sent. A gap excludes nobody."""
    found = np.ones((count, len(conventions.population)), dtype=bool)
    for k, condition in enumerate(conventions.population):
        for option in condition.options:
            own = cells(option.column)
            found[:, k] &= False if own is None else _fails(option, own, conventions)
    return found


def as_feature(condition: Condition, conventions: Conventions) -> Feature:
    """Its column, with the condition's values as the only levels, so that a cell is read as any other is."""
    if condition.op[0] in "<>":
        return Feature(condition.column)
    labels = conventions.labels.get(condition.column, {})
    levels = dict.fromkeys(labels.get(label(one), label(one)) for one in condition.values)
    return Feature(condition.column, tuple(levels) or ("present",))


def _fails(condition: Condition, cells: Sequence[Cell], conventions: Conventions) -> Bools:
    feature, op = as_feature(condition, conventions), condition.op
    texts = ["" if cell is None or cell != cell else label(cell) for cell in cells]
    distinct, position = np.unique(np.array(texts, dtype=object), return_inverse=True)
    read = np.full(len(distinct), np.nan)
    for k, text in enumerate(distinct):
        with suppress(Unreadable):
            read[k] = entry(text, feature, conventions)
    if feature.levels is None:
        conversion = conventions.conversions.get(feature.name)
        met = numbers_hold(conversion.applied_to(read) if conversion else read, condition)
    elif op == "starts_with":
        met = levels_hold(distinct.tolist(), condition)
    else:
        met = (
            (read != NEW_LEVEL) == (op in ("=", "in"))
            if condition.values
            else np.full(len(read), op == "present")
        )
    return np.asarray(np.where(np.isnan(read), op == "present", ~met)[position])
