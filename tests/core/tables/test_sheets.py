"""Which of a file's sheets hold tables."""

import io

import openpyxl
import pandas as pd
import pytest

from plurisk.core.errors import InputError
from tests.core.tables.files import as_statistical, read

COHORT = [["id", "age", "died"], *([n, 50 + n % 30, n % 2] for n in range(12))]
SENTENCE = "The rows were taken from the records by hand"
NOTES = {
    "a title": [["Sepsis study"], [], ["Confidential"]],
    "a cover page": [["Export"], [], ["Ward", "B"], ["Date", "2024-07-01"], ["Rows", 12], ["By", "QA"]],
    "long notes": [[f"{SENTENCE}, part {n}"] for n in range(200)],
    "numbered notes": [["No", "Note"], *([n, SENTENCE] for n in range(60))],
    "a log of changes": [["Date", "By", "Change"], *([f"2024-01-0{n}", "QA", SENTENCE] for n in range(1, 6))],
    "a codebook": [["No", "Column", "Type"], *([n, name, "number"] for n, name in enumerate(COHORT[0]))],
    "nothing": [],
}
TABLES = {
    "the same columns": COHORT[:2],
    "other columns": [["visit", "sbp"], [1, 120], [2, 135], [3, 128]],
    "a title above": [["Laboratory"], [], ["id", "test", "value"], [1, "age", 70], [1, "died", 0]],
    "only words": [["sex", "stage"], *[["male", "II"]] * 40],
}


def workbook(sheets, hidden=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def offered(content):
    with pytest.raises(InputError, match="several tables") as caught:
        read(content)
    return [remedy.options["sheet"] for remedy in caught.value.remedies]


@pytest.mark.parametrize("name", NOTES)
def test_notes_beside_one_table_are_passed_over(name):
    reading = read(workbook({"First": NOTES[name], "Second": COHORT}))
    assert (reading.read_as.sheet, reading.table.row_count) == ("Second", 12)


@pytest.mark.parametrize("name", TABLES)
def test_a_second_table_is_refused(name):
    sheets = {"Cover": NOTES["a cover page"], "A": COHORT, "B": TABLES[name]}
    assert sorted(offered(workbook(sheets))) == ["A", "B"]
    assert read(workbook(sheets, hidden="B")).read_as.sheet == "A"


def test_the_likeliest_sheet_is_offered_first():
    sheets = {
        "raw (do not use)": COHORT * 2,
        "Site 1": COHORT[:5],
        "Site 2": COHORT,
        "data_final": COHORT[:4],
    }
    assert offered(workbook(sheets)) == ["data_final", "Site 2", "Site 1", "raw (do not use)"]


def test_a_transport_file_may_have_a_member_of_notes():
    frames = {
        "README": pd.DataFrame({"note": [SENTENCE] * 50}),
        "DM": pd.DataFrame(COHORT[1:], columns=COHORT[0]),
    }
    first, second = (as_statistical("xport", frame, table_name=name) for name, frame in frames.items())
    assert read(first + second[240:]).read_as.sheet == "DM"
