"""Schemathesis against the running service: no 500, and no response off its schema."""

from contextlib import closing

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from tests.production.studies import Furnished, cancel

CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def grounded(case, furnished, field):
    """Give a case real ids and columns, or it would get no further than a 404. One field stays as drawn."""
    route = case.operation.path
    if "{id}" in route:
        case.path_parameters = {"id": furnished.id_for(route)}
    elif "{name}" in route:
        case.path_parameters = {"name": furnished.path(route).split("/")[3]}
    if isinstance(case.body, dict) and (example := furnished.body(case.method.upper(), route)):
        drawn = list(case.body.items())
        case.body = example | dict(drawn[field % len(drawn) :][:1] if drawn else [])


def fuzz(operation, furnished, examples):
    """The statuses seen, and what was wrong with any answer."""
    statuses, faults = set(), []
    cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

    @settings(max_examples=examples, phases=[Phase.generate])
    @given(cases, st.sampled_from([0, 1, 2, 3, 4, 5, None]))
    def run(case, field):
        if field is not None:
            grounded(case, furnished, field)
        answer = case.call(str(furnished.api.base_url), headers=authorization(furnished))
        if answer.status_code == 202:
            cancel(furnished.api, answer.json())
        statuses.add(answer.status_code)
        try:
            case.validate_response(answer, checks=CHECKS)
        except checks.FailureGroup as group:
            faults.append(f"{case.as_curl_command()[:1000]}\n{[str(one)[:500] for one in group.exceptions]}")

    run()
    return statuses, faults


def authorization(furnished):
    return {"Authorization": furnished.api.headers["authorization"]}


@pytest.mark.parametrize("examples", [6, pytest.param(30, marks=pytest.mark.acceptance)])
def test_no_request_gets_a_500_or_an_answer_off_its_schema(stack, examples):
    with closing(stack.api_for(f"fuzzed-{examples}")) as api:
        furnished = Furnished(api)
        schema = schemathesis.openapi.from_dict(api.fetch("/openapi.json"))
        operations = [found.ok() for found in schema.get_all_operations()]
        # Deleting comes last, and what others are made from last of all.
        deleting = [one for one in reversed(operations) if one.method == "delete"]
        others = [one for one in operations if one.method != "delete"]
        results = {one.label: fuzz(one, furnished, examples) for one in [*others, *deleting]}
    assert not (faults := [fault for _, found in results.values() for fault in found]), "\n\n".join(faults)
    unreached = [one.label for one in others if min(results[one.label][0]) >= 300]
    assert len(unreached) <= len(others) / 3, unreached
