"""Whom a model was made for, and which new patients clearly aren't among them."""

from collections.abc import Callable, Sequence

import numpy as np

from plurisk.core.screening.corrections import within
from plurisk.core.tables import spelling
from plurisk.core.tables.conditions import AnyOf, Condition
from plurisk.core.tables.filtering import levels_hold, numbers_hold
from plurisk.core.tables.table import Column, Conventions, Table, folded, label
from plurisk.core.values import Bools, Cell

Conditions = Sequence[Condition | AnyOf]
_YEARS = (1900, 2100)


def columns_in(where: Conditions) -> list[str]:
    return list(dict.fromkeys(option.column for one in where for option in one.options))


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


def _fails(condition: Condition, cells: Sequence[Cell], conventions: Conventions) -> Bools:
    name, own = condition.column, conventions.of_column(condition.column)
    labels, gaps = own.labels.get(name, {}), {"", *map(folded, own.missing)}
    texts = ["" if cell is None or cell != cell else label(cell) for cell in cells]
    distinct, position = np.unique(np.array(texts, dtype=object), return_inverse=True)
    numbers = np.array([spelling.number(one, ".") for one in distinct], dtype=np.float64)
    empty = np.array([folded(one) in gaps for one in distinct]) | within(
        numbers, own.missing_codes.get(name, [])
    )
    if condition.op in ("missing", "present"):
        return np.asarray(empty == (condition.op == "present"))[position]
    if conversion := own.conversions.get(name):
        numbers = conversion.applied_to(numbers)
    if condition.op[0] in "<>":
        return (~empty & ~np.isnan(numbers) & ~numbers_hold(numbers, condition))[position]
    levels = [
        labels.get(one, one) if number != number else labels.get(label(number), one)
        for one, number in zip(distinct, numbers.tolist(), strict=True)
    ]
    wanted = condition.model_copy(update={"value": [labels.get(label(one), one) for one in condition.values]})
    return (~empty & ~levels_hold(levels, wanted))[position]
