import pandas as pd
import pytest
from pydantic import TypeAdapter, ValidationError

from plurisk.core.errors import InputError
from plurisk.core.tables.conditions import Where
from plurisk.core.tables.filtering import all_hold, check_spelling
from tests.core.tables.files import read

FRAME = pd.DataFrame(
    {
        "age": [40, 50, 60, None],
        "icd": ["I50.1", "i50.9", "E11", None],
        "grade": ["low", "high", "middle", "low"],
        "seen": ["2023-12-31 18:00", "2024-01-01 00:00", "2024-03-31 09:30", None],
    }
)
TABLE = read(FRAME.to_csv(index=False), levels=["grade:low,middle,high"], categorical=["icd"]).table


def where(*conditions):
    each = [dict(zip(("column", "op", "value"), one, strict=False)) for one in conditions]
    return TypeAdapter(Where).validate_python([{"any": each}] if len(each) > 1 else each)


@pytest.mark.parametrize(
    ("conditions", "rows"),
    [
        ([("age", ">=", 50)], [1, 2]),
        ([("AGE", "<", "50")], [0]),
        ([("age", "!=", 50)], [0, 2]),
        ([("age", "not_in", [40, 60])], [1]),
        ([("age", "missing")], [3]),
        ([("age", "starts_with", 5)], [1]),
        ([("icd", "starts_with", ["I50", "C"])], [0, 1]),
        ([("icd", "in", ["e11", "Z99"])], [2]),
        ([("icd", "!=", "E11")], [0, 1]),
        ([("grade", ">", "low")], [1, 2]),
        ([("seen", "<=", "2023-12-31")], [0]),
        ([("seen", ">=", 2024)], [1, 2]),
        ([("seen", ">", "2024-01")], [2]),
        ([("seen", "=", "2024-03")], [2]),
        ([("age", ">", 50), ("seen", "missing")], [2, 3]),
    ],
)
def test_the_rows_that_meet_a_condition(conditions, rows):
    assert all_hold(TABLE, where(*conditions)).nonzero()[0].tolist() == rows


@pytest.mark.parametrize(
    ("condition", "cause", "pointer"),
    [
        (("weight", ">", 1), "no column", "/where/0/column"),
        (("age", ">", "old"), "holds numbers", "/where/0/value"),
        (("icd", ">", "E"), "no order", "/where/0/value"),
        (("seen", ">", "31.12.2023"), "2024-03-31", "/where/0/value"),
        (("seen", ">", 20231231), "2024-03-31", "/where/0/value"),
        (("grade", "!=", "hihg"), "never holds 'hihg'", "/where/0/value"),
    ],
)
def test_a_condition_that_cannot_be_meant_is_refused(condition, cause, pointer):
    with pytest.raises(InputError, match=cause) as caught:
        check_spelling(TABLE, where(condition), "/where") or all_hold(TABLE, where(condition))
    assert caught.value.pointer == pointer


@pytest.mark.parametrize("condition", [("age", ">"), ("age", "missing", 1), ("age", "=", [1, 2])])
def test_an_op_takes_only_its_own_kind_of_value(condition):
    with pytest.raises(ValidationError, match="The op"):
        where(condition)
