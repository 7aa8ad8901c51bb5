"""Excel workbooks, read by calamine."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any, BinaryIO

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from plurisk.core.errors import InputError, quoted
from plurisk.core.tables.header import HEAD_ROWS, find_header
from plurisk.core.tables.layout import drop_other_rows
from plurisk.core.tables.raw import Context, RawTable, as_text, gather
from plurisk.core.tables.table import match

# A cell with content: its tag doesn't close itself.
_CELL = re.compile(rb"""c [^<>]*?\br=["']([A-Za-z]+)([0-9]+)["'][^<>]*(?<!/)>""")


def read_workbook(source: BinaryIO, context: Context) -> RawTable:
    if context.facts["format"] == "xlsx":
        _check_unpacked(source, context)
    source.seek(0)
    with CalamineWorkbook.from_filelike(source) as book:
        sheet = _sheet(book, context)
    context.facts["sheet"] = sheet.name
    if sheet.start is None:
        raise InputError(f"Sheet '{sheet.name}' is empty.", "/sheet")
    rows = _rows(sheet)
    head = list(islice(rows, sheet.start[0] + (context.options.header_row or 0) + HEAD_ROWS))
    header = find_header([[as_text(cell) for cell in row] for row in head], context)
    names = [as_text(cell) for cell in head[header - 1]] if header else [""] * len(head[-1])
    table = gather(names, chain(head[header:], rows), header + 1, context)
    drop_other_rows(table, context)
    return table


def _check_unpacked(source: BinaryIO, context: Context) -> None:
    """Calamine allocates a sheet's whole rectangle at once, so a far-off cell must be refused before that."""
    with zipfile.ZipFile(source) as archive:
        parts = archive.infolist()
        if not any(part.filename.lower().endswith("workbook.xml") for part in parts):
            raise InputError("The file is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx.")
        context.check_bytes(sum(part.file_size for part in parts))
        for part in parts:
            # Reading to the end also checks the stated size and the checksum.
            with archive.open(part) as content:
                _check_extent(content, context)


def _check_extent(content: IO[bytes], context: Context) -> None:
    height = width = 0
    rest = b""
    while block := content.read(2**22):
        if cells := _CELL.findall(rest + block):
            letters, digits = map(set, zip(*cells, strict=True))
            height = max(height, *map(int, digits))
            width = max(width, *map(_column_number, letters))
            context.limits.enforce("max_cells", max(height - HEAD_ROWS, 0) * width, "cells in a worksheet")
        rest = block[-512:]


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _sheet(book: CalamineWorkbook, context: Context) -> CalamineSheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if (asked := context.options.sheet) is not None:
        found = match(asked, names) or [name for n, name in enumerate(names, 1) if str(n) == asked.strip()]
        if not found:
            raise InputError(
                f"The workbook has no sheet '{asked}'. Its sheets are {quoted(names)}.", "/sheet"
            )
        return book.get_sheet_by_name(found[0])
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    largest, tables = None, []
    for sheet in map(book.get_sheet_by_name, visible):
        if sheet.height > 1 and sheet.width > 1:
            tables.append(sheet.name)
        if largest is None or sheet.height * sheet.width > largest.height * largest.width:
            largest = sheet
    if largest is None:
        raise InputError("The workbook has no worksheet.")
    if others := [name for name in tables if name != largest.name]:
        context.warn(
            "other_sheets",
            f"Only the largest sheet, '{largest.name}', is read. To read {quoted(others)}, give sheet.",
        )
    return largest


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """Rows from the sheet's first. Cells merged down a column each get the value shown over them."""
    left = sheet.start[1] if sheet.start else 0
    merges: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or []:
        if bottom > top and 0 <= column - left < sheet.width:
            merges[top].append((column - left, bottom))
    running: dict[int, tuple[int, Any]] = {}
    for index, row in enumerate(sheet.iter_rows()):
        running = {j: (bottom, cell) for j, (bottom, cell) in running.items() if bottom >= index}
        for j, (_, cell) in running.items():
            row[j] = cell
        running |= {j: (bottom, row[j]) for j, bottom in merges.get(index, ())}
        yield [None if cell == "" else cell for cell in row]
