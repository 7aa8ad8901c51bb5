"""From a study, through a review, to the revision that is served."""

import html

import numpy as np
import pytest

from tests.support.api import expect
from tests.support.expectations import departure
from tests.support.stepper import open_stepper
from tests.support.truths import DIED, known_truth

COHORT = known_truth("linear", 1500, 0)[0][["x0", "x1", "x2", "x5", "x9", "died"]]
TRUE = [{"feature": "x0", "shape": "increasing"}, {"feature": "x2", "shape": "increasing"}]
FALSE = {"feature": "x1", "shape": "increasing"}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("revisions")) as stepper:
        yield stepper


def run(api, path, body):
    return api.result(api.start(path, body))


def study_of(api, cohort, **more):
    asked = {
        "dataset_id": api.upload(cohort)["id"],
        "outcome": DIED,
        "folds": 2,
        "members": 3,
        "bootstraps": 0,
    }
    return run(api, "/v1/studies", asked | more)


@pytest.fixture(scope="module")
def parent(api):
    return study_of(api, COHORT, threshold=0.3, subgroups=["x9"])


def test_a_true_expectation_is_free_and_reuses_what_holds(api, parent):
    review = run(api, f"/v1/studies/{parent['id']}/reviews", {"expectations": TRUE})
    assert (review["consensus"]["model_id"], review["consensus"]["conforms"]) == (
        parent["consensus_model_id"],
        True,
    )
    assert (review["recommendation"]["action"], review["recommendation"]["target_id"]) == (
        "use",
        parent["id"],
    )

    revised = run(api, f"/v1/studies/{parent['id']}/revisions", {"expectations": TRUE, "name": "As expected"})
    revision = revised["revision"]
    assert (revised["name"], revised["parent_id"]) == ("As expected", parent["id"])
    assert (revision["answer"], revision["contradictions"]) == ("free", [])
    assert all(revised[name] == parent[name] for name in ("benchmark_model_id", "necessity_id", "threshold"))

    before, after = (api.backend.loader.validation(one["consensus_model_id"]) for one in (parent, revised))
    np.testing.assert_array_equal(before.fold, after.fold)
    old, new = before.predictions[:, 0], after.predictions[:, 0]
    added = np.log(np.where(COHORT.died, old / new, (1 - old) / (1 - new)))
    assert revision["cost"]["value"] == pytest.approx(added.mean())
    assert revision["cost"]["high"] == pytest.approx(added.mean() + 1.96 * added.std() / 1500**0.5, rel=1e-3)
    assert revision["decisions_differ"] == pytest.approx(((old >= 0.3) != (new >= 0.3)).mean())


def test_a_review_leads_to_a_revision_that_names_what_the_data_contradict(api, parent):
    review = run(
        api, f"/v1/rashomon-sets/{parent['rashomon_set_id']}/reviews", {"expectations": [*TRUE, FALSE]}
    )
    advice = review["recommendation"]
    assert (review["consensus"]["conforms"], advice["action"]) == (False, "revise")
    revised = run(api, advice["path"], advice["request"])
    (named,) = revised["revision"]["contradictions"]
    assert (revised["revision"]["answer"], named["expectation"]["feature"]) == ("costly", "x1")
    assert named["where"]["start"] < -1 < 1 < named["where"]["end"]
    page = html.unescape(api.get(f"/v1/studies/{revised['id']}/report").text)
    assert "The data contradict that risk never falls with “x1”" in page

    rows = [{"x0": 0, "x1": x, "x2": None, "x5": 0, "x9": 1} for x in np.linspace(-2, 2, 9)]
    served = expect(api.post(f"/v1/studies/{revised['id']}/predictions", json={"rows": rows}), 200)
    assert departure(np.array([one["value"] for one in served["predictions"]]), "increasing") < 1e-9
    again = run(api, f"/v1/studies/{revised['id']}/reviews", {"expectations": [FALSE]})
    assert "for every patient" in again["recommendation"]["message"]

    mended = run(
        api, f"/v1/studies/{revised['id']}/revisions", {"expectations": [FALSE | {"shape": "decreasing"}]}
    )
    assert [one["shape"] for one in mended["expectations"]] == ["increasing", "increasing", "decreasing"]
    assert mended["revision"]["cost"]["high"] < 0


def test_leaving_a_feature_out_keeps_the_rows_and_shows_each_groups_calibration(api):
    gappy = COHORT.assign(x9=COHORT.x9.mask(COHORT.index % 10 == 0))
    first = study_of(api, gappy, missing="drop_rows", monotone={"x0": "increasing"})
    revised = run(api, f"/v1/studies/{first['id']}/revisions", {"exclude": ["X9"]})
    assert (revised["rows_used"], revised["features"]) == (1350, ["x0", "x1", "x2", "x5"])
    assert revised["expectations"] == first["expectations"] != []
    group = next(one for one in revised["revision"]["subgroups"] if one["level"] == "1")
    assert group["gap_before"]["low"] < 0 < group["gap_after"]["low"]
    assert api.fetch(f"/v1/models/{revised['benchmark_model_id']}")["features"] == revised["features"]
    assert revised["necessity_id"] != first["necessity_id"]
    unused = {"expectations": [{"feature": "x9", "shape": "unused"}]}
    assert run(api, f"/v1/studies/{revised['id']}/reviews", unused)["recommendation"]["action"] == "use"
    expect(api.delete(f"/v1/studies/{first['id']}"), 204)
    assert api.get(f"/v1/studies/{revised['id']}/report").status_code == 200


def test_a_sets_review_gives_a_search_that_is_accepted(api, parent):
    asked = {"dataset_id": parent["dataset_id"], "outcome": DIED, "folds": 2, "families": ["logistic"]}
    path = f"/v1/rashomon-sets/{run(api, '/v1/rashomon-sets', asked)['id']}/reviews"
    assert run(api, path, {"expectations": TRUE})["recommendation"]["target_id"].startswith("mdl_")
    advice = run(api, path, {"expectations": [FALSE]})["recommendation"]
    assert advice["action"] == "search"
    expect(api.post(advice["path"], json=advice["request"]), 202)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({}, "Give expectations, exclude or both"),
        ({"exclude": ["x7"]}, "not one of the features"),
        ({"exclude": ["x0", "x1", "x2", "x5", "x9"]}, "leaves no feature"),
        ({"expectations": [FALSE, FALSE | {"shape": "decreasing"}]}, "both to increase and to decrease"),
    ],
)
def test_a_revision_that_makes_no_sense_is_refused(api, parent, body, said):
    assert said in expect(api.post(f"/v1/studies/{parent['id']}/revisions", json=body), 422)["detail"]


def test_a_false_expectation_is_named_before_its_cost_is_clear(api):
    small = study_of(api, known_truth("interacting", 400, 0)[0], folds=5)
    asked = {"expectations": [{"feature": "x2", "shape": "decreasing"}]}
    revised = run(api, f"/v1/studies/{small['id']}/revisions", asked)
    (named,) = revised["revision"]["contradictions"]
    assert revised["revision"]["answer"] == "unclear"
    assert (named["expectation"]["feature"], named["outcomes_differ"]) == ("x2", True)
    assert any("the outcomes show otherwise" in one["message"] for one in revised["findings"])
