"""Setting aside what a sheet holds beside its data: empty rows and columns, rules, totals and notes."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from plurisk.core.errors import InputError, quoted
from plurisk.core.tables import spelling
from plurisk.core.tables.header import free_name, unique_names
from plurisk.core.tables.raw import Context, RawColumn, RawTable, taken
from plurisk.core.values import Bools, Ints

ROW_NAMES = "row_name"

_UNNAMED = re.compile(r"|Unnamed: [0-9]+|\.\.\.[0-9]+|__index_level_0__")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|totale|totaal|mean|average|median):?")
_NOTE = re.compile(r"[#*`(].*|(?=.*[^\W\d_]).*\S\s+\S.*", re.DOTALL)
_LAST_ROWS = 30


def drop_other_rows(table: RawTable, context: Context) -> None:
    """For CSV and worksheets, which people lay out by hand."""
    empty = _rows_where(table, _blank)
    table.kept[empty] = False
    context.facts["empty_rows"] = len(empty)
    drop_asked_rows(table, context)
    if len(table.columns) == 1:
        return
    repeats = _rows_where(table, lambda column, rows: _spelled(column, rows, spelling.tidy(column.name)))
    _leave_out(table, repeats, "repeat the header", context)
    for row in np.flatnonzero(table.kept)[:1]:
        if all(re.fullmatch(":?-+:?", cell) for cell in _cells(table, np.array([row]))[0] if cell):
            _leave_out(table, np.array([row]), "hold only dashes under the header", context)
    _leave_out(table, _footer(table), "are totals or notes below the data", context)


def drop_asked_rows(table: RawTable, context: Context) -> None:
    asked = table.kept & np.isin(table.rows, context.options.skip_rows)
    context.skipped += table.rows[asked].tolist()
    table.kept &= ~asked


def _leave_out(table: RawTable, rows: Ints, reason: str, context: Context) -> None:
    if len(rows):
        table.kept[rows] = False
        context.skipped += table.rows[rows].tolist()
        first = [cell for cell in _cells(table, rows[:1])[0] if cell]
        context.warn(
            "rows_left_out",
            f"{len(rows):,} row(s) are left out, since they {reason}. The first is row "
            f"{table.rows[rows[0]]}: {quoted(first, 3)}.",
        )


def _footer(table: RawTable) -> Ints:
    last = np.flatnonzero(table.kept)[-_LAST_ROWS:]
    cells = _cells(table, last)
    end = len(last)
    while end > 1:
        j, lead = next(((j, cell) for j, cell in enumerate(cells[end - 1]) if cell), (0, ""))
        note = j == 0 and _NOTE.fullmatch(lead) and not any(cells[end - 1][1:])
        if not note and not (_TOTAL.fullmatch(lead) and _occurs_once(table.columns[j], lead)):
            break
        end -= 1
    return last[end:]


def _occurs_once(column: RawColumn, text: str) -> bool:
    return pc.sum(pc.equal(pc.utf8_trim(column.text, spelling.PADDING), text)).as_py() == 1


def _cells(table: RawTable, rows: Ints) -> list[tuple[str, ...]]:
    return list(zip(*(column.shown(rows) for column in table.columns), strict=True))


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
        column.name = re.sub(r"\s*[\r\n]\s*", " ", spelling.tidy(column.name))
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


def _counts_rows(column: RawColumn, rows: Ints) -> bool:
    cells = column.shown(rows)
    return cells[0] in ("0", "1") and all(cell == str(n) for n, cell in enumerate(cells, int(cells[0])))
