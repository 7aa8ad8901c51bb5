"""What a form for one patient needs: a model's features, and an explanation that is kept nowhere."""

import numpy as np
import pytest
from sqlalchemy import func, select

from plurisk.store.tables import JobRow, ResourceRow
from tests.support.api import expect
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.stepper import open_stepper

COHORT = clinic(300)
PATIENT = COHORT[FEATURES].dropna().iloc[0].to_dict() | {"age": 83.125}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("patients")) as stepper:
        yield stepper


def fitted(api, cohort, family, kind="binary", **more):
    question = {"dataset_id": api.upload(cohort)["id"], "outcome": OUTCOMES[kind], "features": FEATURES}
    return api.result(api.start("/v1/models", question | {"model": {"family": family}} | more))


def explain(api, model, row=PATIENT, status=200, **more):
    return expect(api.post(f"/v1/models/{model['id']}/explanations", json={"rows": [row]} | more), status)


def test_features_have_their_words_units_and_ranges(api):
    words = {"titles": {"died": "death", "Na [mmol/L]": "sodium"}, "units": {"age": "years"}}
    described = api.fetch(f"/v1/models/{fitted(api, COHORT, 'logistic', **words)['id']}/features")
    features = {feature.pop("name"): feature for feature in described["features"]}
    assert (described["predicts"], list(features)) == ("risk of death", FEATURES)
    seen = {"low": COHORT["age"].min(), "high": COHORT["age"].max()}
    assert features["age"] == {"title": None, "unit": "years", "levels": None, "leading": True} | seen
    assert features["ward"]["levels"] == sorted(COHORT["ward"].dropna().unique())
    assert (features["Na [mmol/L]"]["title"], features["noise"]["leading"]) == ("sodium", False)


def test_an_explanation_adds_up_matches_the_jobs_and_stores_nothing(api):
    model = fitted(api, COHORT, "linear", "continuous")

    def stored():
        with api.backend.database.read() as session:
            return [session.scalar(select(func.count()).select_from(one)) for one in (JobRow, ResourceRow)]

    before, answer = stored(), explain(api, model)
    assert stored() == before
    own = answer["contributions"]
    sizes = [term["contribution"]["value"] for term in own["contributions"]]
    (prediction,) = api.post(f"/v1/models/{model['id']}/predictions", json={"rows": [PATIENT]}).json()[
        "predictions"
    ]
    assert own["baseline"] + sum(sizes) == pytest.approx(prediction["value"])
    request = {"model_ids": [model["id"]], "method": {"type": "shap", "rows": [PATIENT]}}
    (kept,) = api.result(api.start("/v1/explanations", request))["models"][0]["rows"]
    assert sizes == pytest.approx([term["contribution"]["value"] for term in kept["contributions"]])
    drivers, what_if = (" ".join(figure["views"][0]["sentences"]) for figure in answer["figures"])
    assert "age = 83.125" in drivers
    assert "this model would give" in what_if
    assert "in place of 83.125" not in what_if

    assert explain(api, model, PATIENT | {"age": "old"})["withheld"]["columns"] == ["age"]


def test_without_signal_no_factor_is_named(api):
    shuffled = COHORT.assign(died=np.random.default_rng(0).permutation(COHORT["died"]))
    model = fitted(api, shuffled, "logistic")
    assert "not shown to be better" in explain(api, model, status=422)["detail"]
    answer = explain(api, model, force=True)
    assert (answer["contributions"], answer["figures"]) == (None, [])


@pytest.mark.parametrize(("family", "kind"), [("logistic", "multiclass"), ("cox", "time_to_event")])
def test_other_outcomes_are_explained(api, family, kind):
    own = explain(api, fitted(api, COHORT, family, kind))["contributions"]
    assert max(own["contributions"], key=lambda term: term["contribution"]["value"])["feature"] == "age"
