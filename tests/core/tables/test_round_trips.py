"""Generated tables, written in generated ways and read back."""

import csv
import gzip
import json
from datetime import date

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plurisk.core.tables import spelling
from plurisk.core.tables.formats import regular
from tests.core.tables.files import as_csv, as_statistical, as_xlsx, cells_of, one_column, read, refusal

CELLS = [
    st.integers(-(10**7), 10**7),
    st.integers(-(10**9), 10**9).map(lambda n: n / 1000),
    st.sampled_from(["None", "<65", "é;è", 'a "b"', "one, two", "two\nlines", "=1+1"]),
    st.sampled_from(["yes", "no"]),
    st.integers(0, 999).map("0{:03}".format),
    st.dates(date(1930, 1, 1), date(2049, 1, 1)),
]


@st.composite
def tables(draw):
    """The first column is never missing and proves the decimal mark, so that no table is ambiguous."""
    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=5))
    rows = draw(st.lists(st.tuples(*(st.none() | kind for kind in kinds)), min_size=1, max_size=12))
    return [["dose", *(f"c{j}" for j in range(len(kinds)))], *([n + 0.5, *row] for n, row in enumerate(rows))]


def records(table):
    names, *rows = table
    return [
        {n: str(c) if isinstance(c, date) else c for n, c in zip(names, row, strict=True)} for row in rows
    ]


@settings(max_examples=150)
@given(
    table=tables(),
    delimiter=st.sampled_from(",;\t|"),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0")]),
    missing=st.sampled_from(["", "NA", "n/a", "NULL", "."]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.sampled_from([[], [["Export"]], [["Ward 3"], []]]),
    padding=st.sampled_from(["", " "]),
    packed=st.booleans(),
)
def test_delimited_text(table, delimiter, marks, missing, ending, encoding, quoting, above, padding, packed):
    def spelled(cell):
        if isinstance(cell, int | float):
            cell = f"{cell:,}".translate({ord("."): marks[0], ord(","): marks[1]})
        return None if cell is None else f"{padding}{cell}{padding}"

    rows = above + [list(map(spelled, row)) for row in table]
    content = as_csv(rows, missing, delimiter=delimiter, lineterminator="\r\n", quoting=quoting)
    content = content.replace("\r\n", ending).encode(encoding)
    assert read(gzip.compress(content) if packed else content).table.rows(0, 20) == records(table)


@pytest.mark.parametrize("kind", ["xlsx", "json", "parquet", "sav", "dta", "xport"])
@settings(max_examples=15)
@given(table=tables())
def test_typed_formats(kind, table):
    frame = pd.DataFrame(table[1:], columns=table[0])
    writers = {"xlsx": lambda: as_xlsx(table, as_typed), "json": lambda: json.dumps(records(table))}
    content = (writers | {"parquet": frame.to_parquet}).get(kind, lambda: as_statistical(kind, frame))()
    assert read(content).table.rows(0, 20) == records(table)


def as_typed(book):
    for row in book.active:
        for cell in row:
            if cell.data_type == "f":
                cell.data_type = "s"


@settings(max_examples=200)
@given(st.text("0123456789.,- e+", min_size=1, max_size=7), st.sampled_from(".,"))
def test_a_column_and_a_single_cell_agree_on_what_is_a_number(text, mark):
    column = cells_of(one_column([text, "7"], "\t", decimal=mark, numeric=["x"]), "x")
    assert column == [spelling.number(text.strip(), mark), 7]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("threads", ["1", "2"])
def test_blocks_and_threads_change_nothing(monkeypatch, ending, threads):
    for name, size in (("_BLOCK_BYTES", 64), ("_SLICE_BYTES", 16), ("_SLICE_BYTES_FOR_A_COLUMN", 0)):
        monkeypatch.setattr(regular, name, size)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    table = [["x", "note"], *([n + 0.5, "a, b"] for n in range(300))]
    assert read(as_csv(table, lineterminator=ending)).table.rows(0, 400) == records(table)
    table[250][1] = "two\r\nlines"
    assert read(as_csv(table, lineterminator=ending)).table.rows(0, 400) == records(table)
    table[280][0] = "clotted"
    assert "'clotted' in row 281" in refusal(as_csv(table, lineterminator=ending))
