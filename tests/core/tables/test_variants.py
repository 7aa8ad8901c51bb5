"""However the sample is saved, it is read as the same dataset."""

import csv
import gzip
import json
import unicodedata

import pandas as pd
import pytest

from tests.core.tables.files import (
    NAMES,
    RECORDS,
    WRITERS,
    as_csv,
    as_xlsx,
    assert_is_the_sample,
    codes_of,
    frame,
    grid,
    read,
)

HEADER, *BODY = grid()
CLEAN = as_csv()


def comma(number):
    return str(number).replace(".", ",")


def grouped(mark):
    return lambda number: f"{number:,}".replace(",", mark)


def dated(form):
    return grid(admitted=lambda day: day.strftime(form))


LAYOUTS = {
    "title": [["Cohort of 2024"], [], *grid()],
    "title padded to the width": [["Cohort"] + [None] * 8, [None] * 9, *grid()],
    "export details": [["Exported", "2024-07-01"], ["Ward", "B"], ["Rows", 6], *grid()],
    "group names": [["Patient", None, None, "Laboratory", None, "Stay", None, None, None], *grid()],
    "offset table": [[], [], *([None, None, *row] for row in grid())],
    "empty rows": [HEADER, [None] * 9, *BODY[:2], [], ["  "], *BODY[2:], [None] * 9, []],
    "empty columns": [[*row[:3], None, *row[3:], None, None] for row in grid()],
    "padded cells": [[None if cell is None else f" {cell}\u00a0" for cell in row] for row in grid()],
    "row numbers from pandas": [[None, *HEADER], *([n, *row] for n, row in enumerate(BODY))],
    "row numbers from R": [[None, *HEADER], *([n, *row] for n, row in enumerate(BODY, 1))],
    "row numbers saved twice": [["Unnamed: 0", *HEADER], *([n, *row] for n, row in enumerate(BODY))],
    "yes and no in any case": grid(smoker={"yes": "YES", "no": "No"}.get),
    "decimal commas": grid(creatinine=comma),
    "thousands commas": grid(platelets=grouped(",")),
    "thousands points": grid(creatinine=comma, platelets=grouped(".")),
    "thousands spaces": grid(creatinine=comma, platelets=grouped("\u202f")),
    "thousands apostrophes": grid(platelets=grouped("'")),
    "exponents": grid(creatinine=lambda number: f"{number:.4E}"),
    "whole numbers with a point": grid(age=lambda number: f"{number}.0"),
    "full-width digits": grid(age=lambda number: "".join(chr(ord(c) + 0xFEE0) for c in str(number))),
    "a unit on each number": grid(age=lambda number: f"{number} years"),
    "decomposed accents": grid(pain=lambda text: unicodedata.normalize("NFD", text)),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%Y"),
    "dotted dates": dated("%d.%m.%Y"),
    "year first with slashes": dated("%Y/%m/%d"),
    "month names": dated("%d %b %Y"),
    "SAS dates": dated("%d%b%Y:00:00:00"),
    "long dates": dated("%B %d, %Y 12:00 AM"),
    "UTC midnights": dated("%Y-%m-%dT00:00:00Z"),
}
LAYOUTS_WITH_A_WARNING = {
    "total": ([*grid(), ["Total", 317, None, 6.525, None, None, None, None, 2]], "rows_left_out"),
    "note below": ([*grid(), [], ["(6 rows affected)"]], "rows_left_out"),
    "rule under the header": ([HEADER, ["---"] * 9, *BODY], "rows_left_out"),
    "dashes for units": (
        [HEADER, [None, "-", None, "-", "-", None, None, None, "-"], *BODY],
        "rows_left_out",
    ),
    "two exports joined": ([HEADER, *BODY[:3], HEADER, *BODY[3:]], "rows_left_out"),
    "repeated group names": ([["Patient"] * 3 + ["Stay"] * 6, *grid()], "rows_above_header"),
    "two-digit years": (dated("%d/%m/%y"), "two_digit_years"),
}
TEXTS = {
    "semicolons": as_csv(delimiter=";"),
    "semicolons and decimal commas": as_csv(grid(creatinine=comma, platelets=grouped(".")), delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "pipes": as_csv(delimiter="|"),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "a space after each comma": as_csv(delimiter="|")
    .replace("mild, at rest", '"mild, at rest"')
    .replace("|", ", "),
    "sep line": "sep=;\r\n" + as_csv(delimiter=";"),
    "CRLF": as_csv(lineterminator="\r\n"),
    "CR": as_csv(lineterminator="\r"),
    "CRCRLF": as_csv(lineterminator="\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "no last line end": CLEAN.rstrip(),
    "DOS end of file": CLEAN + "\x1a",
    "a delimiter after each row of data": as_csv([HEADER, *([*row, None] for row in BODY)]),
    "a delimiter after the header": as_csv([[*HEADER, None], *BODY]),
    "ids guarded for Excel": as_csv(grid(id=lambda code: f'="{code}"')),
    "R's write.table": as_csv(
        [HEADER, *([str(n), *row] for n, row in enumerate(BODY, 1))],
        "NA",
        delimiter=" ",
        quoting=csv.QUOTE_NONNUMERIC,
    ),
    **{
        f"missing as {word}": as_csv(missing=word)
        for word in ["NA", "n/a", "NULL", "NaN", ".", "-", "#N/A", "\\N", "?"]
    },
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "cp1252"]},
    "big-endian UTF-16": ("\ufeff" + as_csv(delimiter="\t")).encode("utf-16-be"),
    "JSON with a BOM": json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-8-sig"),
    "JSON in UTF-16": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "JSON under a key": json.dumps({"exported": "today", "patients": RECORDS}),
    "JSON without null keys": json.dumps(
        [{k: v for k, v in row.items() if v is not None} for row in RECORDS]
    ),
    "JSON with numbers as text": json.dumps(
        [{k: "" if v is None else str(v) for k, v in r.items()} for r in RECORDS]
    ),
    "JSON with NaN": json.dumps(RECORDS).replace("null", "NaN"),
    "JSON with keys in another case": json.dumps(RECORDS[:3])[:-1]
    + ","
    + json.dumps(RECORDS[3:]).replace('"age"', '"Age"')[1:],
    "JSON by column": json.dumps({name: [row[name] for row in RECORDS] for name in NAMES}),
    "JSON as lists": json.dumps([NAMES, *(list(row.values()) for row in RECORDS)]),
    **{f"JSON as {how}": pd.DataFrame(RECORDS).to_json(orient=how) for how in ["columns", "index", "split"]},
    "JSON Lines with empty lines": "\r\n\r\n".join(map(json.dumps, RECORDS)) + "\n",
    "Parquet with categories": frame().astype({"sex": "category", "creatinine": "float32"}).to_parquet(),
}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("packed", [False, True])
def test_each_format_is_known_by_its_content(kind, packed):
    content = WRITERS[kind]()
    reading = read(gzip.compress(content) if packed else content, name="wrong.xlsx")
    assert_is_the_sample(reading)
    assert (reading.read_as.format, reading.read_as.compression) == (kind, "gzip" if packed else None)
    assert not reading.warnings


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_saved_another_way_is_the_same(name):
    reading = read(TEXTS[name])
    assert_is_the_sample(reading)
    assert codes_of(reading) == (["assumed_encoding"] if name == "cp1252" else [])


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("write", [as_csv, as_xlsx])
def test_a_table_laid_out_another_way_is_the_same(name, write):
    # In a workbook the other columns are stored as numbers, and give no clue to the decimal mark.
    options = {"decimal": "."} if (name, write) == ("thousands commas", as_xlsx) else {}
    reading = read(write(LAYOUTS[name]), **options)
    assert_is_the_sample(reading)
    assert not reading.warnings


@pytest.mark.parametrize("name", LAYOUTS_WITH_A_WARNING)
@pytest.mark.parametrize("write", [as_csv, as_xlsx])
def test_what_is_left_out_or_assumed_gets_a_warning(name, write):
    rows, code = LAYOUTS_WITH_A_WARNING[name]
    reading = read(write(rows))
    assert_is_the_sample(reading)
    assert codes_of(reading) == [code]


def test_read_as_reports_each_decision():
    rows = [["Export"], [], *dated("%d/%m/%Y"), [], ["Total", 317]]
    rows[3][3], rows[4][3], rows[6][3], rows[7][3], rows[8][3] = "1,25", "0,9", "2,125", "1,5", "0,75"
    reading = read(as_csv(rows, "n/a", delimiter=";").encode("cp1252"))
    assert reading.read_as.model_dump(exclude_defaults=True, exclude={"columns"}) == {
        "format": "csv",
        "encoding": "cp1252",
        "delimiter": ";",
        "decimal": ",",
        "date_order": "day_first",
        "header_row": 3,
        "missing": ["n/a"],
        "empty_rows": 1,
        "skipped_rows": [11],
    }
    assert [(decision.column, decision.code) for decision in reading.read_as.columns] == [("id", "codes")]
    assert reading.table.conventions.decimal == ","
