"""Expectations in a study, as it serves them."""

import base64
from functools import partial

import numpy as np
import pytest

from plurisk.core.models.averaging import averaged
from plurisk.core.models.survival import risks_at
from tests.support.api import expect
from tests.support.cohorts import OUTCOMES
from tests.support.expectations import HARD, departure, hard_cohort, wrong_way
from tests.support.stepper import open_stepper

ASKED = {"features": list("abcdef"), "folds": 2, "expectations": [*HARD, {"feature": "F", "shape": "unused"}]}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("expectations")) as stepper:
        yield stepper


@pytest.fixture(scope="module")
def asked(api):
    return ASKED | {"dataset_id": api.upload(hard_cohort(800))["id"], "outcome": OUTCOMES["binary"]}


def run(api, path, body):
    return api.result(api.start(path, body))


def obeys(api, model_id, expectations=HARD):
    loader = api.backend.loader
    model = loader.model(model_id)
    cohort = loader.prepared(api.fetch(f"/v1/models/{model_id}")["dataset_id"], model.question).cohort
    predictors = [model.predict]
    predictors += [partial(averaged, one, model.gaps) for one in getattr(model.uncertainty, "refits", ())]
    if model.timing:
        predictors.append(lambda rows: risks_at(model, rows, [1, 6], model.predict(rows)[:, 0]))
    return all(wrong_way(one, cohort, each) < 1e-6 for one in predictors for each in expectations)


@pytest.mark.parametrize("kind", ["binary", "time_to_event"])
def test_no_member_refit_or_score_goes_the_wrong_way(api, asked, kind):
    outcome = OUTCOMES[kind] | ({"horizons": [1, 6]} if kind == "time_to_event" else {})
    study = run(api, "/v1/studies", asked | {"outcome": outcome, "members": 4, "bootstraps": 4})
    assert study["features"] == list("abcde")
    members = api.fetch(f"/v1/rashomon-sets/{study['rashomon_set_id']}")["members"]
    simple = {"max_features": 4, "require": ["a", "b", "c"], "form": "points" if kind == "binary" else "any"}
    steps = run(api, f"/v1/studies/{study['id']}/alternatives", simple)["steps"]
    assert len(members) > 1
    assert steps
    assert all(obeys(api, one["model_id"]) for one in [*members, *steps])
    assert obeys(api, study["consensus_model_id"])

    rows = [{"a": a, "b": 0.3, "c": 1, "d": None, "e": 0.5} for a in np.linspace(-2, 2, 30)]
    served = expect(
        api.post(f"/v1/studies/{study['id']}/predictions", json={"rows": rows, "force": True}), 200
    )
    assert departure(np.array([one["value"] for one in served["predictions"]]), "increasing") < 1e-6


def test_a_regression_with_a_broken_line_has_its_equation(api, asked):
    model = run(api, "/v1/models", asked | {"model": {"family": "ridge"}})
    assert obeys(api, model["id"])
    assert len(api.fetch(f"/v1/models/{model['id']}/equation")["scores"][0]["curves"]) == 2
    assert api.get(f"/v1/models/{model['id']}/report").status_code == 200


def test_a_familys_own_monotone_holds_through_gaps(api, asked):
    boosted = {"family": "xgboost", "rounds": 60, "monotone": {"a": "increasing"}}
    assert obeys(api, run(api, "/v1/models", asked | {"expectations": [], "model": boosted})["id"], HARD[:1])


def test_pairs_of_curves_have_no_equation(api, asked):
    model = run(api, "/v1/models", asked | {"expectations": [], "model": {"family": "ga2m"}})
    assert "no equation" in expect(api.get(f"/v1/models/{model['id']}/equation"), 422)["detail"]
    assert api.get(f"/v1/models/{model['id']}/report").status_code == 200
    content = base64.b64encode(api.get(f"/v1/models/{model['id']}/archive").content).decode()
    second = {"dataset_id": api.upload(hard_cohort(seed=1))["id"], "outcome": asked["outcome"]}
    assert run(api, "/v1/models", second | {"model": {"family": "archive", "content": content}})


@pytest.mark.parametrize(
    ("path", "change", "said"),
    [
        ("studies", {"expectations": [{"feature": "g", "shape": "increasing"}]}, "'g'"),
        ("studies", {"expectations": [{"feature": "died", "shape": "increasing"}]}, "is the outcome"),
        ("studies", {"expectations": [{"feature": "f", "shape": "u_shaped"}]}, "is a category"),
        ("studies", {"expectations": [{"feature": "a", "shape": "flat", "start": 50}]}, "no patient lies"),
        ("studies", {"expectations": [*HARD, {"feature": "a", "shape": "decreasing", "end": 0}]}, "both"),
        ("models", {"model": {"family": "neural_network"}}, "can't keep expectations"),
        ("models", {"model": {"family": "ridge", "splines": {"a": 3}}}, "gives 'a' its shape"),
        ("models", {"model": {"family": "gam"}, "outcome": OUTCOMES["time_to_event"]}, "competing event"),
        ("rashomon-sets", {"families": ["svm"]}, "can't keep expectations"),
    ],
)
def test_what_cant_be_kept_is_refused(api, asked, path, change, said):
    assert said in expect(api.post(f"/v1/{path}", json=asked | change), 422)["detail"]
