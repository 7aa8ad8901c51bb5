"""Partial dependence, accumulated local effects, Lek and ceteris paribus profiles, and their grids."""

import numpy as np
import pytest

from plurisk.core.errors import InputError
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.limits import Limits
from plurisk.core.rashomon.search import Search
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, clinic_study, table_of
from tests.support.scenes import by_name, clinic_model, explain, fit, formula_scene, scene_of


def set_to(scene, matrix, j, point):
    changed, levels = matrix.copy(), scene.features[j].levels
    changed[:, j] = levels.index(point) if levels else point
    return changed


@pytest.mark.parametrize("family", ["xgboost", "logistic"])
@pytest.mark.parametrize("grid", ["quantile", "uniform"])
def test_partial_dependence_is_the_mean_prediction_over_all_rows(family, grid):
    trained = clinic_model(family, "multiclass")
    scene, matrix = scene_of(clinic(), m=trained), clinic_study().cohort.matrix
    result = explain(scene, "partial_dependence", grid=grid, points=9, **{"class": "ii"})
    assert (result.method.class_, result.scale, result.across_models) == ("II", "probability", None)
    for j, curve in enumerate(result.models[0].features):
        means = [trained.model.pipeline.predict(set_to(scene, matrix, j, x))[:, 1].mean() for x in curve.grid]
        np.testing.assert_allclose(curve.values, means, atol=1e-12)


def test_grids_hold_observed_values_and_count_the_rows_nearest_to_each():
    frame = clinic()
    scene = scene_of(frame, m=clinic_model("xgboost"))
    curves = by_name(explain(scene, "partial_dependence", points=11).models[0])
    assert curves["smoker"].grid == [0, 1]
    assert dict(zip(curves["ward"].grid, curves["ward"].support, strict=True)) == dict(
        frame.ward.value_counts()
    )
    sodium, grid = frame["Na [mmol/L]"].dropna().to_numpy(), np.array(curves["Na [mmol/L]"].grid)
    assert set(grid) <= set(sodium)
    np.testing.assert_allclose(grid, np.quantile(sodium, np.linspace(0, 1, 11)), atol=0.1)
    noise = curves["noise"]
    nearest = np.abs(frame.noise.to_numpy()[:, None] - noise.grid).argmin(axis=1)
    assert noise.support == np.bincount(nearest).tolist()
    assert sum(curves["Na [mmol/L]"].support) == len(sodium)

    uniform = by_name(explain(scene, "partial_dependence", grid="uniform").models[0])
    np.testing.assert_allclose(uniform["noise"].grid, np.linspace(frame.noise.min(), frame.noise.max(), 101))
    assert uniform["age"].grid == sorted(set(frame.age))


def test_a_linear_curve_has_the_importance_and_direction_of_its_term():
    x = np.random.default_rng(0).integers(0, 20, (3, 500))
    scene = formula_scene(dict(zip("abc", x, strict=True)), m=lambda a, b, c: 2 * a - 3 * b + 0 * c)
    curves = explain(scene, "partial_dependence").models[0].features
    assert [curve.direction for curve in curves] == ["increasing", "decreasing", "flat"]
    np.testing.assert_allclose([curve.importance.value for curve in curves], [2, 3, 0] * x.std(axis=1))


def test_local_effects_find_the_truth_where_correlation_misleads_partial_dependence():
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 1, 4000)
    # Among patients, whose a and b are close, the model is a + b². Far from them it goes astray.
    scene = formula_scene(
        {"a": a, "b": a + rng.normal(0, 0.02, len(a))}, m=lambda a, b: a + b**2 + 20 * (a - b) ** 4
    )
    errors = {}
    for method in ("accumulated_local_effects", "partial_dependence"):
        curve = explain(scene, method).models[0].features[0]
        errors[method] = np.ptp(np.subtract(curve.values, curve.grid))
        if method == "accumulated_local_effects":
            assert np.average(curve.values, weights=curve.support) == pytest.approx(0, abs=1e-12)
    assert errors["accumulated_local_effects"] < 0.01
    assert errors["partial_dependence"] > 3


def test_local_effects_follow_their_definition_under_an_interaction():
    rng = np.random.default_rng(1)
    a, b = rng.normal(size=(2, 600))
    a[::9] = np.nan
    scene = formula_scene({"a": a, "b": b}, m=lambda a, b: np.nan_to_num(a) ** 2 * b)
    curve = explain(scene, "accumulated_local_effects", points=6).models[0].features[0]
    edges = np.array(curve.grid)
    inside = [(a <= edges[k]) & ((a > edges[k - 1]) | (k == 1)) for k in range(1, 6)]
    np.testing.assert_allclose(np.diff(curve.values), np.diff(edges**2) * [b[rows].mean() for rows in inside])


def test_local_effects_of_levels_are_their_additive_effects():
    rng = np.random.default_rng(2)
    level, effects = rng.integers(0, 5, 500), np.array([3.0, -1, 0, 7, 2])
    columns = {"ward": np.array(list("abcde"))[level], "x": rng.normal(size=500) + level % 3}
    scene = formula_scene(columns, m=lambda ward, x: effects[ward.astype(int)] + x**2)
    curve = explain(scene, "accumulated_local_effects").models[0].features[0]
    assert (curve.grid, curve.direction) == (list("abcde"), None)
    np.testing.assert_allclose(curve.values, effects - effects[level].mean(), atol=1e-12)


def test_lek_profiles_hold_the_others_at_their_quintiles():
    columns = {"a": np.arange(101) % 7, "b": np.arange(101.0), "ward": ["x"] * 30 + ["y"] * 71}
    scene = formula_scene(columns, m=lambda a, b, ward: a * b + 1000 * ward)
    a, _, ward = explain(scene, "lek_profile").models[0].features
    assert [curve.quantile for curve in a.curves] == [0, 0.2, 0.4, 0.6, 0.8, 1]
    for curve in a.curves:
        np.testing.assert_allclose(curve.values, np.arange(7) * 100 * curve.quantile + 1000)
        np.testing.assert_allclose(curve.slopes, np.full(7, 100 * curve.quantile))
    assert ward.curves[0].slopes is None


def test_ceteris_paribus_profiles_are_the_patients_predictions():
    trained = clinic_model("xgboost")
    scene = scene_of(clinic(), m=trained)
    rows = explain(scene, "ceteris_paribus", rows=scene.table.rows(0, 12), points=5).models[0].rows
    matrix, predict = clinic_study().cohort.matrix[:12], trained.model.predict
    np.testing.assert_allclose([row.value for row in rows], predict(matrix)[:, 0])
    for j, curve in enumerate(rows[0].features):
        expected = np.column_stack([predict(set_to(scene, matrix, j, x)) for x in curve.grid])
        np.testing.assert_allclose([row.features[j].values for row in rows], expected, atol=1e-12)
    assert rows[0].features[3].observed == clinic().ward[0]


def test_a_feature_that_a_second_cohort_never_measured_is_named():
    models = {"m": clinic_model("xgboost").model}
    scene = ExplanationContext(models, table_of(clinic(seed=1)[FEATURES].assign(noise=np.nan)), None, 0)
    result = explain(scene, "partial_dependence")
    assert list(by_name(result.models[0])) == FEATURES[:-1]
    assert [(notice.code, notice.columns) for notice in result.warnings] == [
        ("empty_feature", ["noise"]),
        ("no_observed_values", ["noise"]),
    ]
    with pytest.raises(InputError, match="no values of 'noise'"):
        explain(scene, "partial_dependence", features=["noise"])


def test_behind_a_reduction_all_models_share_a_stated_sample(monkeypatch):
    monkeypatch.setattr("plurisk.core.explain.context._PREDICTIONS", 100)
    reduced = {"family": "xgboost", "rounds": 10, "reduce": {"method": "pca", "components": 3}}
    trees = fit(clinic(), OUTCOMES["binary"], reduced, features=FEATURES, folds=2)
    scene = scene_of(clinic(), plain=clinic_model("logistic"), reduced=trees)
    result = explain(scene, "partial_dependence", features=["smoker"])
    assert [notice.code for notice in result.warnings] == ["rows_sampled"]
    for entry in result.models:
        risks = scene.pipeline(entry.model_id).predict(set_to(scene, scene.matrix[scene.sample(50)], 2, 1))
        assert (entry.rows_used, entry.features[0].values[1]) == (50, pytest.approx(risks.mean()))


def test_a_searchs_profile_defaults_to_the_rarest_class():
    design = clinic_study("multiclass").design
    method = Search(profile={"points": 7}).settle(design, Limits()).profile
    assert (method.class_, method.points) == (clinic().stage.value_counts().idxmin(), 7)
    with pytest.raises(InputError, match="no class 'IV'") as refusal:
        Search(profile={"class": "IV"}).settle(design, Limits())
    assert refusal.value.pointer == "/profile/class"
