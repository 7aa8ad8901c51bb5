"""Totals and notes below the data. A row is only taken for one on the evidence of its cells."""

import re

import numpy as np
import pyarrow.compute as pc

from plurisk.core.errors import InputError, quoted
from plurisk.core.tables import spelling
from plurisk.core.tables.formats.header import DATUM
from plurisk.core.tables.raw import Context, RawColumn, RawTable
from plurisk.core.tables.refusals import as_sent
from plurisk.core.tables.typing.cells import Cells
from plurisk.core.tables.typing.numerals import MARKS, Numerals
from plurisk.core.values import Ints, Remedy

_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|totale|totaal|mean|average|median)( ?\(.*\))?:?")
_NOTE = re.compile(r"[#*`(].*|(?=.*[^\W\d_]).*\S\s+\S.*", re.DOTALL)
_LAST_ROWS = 30
_TELLING_COLUMNS = 12


def footer(table: RawTable, context: Context) -> tuple[Ints, list[Remedy]]:
    """The rows to leave out, and how to keep them if they could be patients."""
    kept = np.flatnonzero(table.kept)
    last = kept[-_LAST_ROWS:]
    rows = table.cells(last)
    start = len(last)
    while start > 1 and _is_suspect(table, rows[start - 1], rows[: start - 1]):
        start -= 1
    body, end = kept[: len(kept) - len(last) + start], len(last)
    options: dict[str, object] = {}
    while end > start:
        row, number = rows[end - 1], int(table.rows[last[end - 1]])
        j, lead = _lead(row)
        among_numbers = 2 * sum(bool(DATUM.fullmatch(one[j])) for one in rows[:start]) > start
        misplaced, alone = among_numbers and not DATUM.fullmatch(lead), not any(row[j + 1 :])
        if not (misplaced and _TOTAL.fullmatch(lead)) and not alone:
            summed, level = (
                _sums_up(table, row, body, bool(_TOTAL.fullmatch(lead))),
                _has_level(row, rows[:start]),
            )
            numbered = any(_number(cell) is not None for cell in row)
            if summed == level and numbered and (summed or _TOTAL.fullmatch(lead)):
                detail = (
                    f"Row {number} may be a patient, or hold totals: {quoted(filter(None, row), 3)}. Give "
                    f"skip_rows={number} to leave it out, or last_row={number} to keep it."
                )
                remedies = [
                    Remedy.upload(f"Leave out row {number}", skip_rows=[number]),
                    Remedy.upload(as_sent(f"row {number} is a patient"), last_row=number),
                ]
                # A label such as `total` may be a level of a column whose other words repeat.
                words = [one[j] for one in rows[:start]]
                among_levels = not summed and 2 * len(set(words)) <= len(words)
                context.refuse(InputError(detail, "/last_row", remedies[:: -1 if among_levels else 1]))
            if level or not summed:
                break
        if not misplaced:
            options.setdefault("last_row", number)
            options |= {"ragged_rows": "pad"} if alone and "delimiter" in context.facts else {}
        end -= 1
    return last[end:], [Remedy.upload("Keep them as patients", **options)] if options else []


def _lead(row: tuple[str, ...]) -> tuple[int, str]:
    return next(((j, cell) for j, cell in enumerate(row) if cell), (0, ""))


def _is_suspect(table: RawTable, row: tuple[str, ...], above: list[tuple[str, ...]]) -> bool:
    """Whether it is a lone note, is labelled as a total, or has numbers that all outweigh the rows above."""
    j, lead = _lead(row)
    if _TOTAL.fullmatch(lead) or (j == 0 and _NOTE.fullmatch(lead) and not any(row[1:])):
        return _occurs_once(table.columns[j], lead)
    numbers = [(k, value) for k, cell in enumerate(row) if (value := _number(cell))][:_TELLING_COLUMNS]
    larger = (value >= sum(_number(one[k]) or 0 for one in above) * 0.999 > 0 for k, value in numbers)
    return len(above) > 4 and len(numbers) > 1 and all(larger)


def _number(cell: str) -> float | None:
    return spelling.number(cell, ".")


def _occurs_once(column: RawColumn, text: str) -> bool:
    return pc.sum(pc.equal(pc.utf8_trim(column.text, spelling.PADDING), text)).as_py() == 1


def _has_level(row: tuple[str, ...], above: list[tuple[str, ...]]) -> bool:
    """Whether a word in it is one that patients have, such as `female`."""
    return any(
        cell.lower() not in spelling.MISSING
        and _number(cell) is None
        and any(one[j] == cell for one in above)
        for j, cell in enumerate(row)
    )


def _sums_up(table: RawTable, row: tuple[str, ...], body: Ints, labelled: bool) -> bool:
    """Whether most of its numbers are their column's sum, or if it is labelled, its count, mean or median."""
    kept = np.zeros(len(table.rows), dtype=bool)
    kept[body] = True
    agree = []
    for j in [j for j, cell in enumerate(row) if _number(cell) is not None][:_TELLING_COLUMNS]:
        cells = Cells.of(table.columns[j], kept, table.rows[kept])
        present = np.array([text.lower() not in spelling.MISSING_NUMBER for text in cells.values.to_pylist()])
        numerals, found = Numerals.of(cells, present), False
        for mark in MARKS:
            values = np.where(
                np.isnan(numerals.under[mark]), np.fmax(*numerals.under.values()), numerals.under[mark]
            )
            values = values[cells.codes][~np.isnan(values[cells.codes])]
            figures = [values.sum(), cells.count(present)][: 1 + labelled]
            if len(values) and labelled and re.match("(?i)mean|average|median", _lead(row)[1]):
                figures = [values.mean(), np.median(values)]
            stated, rounding = (
                spelling.number(row[j], mark) or 0,
                0.51 * 10.0 ** -len(row[j].partition(mark)[2]),
            )
            found |= any(abs(stated - figure) <= rounding + 1e-9 * abs(figure) for figure in figures)
        agree.append(found)
    return 2 * sum(agree) > len(agree) or not agree
