"""What each part of a recipe does, and what is refused, on records small enough to check by eye."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from plurisk.core.errors import InputError, LimitError
from plurisk.core.limits import Limits
from plurisk.core.records.recipe import Recipe
from tests.core.tables.files import read
from tests.support.records import HOUR, RECIPE, extract, frame_of, hospital, settled_recipe

STAYS = (
    "id,admitted,left,died_at,born,kg,cm\n"
    "1,2024-01-01 08:00,2024-01-05 08:00,,1974-01-01,80,200\n"
    "2,2024-01-02 08:00,2024-01-04 08:00,2024-01-04 08:00,2010-07-01,50,0\n"
    "3,2024-01-03 08:00,2024-01-04 08:00,,1980-01-01,70,170\n"
    "4,2024-03-01 08:00,,,1990-01-01,,160\n"
)
LABS = (
    "id,taken,test,value,unit\n1,2024-01-01 09:00,creatinine,1.2,mg/dL\n2,2024-01-02 "
    "09:00,creatinine,2,mg/dL\n4,2024-03-12 08:00,creatinine,1,mg/dL\n"
)
INDEX = {"table": "stays", "time": "admitted", "offset": "24h", "end": "left"}
LAST = {"table": "labs", "time": "taken", "variable": "test", "value": "value", "statistics": ["last"]}
DEATH = {"table": "stays", "time": "died_at", "within": "30d", "name": "died"}


def made(tables=None, **fields):
    recipe = {"patient_id": "id", "index": INDEX, "features": [LAST]} | fields
    return extract({"stays": STAYS, "labs": LABS} | (tables or {}), recipe)


def cells(extracted, name):
    return [row[name] for row in extracted.reading.table.rows(0, 1000)]


def refused(tables=None, **fields):
    with pytest.raises(InputError) as caught:
        made(tables, **fields)
    return caught.value


def following(remedy, tables=None, **fields):
    return made(tables, **remedy.applied_to({"recipe": fields})["recipe"])


def warning(extracted, code):
    return next(one for one in extracted.reading.warnings if one.code == code)


def test_short_follow_up_is_never_no():
    found = made(outcome=DEATH)
    assert [cells(found, name) for name in ("id", "died", "died_time", "died_event")] == [
        [1, 2, 4],
        [0, 1, None],
        [30, 1, 10],
        [0, 1, 0],
    ]
    assert "1 of 3 rows" in warning(found, "short_follow_up").message
    assert cells(made(outcome=DEATH | {"until": "left"}), "died") == [None, 1, None]
    assert cells(made(outcome=DEATH | {"records_end": "2024-06-01"}), "died") == [0, 1, 0]
    people = {"people": "id,dod,seen\n1,,2024-01-20\n2,2024-01-04,2024-01-04\n4,,2025-01-01\n"}
    assert cells(
        made(people, outcome=DEATH | {"table": "people", "time": "dod", "until": "seen"}), "died"
    ) == [None, 1, 0]


def test_an_event_that_recurs_is_offered():
    outcome = {"table": "stays", "time": "admitted", "within": "30d"}
    stays = {"stays": STAYS + "1,2024-01-20 08:00,2024-01-25 08:00,,1974-01-01,80,200\n"}
    (remedy,) = refused(stays, outcome=outcome).remedies
    assert cells(following(remedy, stays, outcome=outcome), "outcome") == [1, 0, None, 0]


def test_derived_columns_and_conditions_on_them():
    derived = {
        "age": "years(moment - born)",
        "bmi": "kg / (cm / 100) ** 2",
        "high": "`creatinine_last` > 1.5",
        "born_in": "year(born)",
    }
    found = made(derived=derived)
    assert cells(found, "age") == pytest.approx([50, 13.51, 34.17], abs=0.01)
    assert [cells(found, name) for name in ("bmi", "high", "born_in")] == [
        [20, None, None],
        [0, 1, None],
        [1974, 2010, 1990],
    ]
    adults = made(derived=derived, index=INDEX | {"where": [{"column": "age", "op": ">=", "value": 18}]})
    assert [(one.rows, one.patients) for one in adults.about.flow] == [(4, 4), (3, 3), (2, 2)]


def test_a_later_date_is_not_known_to_a_formula():
    found = made(index=INDEX | {"end": None}, derived={"gone": "hours(moment - left)"})
    assert cells(found, "gone") == pytest.approx([None, None, 0, None])
    assert settled_recipe(made(derived={"stay": "left - admitted", "long": "stay > 3"})).hindsight == {
        "left",
        "stay",
        "long",
    }


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "kg.real",
        "kg[0]",
        "'a'",
        "kg; DROP TABLE t",
        "(lambda: 1)()",
        "log(kg, 2)",
        "-" * 900 + "1",
        "1e999",
        "",
    ],
)
def test_a_formula_is_only_arithmetic(text):
    with pytest.raises(ValidationError, match="A formula"):
        Recipe(patient_id="id", index=INDEX, derived={"x": text})


def test_names_stay_text():
    name = "k') DROP TABLE events --\"{0}"
    labs = pd.DataFrame({"id": 1, "taken": ["2024-01-01 09:00"], name: name, "v[": 4})
    entry = LAST | {
        "variable": name,
        "value": "v[",
        "groups": {name: [name[:-1] + "*", "[a-", "?"]},
        "name": name,
    }
    assert cells(made({"labs": labs}, features=[entry]), f"{name.lower()}_last_{name}") == [4, None, None]


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"patient_id": "mrn"}, "/recipe/patient_id"),
        ({"index": INDEX | {"keep": ["sex"]}}, "/recipe/index/keep/0"),
        (
            {"index": INDEX | {"where": [{"column": "kg", "op": ">", "value": "heavy"}]}},
            "/recipe/index/where/0/value",
        ),
        ({"index": INDEX | {"where": [{"column": "kg", "op": ">", "value": 500}]}}, "/recipe"),
        ({"index": {"table": "stays"}}, "/recipe/features/0/time"),
        ({"features": [LAST | {"table": "lab"}]}, "/tables"),
        ({"features": [LAST | {"time": None}]}, "/recipe/features/0/time"),
        ({"features": [LAST | {"time": "unit"}]}, "/recipe/features/0/time"),
        ({"features": [LAST | {"value": None}]}, "/recipe/features/0/value"),
        ({"features": [LAST, LAST]}, "/recipe"),
        ({"derived": {"x": "weight * 2"}}, "/recipe/derived/x"),
        ({"derived": {"x": "sodium_last * 2"}}, "/recipe/derived/x"),
        ({"derived": {"x": "born * 2"}}, "/recipe/derived/x"),
        ({"derived": {"x": "x + 1"}}, "/recipe/derived/x"),
        ({"readings": {"labs": {"creatinine": {}}}}, "/recipe/readings"),
        ({"outcome": DEATH | {"until": "seen"}}, "/recipe/outcome/until/time"),
        ({"outcome": "dead"}, "/recipe/outcome/column"),
    ],
)
def test_a_wrong_recipe_is_pointed_at(fields, pointer):
    assert refused(**fields).pointer == pointer


@pytest.mark.parametrize("window", [["-1h", "1s"], ["24h", "0h"], ["-1h", None], ["-1 fortnight", "0h"]])
def test_a_window_cannot_reach_past_the_moment(window):
    with pytest.raises(ValidationError):
        Recipe(patient_id="id", index=INDEX, features=[LAST | {"window": window}])


def test_too_many_moments_are_refused_before_they_are_made():
    recipe = {"patient_id": "id", "index": INDEX | {"every": "0.001s"}}
    with pytest.raises(LimitError, match="PLURISK_MAX_ROWS"):
        extract({"stays": STAYS}, recipe, limits=Limits())


def test_two_units_are_refused_and_new_records_are_converted():
    labs = {"labs": [LABS, "id,taken,test,value,unit\n1,2024-01-01 10:00,Creatinine,176.8,umol/L\n"]}
    error = refused(labs)
    assert "mg/dL (2 rows" in error.detail
    assert cells(following(error.remedies[0], labs), "creatinine_last") == pytest.approx([2, 2, None])
    assert cells(extract({"stays": STAYS} | labs, like=made()), "creatinine_last") == pytest.approx(
        [2, 2, None]
    )
    odd = {"stays": STAYS, "labs": LABS.replace("2,mg/dL", "2,furlongs")}
    with pytest.raises(InputError, match="furlongs") as caught:
        extract(odd, like=made())
    results = [extract(odd, like=made(), **one.options) for one in caught.value.remedies]
    assert [cells(one, "creatinine_last")[1] for one in results] == [None, 2]


def test_codes_and_impossible_values_enter_no_statistic():
    values = [*np.linspace(7.1, 7.6, 200).round(2), 735, -1]
    labs = pd.DataFrame({"id": 1, "taken": "2024-01-01 09:00", "test": "pH", "value": values})
    fields = {"features": [LAST | {"statistics": ["min", "max", "count"]}]}
    found = made({"labs": labs}, **fields)
    assert [cells(found, f"ph_{one}")[0] for one in ("min", "max", "count")] == [7.1, 7.6, 200]
    assert (
        cells(following(warning(found, "impossible_values").remedies[0], {"labs": labs}, **fields), "ph_max")[
            0
        ]
        == 735
    )
    again = extract({"stays": STAYS, "labs": labs[-3:].assign(value=[7.9, 690, -1])}, like=found)
    assert cells(again, "ph_count")[0] == 1
    assert "'690' in row 3" in warning(again, "unusable_results").message


def test_an_uploads_codes_for_missing_hold_for_new_records():
    found = made({"labs": read(LABS.replace("1.2", "77"), missing=["77"]).table})
    assert cells(
        extract({"stays": STAYS, "labs": LABS.replace(",2,", ",77,")}, like=found), "creatinine_last"
    ) == [1.2, None, None]


def test_a_date_without_a_time_is_known_when_its_day_ends():
    tables = {"labs": "id,taken,test,value\n1,2024-01-01,k,4\n1,2024-01-02,k,6\n"}
    found = made(tables)
    assert cells(found, "k_last")[0] == 4
    assert cells(following(warning(found, "whole_days").remedies[0], tables), "k_last")[0] == 6


def test_durations_need_a_unit_and_a_stay():
    tables = {
        "stays": "id,stay\n1,11\n1,12\n",
        "labs": "id,stay,taken,test,value\n1,11,30,k,4\n1,11,90,k,5\n1,12,45,k,6\n",
    }
    fields = {"index": {"table": "stays", "offset": "1h"}}
    in_minutes = next(one for one in refused(tables, **fields).remedies if "minutes" in one.label)
    fields = in_minutes.applied_to({"recipe": fields})["recipe"]
    found = following(refused(tables, **fields).remedies[0], tables, **fields)
    assert found.reading.table.rows(0, 2) == [
        {"id": 1, "stay": 11, "moment": 1, "k_last": 4},
        {"id": 1, "stay": 12, "moment": 1, "k_last": 6},
    ]
    clock = tables | {"labs": "stay,taken,test,value\n11,00:59,k,3\n11,01:01,k,9\n"}
    assert cells(extract(clock, like=found), "k_last") == [3, None]


def test_rows_that_cannot_be_placed_are_refused():
    assert (
        "two kinds"
        in refused(
            {"labs": LABS.replace("\n1,", "\nA1,").replace("\n2,", "\nA2,").replace("\n4,", "\nA4,")}
        ).detail
    )
    labs = {"labs": LABS + ",2024-01-01 09:00,creatinine,1.1,mg/dL\n" * 10}
    (remedy,) = refused(labs).remedies
    assert "10 of 13 rows" in warning(following(remedy, labs), "incomplete_measurements").message
    assert cells(made({"labs": LABS.replace("\n1,", "\n001,")}), "creatinine_last") == [1.2, 2, None]


def test_new_records_may_be_odd():
    with pytest.raises(InputError, match="holds dates"):
        extract(
            {"stays": STAYS, "labs": "id,taken,test,value\n1,2024-01-01 09:00,creatinine,2024-01-01\n"},
            like=made(),
        )
    with pytest.raises(InputError, match="In hospital at 0000-12-31 22:00"):
        extract({"stays": STAYS, "labs": LABS}, like=made(), as_of="0001-01-01T00:00+02:00")


def test_a_join_needs_one_row_for_each_key():
    index = INDEX | {"join": [{"table": "people"}], "keep": ["sex"]}
    assert cells(made({"people": "id,sex\n2,F\n1,M\n1,M\n"}, index=index), "sex") == ["M", "F", None]
    assert "differ in 'sex'" in refused({"people": "id,sex\n2,F\n1,M\n1,F\n"}, index=index).detail


def test_defaults_and_like_give_the_same_columns_whatever_is_lacking():
    tables = hospital(100)
    tables["labs"].loc[0, "test"] = "rare"
    tables["vitals"] = (
        tables["labs"]
        .query("test == 'sodium'")[["subject_id", "taken"]]
        .assign(row_id=1, hr=80, rhythm="sinus")
    )
    features = [
        {"table": "labs", "time": "taken", "variable": "test", "value": "result"},
        {"table": "vitals", "time": "taken"},
    ]
    features += [
        {"table": "dx", "time": "coded", "variable": "icd"},
        {"table": "stays", "time": "discharged"},
    ]
    found = extract(tables, RECIPE | {"features": features})
    whole = frame_of(found)
    assert {
        "troponin_last",
        "sodium_mean_12h",
        "hr_max_24h",
        "rhythm_last",
        "i50.9_any",
        "stays_count",
    } <= set(whole)
    assert not [name for name in whole if name.startswith(("rare", "row_id"))]
    pd.testing.assert_frame_equal(frame_of(extract(tables, settled_recipe(found).model_dump())), whole)

    few = {name: one[one["subject_id"].isin([2, 3, 4])] for name, one in tables.items()}
    few |= {
        "stays": few["stays"].drop(columns=["died_at", "sex"]),
        "dx": [],
        "vitals": few["vitals"].drop(columns="rhythm"),
    }
    again = extract(few, like=found)
    assert [(one.name, one.type, one.unit) for one in again.reading.table.columns] == [
        (one.name, one.type, one.unit) for one in found.reading.table.columns
    ]
    assert warning(again, "empty_columns").columns == ["sex", "died_event"]
    assert set(cells(again, "died")) == set(cells(again, "troponin_last")) == {None}


def test_meds_needs_no_mapping():
    start = pd.Timestamp("2024-01-01 08:00")
    rows = [
        (1, None, "SEX//F", None),
        (1, start - 40 * 8766 * HOUR, "MEDS_BIRTH", None),
        (1, start, "ADMISSION//ED", None),
    ]
    rows += [
        (1, start + HOUR, "LAB//1", 1.5),
        (1, start + 2 * HOUR, "LAB//1", 2.5),
        (1, start + 30 * HOUR, "LAB//1", 9),
    ]
    rows += [
        (1, start + 48 * HOUR, "MEDS_DEATH", None),
        (2, start, "ADMISSION//PLANNED", None),
        (2, start + HOUR, "DRUG//A", None),
    ]
    rows += [(2, start + 999 * HOUR, "DRUG//A", None)]
    tables = {
        "data": pd.DataFrame(rows, columns=["subject_id", "time", "code", "numeric_value"]),
        "codes": "code,description\nLAB//1,Lactate\n",
    }
    recipe = {
        "preset": "meds",
        "index": {"table": "data", "codes": ["ADMISSION*"], "offset": "24h"},
        "outcome": {"table": "data", "within": "7d"},
    }
    found = extract(tables, recipe)
    assert [cells(found, name) for name in ("lactate_mean", "drug//a_any", "sex//f_any", "outcome")] == [
        [2, None],
        [0, 1],
        [1, 0],
        [1, 0],
    ]
    assert cells(found, "age") == pytest.approx([40, None], abs=0.01)
    labels = "subject_id,prediction_time,boolean_value\n1,2024-01-01 09:30,true\n2,2024-01-01 09:30,false\n"
    labelled = extract(tables | {"labels": labels}, {"preset": "meds"})
    assert (cells(labelled, "lactate_last"), cells(labelled, "boolean_value")) == (
        [1.5, None],
        ["true", "false"],
    )
