"""Aggregations, against pandas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plurisk.core.errors import InputError, LimitError
from plurisk.core.limits import Limits
from plurisk.core.records.aggregation import Aggregation, aggregate
from tests.core.tables.files import as_csv, cells_of, codes_of, read

NAMES = {"patient_id": "id", "time": "time", "variable": "name", "value": "value"}
ALL = ["min", "max", "mean", "std", "first", "last", "count"]
LONG = [
    ["007", "00:00", "Na", 140],
    ["007", "48:00", "Na", 136],
    ["007", "48:01", "Na", 99],
    ["8", "9:30", "K", 4.5],
]


def wide(rows, join=None, limits=None, options=None, **spec):
    long = read(as_csv([list(NAMES.values()), *rows]), **options or {}).table
    return aggregate(Aggregation(**NAMES | spec), long, join and read(join).table, limits or Limits())


@given(
    st.lists(
        st.tuples(
            st.integers(1, 4), st.integers(-5, 60), st.sampled_from("ab"), st.none() | st.integers(-99, 99)
        ),
        max_size=40,
    )
)
def test_each_statistic_is_the_one_of_pandas(rows):
    rows = [(1, 0, "a", 1), (1, 48, "b", 1), *rows]
    readings = {name: {"not_missing": list(range(-99, 100))} for name in "ab"}
    made = wide(rows, statistics=ALL, window={"start": 0, "end": 48}, readings=readings)
    ours = made.table.arrow().to_pandas().set_index("id")
    frame = pd.DataFrame(rows, columns=list(NAMES.values()))
    assert ours.index.tolist() == sorted(set(frame["id"]))
    inside = frame[frame["time"].between(0, 48)].sort_values("time", kind="stable")
    for (statistic, name), theirs in inside.groupby(["id", "name"])["value"].agg(ALL).unstack().items():
        expected = theirs.reindex(ours.index).fillna(0 if statistic == "count" else np.nan)
        np.testing.assert_allclose(ours[f"{name}_{statistic}"], expected, atol=1e-12)


@pytest.mark.parametrize("window", [{"start": "00:00", "end": "48:00"}, {"end": 48}])
def test_the_window_includes_both_ends(window):
    assert wide(LONG, statistics=["mean", "count"], window=window).table.rows(0, 2) == [
        {"id": "007", "k_mean": None, "k_count": 0, "na_mean": 138, "na_count": 2},
        {"id": "8", "k_mean": 4.5, "k_count": 1, "na_mean": None, "na_count": 0},
    ]


def test_a_date_ends_the_window_with_its_day():
    rows = [[1, f"2024-03-0{day} 23:30", "hr", day] for day in (3, 1, 2)]
    assert cells_of(wide(rows, statistics=["last"], window={"end": "2024-03-02"}), "hr_last") == [2]


def test_a_join_keeps_the_outcomes_rows_and_says_who_is_unmatched():
    reading = wide(LONG, "ID,died\n9,0\n7,1\n", statistics=["max"])
    assert reading.table.rows(0, 3) == [
        {"ID": 9, "died": 0, "k_max": None, "na_max": None},
        {"ID": 7, "died": 1, "k_max": None, "na_max": 140},
    ]
    assert codes_of(reading) == ["patients_without_measurements", "patients_not_joined"]


def test_some_variables_may_hold_words():
    rows = [[1, 0, "rhythm", "sinus"], [1, 1, "rhythm", "AF"], *([1, t, "k", f"{t + 3},5"] for t in range(3))]
    reading = wide(rows, statistics=["mean", "last"])
    assert reading.table.rows(0, 1) == [{"id": 1, "k_mean": 4.5, "k_last": 5.5, "rhythm_last": "AF"}]
    assert codes_of(reading) == ["text_variables"]
    rows.append([1, 4, "k", "<2"])
    with pytest.raises(InputError, match="'k' has results that only give a bound: '<2' in row 7"):
        wide(rows, options={"text": ["value"]})
    assert cells_of(wide(rows, options={"text": ["value"], "detection_limits": "half"}), "k_min") == [1]


def test_incomplete_measurements_are_counted():
    reading = wide([*LONG, ["8", "", "K", 9], ["", "01:00", "K", 9]], window={"end": "48:00"})
    assert cells_of(reading, "k_max") == [None, 4.5]
    assert reading.warnings[0].message.startswith("2 measurements")


@pytest.mark.parametrize(
    ("spec", "pointer"),
    [
        ({"value": "result"}, "/value"),
        ({"variable": "ID"}, "/variable"),
        ({"time": "name", "variable": "time"}, "/time"),
        ({"window": {"start": "10:00", "end": "09:00"}}, "/window"),
        ({"window": {"start": "90:00"}}, "/window"),
        ({"window": {"end": "2024-01-01"}}, "/window/end"),
        ({"join": "patient,died\n7,1\n"}, "/join_dataset_id"),
        ({"join": "id,died\n1,1\n"}, "/join_dataset_id"),
        ({"join": "id,na_min\n7,1\n"}, "/join_dataset_id"),
    ],
)
def test_a_wrong_request_is_pointed_at(spec, pointer):
    with pytest.raises(InputError) as caught:
        wide(LONG, **spec)
    assert caught.value.pointer == pointer


def test_the_result_is_held_to_the_limits():
    with pytest.raises(LimitError, match="PLURISK_MAX_COLUMNS"):
        wide(LONG, limits=Limits(max_columns=8))


def test_a_window_in_hours_and_minutes_suits_durations():
    rows = [[1, f"{n} days 00:00:00", "Na", 140 + n] for n in range(4)]
    assert cells_of(wide(rows, statistics=["max"], window={"end": "48:00"}), "na_max") == [142]


def test_a_code_for_missing_is_found_within_its_variable():
    rows = [[n, 0, name, value] for n in range(20) for name, value in (("BE", n / 3 - 3.1), ("Na", 130 + n))]
    rows[1][3] = -1
    rows[2][3] = -1
    reading = wide(rows)
    assert (cells_of(reading, "na_min")[:2], cells_of(reading, "be_min")[1]) == ([None, 131], -1)
    assert reading.table.conventions.missing_codes["na_mean"] == [(-1, -1)]
    (warning,) = reading.warnings
    assert "In 'Na', -1, in 1 row" in warning.message
    assert cells_of(wide(rows, **warning.remedies[0].options), "na_min")[0] == -1


def test_joined_columns_keep_their_unit():
    assert wide(LONG, join="id,stay\n007,3 days\n8,5 days\n").table.find("stay").unit == "days"
