"""What holds for every method, in every family and for every outcome."""

import json
from typing import get_args

import numpy as np
import pytest

from plurisk.core.errors import InputError
from plurisk.core.explain.catalogue import AnyMethod
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.explained import Explained
from plurisk.core.families.catalogue import FAMILIES
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, table_of
from tests.support.scenes import by_name, clinic_model, explain, fit, scene_of, settled

METHODS = {cls.model_fields["type"].default: cls for cls in get_args(AnyMethod)}
ROW = {"age": 88, "Na [mmol/L]": None, "smoker": 1, "ward": "<65", "age<65": "no", "noise": 0.5}
SMALL = {"rows": [ROW], "points": 11, "budget": 8000, "samples": 500, "background": 20, "survivors": 4}
QUICK = {
    "xgboost": {"rounds": 30, "eta": 0.2},
    "random_forest": {"trees": 20},
    "neural_network": {"epochs": 40},
    "neural_cox": {"epochs": 40},
    "projection_pursuit": {"epochs": 40},
    "svm": {"cost": 1},
}


def run(scene, method):
    return explain(scene, method, **{k: v for k, v in SMALL.items() if k in METHODS[method].model_fields})


@pytest.mark.parametrize(
    ("family", "kind"), [(name, kind) for name, cls in FAMILIES.items() for kind in sorted(cls.outcomes)]
)
def test_every_method_finds_that_age_raises_the_prediction_more_than_noise_moves_it(family, kind):
    scene = scene_of(clinic(), m=clinic_model(family, kind, **QUICK.get(family, {})))
    for method in METHODS:
        if method in ("garson", "olden") and not family.startswith("neural"):
            with pytest.raises(InputError, match=f"needs a neural network.*'{family}'"):
                settled(scene, method)
            continue
        result = run(scene, method)
        features = by_name(result.models[0])
        assert list(features) == FEATURES, method
        assert features["age"].importance.value > features["noise"].importance.value, method
        assert features["age"].direction == "increasing", method
        assert result.method.class_ == ("III" if kind == "multiclass" else None)


@pytest.mark.parametrize("method", METHODS)
def test_a_result_depends_on_the_seed_alone_and_survives_json(method, monkeypatch):
    other = "neural_network" if method in ("garson", "olden") else "xgboost"
    models = {"a": clinic_model("neural_network"), "b": clinic_model(other)}
    results = []
    for threads, seed in [("1", 0), ("2", 0), ("1", 1)]:
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(run(scene_of(clinic(), seed, **models), method))
    text = results[0].model_dump_json()
    assert Explained.model_validate_json(text) == Explained.model_validate(json.loads(text)) == results[1]
    sampled = method in ("permutation", "subset_permutation", "shapley_effects", "shap", "lime")
    assert (results[2] != results[0]) == sampled
    assert [len(feature.importances) for feature in results[0].across_models.features] == [2] * len(FEATURES)


@pytest.mark.parametrize("method", [name for name in METHODS if "permutation" not in name])
def test_a_second_cohort_needs_no_outcome_and_its_new_levels_are_named(method):
    frame = clinic(seed=3)[FEATURES].replace({"ward": {"surgical": "burns"}})
    scene = ExplanationContext(
        {"m": clinic_model("neural_network", "multiclass").model}, table_of(frame), None, 0
    )
    result = run(scene, method)
    assert result.method.class_ == "III"
    assert [n.columns for n in result.warnings if n.code == "new_level"] == [["ward"]]


@pytest.mark.parametrize(
    ("method", "settings", "pointer", "cause"),
    [
        ("lek_profile", {"features": ["age", "height"]}, "/method/features/1", "'height' is not one"),
        ("permutation", {"groups": {"a/b": ["died"]}}, "/method/groups/a~1b/0", "'died' is not one"),
        ("permutation", {"groups": {"age": ["noise"]}}, "/method/groups/age", "already a feature"),
        ("permutation", {"loss": "squared_error"}, "/method/loss", "brier or log_loss"),
        ("partial_dependence", {"class": 1}, "/method/class", "Only a multiclass"),
        ("shap", {"rows": [ROW, {"age": 1}]}, "/method/rows/1", "lacks"),
        ("lime", {"rows": [ROW | {"age": "old"}]}, "/method/rows/0", "age"),
        ("shap", {"rows": [ROW] * 1001}, "/method/rows", "PLURISK_MAX_PREDICTION_ROWS"),
    ],
)
def test_what_is_wrong_with_the_settings_is_refused_beforehand(method, settings, pointer, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        settled(scene_of(clinic(), m=clinic_model("logistic")), method, **settings)
    assert refusal.value.pointer.startswith(pointer)


def test_results_too_large_to_hold_are_refused():
    scene = scene_of(clinic(), **{f"m{i}": clinic_model("logistic") for i in range(100)})
    for method in ("shap", "lime", "ceteris_paribus"):
        with pytest.raises(InputError, match="Ask for fewer"):
            settled(scene, method, rows=[ROW] * 1000)


def test_models_that_answer_different_questions_are_refused():
    frame, base = clinic(), clinic_model("logistic")
    survival = fit(frame, OUTCOMES["binary"] | {"positive": 0}, "logistic", features=FEATURES)
    coded = fit(frame, OUTCOMES["binary"], "logistic", features=FEATURES, categorical=["smoker"])
    for other, cause in [(survival, "outcome of 'b' differs"), (coded, "'smoker' is a number in one")]:
        with pytest.raises(InputError, match=cause):
            settled(scene_of(frame, a=base, b=other), "partial_dependence")


@pytest.mark.parametrize(
    ("frame", "method", "cause"),
    [
        (clinic().drop(columns="age"), "partial_dependence", "no column 'age'"),
        (clinic().assign(age="old"), "partial_dependence", "'age'"),
        (clinic()[FEATURES], "permutation", "needs the outcome.*'died'"),
        (clinic().head(6).assign(died=np.arange(6) % 2), "subset_permutation", "needs 10 patients"),
        (clinic().head(6), "shapley_effects", "need 20 rows"),
    ],
)
def test_a_second_cohort_that_will_not_do_is_refused(frame, method, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        settled(ExplanationContext({"m": clinic_model("logistic").model}, table_of(frame), None, 0), method)
    assert refusal.value.pointer == "/dataset_id"


def test_weights_are_read_through_a_linear_reduction_but_not_through_isomap():
    def reduced(method):
        family = {"family": "neural_network", "reduce": {"method": method, "components": 6}}
        return scene_of(clinic(), m=fit(clinic(), OUTCOMES["binary"], family, features=FEATURES, folds=2))

    assert by_name(explain(reduced("pca"), "olden").models[0])["age"].importance.value > 0
    with pytest.raises(InputError, match="Isomap"):
        settled(reduced("isomap"), "garson")
