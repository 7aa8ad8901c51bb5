"""Every method, asked for over HTTP, about a logistic model and a network side by side."""

import numpy as np
import pytest

from tests.support.cohorts import FEATURES, OUTCOMES, clinic

COHORT = clinic(400)
ROWS = [
    {"age": 85, "Na [mmol/L]": None, "smoker": 1, "ward": "<65", "age<65": "no", "noise": 0.1},
    {"age": 40, "Na [mmol/L]": "141.5", "smoker": 0, "ward": "burns", "age<65": "yes", "noise": -1, "bed": 7},
]
ESTIMATE = {"value", "low", "high"}


@pytest.fixture(scope="module")
def fit(api):
    dataset = api.upload(COHORT)

    def model_id(kind="binary", **model):
        question = {"dataset_id": dataset["id"], "outcome": OUTCOMES[kind], "features": FEATURES, "folds": 3}
        return api.run("/v1/models", question | {"model": model})["id"]

    return model_id


@pytest.fixture(scope="module")
def pair(fit):
    return [fit(family="logistic"), fit(family="neural_network", epochs=40)]


def explain(api, model_ids, type, request=None, **method):
    return api.run(
        "/v1/explanations", {"model_ids": model_ids, "method": {"type": type} | method} | (request or {})
    )


def served(api, model_id, rows):
    return api.answer(f"/v1/models/{model_id}/predictions", {"rows": rows, "force": True})["predictions"]


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("partial_dependence", {"name", "grid", "values", "support"}),
        ("accumulated_local_effects", {"name", "grid", "values", "support"}),
        ("lek_profile", {"name", "grid", "curves"}),
        ("permutation", {"name", "importance", "relevant"}),
        ("subset_permutation", {"name", "importance", "relevant"}),
        ("shapley_effects", {"name", "importance"}),
    ],
)
def test_both_models_rely_on_age_and_neither_on_noise(api, pair, method, fields):
    result = explain(api, pair, method)
    assert [entry["model_id"] for entry in result["models"]] == pair
    for feature in result["models"][1]["features"]:
        assert fields <= set(feature)
        assert set(feature["importance"]) == ESTIMATE
    views = {feature["name"]: feature for feature in result["across_models"]["features"]}
    assert list(views) == FEATURES
    assert (views["age"]["relied_on_by"], views["age"]["directions"]) == ("all", ["increasing"] * 2)
    assert views["Na [mmol/L]"]["directions"] == ["decreasing"] * 2
    assert views["noise"]["high"] < views["age"]["low"] / 3


def test_shap_adds_up_to_the_served_risk(api, pair):
    result = explain(api, pair, "shap", rows=ROWS, force=True)
    for entry in result["models"]:
        for row, prediction in zip(entry["rows"], served(api, entry["model_id"], ROWS), strict=True):
            total = row["baseline"] + sum(own["contribution"]["value"] for own in row["contributions"])
            assert (total, row["value"]) == pytest.approx([prediction["value"]] * 2, abs=1e-9)
            assert [own["feature"] for own in row["contributions"]] == FEATURES
    assert [(notice["code"], notice["columns"]) for notice in result["warnings"]] == [
        ("new_level", ["ward"]),
        ("missing_value", ["Na [mmol/L]"]),
    ]


def test_lime_has_the_signs_of_the_coefficients(api, pair):
    old, young = explain(api, pair[:1], "lime", rows=ROWS, force=True)["models"][0]["rows"]
    old, young = ({own["feature"]: own for own in row["contributions"]} for row in (old, young))
    assert old["age"]["contribution"]["low"] > 0 > young["age"]["contribution"]["high"]
    assert old["smoker"]["contribution"]["low"] > 0 > young["smoker"]["contribution"]["high"]
    assert ("Na [mmol/L]" in old, old["ward"]["condition"]) == (False, "ward = <65")


def test_a_profile_of_a_class_is_its_served_probability(api, fit):
    model_id = fit("multiclass", family="logistic")
    result = explain(api, [model_id], "ceteris_paribus", rows=ROWS[:1], features=["ward"], **{"class": "I"})
    (curve,) = result["models"][0]["rows"][0]["features"]
    answers = served(api, model_id, [ROWS[0] | {"ward": level} for level in curve["grid"]])
    np.testing.assert_allclose(curve["values"], [answer["probabilities"]["I"] for answer in answers])
    assert (result["method"]["class"], result["across_models"]) == ("I", None)


def test_weights_are_read_from_a_network_and_refused_for_anything_else(api, pair):
    garson, olden = (
        explain(api, pair[1:], method)["models"][0]["features"] for method in ("garson", "olden")
    )
    assert sum(feature["importance"]["value"] for feature in garson) == pytest.approx(1)
    assert olden[0]["importance"]["value"] > 0 > olden[1]["importance"]["value"]
    assert garson[0]["importance"]["low"] is None
    problem = api.refusal("/v1/explanations", {"model_ids": pair, "method": {"type": "olden"}})
    assert "needs a neural network" in problem["detail"]
    assert problem["errors"][0]["pointer"] == "/method/type"


def test_the_seed_decides_the_shuffles_and_progress_counts_the_models(api, pair):
    request = {
        "model_ids": pair,
        "method": {"type": "permutation", "groups": {"labs": ["noise", "Na [mmol/L]"]}},
    }
    jobs = [api.wait(api.start("/v1/explanations", request | {"seed": seed})) for seed in (1, 1, 2)]
    first, again, other = (api.result(job)["models"] for job in jobs)
    assert first == again != other
    assert (first[0]["features"][-1]["name"], first[0]["features"][-1]["relevant"]) == ("labs", True)
    assert jobs[0]["progress"]["done"] == jobs[0]["progress"]["total"] == 3


def test_a_second_cohort_needs_its_outcome_only_for_a_loss(api, pair):
    second = {"dataset_id": api.upload(clinic(150, seed=9)[FEATURES])["id"]}
    assert explain(api, pair, "accumulated_local_effects", second)["models"][0]["rows_used"] == 150
    problem = api.refusal("/v1/explanations", {"model_ids": pair, "method": {"type": "permutation"}} | second)
    assert "needs the outcome" in problem["detail"]


@pytest.mark.parametrize(
    ("method", "pointer"),
    [
        ({"type": "partial_dependence", "features": ["height"]}, "/method/features/0"),
        ({"type": "shap"}, "/method/rows"),
        ({"type": "lime", "rows": [ROWS[0] | {"age": "old"}]}, "/method/rows/0"),
        ({"type": "lek_profile", "points": 1}, "/method/points"),
    ],
)
def test_a_mistake_is_refused_with_its_place(api, pair, method, pointer):
    problem = api.refusal("/v1/explanations", {"model_ids": pair, "method": method})
    assert problem["errors"][0]["pointer"] == pointer
