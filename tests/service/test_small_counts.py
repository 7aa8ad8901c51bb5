"""What a key without rows sees, and what a report says, of a patient who is one of a kind."""

import re
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from plurisk.findings.disclosure import concealed, pooled
from plurisk.findings.shapes import usual_ends
from plurisk.store import keys
from tests.support.api import expect
from tests.support.cohorts import OUTCOMES, clinic
from tests.support.stepper import open_stepper

COHORT = clinic(400)[["age", "ward", "died"]].assign(
    hiv="no", urea=np.linspace(2, 9, 400).round(2), name=[f"Person{k}" for k in range(400)]
)
COHORT.loc[COHORT["died"].idxmax(), ["hiv", "urea", "age"]] = ["yes", 987.65, 250]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("small")) as api:
        api.dataset = api.upload(COHORT)
        question = {"dataset_id": api.dataset["id"], "outcome": OUTCOMES["binary"], "folds": 2}
        fit = {"features": ["age", "ward", "hiv"], "model": {"family": "logistic"}}
        api.model = api.result(api.start("/v1/models", question | fit))
        api.about = {"model_ids": [api.model["id"]]}
        with api.backend.database.write() as session:
            reader = {"Authorization": f"Bearer {keys.create(session, 'default', 'read')[1]}"}
        api.read = lambda path, status=200, **query: expect(
            api.get(path, params=query, headers=reader), status
        )
        yield api


def counts_in(value, key=""):
    if isinstance(value, dict | list):
        parts = value.items() if isinstance(value, dict) else ((key, one) for one in value)
        return [count for name, part in parts for count in counts_in(part, name)]
    return [value] * (key in ("count", "counts", "missing", "rows", "events", "support", "below", "above"))


def test_a_summary_hides_one_patient_and_whatever_gives_her_back(api):
    path = f"/v1/datasets/{api.dataset['id']}"
    assert 1 in counts_in(api.fetch(f"{path}/summary", by="died"))
    by_outcome, by_her = api.read(f"{path}/summary", by="died"), api.read(f"{path}/summary", by="hiv")
    seen = [by_outcome, by_her, api.read(f"{path}/distributions")]
    assert not {1, 2, 3, 4, 399} & {*counts_in(by_her["groups"]), *counts_in(seen[2])}
    assert not {1, 2, 3, 4} & {*counts_in(seen)}
    assert not re.search(
        r"987|Person|'yes'|\b250\b", str([*seen, api.read(path)["columns"], api.read(path)["warnings"]])
    )
    columns = {one["name"]: one for one in by_outcome["columns"]}
    hiv = [columns["hiv"]["overall"], *columns["hiv"]["groups"]]
    assert [part["levels"] for part in hiv] == [[{"level": "no", "count": None, "share": None}]] * 3
    assert columns["hiv"]["standardized_difference"] is None
    assert by_her["groups"] == [{"level": "no", "rows": None}]
    assert {one["groups"][0]["mean"] for one in by_her["columns"]} == {None}
    whole = {one["name"]: one for one in api.fetch(f"{path}/summary", by="died")["columns"]}
    assert columns["ward"] == whole["ward"]


def test_a_report_hides_her_even_from_a_write_key(api):
    path = f"/v1/models/{api.model['id']}"
    sections = api.fetch(f"{path}/report", format="json")["sections"]
    (table,) = [block for one in sections for block in one["blocks"] if block["title"] == "Table 1"]
    assert [row for row in table["rows"] if "hiv" in row[0].lower()] == [["hiv: no", "–", "–", "–", "0", "–"]]
    assert 1 in counts_in(api.fetch(path)["cohort"]["table_one"])
    assert 1 not in counts_in(api.read(path)["cohort"]["table_one"])


def test_subgroups_and_curves_hide_her_and_keep_their_findings(api):
    made = api.result(
        api.start("/v1/evaluations", api.about | {"subgroups": [{"column": "hiv"}, {"column": "ward"}]})
    )
    path = f"/v1/evaluations/{made['id']}"
    no, *wards = api.read(path)["models"][0]["subgroups"]
    assert (no["level"], no["rows"], no["events"], no["observed"]["value"]) == ("no", 400, None, None)
    assert no["metrics"]["observed_expected"]["value"] is None
    assert wards == [one for one in made["models"][0]["subgroups"] if one["column"] == "ward"]
    assert "hiv: yes" not in api.get(f"{path}/report").text

    made = api.result(api.start("/v1/explanations", api.about | {"method": {"type": "partial_dependence"}}))
    path = f"/v1/explanations/{made['id']}"
    assert 1 in counts_in(made["models"])
    assert not {1, 2, 3, 4} & {*counts_in(api.read(path)["models"])}
    lines = [
        line for topic in api.read(f"{path}/report", format="json")["findings"] for line in topic["lines"]
    ]
    assert lines
    assert {*lines} <= {one["message"] for one in api.fetch(f"{path}/findings")["items"]}


def test_an_explanation_of_patients_needs_rows(api):
    method = {"type": "ceteris_paribus", "rows": [{"age": 61, "ward": "icu", "hiv": "no"}], "force": True}
    made = api.result(api.start("/v1/explanations", api.about | {"method": method}))
    for part in ("", "/report", "/findings"):
        api.read(f"/v1/explanations/{made['id']}{part}", 403)
    assert "icu" not in str(api.read(f"/v1/jobs/{made['job_id']}"))


@settings(max_examples=100)
@given(
    st.lists(
        st.lists(st.sampled_from([0, 1, 2, 4, 5, 7, 30]), min_size=2, max_size=2), min_size=2, max_size=5
    )
)
def test_no_small_count_follows_from_what_is_shown_and_the_totals(table):
    table = np.array(table)
    overall = concealed(table.sum(axis=1, keepdims=True), 5)
    hidden = concealed(table, 5, overall)
    rows, columns = np.indices(table.shape).reshape(2, -1)
    known = [columns == 0, columns == 1, *(rows == k for k in range(len(table)) if k not in overall)]
    known += [(rows == k) & (columns == j) for k, j in product(range(len(table)), (0, 1)) if k not in hidden]
    # Groups of a few are hidden whole, and a column with one level has nothing to tell.
    if table.sum(axis=0).min() >= 5 and table.any(axis=1).sum() > 1:
        for cell in np.flatnonzero((table > 0) & (table < 5)):
            aim = np.eye(table.size)[cell]
            low, high = (
                linprog(sign * aim, A_eq=known, b_eq=known @ table.ravel()).x[cell] for sign in (1, -1)
            )
            assert high - low >= 1


@given(st.lists(st.integers(0, 9), min_size=30, max_size=60))
def test_pooled_bars_keep_their_total_and_none_is_small(counts):
    shown = pooled(counts, 5, usual_ends(counts))
    assert sum(shown) == sum(counts)
    if sum(counts) >= 50:
        assert min(filter(None, shown)) >= 5
        assert usual_ends(shown) == usual_ends(counts)
