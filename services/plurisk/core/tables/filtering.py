"""Which rows of a table meet a condition."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plurisk.core.errors import InputError, quoted
from plurisk.core.tables import spelling
from plurisk.core.tables.conditions import AnyOf, Condition, located
from plurisk.core.tables.table import Column, Table, folded, label
from plurisk.core.values import Bools, Code, Floats

_COMPARE: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ALIKE = ({"1", "true", "yes"}, {"0", "false", "no"})
_EPOCH, _DAY = np.datetime64(0, "us"), np.timedelta64(1, "D")


def all_hold(table: Table, where: Sequence[Condition | AnyOf], pointer: str = "/where") -> Bools:
    rows = np.ones(table.row_count, dtype=bool)
    for k, condition in enumerate(where):
        rows &= holds(table, condition, f"{pointer}/{k}")
    return rows


def holds(table: Table, condition: Condition | AnyOf, pointer: str = "") -> Bools:
    if isinstance(condition, AnyOf):
        each = [holds(table, one, f"{pointer}/any/{k}") for k, one in enumerate(condition.any)]
        return np.asarray(np.logical_or.reduce(each))
    column, pointer = table.find(condition.column, f"{pointer}/column"), f"{pointer}/value"
    present = table.complete([column.name])
    if condition.op in ("missing", "present") or not present.any():
        return ~present if condition.op == "missing" else present
    if column.type == "date" and condition.op != "starts_with":
        return present & _days_hold(table.days(column.name), condition, pointer)
    if column.type == "numeric" and condition.op != "starts_with":
        return present & numbers_hold(table.numbers(column.name), condition, pointer)
    codes, levels = table.codes(column.name)
    return present & levels_hold(levels, _labelled(table, column, condition), column.levels, pointer)[codes]


def check_spelling(table: Table, where: Sequence[Condition | AnyOf], pointer: str) -> None:
    """A misspelled level would quietly leave its patients in or out. A list may hold unused codes."""
    for condition, place in located(where, pointer):
        column = table.find(condition.column, f"{place}/column")
        if column.type == "categorical" and condition.op in ("=", "!=", "in", "not_in"):
            levels = table.codes(column.name)[1]
            if not {*map(folded, levels)} & _spellings(_labelled(table, column, condition).values):
                raise InputError(
                    f"Column '{column.name}' never holds {quoted(map(label, condition.values))}. It holds "
                    f"{quoted(levels, 20)}.",
                    f"{place}/value",
                )


def numbers_hold(values: Floats, condition: Condition, pointer: str = "") -> Bools:
    given = [spelling.number(one, ".") if isinstance(one, str) else float(one) for one in condition.values]
    if None in given:
        odd = condition.values[given.index(None)]
        raise InputError(f"Column '{condition.column}' holds numbers, and '{odd}' is none.", pointer)
    if compare := _COMPARE.get(condition.op):
        return np.asarray(compare(values, given[0]))
    return np.isin(values, np.array(given, dtype=float)) != (condition.op in ("!=", "not_in"))


def levels_hold(
    levels: Sequence[str], condition: Condition, order: Sequence[str] | None = None, pointer: str = ""
) -> Bools:
    """Despite case and outer spaces."""
    own, given = [folded(level) for level in levels], _spellings(condition.values)
    if condition.op == "starts_with":
        starts = tuple(folded(label(one)) for one in condition.values)
        return np.array([level.startswith(starts) for level in own], dtype=bool)
    if compare := _COMPARE.get(condition.op):
        ranks = {folded(level): k for k, level in enumerate(order or ())}
        if not (bound := [ranks[one] for one in given if one in ranks]):
            known = (
                f"Its levels are {quoted(order, 20)}." if order else "Its levels have no order, so use in."
            )
            detail = (
                f"Column '{condition.column}' can't be compared with '{label(condition.values[0])}'. {known}"
            )
            raise InputError(detail, pointer)
        return np.array([level in ranks and compare(ranks[level], bound[0]) for level in own], dtype=bool)
    return np.array([level in given for level in own], dtype=bool) != (condition.op in ("!=", "not_in"))


def _spellings(values: Sequence[Code]) -> set[str]:
    own = {folded(label(value)) for value in values}
    return own.union(*(alike for alike in _ALIKE if alike & own))


def _labelled(table: Table, column: Column, condition: Condition) -> Condition:
    """A code of a statistical file means its label."""
    labels = table.conventions.labels.get(column.name, {})
    return condition.model_copy(update={"value": [labels.get(label(one), one) for one in condition.values]})


def _days_hold(days: Floats, condition: Condition, pointer: str) -> Bools:
    try:
        starts = [np.datetime64(label(one)) for one in condition.values]
        if not all(np.datetime64("1000") <= one < np.datetime64("3000") for one in starts):
            raise ValueError
    except ValueError:
        detail = f"Column '{condition.column}' holds dates. Give one as 2024, 2024-03 or 2024-03-31."
        raise InputError(detail, pointer) from None
    periods = [[(end.astype("M8[us]") - _EPOCH) / _DAY for end in (one, one + 1)] for one in starts]
    if condition.op in _COMPARE:
        bound = periods[0][condition.op in ("<=", ">")]
        return np.asarray(days < bound if condition.op[0] == "<" else days >= bound)
    inside = np.logical_or.reduce([(start <= days) & (days < end) for start, end in periods])
    return np.asarray(inside != (condition.op in ("!=", "not_in")))
