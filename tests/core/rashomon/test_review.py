import pytest
from hypothesis import given
from hypothesis import strategies as st

from plurisk.core.errors import InputError
from plurisk.core.expectations import Expectation
from plurisk.core.explain.explained import Explained
from plurisk.core.explain.results import FeatureCurve, ModelCurves
from plurisk.core.rashomon.review import check_expectations, review
from plurisk.core.values import Estimate


def explained(**members):
    """Each member's curve for age, at 30, 40 and so on. All have the same curve for ward."""

    def curve(name, grid, values):
        return FeatureCurve(
            name=name, importance=Estimate(value=0), grid=grid, values=values, support=[5] * len(grid)
        )

    ward = curve("ward", ["b", "c", "d"], [0.3, 0.2, 0.1])
    entries = [
        ModelCurves(
            model_id=name, rows_used=1, features=[curve("age", [30 + 10 * i for i in range(len(v))], v), ward]
        )
        for name, v in members.items()
    ]
    return Explained(
        method={"type": "partial_dependence"}, scale="risk", models=entries, across_models=None, warnings=[]
    )


def reviewed(curves, *expectations):
    stated = [Expectation(**{"feature": "age", "shape": "increasing"} | fields) for fields in expectations]
    check_expectations(stated, curves)
    return review(stated, curves)


def stretches(member):
    return [(violation.start, violation.end, round(violation.size, 9)) for violation in member.violations]


WAVY = [0.2, 0.2, 0.18, 0.19, 0.15, 0.3, 0.4, 0.3]


def test_members_are_ranked_and_their_violations_located():
    dips, rises = ([0.1, second, *[0.2] * 6] for second in (0.09, 0.1 - 1e-9))
    found = reviewed(explained(wavy=WAVY, dips=dips, rises=rises), {"feature": "Age"})
    assert [(m.model_id, m.conforms) for m in found.members] == [
        ("rises", True),
        ("dips", False),
        ("wavy", False),
    ]
    assert stretches(found.members[2]) == [(90, 100, 0.1), (40, 70, 0.05)]
    assert found.members[2].violations[1].support == 20
    assert (found.monotone, found.warnings) == (None, [])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"start": 65, "end": 90}, []),
        ({"start": 50, "end": 80}, [(60, 70, 0.04)]),
        ({"tolerance": 0.06}, [(90, 100, 0.1)]),
        ({"shape": "decreasing"}, [(70, 90, 0.25), (50, 60, 0.01)]),
        ({"shape": "flat", "end": 60}, [(40, 50, 0.02)]),
        ({"shape": "flat", "end": 40}, []),
        ({"shape": "unused"}, [(70, 90, 0.25)]),
        ({"shape": "unused", "feature": "ward"}, [("d", "b", 0.2)]),
    ],
)
def test_each_shape_over_all_or_part_of_the_range(fields, expected):
    assert stretches(reviewed(explained(wavy=WAVY), fields).members[0]) == expected


@given(st.lists(st.integers(0, 20).map(lambda step: step / 20), min_size=2, max_size=15))
def test_the_departure_is_the_largest_fall_between_any_two_points(values):
    (member,) = reviewed(explained(only=values), {}).members
    assert member.departure == pytest.approx(max(a - b for i, a in enumerate(values) for b in values[i:]))
    assert member.conforms == (values == sorted(values))


def test_when_none_conforms_it_says_how_to_search_again():
    curves = explained(wavy=WAVY)
    found = reviewed(curves, {"start": 40}, {"feature": "ward", "shape": "unused"})
    assert (found.monotone, found.exclude) == ({"age": "increasing"}, ["ward"])
    assert found.members[0].departure == pytest.approx(0.1 + 0.2)
    u_shaped = reviewed(curves, {"shape": "decreasing", "end": 70}, {"start": 70})
    assert u_shaped.monotone is None
    assert u_shaped.warnings[0].columns == ["age"]


@pytest.mark.parametrize(
    ("fields", "pointer", "says"),
    [
        ({"feature": "sex"}, "/feature", "'age' and 'ward'"),
        ({"feature": "ward"}, "", "no order"),
        ({"start": 70, "end": 50}, "/end", "below the end"),
        ({"start": 200}, "", "from 30 to 100"),
        ({"shape": "unused", "start": 0}, "/shape", "use 'flat'"),
    ],
)
def test_an_expectation_that_cannot_be_judged_is_refused(fields, pointer, says):
    with pytest.raises(InputError, match=says) as caught:
        reviewed(explained(wavy=WAVY), {}, fields)
    assert caught.value.pointer == "/expectations/1" + pointer
