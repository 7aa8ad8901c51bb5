"""Each variable of a long table is read on its own, and each remedy gives what its label says."""

import numpy as np
import pytest

from plurisk.core.errors import InputError
from plurisk.core.limits import Limits
from plurisk.core.records.aggregation import Aggregation, aggregate
from tests.core.tables.files import as_csv, cells_of, codes_of, read

SPEC = {"patient_id": "id", "time": "time", "variable": "test", "value": "value", "statistics": ["last"]}
USUAL = [round(0.7 + n / 50, 2) for n in range(30)]


def long_table(name, cells, *extra, **options):
    """A patient for each cell, beside a sodium. A cell is a value, or a value and the `extra` columns."""
    rows = [[n, 0, name, *(cell if extra else [cell])] for n, cell in enumerate(cells)]
    rows += [[n, 0, "sodium", 130 + n % 15, *[""] * len(extra)] for n in range(len(cells))]
    return read(as_csv([["id", "time", "test", "value", *extra], *rows]), **options).table


def made(table, join=None, **fields):
    return aggregate(Aggregation(**SPEC | fields), table, join, Limits())


def followed(table, join=None, **fields):
    """The refusal, and what each remedy of the request leads to."""
    with pytest.raises(InputError) as caught:
        made(table, join, **fields)
    remedies = [one for one in caught.value.remedies if one.request == "question"]
    assert sum(one.label.startswith("It is as I sent it") for one in remedies) == 1
    return caught.value.detail, [made(table, join, **one.applied_to(fields)) for one in remedies]


def last(reading, name):
    return cells_of(reading, f"{name}_last")[-1]


@pytest.mark.parametrize(
    ("name", "usual", "unit", "odd", "expected"),
    [
        ("creatinine", USUAL, "mg/dL", (88.4, "µmol/L"), [1, None, 88.4]),
        ("50912", USUAL, "mg/dL", (88.4, "umol/l"), [1, None, 88.4]),
        ("temp", [36 + n for n in USUAL], "°C", (98.6, "degF"), [37, None, 98.6]),
        ("marker", USUAL, "ng/mL", (500, "ng/L"), [0.5, None, 500]),
        ("marker", USUAL, "ng/mL", (500, "pmol/L"), [None, 500]),
        ("pulse", [70 * n for n in USUAL], "bpm", (70, "/min"), [70, None]),
    ],
)
def test_two_units_are_refused(name, usual, unit, odd, expected):
    detail, results = followed(long_table(name, [*((value, unit) for value in usual), odd], "uom"))
    assert f"{unit} (30 rows" in detail
    assert f"{odd[1]} (1 row" in detail
    assert [last(one, name) for one in results] == pytest.approx(expected)
    assert results[0].table.find(f"{name}_last").unit == unit


def test_a_second_unit_that_is_not_written_is_refused():
    cells = [*USUAL, *(round(88.4 * value, 1) for value in USUAL[::4])]
    detail, results = followed(long_table("creatinine", cells))
    assert "two units: 8 values" in detail
    assert [last(one, "creatinine") for one in results] == pytest.approx([1.26, None, 111.4], abs=0.001)


def test_a_pile_that_may_be_a_code_is_refused():
    detail, results = followed(long_table("age", [*range(40, 85), *[99] * 8]))
    assert "99 in 8 rows" in detail
    assert [last(one, "age") for one in results] == [None, 99]


def test_units_may_stand_in_the_cells_and_the_result_take_any():
    table = long_table("creatinine", [*(f"{value} mg/dL" for value in USUAL), "177 umol/L"])
    assert last(followed(table)[1][0], "creatinine") == pytest.approx(177 / 88.4)
    reading = made(table, readings={"Creatinine": {"unit": "µmol/L"}})
    assert cells_of(reading, "creatinine_last") == pytest.approx([*(88.4 * np.array(USUAL)), 177])


@pytest.mark.parametrize("other", ["mEq/L", "MMOL/L", ""])
def test_other_names_for_one_unit_are_no_doubt(other):
    table = long_table("potassium", [*((3 + value, "mmol/L") for value in USUAL), (4, other)], "unit")
    assert last(made(table), "potassium") == 4


def test_numbers_without_a_unit_have_the_one_of_their_size():
    cells = [*((value, "mg/dL") for value in USUAL), (90, "umol/L"), (88.4, "")]
    assert last(followed(long_table("creatinine", cells, "unit"))[1][0], "creatinine") == pytest.approx(1)
    del cells[-2]
    assert [last(one, "creatinine") for one in followed(long_table("creatinine", cells, "unit"))[1]] == [
        None,
        88.4,
    ]


@pytest.mark.parametrize(("name", "pair"), [("unit", ["MICU", "CCU"]), ("sex", "MF"), ("flag", "HL")])
def test_other_columns_are_no_units(name, pair):
    table = long_table("x", [(value, pair[n % 2]) for n, value in enumerate(USUAL)], name)
    assert cells_of(made(table), "x_last") == USUAL


@pytest.mark.parametrize(
    "grades",
    [
        ["NEG", "TR", "30", "100", ">300"],
        ["0", "1+", "2+"],
        ["1", "2", "5", "ETT"],
        ["1 none", "2 mild"],
        ["0-2", "0"],
    ],
)
def test_grades_are_kept(grades):
    reading = made(long_table("x", grades * 6), statistics=["mean", "last", "count"])
    assert cells_of(reading, "x_last") == grades * 6
    assert [column.name for column in reading.table.columns if "x" in column.name] == ["x_last", "x_count"]


def test_one_refusal_settles_words_bounds_and_none():
    doses = [*range(1, 28), "clotted", "LESS THAN 1", "nil"]
    detail, results = followed(long_table("x", doses, text=["value"]))
    assert all(f"'{cell}' in row {row}" in detail for row, cell in enumerate(doses[-3:], 29))
    ends = [cells_of(one, "x_last")[-3:] for one in results]
    assert ends[0] == [None, 1, 0]
    assert all(end in ends for end in ([None, 0.5, 0], [None, 1, None], doses[-3:]))


def test_a_measurement_without_a_time_counts_where_order_does_not():
    table = read("id,time,test,value\n1,1,hr,80\n1,,hr,120\n").table
    reading = made(table, statistics=["max", "last"])
    assert reading.table.rows(0, 1) == [{"id": 1, "hr_max": 120, "hr_last": 80}]


def test_ids_written_once_for_several_rows_are_refused():
    rows = [[n // 3 if n % 3 == 0 else "", n % 3, "hr", 60 + n] for n in range(30)]
    detail, (reading,) = followed(read(as_csv([["id", "time", "test", "value"], *rows])).table)
    assert "66.7% of all" in detail
    assert codes_of(reading) == ["incomplete_measurements"]


def test_ids_join_despite_their_spelling():
    table = read("id,time,test,value\nP-001,1,hr,80\nP-002,1,hr,90\n1-23,1,hr,70\n").table
    assert cells_of(made(table, read("id\np2\nP1\n12-3\n").table), "hr_last") == [90, 80, None]


def test_ids_that_mostly_differ_are_refused():
    join = read(as_csv([["id"], *([n] for n in range(0, 90, 3))])).table
    rows = [[n, 0, "x", n] for n in range(0, 150, 5)]
    detail, (reading,) = followed(read(as_csv([["id", "time", "test", "value"], *rows])).table, join)
    assert "two kinds" in detail
    assert cells_of(reading, "x_last") == [None if n % 5 else n for n in range(0, 90, 3)]


def test_a_patients_stays_do_not_share_results_unasked():
    table = read("id,stay,time,test,value\n1,11,1,hr,80\n1,12,2,hr,120\n2,13,1,hr,70\n").table
    results = followed(table, read("id,stay,died\n1,11,0\n1,12,1\n2,13,0\n").table)[1]
    assert [cells_of(one, "hr_last") for one in results] == [[80, 120, 70], [120, 120, 70]]
