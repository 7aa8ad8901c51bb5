"""Reading a file into a typed table, without guessing in silence."""

from dataclasses import replace
from typing import BinaryIO, TypeVar

import pyarrow as pa

from plurisk.core.errors import InputError, PluriskError
from plurisk.core.limits import Limits
from plurisk.core.parallel import map_blocks
from plurisk.core.tables.formats.detection import read_raw
from plurisk.core.tables.formats.layout import name_columns
from plurisk.core.tables.options import Mark, Reading, ReadOptions
from plurisk.core.tables.raw import Context, RawTable
from plurisk.core.tables.refusals import one_refusal
from plurisk.core.tables.row_numbers import skips_between
from plurisk.core.tables.table import Conventions, Table, Typed
from plurisk.core.tables.typing.bare_numbers import bare_numbers
from plurisk.core.tables.typing.cells import Cells
from plurisk.core.tables.typing.column_options import apply_options
from plurisk.core.tables.typing.columns import Typist
from plurisk.core.tables.typing.long_tables import variable_column
from plurisk.core.tables.typing.odd_cells import OddCells, odd_cells_refusal
from plurisk.core.tables.typing.other_readings import null_spellings
from plurisk.core.tables.typing.survey import Survey, names_a_contact, survey

T = TypeVar("T")
_LONG_TABLE_COLUMNS = 30


def read_table(source: BinaryIO, name: str, options: ReadOptions, limits: Limits) -> Reading:
    """Read a seekable file. `name` is the user's name for it, which may be wrong about the format."""
    context = Context(options, limits)
    try:
        raw = read_raw(source, name or "", context)
        del source  # so that a large file in memory is freed before its columns are typed
        table = assemble(raw, context)
    except PluriskError as error:
        if error.remedies:
            context.refuse(error)
            error = one_refusal(context.refusals)
        error.remedies = list(map(context.options.completed, error.remedies))
        raise error from None
    return Reading(table, context.read_as(), context.warnings())


def assemble(raw: RawTable, context: Context) -> Table:
    options = context.options
    row_names = name_columns(raw, context)
    asked = apply_options(raw, context)
    conventions = Conventions(
        decimal=options.decimal or ".",
        missing=options.missing,
        not_missing=options.not_missing,
        detection_limits=options.detection_limits,
        lenient=[name for name, kind in asked.items() if kind == "numeric"],
        labels={column.name: column.labels for column in raw.columns if column.labels},
    )
    if row_names:
        asked.setdefault(row_names, "text")
    rows = raw.rows[raw.kept]

    marks: set[Mark] = set()

    def first_look(block: slice) -> Survey | Typed:
        column = raw.columns[block.start]
        kind = asked.get(column.name)
        found: Survey | Typed
        short = kind is None and not names_a_contact(column.name)
        if short and (plain := bare_numbers(column, raw.kept, context)):
            found, point = plain
            marks.update(["."] if point else [])
        else:
            found = survey(Cells.of(column, raw.kept, rows), kind, conventions)
        column.text = column.numbers = None  # so that a large file is not held twice
        return found

    found: list[Survey | Typed | OddCells] = list(map_blocks(first_look, len(raw.columns), 1))
    typist = _typist([one for one in found if isinstance(one, Survey)], marks, context)
    own = {
        s.cells.name: _only(s.numerals.clues) for s in found if isinstance(s, Survey) and s.look == "numbers"
    }
    spelt = [_gap_spellings(one) if isinstance(one, Survey) else [] for one in found]
    for j, one in enumerate(found):
        if isinstance(one, Survey):
            try:
                found[j] = typist.typed(one)
            except InputError as error:
                if not error.remedies:
                    raise
                context.refuse(error)
    typed = _settle_strays(found, typist)
    if context.refusals:
        raise context.refusals.pop()
    columns = [one.model_copy(update={"missing_as": own}) for (one, _), own in zip(typed, spelt, strict=True)]
    settled = {
        "decimal": typist.mark or ".",
        "decimal_known": typist.mark is not None,
        "decimals": {name: mark for name, mark in own.items() if mark and mark != typist.mark},
        "missing_codes": {one.name: one.missing_codes for one in raw.columns if one.missing_codes},
        "units": {column.name: column.unit for column in columns if column.unit},
    }
    conventions = conventions.model_copy(update=settled)
    context.order_by([column.name for column in columns])
    data = pa.table([cells for _, cells in typed], names=[column.name for column in columns])
    return Table(columns, len(rows), conventions, data, skips=skips_between(rows))


def _gap_spellings(found: Survey) -> list[str]:
    texts = {text.lower() for text in found.cells.texts(found.absent & (found.cells.counts > 0))}
    return sorted(texts) if any(texts) else []


def _typist(surveys: list[Survey], marks: set[Mark], context: Context) -> Typist:
    marks = marks.union(*(one.numerals.clues for one in surveys if one.look == "numbers"))
    orders = {order for one in surveys if one.dates for order in one.dates.clues}
    mark, order = context.options.decimal or _only(marks), context.options.date_order or _only(orders)
    if len(marks) > 1 and mark is None:
        context.warn(
            "mixed_decimal_marks",
            "The file has both decimal points and decimal commas, and each number is read with its own.",
        )
    context.facts.update(decimal=mark, date_order=order)
    nulls = {word for one in surveys for word in null_spellings(one)}
    return Typist(context, mark, order, nulls, len(marks) > 1)


def _only(clues: set[T]) -> T | None:
    return next(iter(clues)) if len(clues) == 1 else None


def _settle_strays(found: list[Survey | Typed | OddCells], typist: Typist) -> list[Typed]:
    """Refuse them, except in the value column of a long table, which is read variable by variable."""
    typed = [one for one in found if isinstance(one, tuple)]
    refused = [one for one in found if isinstance(one, OddCells)]
    for strays in refused * (len(found) <= _LONG_TABLE_COLUMNS):
        if variable := variable_column(strays, typed):
            typist.context.decide(
                strays.found.cells.name,
                "numbers_and_text",
                f"It holds plain numbers for some values of '{variable}' and not for others, such as "
                f"{strays.found.cells.where(strays.mask)}, so it is kept as text, to aggregate.",
                warn=True,
            )
            position = next(j for j, one in enumerate(found) if one is strays)
            found[position] = typist.words(replace(strays.found, asked="text"))
    if refused := [one for one in found if isinstance(one, OddCells)]:
        raise odd_cells_refusal(refused, typed)
    return [one for one in found if isinstance(one, tuple)]
