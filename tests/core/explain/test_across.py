"""The summaries across models."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from plurisk.core.explain.catalogue import summarise
from plurisk.core.explain.distances import measure_distances
from tests.support.cohorts import OUTCOMES, clinic
from tests.support.scenes import by_name, clinic_model, explain, fit, formula_scene, scene_of, settled


def three_models():
    """All use a. Two use b, with opposite signs. None uses c."""
    a, b, c = np.random.default_rng(0).normal(size=(3, 400))
    models = {
        "one": lambda a, b, c: 2 * a + b,
        "two": lambda a, b, c: a - 2 * b,
        "three": lambda a, b, c: a + 1,
    }
    return formula_scene({"a": a, "b": b, "c": c}, y=2 * a + b, **models)


def test_distances_worked_by_hand():
    curves = {"x": np.array([[0.0, 1, 2], [1, 2, 3], [2, 1, 1]]), "y": np.array([[0.0, 0], [0, 0], [0, 8]])}
    result = measure_distances(["a", "b", "c"], curves, {"x": np.array([0.0, 1, 2.3]), "y": np.zeros(2)})
    table = {(d.model_id, d.feature): (d.sum, d.mean, d.centered_mean, d.disparity) for d in result.distances}
    assert table == {
        ("b", "x"): (3, 1, 0, 0),
        ("b", "y"): (0, 0, 0, 0),
        ("c", "x"): pytest.approx((3, 1, 10 / 9, 1)),
        ("c", "y"): (8, 4, 4, 1),
    }
    assert [(s.model_id, s.low, s.median, s.high) for s in result.distances_by_model] == [
        ("b", 0, 0.5, 1),
        ("c", 1, 2.5, 4),
    ]
    assert [(s.feature, s.low, s.high) for s in result.distances_by_feature] == [("x", 1, 1), ("y", 0, 4)]
    assert (result.widest, result.narrowest) == (["y", "x"], ["x", "y"])
    np.testing.assert_allclose(result.distance_matrix, [[0, 0.5, 2.5], [0.5, 0, 8 / 3], [2.5, 8 / 3, 0]])
    assert (result.noise_floor.high, result.noise_floor.distances[0].sum) == pytest.approx((0.1, 0.3))


def test_a_model_is_at_distance_zero_from_itself_in_another_scene():
    scenes = [scene_of(clinic(), m=clinic_model("xgboost")) for _ in range(2)]
    method = settled(scenes[0], "partial_dependence")
    parts = [method.explain(scene, "m") for scene in scenes]
    across = summarise(method, parts, reseeded=parts[1]).across_models
    assert {(d.sum, d.mean, d.centered_mean, d.disparity) for d in across.distances} == {(0, 0, 0, 0)}
    assert (across.noise_floor.high, across.rank_agreement.mean) == (0, 1)


@pytest.mark.parametrize(
    "method",
    [
        "partial_dependence",
        "accumulated_local_effects",
        "lek_profile",
        "ceteris_paribus",
        "shapley_effects",
        "shap",
        "lime",
    ],
)
def test_every_method_finds_who_relies_on_what_and_which_way(method):
    scene = three_models()
    local = {"rows": [{"a": 1.5, "b": -1.5, "c": 1}]} if method in ("ceteris_paribus", "shap", "lime") else {}
    result = explain(scene, method, **local)
    a, b, c = result.across_models.features
    assert [feature.relied_on_by for feature in (a, b, c)] == ["all", "some", "none"]
    assert (a.directions, a.sign_agreement) == (["increasing"] * 3, 1)
    assert (b.directions[:2], b.ranks[:2], b.relied_on) == (
        ["increasing", "decreasing"],
        [2, 1],
        [True, True, False],
    )
    cloud = [entry.features[1].importance.value for entry in result.models]
    assert (b.importances, b.low, b.high) == (cloud, min(cloud), max(cloud))


def test_under_permutation_reliance_is_relevance_and_ranks_agree_as_spearman_says():
    result = explain(three_models(), "permutation")
    across = result.across_models
    assert [f.relied_on for f in across.features] == [[True] * 3, [True, False, False], [False] * 3]
    expected = spearmanr([feature.importances for feature in across.features]).statistic
    np.testing.assert_allclose(across.rank_agreement.matrix, expected)
    assert across.rank_agreement.low == pytest.approx(expected.min())


def test_envelopes_and_patients_ranges_bound_the_models():
    scene, rows = three_models(), [{"a": 1, "b": 2, "c": 0}]
    result = explain(scene, "partial_dependence")
    curves = np.array([entry.features[1].values for entry in result.models])
    envelope = result.across_models.envelopes[1]
    assert (envelope.low, envelope.high) == (curves.min(axis=0).tolist(), curves.max(axis=0).tolist())

    result = explain(scene, "lek_profile")
    envelope = next(e for e in result.across_models.envelopes if (e.name, e.quantile) == ("b", 0.8))
    assert envelope.low == np.min([e.features[1].curves[4].values for e in result.models], axis=0).tolist()

    patient = explain(scene, "ceteris_paribus", rows=rows).across_models.rows[0]
    assert (patient.low, patient.high) == (-3, 4)
    assert set(patient.envelopes[2].low) == {-3}

    a, b, _ = explain(scene, "shap", rows=rows, background=400).across_models.rows[0].contributions
    gap = 2 - scene.matrix[:, 1].mean()
    assert (b.low, b.high, b.sign_agreement, a.sign_agreement) == pytest.approx((-2 * gap, gap, 1 / 3, 1))


def test_models_with_different_features_and_rows_share_what_they_have_in_common():
    frame, outcome = clinic(), OUTCOMES["binary"]
    small = fit(frame, outcome, "logistic", features=["ward", "age"], folds=2)
    strict = fit(frame, outcome, "logistic", features=["age", "Na [mmol/L]"], missing="drop_rows", folds=2)
    scene, complete = scene_of(frame, small=small, strict=strict), frame["Na [mmol/L]"].notna().sum()
    curves, shuffles = explain(scene, "partial_dependence"), explain(scene, "permutation")
    assert {entry.rows_used for entry in curves.models + shuffles.models} == {complete}
    assert [(n.code, n.columns) for n in curves.warnings] == [("features_differ", ["ward", "Na [mmol/L]"])]
    assert np.ptp(by_name(curves.models[1])["ward"].values) == 0
    assert by_name(shuffles.models[0])["Na [mmol/L]"].importance.high == 0
    assert by_name(shuffles.across_models)["Na [mmol/L]"].relied_on == [False, True]
