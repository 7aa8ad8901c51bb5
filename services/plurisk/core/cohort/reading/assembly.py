"""From raw cells to a typed table, with the decisions that concern the whole file."""

from collections import Counter
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.cohort.reading import spelling
from plurisk.core.cohort.reading.cells import Cells
from plurisk.core.cohort.reading.columns import Strays, Typed, Typist, stray_message
from plurisk.core.cohort.reading.layout import name_columns
from plurisk.core.cohort.reading.raw import Context, RawColumn, RawTable
from plurisk.core.cohort.reading.survey import Survey, survey
from plurisk.core.cohort.table import Column, ColumnType, Conventions, Table, match
from plurisk.core.errors import InputError, quoted
from plurisk.core.parallel import map_blocks
from plurisk.core.values import Bools

T = TypeVar("T")

_LONG_TABLE_COLUMNS = 20


def assemble(raw: RawTable, context: Context) -> Table:
    options = context.options
    row_names = name_columns(raw, context)
    asked = _asked_types(raw, context)
    conventions = Conventions(
        missing=options.missing,
        not_missing=options.not_missing,
        detection_limits=options.detection_limits,
        lenient=[name for name, kind in asked.items() if kind == "numeric"],
        labels={column.name: column.labels for column in raw.columns if column.labels},
        missing_codes={column.name: column.missing_codes for column in raw.columns if column.missing_codes},
    )
    if row_names:
        asked.setdefault(row_names, "text")
    rows = raw.rows[raw.kept]

    def first_look(block: slice) -> Survey | Typed:
        column = raw.columns[block.start]
        kind = asked.get(column.name)
        found = (None if kind else _stored_numbers(column, raw.kept, context)) or survey(
            Cells.of(column, raw.kept, rows), kind, conventions
        )
        column.text = column.numbers = None  # so that a large file is not held twice
        return found

    found: list[Survey | Typed | Strays] = list(map_blocks(first_look, len(raw.columns), 1))
    typist = _typist([one for one in found if isinstance(one, Survey)], context)
    units = {s.cells.name: s.numerals.unit for s in found if isinstance(s, Survey) and s.numerals.unit}
    for j, one in enumerate(found):
        if isinstance(one, Survey):
            found[j] = typist.typed(one)
    typed = _settle_strays(found, typist)
    settled = {"decimal": typist.mark or ".", "decimal_known": typist.mark is not None, "units": units}
    conventions = conventions.model_copy(update=settled)
    columns = [column for column, _ in typed]
    data = pa.table([cells for _, cells in typed], names=[column.name for column in columns])
    return Table(columns, len(rows), conventions, data)


def _asked_types(raw: RawTable, context: Context) -> dict[str, ColumnType]:
    names = [column.name for column in raw.columns]
    kinds: tuple[ColumnType, ...] = ("numeric", "categorical", "text")
    asked: dict[str, ColumnType] = {}
    for kind in kinds:
        for position, name in enumerate(getattr(context.options, kind)):
            if len(found := match(name, names)) != 1:
                raise InputError(
                    f"{kind} lists '{name}', which is not the name of one column. The columns are "
                    f"{quoted(found or names, 20)}.",
                    f"/{kind}/{position}",
                )
            if asked.setdefault(found[0], kind) != kind:
                raise InputError(f"Column '{found[0]}' is given two types.", f"/{kind}/{position}")
    return asked


def _stored_numbers(column: RawColumn, kept: Bools, context: Context) -> Typed | None:
    """The short way for a column that the file itself stores as finite numbers."""
    if column.text is not None or column.numbers is None:
        return None
    values = column.numbers.to_numpy()[kept] + 0.0
    if (np.abs(values) > spelling.LARGEST).any():
        return None
    codes = spelling.declared_numbers(context.options.missing, context.options.decimal or ".")
    declared = np.isin(values, codes)
    context.missing.update(f"{code:.15g}" for code in np.unique(values[declared]))
    cells = pa.array(values, mask=np.isnan(values) | declared)
    distinct = pc.count_distinct(cells).as_py()
    return Column(name=column.name, type="numeric", missing=cells.null_count, distinct=distinct), cells


def _typist(surveys: list[Survey], context: Context) -> Typist:
    marks = Counter(mark for one in surveys if one.look == "numbers" for mark in one.numerals.clues)
    orders = Counter(order for one in surveys if one.dates for order in one.dates.clues)
    mark, order = context.options.decimal or _only(marks), context.options.date_order or _only(orders)
    if len(marks) > 1 and mark is None:
        context.warn(
            "mixed_decimal_marks",
            "The file has both decimal points and decimal commas, and each number is read with its own. "
            "If a column holds lists or codes such as 1,2, list it in categorical.",
        )
    context.facts.update(decimal=mark, date_order=order)
    return Typist(context, mark, order)


def _only(clues: Counter[T]) -> T | None:
    return next(iter(clues)) if len(clues) == 1 else None


def _settle_strays(found: list[Survey | Typed | Strays], typist: Typist) -> list[Typed]:
    """Refuse them, except in the value column of a long table, where whole variables hold words."""
    typed = [one for one in found if isinstance(one, tuple)]
    refused = [one for one in found if isinstance(one, Strays)]
    if not refused:
        return typed
    strays = refused[0]
    if len(refused) == 1 and len(found) <= _LONG_TABLE_COLUMNS and strays.found.look == "numbers":
        for column, cells in typed:
            if column.type == "categorical" and _separates(cells, strays):
                typist.context.decide(
                    strays.found.cells.name,
                    "numbers_and_text",
                    f"It holds numbers for some values of '{column.name}' and words for others, such as "
                    f"{strays.found.cells.where(strays.mask)}, so it is kept as text. An aggregation reads both.",
                    warn=True,
                )
                position = next(j for j, one in enumerate(found) if one is strays)
                typed.insert(position, typist.words(replace(strays.found, asked="text")))
                return typed
    raise InputError(stray_message(refused), "/numeric" if strays.found.look == "numbers" else "/text")


def _separates(groups: pa.Array, strays: Strays) -> bool:
    cells, numerals = strays.found.cells, strays.found.numerals
    if cells.count(strays.mask) < 2 or (strays.mask & numerals.bounds).any():
        return False
    worded, numbered = (
        set(groups.filter(mask[cells.codes]).unique().to_pylist()) for mask in (strays.mask, numerals.valid)
    )
    return None not in worded and not worded & numbered
