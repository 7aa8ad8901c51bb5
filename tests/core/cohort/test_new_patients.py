"""Rows sent for prediction and second cohorts follow the rules of the training data."""

import numpy as np
import pytest

from plurisk.core.cohort.new_patients.reading import read_dataset, read_rows
from plurisk.core.errors import InputError
from plurisk.core.matrix import Feature
from plurisk.core.tables.table import Conventions
from tests.core.tables.files import one_column, read

NUMBER = Feature("x", None, 0.2, 20)
INDICATOR = Feature("x", None, 0, 1)
NAN = float("nan")
NEW = object()


def levels(*names):
    return Feature("x", names)


CASES = [
    (NUMBER, " 1.5 ", {}, 1.5),
    (NUMBER, "1,5", {}, 1.5),
    (NUMBER, -1, {}, -1),
    (NUMBER, "1,234", {"decimal": ","}, 1.234),
    (Feature("x", None, 900, 400_000), "1.234", {"decimal": ","}, 1234),
    (NUMBER, "n/a", {}, NAN),
    (NUMBER, "", {}, NAN),
    (NUMBER, None, {}, NAN),
    (NUMBER, -1.0, {"missing": ["-1"]}, NAN),
    (NUMBER, 995, {"missing_codes": {"x": [(990, 999)]}}, NAN),
    (NUMBER, "<0.5", {"detection_limits": "half"}, 0.25),
    (NUMBER, "clotted", {"lenient": ["x"]}, NAN),
    (NUMBER, "12 %", {"units": {"x": "%"}}, 12),
    (INDICATOR, True, {}, 1),
    (INDICATOR, "No", {}, 0),
    (levels("female", "male"), " MALE ", {}, 1),
    (levels("female", "male"), "NA", {}, NAN),
    (levels("female", "male"), "other", {}, NEW),
    (levels("female", "male"), 1, {"labels": {"x": {"1": "male", "2": "female"}}}, 1),
    (levels("Mild", "None"), "None", {}, 1),
    (levels("no", "yes"), True, {}, 1),
    (levels("no", "yes"), 0, {}, 0),
    (levels("false", "true"), "Yes", {}, 1),
    (levels("0", "1"), False, {}, 0),
    (levels("1", "2", "3"), True, {}, NEW),
    (levels("01", "02"), 2, {}, 1),
    (levels("1", "2"), "02", {}, 1),
    (levels("1", "2.5"), "2,5", {}, 1),
    (levels("cardiac_surgery", "trauma"), "Cardiac Surgery", {}, 0),
    (levels("cardiac surgery", "trauma"), "cardiac-surgery", {}, 0),
    (levels("Réanimation", "stage 2"), "reanimation", {}, 0),
    (levels("Réanimation", "stage 2"), "Stage_2", {}, 1),
    (levels("A+", "A-", "B"), "A", {}, NEW),
    (levels("1-2 days", "never"), "12 days", {}, NEW),
    (levels("a b", "a_b"), "a-b", {}, NEW),
    (levels("AA", "Aa"), "aa", {}, NEW),
    (levels("1", "2"), 9, {"missing": ["9"]}, NAN),
]


@pytest.mark.parametrize(("feature", "cell", "conventions", "expected"), CASES)
def test_a_cell_is_the_same_in_a_row_and_in_a_file(feature, cell, conventions, expected):
    trained = Conventions(**conventions)
    table = one_column([cell], "\t", decimal=trained.decimal).table
    for patients in (read_rows([{"x": cell}], [feature], trained), read_dataset(table, [feature], trained)):
        np.testing.assert_equal(patients.matrix, [[NAN if expected is NEW else expected]])
        assert patients.new_level.tolist() == [[expected is NEW]]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("clotted", "no number"),
        (True, "no number"),
        ("<0.01", "detection_limits"),
        ("1,234", "1234 or 1.234"),
        (float("inf"), "infinite"),
        (1e300, "beyond"),
        (10**400, "beyond"),
        ("1e999", "no number"),
    ],
    ids=range(8),
)
def test_an_unreadable_cell_is_pointed_at(cell, cause):
    feature = Feature("Na [mmol/L]", None, 0.2, 20)
    patients = read_rows([{feature.name: 1}, {"na [mmol/l]": cell}], [feature], Conventions())
    (problem,), which = patients.unreadable[0]
    assert (cause in problem, which.tolist()) == (True, [-1, 0])
    np.testing.assert_equal(patients.matrix, [[1], [NAN]])


def test_names_match_despite_case_and_spaces_unless_ambiguous():
    features = [Feature("age"), Feature("Sex", ("f", "m"))]
    assert read_rows([{" AGE": 70, "sex": "m", "other": "?"}], features, Conventions()).matrix.tolist() == [
        [70, 1]
    ]
    with pytest.raises(InputError, match="lacks 'age' and 'Sex'"):
        read_rows([{}], features, Conventions())
    with pytest.raises(InputError, match="could each be 'age'"):
        read_rows([{"Age": 1, "AGE": 2, "Sex": "m"}], features, Conventions())
    with pytest.raises(InputError, match="lacks 'Age'"):
        read_rows([{"age": 1}], [Feature("age"), Feature("Age")], Conventions())


def test_a_second_cohort_may_be_typed_differently():
    features = [Feature("age"), Feature("ward", ("a", "b")), Feature("code", ("01", "02"))]
    table = read("CODE;Ward;Age\n2;;070\n1;;065\n").table
    np.testing.assert_equal(read_dataset(table, features, Conventions()).matrix, [[70, NAN, 1], [65, NAN, 0]])
    with pytest.raises(InputError, match="no column 'ward' and 'code'"):
        read_dataset(read("age,x\n1,2\n").table, features, Conventions())
    with pytest.raises(InputError, match="row 2 holds 'old'"):
        read_dataset(one_column(["", "old"]).table, [NUMBER], Conventions())
    with pytest.raises(InputError, match="is in lb, but was in kg"):
        read_dataset(one_column(["150 lb", "160 lb"]).table, [NUMBER], Conventions(units={"x": "kg"}))
