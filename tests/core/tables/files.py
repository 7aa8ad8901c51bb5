"""A small clinical table, and the ways of writing it to a file."""

import csv
import io
import json
import tempfile
from datetime import date
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from plurisk.core.errors import InputError
from plurisk.core.limits import Limits
from plurisk.core.screening.columns import screened
from plurisk.core.tables.options import ReadOptions
from plurisk.core.tables.reading import read_table

NAMES = ["id", "age", "sex", "creatinine", "platelets", "admitted", "smoker", "pain", "died"]
TYPES = [
    "text",
    "numeric",
    "categorical",
    "numeric",
    "numeric",
    "date",
    "categorical",
    "categorical",
    "numeric",
]
ROWS = [
    ["007", 71, "male", 1.25, 250000, date(2024, 1, 15), "yes", "sévère", 1],
    ["008", 64, "female", 0.9, 1234, date(2024, 2, 3), "no", None, 0],
    ["009", None, "male", None, 180500, date(2024, 3, 21), "no", "mild, at rest", 0],
    ["010", 55, "female", 2.125, 99000, date(2024, 4, 5), "yes", "None", 1],
    ["011", 80, "male", 1.5, 310000, None, "no", "None", 0],
    ["012", 47, "female", 0.75, 275000, date(2024, 6, 30), "yes", "sévère", 0],
]
RECORDS = [
    {name: str(cell) if isinstance(cell, date) else cell for name, cell in zip(NAMES, row, strict=True)}
    for row in ROWS
]


def read(content, limits=None, name="", **options):
    data = content.encode() if isinstance(content, str) else content
    asked = ReadOptions(**options)
    return screened(read_table(io.BytesIO(data), name, asked, limits or Limits()), asked)


def refusal(content, **options):
    with pytest.raises(InputError) as caught:
        read(content, **options)
    return caught.value.detail


def cells_of(reading, name):
    return [row[name] for row in reading.table.rows(0, reading.table.row_count)]


def codes_of(reading):
    return [warning.code for warning in reading.warnings]


def one_column(cells, delimiter=",", **options):
    """Read the cells as column x, beside a column that keeps empty ones from being empty rows."""
    return read(as_csv([["row", "x"], *enumerate(cells, 1)], delimiter=delimiter), **options)


def grid(**spellings):
    """The header and the rows, with some columns spelled by a function of each value."""
    spell = [spellings.get(name, lambda cell: cell) for name in NAMES]
    rows = [[None if c is None else how(c) for how, c in zip(spell, row, strict=True)] for row in ROWS]
    return [list(NAMES), *rows]


def as_csv(rows=None, missing="", **dialect):
    text = io.StringIO()
    cells = [[missing if cell is None else cell for cell in row] for row in rows or grid()]
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(cells)
    return text.getvalue()


def as_xlsx(rows=None, edit=None):
    book = openpyxl.Workbook()
    for row in rows or grid():
        book.active.append(row)
    if edit:
        edit(book)
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_statistical(kind, frame, **arguments):
    with tempfile.TemporaryDirectory() as folder:
        getattr(pyreadstat, f"write_{kind}")(frame, path := Path(folder, "file"), **arguments)
        return path.read_bytes()


def as_parquet(arguments=None, /, **columns):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **arguments or {})
    return file.getvalue()


def displayed(kind, display, stored):
    """An SPSS, Stata or SAS file whose column x has a display format."""
    frame = pd.DataFrame({"x": stored, "row": range(len(stored))}, dtype=float)
    return as_statistical(kind, frame, variable_format={"x": display})


def formatted(display, stored, epoch=None):
    """A workbook whose column x has a number format, on its second sheet and away from the corner."""
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    sheet = book.create_sheet("Data")
    for row in [("row", "x"), *enumerate(stored)]:
        sheet.append([None, *row])
        sheet.cell(sheet.max_row, 3).number_format = display
    book.save(file := io.BytesIO())
    return file.getvalue()


def frame():
    return pd.DataFrame(ROWS, columns=NAMES)


WRITERS = {
    "csv": lambda: as_csv().encode(),
    "xlsx": as_xlsx,
    "parquet": lambda: frame().to_parquet(),
    "json": lambda: json.dumps(RECORDS).encode(),
    "jsonl": lambda: "\n".join(map(json.dumps, RECORDS)).encode(),
    "spss": lambda: as_statistical("sav", frame()),
    "stata": lambda: as_statistical("dta", frame()),
    "sas": lambda: as_statistical("xport", frame()),
}


def assert_is_the_sample(reading):
    assert reading.table.rows(0, 100) == RECORDS
    assert [(column.name, column.type) for column in reading.table.columns] == list(
        zip(NAMES, TYPES, strict=True)
    )
    assert [column.distinct for column in reading.table.columns] == [6, 5, 2, 5, 6, 5, 2, 3, 2]
    assert [column.missing for column in reading.table.columns] == [0, 1, 0, 1, 0, 1, 0, 1, 0]
