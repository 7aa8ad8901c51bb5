"""Excel workbooks, read by calamine."""

import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from typing import IO, Any, BinaryIO

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from plurisk.core.errors import InputError
from plurisk.core.limits import Limit
from plurisk.core.tables.formats.header import HEAD_ROWS, find_header
from plurisk.core.tables.formats.layout import column_name, drop_other_rows
from plurisk.core.tables.formats.sheet_xml import Corrections, column_number, corrections
from plurisk.core.tables.formats.sheets import Sheet, chosen_table
from plurisk.core.tables.raw import Context, RawTable, as_text, gather
from plurisk.core.wording import counted

# The record in which an xls file defines a number format of three zeros or more, in either width of text.
_XLS_ZEROS = re.compile(rb"(?s)\x1e\x04.{4}[\x03-\x20]\x00(?:\x00000|\x01(?:0\x00){3})")
_XLS_EMPTY_FORMULA = re.compile(rb"(?s)\x06\x00..(....)..\x03\x00{5}\xff\xff")
# A cell with content: its tag doesn't close itself.
_CELL = re.compile(rb"""c [^<>]*?\br=["']([A-Za-z]+)([0-9]+)["'][^<>]*(?<!/)>""")


def read_workbook(source: BinaryIO, context: Context) -> RawTable:
    if xlsx := context.facts["format"] == "xlsx":
        _check_unpacked(source, context)
    source.seek(0)
    with CalamineWorkbook.from_filelike(source) as book:
        sheet = _sheet(book, context)
    if sheet.start is None:
        raise InputError(f"Sheet '{sheet.name}' is empty.", "/sheet")
    if xlsx:
        with zipfile.ZipFile(source) as archive:
            corrected = corrections(archive, sheet.name)
    else:
        corrected = _xls_corrections(source, sheet, context)
    timed: set[int] = set()
    rows = _rows(sheet, corrected, timed)
    head = list(islice(rows, sheet.start[0] + (context.options.header_row or 0) + HEAD_ROWS))
    header = find_header([[as_text(cell) for cell in row] for row in head], context)
    names = [as_text(cell) for cell in head[header - 1]] if header else [""] * len(head[-1])
    table = gather(names, chain(head[header:], rows), header + 1, context)
    drop_other_rows(table, context)
    for j, column in enumerate(table.columns):
        column.declared = "duration" if j in timed else None
        formulas = set(corrected.uncalculated.get(j + sheet.start[1], ())) - set(context.skipped)
        if formulas := {row for row in formulas if row > header}:
            message = (
                f"It has {counted(len(formulas), 'formula')} without a stored result, first in row "
                f"{min(formulas)}. To have them calculated, open the file in Excel, save it and upload it "
                "again."
            )
            name = column_name(column.name) or f"column_{j + 1}"
            context.ask(name, "uncalculated_formulas", message, "count the formulas as missing")
    return table


def _xls_corrections(source: BinaryIO, sheet: CalamineSheet, context: Context) -> Corrections:
    """Calamine doesn't say which cell of an xls file has which format, so go by the values."""
    source.seek(0)
    if _XLS_ZEROS.search(data := source.read()):
        context.warn(
            "unknown_format",
            "The workbook has a number format with leading zeros, such as 00000, which can't be read from "
            "xls. Codes such as 00101 become the number 101. To keep them, save the file as xlsx.",
        )
    found, formulas = Corrections(), defaultdict(list)
    for place in _XLS_EMPTY_FORMULA.findall(data):
        row, column = struct.unpack("<HH", place)
        formulas[column].append(row + 1)
    for j, cells in enumerate(zip(*sheet.to_python(skip_empty_area=False), strict=True)):
        # A result that was never calculated is stored as an empty one is, so only an empty column tells.
        if j in formulas and sum(cell != "" for cell in cells) < 2:
            found.uncalculated[j] = formulas[j]
        days = {i: cell for i, cell in enumerate(cells) if isinstance(cell, date)}
        years = {cell.year for cell in days.values()}
        # 26:30 in the format h:mm comes as 02:30 on the first day of the workbook's calendar.
        if years in ({1900}, {1904}) and any(isinstance(cell, datetime | time) for cell in cells):
            for i, cell in days.items():
                instant = cell if isinstance(cell, datetime) else datetime.combine(cell, time.min)
                # Excel counts a 29 February 1900.
                zero = datetime(1904, 1, 1) if 1904 in years else datetime(1899, 12, 30 + (cell.month < 3))
                found.cells[i][j] = instant - zero
    return found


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
            width = max(width, *map(column_number, letters))
            context.limits.enforce(Limit.CELLS, max(height - HEAD_ROWS, 0) * width, "cells in a worksheet")
        rest = block[-512:]


def _sheet(book: CalamineWorkbook, context: Context) -> CalamineSheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if not (names := [sheet.name for sheet in sheets]):
        raise InputError("The workbook has no worksheet.")
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    largest: dict[str, CalamineSheet] = {}

    def surveyed() -> list[Sheet]:
        found: list[Sheet] = []
        for sheet in map(book.get_sheet_by_name, visible):
            size = sheet.height * sheet.width
            if all(size > earlier.size for earlier in found):
                largest.clear()
                largest[sheet.name] = sheet
            head = sheet.to_python(nrows=HEAD_ROWS)
            found.append(Sheet(sheet.name, size, [list(map(as_text, row)) for row in head]))
        return found

    name = chosen_table(names, surveyed, "sheet", context)
    return largest[name] if name in largest else book.get_sheet_by_name(name)


def _rows(sheet: CalamineSheet, corrected: Corrections, timed: set[int]) -> Iterator[list[Any]]:
    """Rows from the sheet's first. Cells merged down a column each get the value shown over them.

    `timed` gets the columns that hold a duration.
    """
    left = sheet.start[1] if sheet.start else 0
    merges: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or []:
        if bottom > top and 0 <= column - left < sheet.width:
            merges[top].append((column - left, bottom))
    running: dict[int, tuple[int, Any]] = {}
    for index, row in enumerate(sheet.iter_rows()):
        for column, cell in corrected.cells.pop(index, {}).items():
            if 0 <= column - left < len(row):
                row[column - left] = cell
        if timedelta in map(type, row):
            timed.update(j for j, cell in enumerate(row) if type(cell) is timedelta)
        if running or index in merges:
            running = {j: (bottom, cell) for j, (bottom, cell) in running.items() if bottom >= index}
            for j, (_, cell) in running.items():
                row[j] = cell
            running |= {j: (bottom, row[j]) for j, bottom in merges.get(index, ())}
        yield [None if cell == "" else cell for cell in row] if "" in row else row
