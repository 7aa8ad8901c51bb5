"""A refusal's cost follows the number of faults that are listed, and of values that are parsed."""

import json
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plurisk.core import untrusted_json
from plurisk.core.untrusted_json import bulk_of
from plurisk_api import problems
from tests.support.api import expect
from tests.support.bodies import places
from tests.support.cohorts import OUTCOMES, clinic
from tests.support.stepper import open_stepper


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("bodies")) as stepper:
        yield stepper


def test_no_list_or_object_of_any_request_gives_a_fault_for_each_item(api, monkeypatch):
    counts, describe = [], problems.Invalid.__init__

    def counted(self, errors, body):
        counts.append(len(errors))
        describe(self, errors, body)

    monkeypatch.setattr(problems.Invalid, "__init__", counted)
    every = list(places(api.app.openapi()))
    for place in every:
        path = place.path.format(id="model_0", name="none")
        for item, body in islice(place.bodies(3_000, {}), 1):
            answer = api.request(place.method, path, content=body + b" " * 10_000)
            assert 400 <= answer.status_code < 500, (place.path, place.pointer, item)
            assert max(counts, default=0) < 150, (place.path, place.pointer, item)
    assert len(every) > 200
    assert len(counts) > len(every) / 2


def test_a_large_body_is_read_as_a_small_one_is(api):
    question = {"dataset_id": api.upload(clinic(120))["id"], "outcome": OUTCOMES["binary"]}
    question |= {"model": {"family": "ridge", "penalty": 2}, "features": ["age"]}
    for changes in {}, {"exclude": ["age", 1]}, {"folds": 0, "colour": 1}, {"model": {"family": "none"}}:
        small, large = (
            api.post("/v1/models", content=json.dumps(question | changes) + " " * pad).json()
            for pad in (0, 10_000)
        )
        assert [small.get(key) for key in ("request", "errors")] == [
            large.get(key) for key in ("request", "errors")
        ]
        assert ("errors" if changes else "id") in large


@pytest.mark.parametrize("item", ["1", "[]", "{}", '"a"'])
def test_too_many_values_are_refused_unparsed(api, item):
    body = f'{{"exclude":[{",".join([item] * 1_100_000)}]}}'
    assert "PLURISK_MAX_JSON_VALUES" in expect(api.post("/v1/study-checks", content=body), 413)["detail"]


def test_an_object_holds_no_more_names_than_a_list(api):
    names = [f"k{k}" for k in range(50_001)]
    for more in {"blank_means": dict.fromkeys(names, 1)}, {"exclude": names}:
        assert "too many objects and names" in expect(api.post("/v1/study-checks", json=more), 413)["detail"]


def test_a_refusal_does_not_echo_megabytes(api):
    assert len(api.post("/v1/study-checks", json={"x" * 10**6: 1}).content) < 40_000


def depth_of(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(depth_of, inner), default=0)


TEXTS = st.text('[]{}",:\\a', max_size=6)


@settings(derandomize=True, deadline=None)
@given(
    st.recursive(TEXTS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner)),
    st.integers(1, 40),
)
def test_depth_is_that_of_the_parsed_value_wherever_the_pieces_end(value, piece):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(untrusted_json, "_PIECE_BYTES", piece)
        assert bulk_of(json.dumps(value).encode()).depth == depth_of(value)
