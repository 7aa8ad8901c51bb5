import pytest

from plurisk.cli.question import expectation_of


@pytest.mark.parametrize(
    ("entry", "meant"),
    [
        ("age:increasing", {"feature": "age", "shape": "increasing"}),
        ("a:b:u_shaped:-1.5..", {"feature": "a:b", "shape": "u_shaped", "start": -1.5}),
        ("sbp:flat:90..120", {"feature": "sbp", "shape": "flat", "start": 90, "end": 120}),
        ("dose:decreasing:...5", {"feature": "dose", "shape": "decreasing", "end": 0.5}),
    ],
)
def test_an_expectation_is_a_column_a_shape_and_a_range(entry, meant):
    assert expectation_of(entry) == meant


def test_mistakes_are_named(plurisk):
    assert "The shapes are" in plurisk("revise", "stu_1", "--expect", "age:rising")
    assert "Say what to change" in plurisk("revise", "stu_1")
    assert "not the id of a study or" in plurisk("review", "mdl_1", "--expect", "age:increasing")
