"""Setting aside what a sheet holds beside its data: empty rows and columns, rules, totals and notes."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow.compute as pc

from plurisk.core.errors import InputError, quoted
from plurisk.core.tables import spelling
from plurisk.core.tables.formats.footer import footer
from plurisk.core.tables.formats.header import DATUM, unique_names
from plurisk.core.tables.raw import Context, RawColumn, RawTable, free_name, taken
from plurisk.core.values import Bools, Ints, Remedy
from plurisk.core.wording import by_count, counted

ROW_NAMES = "row_name"

_UNNAMED = re.compile(r"|Unnamed: [0-9]+|\.\.\.[0-9]+|__index_level_0__")
_MOST_GAPS = 200


def drop_other_rows(table: RawTable, context: Context) -> None:
    """For CSV and worksheets, which people lay out by hand."""
    empty = _rows_where(table, _blank)
    table.kept[empty] = False
    context.facts["empty_rows"] = len(empty)
    drop_asked_rows(table, context)
    if len(table.columns) == 1:
        return
    repeats = _rows_where(table, lambda column, rows: _spelled(column, rows, spelling.tidy(column.name)))
    _leave_out(table, repeats, "for repeating the header", context)
    for row in np.flatnonzero(table.kept)[:1]:
        if all(re.fullmatch(":?-+:?", cell) for cell in table.cells(np.array([row]))[0] if cell):
            _leave_out(table, np.array([row]), "for holding only dashes under the header", context)
    if context.options.last_row is None:
        rows, remedies = footer(table, context)
        _leave_out(table, rows, "as totals or notes below the data", context, remedies)
        _refuse_second_table(table, empty)


def drop_asked_rows(table: RawTable, context: Context) -> None:
    options = context.options
    asked = table.kept & (
        np.isin(table.rows, options.skip_rows) | (table.rows > (options.last_row or np.inf))
    )
    context.skipped += table.rows[asked].tolist()
    table.kept &= ~asked


def _leave_out(
    table: RawTable, rows: Ints, reason: str, context: Context, remedies: Sequence[Remedy] = ()
) -> None:
    if len(rows):
        table.kept[rows] = False
        context.skipped += table.rows[rows].tolist()
        first = [cell for cell in table.cells(rows[:1])[0] if cell]
        context.warn(
            "rows_left_out",
            f"{counted(len(rows), 'row')} {by_count(len(rows), 'is', 'are')} left out {reason}. "
            f"{by_count(len(rows), 'It', 'The first')} is row {table.rows[rows[0]]}: {quoted(first, 3)}."
            + " If that is wrong, give the last row of data as last_row."
            * bool(remedies),
            remedies,
        )


def _refuse_second_table(table: RawTable, empty: Ints) -> None:
    """It shows as an empty row, perhaps a title, a row of names over numbers, and more numbers."""
    kept = np.flatnonzero(table.kept)
    for gap in np.unique(np.searchsorted(kept, empty))[:_MOST_GAPS].tolist():
        if not 0 < gap < len(kept) - 1:
            continue
        above, *below = table.cells(kept[gap - 1 : gap + 3])
        titled = sum(map(bool, below[0])) == 1 and len(below) > 2
        names, data = below[titled : titled + 2]
        words = [cell for cell in names if cell.lower() not in spelling.MISSING_NUMBER]
        over_numbers = any(
            DATUM.fullmatch(one) and name in words for one, name in zip(above, names, strict=True)
        )
        distinct = len(set(words)) == len(words) > 1 and not any(map(DATUM.fullmatch, words))
        if over_numbers and distinct and any(map(DATUM.fullmatch, data)):
            last, header = int(table.rows[kept[gap - 1]]), int(table.rows[kept[gap + titled]])
            raise InputError(
                f"Another table seems to start in row {header}, with {quoted(words, 5)}. Give "
                f"last_row={last} to read the one above, or header_row={header} to read that one.",
                "/last_row",
                [
                    Remedy.upload("Read the upper table", last_row=last),
                    Remedy.upload("Read the lower table", header_row=header),
                ],
            )


def _rows_where(table: RawTable, holds: Callable[[RawColumn, Ints], Bools]) -> Ints:
    """The rows in which something holds for every cell. Few rows outlast the first column."""
    rows = np.flatnonzero(table.kept)
    for column in table.columns:
        if len(rows):
            rows = rows[holds(column, rows)]
    return rows


def _spelled(column: RawColumn, rows: Ints, text: str) -> Bools:
    found = np.full(len(rows), not text)
    if column.text is not None:
        found = pc.equal(
            pc.utf8_trim(taken(column.text, rows), spelling.PADDING).fill_null(""), text
        ).to_numpy()
    return found if column.numbers is None else found & taken(column.numbers, rows).is_null().to_numpy()


def _blank(column: RawColumn, rows: Ints) -> Bools:
    return _spelled(column, rows, "")


def name_columns(table: RawTable, context: Context) -> str | None:
    """Give each column a name of its own, or drop it. Returns the name of the column of row names, if any."""
    rows = np.flatnonzero(table.kept)
    if not len(rows) or not table.columns:
        raise InputError("The file has no rows of data.")
    used = {spelling.tidy(column.name) for column in table.columns}
    headed = context.facts.get("header_row") != 0
    kept: dict[int, RawColumn] = {}
    row_names = None
    for position, column in enumerate(table.columns, 1):
        column.name = column_name(column.name)
        if _UNNAMED.fullmatch(column.name):
            if _blank(column, rows).all():
                context.facts["empty_columns"] = context.facts.get("empty_columns", 0) + 1
                continue
            if headed and not row_names and (not kept or column.name.startswith("__index")):
                column.name = free_name(ROW_NAMES, used)
                if _counts_rows(column, rows):
                    context.decide(
                        column.name, "row_numbers", "It has no name and counts the rows: left out."
                    )
                    continue
                row_names = column.name
                context.decide(column.name, "row_names", "It has no name, and is kept as text.")
            else:
                column.name = free_name(f"column_{position}", used)
                context.decide(column.name, "unnamed_column", "It has cells but no name.", warn=headed)
        kept[position] = column
    table.columns = list(kept.values())
    if not kept:
        raise InputError("The file has no columns of data.")
    names = unique_names([column.name for column in table.columns], list(kept), context)
    for column, name in zip(table.columns, names, strict=True):
        column.name = name
    return row_names


def column_name(written: str) -> str:
    return re.sub(r"\s*[\r\n]\s*", " ", spelling.tidy(written))


def _counts_rows(column: RawColumn, rows: Ints) -> bool:
    cells = column.shown(rows)
    return cells[0] in ("0", "1") and all(cell == str(n) for n, cell in enumerate(cells, int(cells[0])))
