import numpy as np
import pandas as pd
import pytest

from plurisk.core.cohort.description import table_one
from plurisk.core.cohort.description.table_one import describe_cohort, describe_table
from plurisk.core.errors import InputError, LimitError
from tests.support.cohorts import clinic, clinic_study, table_of

FRAME = clinic(300).assign(mrn=[f"A{i}" for i in range(300)], empty=np.nan)
SODIUM = "Na [mmol/L]"


def column(name, by, frame=FRAME):
    return next(one for one in describe_table(table_of(frame), by).columns if one.name == name)


def test_a_number_is_described_as_pandas_describes_it():
    found, groups = column(SODIUM, "DIED"), FRAME.groupby("died")[SODIUM]
    for own, (_, values) in zip(found.groups, groups, strict=True):
        figures = own.count, own.mean, own.sd, own.lower_quartile, own.median, own.upper_quartile
        assert figures == pytest.approx(values.describe().drop(["min", "max"]).tolist())
        assert own.missing == values.isna().sum()
    expected = np.ptp(groups.mean()) / np.sqrt(groups.var().mean())
    assert found.standardized_difference == pytest.approx(expected)


def test_a_category_has_yang_and_daltons_difference_averaged_over_pairs():
    dummies = pd.get_dummies(FRAME.ward.dropna(), drop_first=True).astype(float).groupby(FRAME.stage)

    def between(a, b):
        a, b = dummies.get_group(a), dummies.get_group(b)
        gap = a.mean() - b.mean()
        return np.sqrt(gap @ np.linalg.solve((a.cov(ddof=0) + b.cov(ddof=0)) / 2, gap))

    found = column("ward", "stage")
    pairs = [between("I", "II"), between("I", "III"), between("II", "III")]
    assert found.standardized_difference == pytest.approx(np.mean(pairs))
    assert {one.level: one.count for one in found.overall.levels} == FRAME.ward.value_counts().to_dict()


def test_rows_without_the_group_are_shown_apart():
    found = describe_table(table_of(FRAME), "ward")
    assert (found.groups[-1].level, found.groups[-1].rows) == (None, FRAME.ward.isna().sum())
    assert sum(group.rows for group in found.groups) == found.rows == 300
    known = FRAME.dropna(subset="ward")
    assert (
        column("age", "ward").standardized_difference == column("age", "ward", known).standardized_difference
    )


def test_identifiers_are_only_counted_and_undefined_differences_are_null():
    assert "A17" not in describe_table(table_of(FRAME), "died").model_dump_json()
    assert (column("mrn", None).overall.count, column("empty", "died").overall.missing) == (300, 300)
    twin = FRAME.assign(number=FRAME.died, word=FRAME.died.map({0: "no", 1: "yes"}))
    assert [column(name, "died", twin).standardized_difference for name in ("number", "word")] == [None, None]


def test_too_many_groups_or_cells_are_refused(monkeypatch):
    with pytest.raises(InputError, match="1 to 50 groups"):
        describe_table(table_of(FRAME), "noise")
    monkeypatch.setattr(table_one, "MAX_SUMMARY_CELLS", 900)
    with pytest.raises(LimitError, match="up to 3 columns"):
        describe_table(table_of(FRAME))
    assert [one.name for one in describe_table(table_of(FRAME), None, ["AGE"]).columns] == ["age"]


def test_a_cohort_is_grouped_by_how_follow_up_ended():
    found, sizes = describe_cohort(clinic_study("time_to_event", 300).cohort), FRAME.status.value_counts()
    assert [(group.level, group.rows) for group in found.groups] == [
        ("censored", sizes[0]),
        ("event", sizes[1]),
        ("competing event", sizes[2]),
    ]
