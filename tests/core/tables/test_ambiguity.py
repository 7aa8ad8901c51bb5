"""An ambiguous file is refused with the column, the row and an option, and that option settles it."""

import pytest
from pydantic import ValidationError

from plurisk.core.tables.options import ReadOptions
from tests.core.tables.files import (
    as_csv,
    as_xlsx,
    assert_is_the_sample,
    cells_of,
    codes_of,
    grid,
    read,
    refusal,
)

LAB = "id,x\n1,0.52\n2,1.4\n3,<0.01\n4,>90\n5,2.2\n"
CASES = {
    "thousands": ('id,x\n1,987\n2,"1,234"\n', ["'x'", "row 3", "'1,234'"], {"decimal": "."}, [987, 1234]),
    "decimals": ("id;x\n1;987\n2;1,234\n", ["'x'", "row 3"], {"decimal": ","}, [987, 1.234]),
    "a point among semicolons": ("id;x\n1;1.234\n2;987\n", ["'x'", "row 2"], {"decimal": ","}, [1234, 987]),
    "both marks": ("id;x\n1;1,5\n2;2.5\n3;1,234\n", ["'x'", "row 4"], {"decimal": ","}, [1.5, 2.5, 1.234]),
    "day first": ("id,x\n1,01/02/2024\n", ["'x'", "row 2"], {"date_order": "day_first"}, ["2024-02-01"]),
    "month first": ("id,x\n1,01/02/2024\n", ["'x'", "row 2"], {"date_order": "month_first"}, ["2024-01-02"]),
    "both orders": (
        "id,x\n1,13/02/2024\n2,02/13/2024\n",
        ["'x'", "row 3"],
        {"text": ["x"]},
        ["13/02/2024", "02/13/2024"],
    ),
    "no such day": (
        "id,x\n1,2024-01-05\n2,2024-02-30\n3,2024-03-01\n",
        ["'x'", "row 3"],
        {"missing": ["2024-02-30"]},
        ["2024-01-05", None, "2024-03-01"],
    ),
    "duplicate names": (
        "x,id, x\n1,2,3\n",
        ["'x'", "row 1", "1 and 3"],
        {"duplicate_headers": "number"},
        [1],
    ),
    "short row": ("id,y,x\n1,2,3\n4,5\n6,7,8\n", ["'x'", "Row 3"], {"ragged_rows": "pad"}, [3, None, 8]),
    "long row": ("id,x\n1,2\n3,4,5\n6,7\n", ["'x'", "Row 3"], {"ragged_rows": "skip"}, [2, 7]),
    "long row that ends empty": (
        "id,x,y\n1,2,3\n3,4,5,\n6,7,8\n",
        ["Row 3"],
        {"ragged_rows": "skip"},
        [2, 7],
    ),
    "no header": ("1,54,male\n2,61,female\n3,70,male\n", ["Row 1"], {"header_row": 0}, None),
    "at the limit": (
        LAB,
        ["'x'", "row 4", "'<0.01'"],
        {"detection_limits": "limit"},
        [0.52, 1.4, 0.01, 90, 2.2],
    ),
    "half the limit": (LAB, ["'>90'"], {"detection_limits": "half"}, [0.52, 1.4, 0.005, 90, 2.2]),
    "no value": (LAB, [], {"detection_limits": "missing"}, [0.52, 1.4, None, None, 2.2]),
    "numbers only": (LAB + "6,n/r\n", [], {"numeric": [" X"]}, [0.52, 1.4, None, None, 2.2, None]),
    "as levels": (LAB, [], {"categorical": ["x"]}, ["0.52", "1.4", "<0.01", ">90", "2.2"]),
    "a word": (
        "id,x\n1,4.1\n2,haemolysed\n3,3.9\n",
        ["'x'", "'haemolysed' in row 3"],
        {"missing": ["Haemolysed"]},
        [4.1, None, 3.9],
    ),
    "infinity": ("id,x\n1,4.1\n2,Inf\n3,3.9\n", ["'Inf' in row 3"], {"missing": ["inf"]}, [4.1, None, 3.9]),
    "huge": ("id,x\n1,4.1\n2,1e300\n3,3.9\n", ["'1e300' in row 3"], {"numeric": ["x"]}, [4.1, None, 3.9]),
    "units": ("y,x\nyears,kg\n54,70.5\n61,80\n", ["'x'", "'y'", "row 2"], {"skip_rows": [2]}, [70.5, 80]),
}


@pytest.mark.parametrize("name", CASES)
def test_the_message_names_the_option_that_settles_it(name):
    content, words, options, expected = CASES[name]
    message = refusal(content)
    for word in [*words, *options]:
        assert word in message
    reading = read(content, **options)
    if expected is None:
        assert reading.table.rows(0, 1) == [{"column_1": 1, "column_2": 54, "column_3": "male"}]
    else:
        assert cells_of(reading, "x") == expected


def test_rows_are_numbered_as_a_spreadsheet_shows_them():
    rows = [["Title"], [], ["note", "x"], ["two\nlines", 1.5], [], ["a", 2.5], ["b", "clotted"]]
    assert "'clotted' in row 7" in refusal(as_csv(rows))
    assert "'clotted' in row 9" in refusal(as_xlsx([[], [], *rows]))


def test_another_column_is_a_clue():
    assert cells_of(read("a;x\n1,5;1.234\n"), "x") == [1234]
    assert cells_of(read("a;x\n1.5;1,234\n"), "x") == [1234]
    assert cells_of(read("a;x\n1,5;1,234\n"), "x") == [1.234]
    assert cells_of(read("a,x\n1,1.234\n"), "x") == [1.234]
    assert cells_of(read("a,x\n25/01/2024,01/02/2024\n"), "x") == ["2024-02-01"]


def test_a_stored_number_is_no_clue_to_a_typed_one():
    content = as_xlsx([["id", "x"], [1, 1.5], [2, "1,234"], [3, 2.125]])
    assert "decimal" in refusal(content)
    assert cells_of(read(content, decimal=","), "x") == [1.5, 1.234, 2.125]


def test_two_decimal_marks_get_a_warning():
    reading = read("a;x\n1.5;2,5\n1.125;2,125\n")
    assert (cells_of(reading, "a"), cells_of(reading, "x")) == ([1.5, 1.125], [2.5, 2.125])
    assert codes_of(reading) == ["mixed_decimal_marks"]


def test_unquoted_decimal_commas_are_not_taken_for_row_names():
    assert "Row 2 has 3 cells" in refusal("age,bmi\n50,22,5\n61,30,1\n72,25,9\n")
    assert cells_of(read("bmi\n22,5\n30,1\n"), "bmi") == [22.5, 30.1]


@pytest.mark.parametrize(
    "content", ['id,note\n1,"tall\n2,b\n3,c\n', 'id,note\n1,"5 ft\n2,"6 ft\n3,c\n', 'id,note\n1,"cut']
)
def test_a_stray_quote_does_not_swallow_rows(content):
    assert "Row 2 opens a quote" in refusal(content)


def test_a_stated_order_that_the_file_contradicts_is_refused():
    assert "'25/01/2024' in row 2" in refusal("id,x\n1,25/01/2024\n", date_order="month_first")


def test_stated_options_are_followed():
    content = as_csv([["a", "b"] * 4 + ["c"], *grid()], delimiter="~").encode("cp850")
    assert_is_the_sample(read(content, delimiter="~", header_row=2, encoding="cp850", format="csv"))
    assert "not utf-8" in refusal(content, encoding="utf-8")
    assert "past the end" in refusal(as_csv(), header_row=50)
    assert "'weight'" in refusal(as_csv(), text=["weight"])
    assert "format says parquet" in refusal(as_csv(), format="parquet")


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "klingon"},
        {"encoding": "base64"},
        {"delimiter": ";;"},
        {"delimiter": '"'},
        {"format": "docx"},
        {"header_row": -1},
        {"text": ["a"], "numeric": ["a"]},
        {"missing": ["NA"], "not_missing": ["NA"]},
    ],
)
def test_impossible_options_are_refused_beforehand(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)
