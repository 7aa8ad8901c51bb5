"""CSV and TSV. Arrow splits regular files, and the slower `csv` module those with an irregular row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from plurisk.core.errors import InputError
from plurisk.core.tables import spelling
from plurisk.core.tables.formats.header import HEAD_ROWS, find_header
from plurisk.core.tables.formats.layout import drop_other_rows
from plurisk.core.tables.formats.regular import split_regular
from plurisk.core.tables.raw import Context, RawTable, gather
from plurisk.core.values import Remedy
from plurisk.core.wording import by_count, counted

# A comma comes last, since the others are seldom in a cell by chance.
_DELIMITERS = "\t;|,"
_SAMPLE_BYTES = 2**21


def read_delimited(data: bytes, context: Context) -> RawTable:
    options = context.options
    hint = re.match(rb'"?sep=([\t -~])"?(?=[\r\n])', data, re.IGNORECASE)
    start, end = hint.end() if hint else 0, _end_of_content(data)
    delimiter = options.delimiter or (hint and hint[1].decode()) or _delimiter(data, options.format)
    context.facts.update(format="tsv" if delimiter == "\t" else "csv", delimiter=delimiter)

    head, offsets = [], [start]
    for row, size in islice(
        _records(data, start, end, delimiter, context), (options.header_row or 0) + HEAD_ROWS
    ):
        head.append(row)
        offsets.append(offsets[-1] + size)
    header = find_header(head, context)
    body = [row for row in head[header : options.last_row] if any(row)]
    usual = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    names = head[header - 1] if header else [""] * usual
    start = offsets[header]
    if len(names) == usual - 1 and _has_row_names(body, delimiter, data[start : start + 1]):
        names = ["", *names]
    context.check_size(0, len(names))

    short: dict[int, int] = {}
    table = split_regular(data, range(start, end), names, body, context)
    if table is None:
        records = (row for row, _ in _records(data, start, end, delimiter, context, header + 1))
        table = gather(names, _evened(records, names, usual, header + 1, short, context), header + 1, context)
    drop_other_rows(table, context)
    _settle_ragged(table, short, names, context)
    return table


def _end_of_content(data: bytes) -> int:
    """Before any last line ends, and the end-of-file mark of DOS."""
    tail = data[-4096:]
    return len(data) - len(tail) + len(tail.rstrip(b"\r\n\x1a"))


def _delimiter(data: bytes, stated: str | None) -> str:
    """The one that splits most of the first rows into the same number of cells."""
    if stated == "tsv":
        return "\t"
    sample = data[:_SAMPLE_BYTES].decode(errors="ignore")

    def agreement(delimiter: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            for row in islice(csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter), HEAD_ROWS):
                widths[len(row)] += len(row) > 1
        rows, width = max(((rows, width) for width, rows in widths.items()), default=(0, 0))
        return rows, width if rows == 1 else 0

    best = max(_DELIMITERS, key=agreement)
    # R's write.table puts spaces between quoted names.
    if re.match(r'"[^"\n]+" "', sample):
        return " "
    name, *cells = sample.splitlines()[:HEAD_ROWS] or [""]
    if best == "," and "," not in name and all(re.fullmatch(r"-?[0-9]*(,[0-9]+)?", cell) for cell in cells):
        return ";"  # a single column, with decimal commas
    return best if agreement(best)[0] else ","


def _has_row_names(body: list[list[str]], delimiter: str, first: bytes) -> bool:
    """R's write.table gives them no header cell. An unquoted decimal comma would look the same."""
    unique = len({row[0] for row in body}) == len(body)
    return unique and any(row[-1].strip() for row in body) and (delimiter != "," or first == b'"')


def _records(
    data: bytes, start: int, end: int, delimiter: str, context: Context, first_row: int = 1
) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and its length in bytes."""
    stream = io.BytesIO(data)
    stream.seek(start)
    held: list[str] = []

    def lines() -> Iterator[str]:
        position = start
        for line in io.TextIOWrapper(stream, encoding="utf-8", newline=""):
            if position >= end:
                return
            position += len(line.encode())
            if len(line) > _SAMPLE_BYTES:
                context.check_size(0, line.count(delimiter) + 1 if '"' not in line else 0)
            held.append(line.removesuffix("\x1a"))
            yield held[-1]

    padded, number = delimiter != " ", first_row
    try:
        for row in csv.reader(lines(), delimiter=delimiter, skipinitialspace=padded):
            if len(held) > 1 or held[0].count('"') % 2:
                # A stray quote would swallow the rows after it, and only the strict reader notices.
                list(csv.reader(held, delimiter=delimiter, skipinitialspace=padded, strict=True))
            yield row, sum(len(line.encode()) for line in held)
            held.clear()
            number += 1
    except csv.Error:
        raise InputError(
            f"Row {number} opens a quote that isn't closed, or has a cell of over {csv.field_size_limit():,} "
            'characters. The file may be cut short. Within a quoted cell, write a quote as "".'
        ) from None


def _evened(
    rows: Iterator[list[str]],
    names: list[str],
    usual: int,
    first_row: int,
    ragged: dict[int, int],
    context: Context,
) -> Iterator[list[str]]:
    """Rows at the header's length. `ragged` gets the lengths of those that don't merely differ in padding."""
    width = len(names)
    named = max((j for j, name in enumerate(names, 1) if name.strip()), default=width)
    for number, row in enumerate(rows, first_row):
        if len(row) != width:
            filled = [j for j, cell in enumerate(row, 1) if cell.strip(spelling.PADDING)]
            if filled and not (len(row) == usual >= named and filled[-1] <= width):
                ragged[number] = len(row)
            if filled and filled[0] > width:
                row = row[filled[0] - 1 :]
            row = (row + [""] * width)[:width]
        yield row


def _settle_ragged(table: RawTable, ragged: dict[int, int], names: list[str], context: Context) -> None:
    """Judge these last, since a note below the data is a short row too."""
    rows = table.rows[table.kept & np.isin(table.rows, list(ragged))].tolist()
    rule, width = context.options.ragged_rows, len(names)
    if refused := [row for row in rows if rule is None or (rule == "pad" and ragged[row] > width)]:
        row, length = refused[0], ragged[refused[0]]
        if length < width:
            cause = f"It ends before column '{names[length].strip()}', so the file may be cut short"
            remedy = "ragged_rows=pad to read the rest as missing, or ragged_rows=skip"
        else:
            cause = f"It runs past column '{names[-1].strip()}': a cell may hold the delimiter without quotes"
            remedy = "ragged_rows=skip to leave such rows out"
        remedies = [Remedy.upload("Leave out the rows of the wrong length", ragged_rows="skip")]
        if all(ragged[row] < width for row in rows):
            remedies.insert(0, Remedy.upload("End the short rows with missing cells", ragged_rows="pad"))
        raise InputError(
            f"Row {row} has {counted(length, 'cell')}, but the header has {width}"
            f"{f', and {len(refused):,} rows differ in all' * (len(refused) > 1)}. "
            f"{cause}. Mend the file, check delimiter and header_row, or give {remedy}.",
            "/ragged_rows",
            # Where most rows differ, the header or the delimiter is what is wrong.
            remedies if 2 * len(rows) <= table.kept.sum() else remedies[:-1],
        )
    if rows:
        done = "left out" if rule == "skip" else "ended with missing cells"
        message = f"{counted(len(rows), 'row')} of the wrong length {by_count(len(rows), 'is', 'are')} {done}"
        context.warn("ragged_rows", f"{message}, first row {rows[0]}.")
    if rule == "skip":
        table.kept &= ~np.isin(table.rows, rows)
        context.skipped += rows
