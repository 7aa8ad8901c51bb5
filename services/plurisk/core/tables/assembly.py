"""From raw cells to a typed table, with the decisions that concern the whole file."""

from dataclasses import replace
from typing import TypeVar

import pyarrow as pa

from plurisk.core.errors import InputError, quoted
from plurisk.core.parallel import map_blocks
from plurisk.core.tables.cells import Cells
from plurisk.core.tables.columns import Strays, Typist, stray_message
from plurisk.core.tables.layout import name_columns
from plurisk.core.tables.options import Mark
from plurisk.core.tables.plain import plain_numbers
from plurisk.core.tables.raw import Context, RawTable
from plurisk.core.tables.survey import Survey, survey
from plurisk.core.tables.table import ColumnType, Conventions, Table, Typed, match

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

    marks: set[Mark] = set()

    def first_look(block: slice) -> Survey | Typed:
        column = raw.columns[block.start]
        kind = asked.get(column.name)
        found: Survey | Typed
        if kind is None and (plain := plain_numbers(column, raw.kept, context)):
            found, point = plain
            marks.update(["."] if point else [])
        else:
            found = survey(Cells.of(column, raw.kept, rows), kind, conventions)
        column.text = column.numbers = None  # so that a large file is not held twice
        return found

    found: list[Survey | Typed | Strays] = list(map_blocks(first_look, len(raw.columns), 1))
    typist = _typist([one for one in found if isinstance(one, Survey)], marks, context)
    units = {s.cells.name: s.numerals.unit for s in found if isinstance(s, Survey) and s.numerals.unit}
    for j, one in enumerate(found):
        if isinstance(one, Survey):
            found[j] = typist.typed(one)
    typed = _settle_strays(found, typist)
    settled = {"decimal": typist.mark or ".", "decimal_known": typist.mark is not None, "units": units}
    conventions = conventions.model_copy(update=settled)
    columns = [column for column, _ in typed]
    context.order_by([column.name for column in columns])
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


def _typist(surveys: list[Survey], marks: set[Mark], context: Context) -> Typist:
    marks = marks.union(*(one.numerals.clues for one in surveys if one.look == "numbers"))
    orders = {order for one in surveys if one.dates for order in one.dates.clues}
    mark, order = context.options.decimal or _only(marks), context.options.date_order or _only(orders)
    if len(marks) > 1 and mark is None:
        context.warn(
            "mixed_decimal_marks",
            "The file has both decimal points and decimal commas, and each number is read with its own. "
            "If a column holds lists or codes such as 1,2, list it in categorical.",
        )
    context.facts.update(decimal=mark, date_order=order)
    return Typist(context, mark, order)


def _only(clues: set[T]) -> T | None:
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
                    f"{strays.found.cells.where(strays.mask)}, so it is kept as text, to aggregate.",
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
