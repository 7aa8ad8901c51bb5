"""What type a column gets, and what its cells become."""

import io
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from plurisk.core.tables.table import Table
from tests.core.tables.files import as_statistical, as_xlsx, cells_of, codes_of, one_column, read, refusal
from tests.support.cohorts import data_file

LONG_IDS = ["12345678901234567890", "12345678901234567891", "9007199254740993"]
SAME = object()
CASES = {
    "long ids": (LONG_IDS, "text", SAME, []),
    "a late leading zero": ([*map(str, range(1, 400)), "0400"], "text", SAME, []),
    "zero-padded codes": (["01", "02", "01", "10"], "categorical", SAME, ["codes"]),
    "None as a level": (["None", "Mild", "None", "unknown"], "categorical", SAME, []),
    "None among numbers": (["1.5", "None", "unknown"], "numeric", [1.5, None, None], []),
    "None among booleans": (["True", "None", "FALSE"], "categorical", ["true", None, "false"], []),
    "mixed yes and no": (["Y", "no", "YES", "0"], "categorical", ["yes", "no", "yes", "no"], []),
    "German booleans": (["WAHR", "FALSCH"], "categorical", ["true", "false"], []),
    "plus and minus": (["+", "-", "++", "-"], "categorical", SAME, []),
    "sodium": (["Na", "K", "Na", "NA"], "categorical", ["Na", "K", "Na", None], []),
    "age groups": (["<65", "65-74", ">=75", "<65"], "categorical", SAME, []),
    "stages": (["1", "2", "3a", "1", "2"], "categorical", SAME, ["numbers_and_text"]),
    "spellings of a level": (
        ["male", "Male", "male", "male.", "ｍａｌｅ", "female"],
        "categorical",
        ["male"] * 5 + ["female"],
        ["merged_levels"],
    ),
    "genotypes": (["AA", "Aa", "aa", "AA"], "categorical", SAME, ["similar_levels"]),
    "dozens of levels": (
        [f"ward {chr(65 + n % 36 % 26)}{n % 36}" for n in range(50)],
        "categorical",
        SAME,
        [],
    ),
    "string ids": ([f"P{n}" for n in range(50)], "text", SAME, []),
    "free text": ([f"note {n % 3} " + "word " * 30 + "end" for n in range(9)], "text", SAME, []),
    "times past a day": (["00:07", "47:59", "00:07", "120:00"], "text", SAME, []),
    "percentages": (["45%", "7,5 %"], "numeric", [45, 7.5], []),
    "signs": (["+1.5", "−2", "-0", "0"], "numeric", [1.5, -2, 0, 0], []),
    "empty": (["", "NA"], "numeric", [None, None], []),
    "offsets": (["2024-03-01T10:00+02:00"], "date", ["2024-03-01T08:00:00"], []),
    "afternoons": (["3/25/2024 1:05 PM"], "date", ["2024-03-25T13:05:00"], []),
}


@pytest.mark.parametrize("name", CASES)
def test_a_column_gets_its_type(name):
    cells, kind, expected, warnings = CASES[name]
    reading = one_column(cells)
    values = cells if expected is SAME else expected
    assert (reading.table.find("x").type, cells_of(reading, "x")) == (kind, values)
    assert reading.table.find("x").distinct == len(set(values) - {None})
    assert codes_of(reading) == warnings


def test_declared_codes_are_missing_however_they_are_written():
    assert cells_of(one_column(["-1", "-1.0", "2.5"], missing=["-1"]), "x") == [None, None, 2.5]
    assert cells_of(one_column(["-1,0", "2,5"], ";", missing=["-1"]), "x") == [None, 2.5]
    assert cells_of(one_column(["NA", "EU", ""], not_missing=["NA"]), "x") == ["NA", "EU", None]


def test_row_names_are_kept_but_are_no_numbers():
    reading = read(",x,,y,z\n3,1.5,a,0,0\n7,2.5,a,0,0\n")
    assert reading.table.rows(0, 1) == [{"row_name": "3", "x": 1.5, "column_3": "a", "y": 0, "z": 0}]
    assert codes_of(reading) == ["unnamed_column"]


def test_day_numbers_of_excel_get_a_warning():
    assert codes_of(read("admission_date,platelets\n45306,45306\n45325,45325\n")) == ["date_serials"]


@pytest.mark.parametrize("rows", [3, 70_000])
def test_awkward_names_survive_storage(rows):
    names = ["wt.loss", "wt", "Na [mmol/L]", "age<65", "Age", "age"]
    table = read(",".join(names) + "".join(f"\n{n},1,2,3,4,a" for n in range(rows))).table
    table.write(file := io.BytesIO())
    opened = Table.open(file)
    assert list(opened.columns) == list(table.columns)
    assert [opened.cells(name)[rows - 1].as_py() for name in names] == [rows - 1, 1, 2, 3, 4, "a"]
    assert opened.rows(rows - 2, 5) == table.rows(rows - 2, 5)
    assert opened.find(" na [MMOL/l]").name == "Na [mmol/L]"


def test_parquet_types():
    columns = {
        "id": pa.array([2**63 - 1, 2**53 + 1]),
        "flag": [True, None],
        "amount": [Decimal("1.10"), Decimal("-2.25")],
        "at": pa.array([datetime(2024, 1, 1, 8, tzinfo=UTC), None], pa.timestamp("ns", "Europe/Paris")),
        "after": [timedelta(hours=47, minutes=15), timedelta(0)],
        "labs": [{"na": 140}, None],
        "drugs": [["a", "b"], None],
        "nothing": [None, None],
        "nan": [float("nan"), 1.234],
    }
    pq.write_table(pa.table(columns), file := io.BytesIO())
    assert [list(row.values()) for row in read(file.getvalue()).table.rows(0, 2)] == [
        [str(2**63 - 1), "true", 1.1, "2024-01-01T08:00:00", 47.25, 140, '["a", "b"]', None, None],
        [str(2**53 + 1), None, -2.25, None, 0, None, None, None, 1.234],
    ]
    assert "'inf' in row 2" in refusal(pd.DataFrame({"x": [1.5, float("inf"), 2.5]}).to_parquet())


def test_json_keeps_long_integers_and_flattens_objects():
    reading = read('[{"id": 12345678901234567891, "labs": {"na": 140}}, {"id": 7, "labs": {"k": 4.5}}]')
    assert reading.table.rows(0, 2) == [
        {"id": "12345678901234567891", "labs.na": 140, "labs.k": None},
        {"id": "7", "labs.na": None, "labs.k": 4.5},
    ]
    assert "'a' twice" in refusal('[{"a": 1, "a": 2}]')


def test_worksheets():
    def edit(book):
        book.active.title = "Data"
        book.active.merge_cells("B3:B4")
        book.create_sheet("Cover", 0).append(["Confidential"])
        for row in (["name", "unit"], ["after", "h"]):
            (book["Codes"] if "Codes" in book else book.create_sheet("Codes")).append(row)

    rows = [
        [],
        [None, "id", "after", "ok"],
        [None, "a", time(7, 30), True],
        [None, None, timedelta(hours=47), "#N/A"],
    ]
    content = as_xlsx(rows, edit)
    reading = read(content)
    assert reading.table.rows(0, 2) == [
        {"id": "a", "after": 7.5, "ok": "true"},
        {"id": "a", "after": 47, "ok": None},
    ]
    assert (reading.read_as.sheet, reading.read_as.header_row, codes_of(reading)) == (
        "Data",
        2,
        ["other_sheets"],
    )
    assert (
        cells_of(read(content, sheet="codes "), "unit") == cells_of(read(content, sheet="3"), "unit") == ["h"]
    )
    assert "'Cover', 'Data' and 'Codes'" in refusal(content, sheet="Patients")


def test_spss_labels_and_missing_codes():
    frame = pd.DataFrame(
        {"sex": [1, 2, 9], "age": [70, 998, 55], "pain": [0, 4, 10], "ward": ["a", "x", "b"]}
    )
    content = as_statistical(
        "sav",
        frame,
        variable_value_labels={
            "sex": {1: "male", 2: "female", 9: "refused"},
            "pain": {0: "none", 10: "worst"},
        },
        missing_ranges={"sex": [9], "age": [{"lo": 990, "hi": 999}], "ward": ["x"]},
    )
    reading = read(content)
    assert [list(row.values()) for row in reading.table.rows(0, 3)] == [
        ["male", 70, 0, "a"],
        ["female", None, 4, None],
        [None, 55, 10, "b"],
    ]
    assert not reading.warnings
    assert reading.table.conventions.missing_codes == {"sex": [(9, 9)], "age": [(990, 999)]}
    assert cells_of(read(content, value_labels=False), "sex") == [1, 2, None]


def test_stata_labels_and_missing_codes():
    frame = pd.DataFrame({"died": [0, 1, 1], "age": pd.Series([70.5, "a", 55.0], dtype=object)})
    labels = {"died": {0: "No", 1: "Yes"}}
    reading = read(
        as_statistical("dta", frame, variable_value_labels=labels, missing_user_values={"age": ["a"]})
    )
    assert (cells_of(reading, "died"), cells_of(reading, "age")) == (["no", "yes", "yes"], [70.5, None, 55])
    pd.DataFrame({"x": [1.1]}, dtype="float32").to_stata(old := io.BytesIO(), write_index=False, version=114)
    assert cells_of(read(old.getvalue()), "x") == [1.1]


@pytest.mark.parametrize("spellings", [20, 6_000], ids=["repeating", "distinct"])
def test_a_long_column_in_many_blocks_is_read_as_python_reads_it(spellings, monkeypatch):
    monkeypatch.setattr("plurisk.core.tables.formats.regular._BLOCK_BYTES", 5_000)
    cells = [f"{n % spellings / 4}" if n % 11 else "" for n in range(6_000)]
    cells += ["-0.0", "0", "1.50", "1.5e0", "-99", ""]
    expected = [None if cell in ("", "-99") else float(cell) for cell in cells]
    reading = one_column(cells, missing=["-99"])
    column = reading.table.find("x")
    assert cells_of(reading, "x") == expected
    assert (column.missing, column.distinct) == (expected.count(None), len(set(expected) - {None}))
    assert reading.table.codes("x")[1].count("0") == 1


@pytest.mark.parametrize(
    "name",
    [
        "alzheimer_csf",
        "birthwt",
        "deepsurv_gbsg",
        "icu_long_sample",
        "icu_mortality",
        "icu_mortality_set_b",
        "lung",
        "mgus2",
        "paquid_2561",
        "rossi",
        "saheart",
    ],
)
def test_open_data_is_read_as_pandas_reads_it(name):
    path = data_file(f"{name}.csv")
    reading = read(path.read_bytes())
    pd.testing.assert_frame_equal(
        reading.table.arrow().to_pandas(), pd.read_csv(path), check_dtype=False, rtol=1e-14
    )
    # These two keep impossible values as they were recorded.
    assert bool(reading.warnings) == name.startswith("icu_mortality")
