"""Whether a good model could do without a feature, where the truth is known."""

import html

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from plurisk.core.evaluate.cost_results import CalibrationChange
from plurisk.core.explain.related import related_groups
from plurisk.core.sample_cohorts import simulate
from plurisk.findings.disclosure import veiled
from tests.support.api import expect
from tests.support.cohorts import study_of
from tests.support.stepper import open_stepper

DISEASE = {"type": "binary", "column": "disease"}
NOISE = np.random.default_rng(7).normal(size=(3, 1000))
HUBER = pd.DataFrame(simulate(irrelevant=1)).assign(copy=lambda f: (f.x1 + 0.15 * NOISE[0]).round(4))


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("necessity")) as stepper:
        yield stepper


def run(api, path, body):
    return api.result(api.start(path, body))


def necessity(api, cohort, family="ridge", **method):
    asked = {"dataset_id": api.upload(cohort)["id"], "outcome": DISEASE, "model": {"family": family}}
    model = run(api, "/v1/models", asked)
    return run(
        api, "/v1/explanations", {"model_ids": [model["id"]], "method": {"type": "necessity"} | method}
    )


def test_a_study_finds_what_is_needed_what_has_a_stand_in_and_what_is_idle(api):
    asked = {"dataset_id": api.upload(HUBER)["id"], "outcome": DISEASE, "folds": 3, "bootstraps": 0}
    study = run(api, "/v1/studies", asked)
    entries = api.fetch(f"/v1/explanations/{study['necessity_id']}")["across_models"]["necessity"]
    answers = {
        "x1": "replaceable",
        "copy": "replaceable",
        "x2": "necessary",
        "x3": "necessary",
        "z1": "unneeded",
    }
    assert {one["feature"]: one["answer"] for one in entries} == answers
    assert {one["feature"]: one["stand_ins"] for one in entries if one["stand_ins"]} == {
        "x1": ["copy"],
        "copy": ["x1"],
    }
    (said,) = (one for one in study["findings"] if one["code"] == "relies_on")
    assert said["values"] == {"features": ["x2", "x3"], "answers": answers}
    assert "Could a good model do without it?" in api.get(f"/v1/studies/{study['id']}/report").text
    assert study["interactions"] == []


def test_the_cost_is_that_of_refitting_by_hand(api):
    found = necessity(api, HUBER.drop(columns="copy"), "logistic", features=["x3"])
    (entry,) = found["across_models"]["necessity"]
    fold, y = api.backend.loader.validation(found["model_ids"][0]).fold, HUBER.disease.to_numpy()

    def losses(names):
        x, risks = HUBER[names].to_numpy(), np.empty(len(y))
        for k in range(5):
            fitted = LogisticRegression(C=1e9).fit(x[fold != k], y[fold != k])
            risks[fold == k] = fitted.predict_proba(x[fold == k])[:, 1]
        return -np.log(np.where(y, risks, 1 - risks))

    added = losses(["x1", "x2", "z1"]) - losses(["x1", "x2", "x3", "z1"])
    assert entry["cost"]["value"] == pytest.approx(added.mean(), rel=0.05)
    assert entry["cost"]["high"] - entry["cost"]["value"] == pytest.approx(
        1.96 * added.std() / 1000**0.5, rel=0.1
    )


def test_leaving_out_race_miscalibrates_a_group(api):
    race = np.where(NOISE[1] > 0.6, "B", "A")
    sick = NOISE[2] < np.sqrt(np.pi / 8) * (HUBER.x1 - 1.3 + 1.5 * (race == "B"))
    cohort = HUBER[["x1"]].assign(race=race, disease=1 * sick)
    found = necessity(api, cohort, features=["race"])
    (entry,) = found["across_models"]["necessity"]
    group = next(one for one in entry["subgroups"] if one["level"] == "B")
    assert entry["answer"] == "necessary"
    assert group["observed"] == pytest.approx(sick[race == "B"].mean())
    assert group["gap_before"]["low"] < 0 < group["gap_before"]["high"] < group["gap_after"]["low"]
    said = {
        one["code"]: one["message"] for one in api.fetch(f"/v1/explanations/{found['id']}/findings")["items"]
    }
    assert "where “race” is “B”" in said["calibration_lost"]
    page = html.unescape(api.get(f"/v1/explanations/{found['id']}/report").text)
    assert said["calibration_lost"] in page
    assert "Calibration in each group" in page

    groups = [CalibrationChange(**one) for one in entry["subgroups"]]
    assert (veiled(groups, 11), veiled(groups, 200)) == (groups, [])

    second = {"model_ids": found["model_ids"], "dataset_id": api.upload(cohort.head(500))["id"]}
    refusal = expect(api.post("/v1/explanations", json=second | {"method": {"type": "necessity"}}), 422)
    assert "their own cohort" in refusal["detail"]


def test_the_only_feature_is_set_against_the_average(api):
    (entry,) = necessity(api, HUBER[["x1", "disease"]])["across_models"]["necessity"]
    assert entry["answer"] == "necessary"


def test_a_category_is_related_to_the_number_that_it_grades():
    grade = np.array(["low", "mid", "high"])[np.digitize(HUBER.x2, [-0.5, 0.5])]
    cohort = study_of(HUBER.assign(grade=grade), DISEASE).cohort
    names = [feature.name for feature in cohort.features]
    groups = {
        frozenset(names[j] for j in group) for group in related_groups(cohort, range(len(names))).values()
    }
    assert groups == set(map(frozenset, [["x1", "copy"], ["x2", "grade"], ["x3"], ["z1"]]))


def test_an_interaction_is_a_finding_with_a_picture(api):
    sick = expit(2 * NOISE[2]) < expit(HUBER.x1 * np.where(NOISE[1] > 0, 2, -1))
    cohort = HUBER[["x1", "z1"]].assign(arm=np.where(NOISE[1] > 0, "b", "a"), disease=1 * sick)
    asked = {"dataset_id": api.upload(cohort)["id"], "outcome": DISEASE, "folds": 2, "bootstraps": 0}
    study = run(api, "/v1/studies", asked | {"members": 2})
    (found,) = study["interactions"]
    assert (found["features"], found["at"]) == (["x1", "arm"], ["a", "b"])
    assert np.sign(np.diff(np.array(found["curves"])[:, [0, -1]])).ravel().tolist() == [-1, 1]
    assert any(one["code"] == "interaction" for one in study["findings"])
    assert "How the effect of “x1” depends on “arm”" in html.unescape(
        api.get(f"/v1/studies/{study['id']}/report").text
    )
