from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plurisk.core.explain.kernels.walks import draw_ranks, walker
from plurisk.core.families.trees.xgboost import XGBoost
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, clinic_study
from tests.support.scenes import clinic_model, explain, fit, formula_scene, scene_of


def assert_walks_are_predictions(pipeline, matrix, rows, seed):
    ranks = draw_ranks(np.random.default_rng(seed), rows, matrix.shape[1])
    background, patient = matrix[:rows], matrix[-1 - seed]
    steps = np.arange(matrix.shape[1] + 1)[:, None]
    mixed = np.where(ranks[:, :, None] < steps, patient, background[:, None, None])
    expected = pipeline.predict(mixed.reshape(-1, matrix.shape[1])).reshape(*mixed.shape[:3], -1)
    np.testing.assert_allclose(walker(pipeline, background)(patient, ranks), expected, atol=1e-10)


@given(
    kind=st.sampled_from(list(OUTCOMES)),
    depth=st.integers(1, 12),
    rows=st.sampled_from([1, 63, 64, 65, 130]),
    seed=st.integers(0, 100),
)
def test_walks_through_trees_equal_brute_force(kind, depth, rows, seed):
    cohort = clinic_study(kind, seed=seed).cohort
    family = XGBoost(rounds=8, max_depth=depth, eta=0.3, min_child_weight=0, colsample_bytree=1)
    assert_walks_are_predictions(family.fit(cohort, seed, "cpu").export(), cohort.matrix, rows, seed)


@pytest.mark.parametrize(
    ("family", "kind"),
    [("logistic", "multiclass"), ("cox", "time_to_event"), ("neural_network", "binary"), ("svm", "binary")],
)
def test_walks_through_other_predictors_equal_brute_force(family, kind):
    assert_walks_are_predictions(
        clinic_model(family, kind).model.pipeline, clinic_study().cohort.matrix, 20, 3
    )


def enumerated(predict, patient, background):
    count = len(patient)
    kept = (np.arange(2**count)[:, None] >> np.arange(count)) & 1
    worth = (
        predict(np.where(kept[:, None], patient, background).reshape(-1, count))
        .reshape(len(kept), -1)
        .mean(axis=1)
    )
    weights = np.array([1 / (count * comb(count - 1, size)) for size in range(count)])
    lacking = [np.flatnonzero(column == 0) for column in kept.T]
    return [weights[kept[u].sum(axis=1)] @ (worth[u + 2**j] - worth[u]) for j, u in enumerate(lacking)]


@pytest.mark.parametrize("family", [{"family": "xgboost", "rounds": 40, "eta": 0.2}, "logistic"])
def test_contributions_add_up_and_their_intervals_cover_full_enumeration(family):
    frame = clinic().dropna(ignore_index=True)
    trained = fit(frame, OUTCOMES["binary"], family, features=[*FEATURES, "stay", "stage"], folds=2)
    scene, predict = scene_of(frame, m=trained), trained.model.pipeline.predict
    entry = explain(scene, "shap", rows=scene.table.rows(0, 50)).models[0]
    background = scene.matrix[entry.background_rows]
    exact = np.array([enumerated(predict, patient, background) for patient in scene.matrix[:50]])
    value, low, high = (
        np.array([[getattr(own.contribution, part) for own in row.contributions] for row in entry.rows])
        for part in ("value", "low", "high")
    )
    coverage, half_width = np.mean((low - 1e-12 <= exact) & (exact <= high + 1e-12)), np.median(high - value)
    print(f"{coverage:.1%} of {exact.size} covered, with a median half-width of {half_width:.5f}")
    assert (exact.size, len(background)) == (400, 100)
    assert coverage >= 0.9
    assert half_width < 0.005
    assert entry.rows[0].baseline == pytest.approx(predict(background).mean())
    np.testing.assert_allclose(
        entry.rows[0].baseline + value.sum(axis=1), predict(scene.matrix[:50])[:, 0], atol=1e-12
    )
    np.testing.assert_allclose([f.importance.value for f in entry.features], np.abs(value).mean(axis=0))


def test_a_linear_function_has_its_closed_form_without_error():
    a, b = np.random.default_rng(0).normal(size=(2, 60))
    scene = formula_scene({"a": a, "b": b}, m=lambda a, b: 3 * a - b)
    (row,) = explain(scene, "shap", rows=[{"a": 1, "b": 2}]).models[0].rows
    for own, exact in zip(row.contributions, [3 * (1 - a.mean()), b.mean() - 2], strict=True):
        assert (own.contribution.low, own.contribution.high) == pytest.approx((exact, exact), abs=1e-7)


def test_sampling_stops_at_the_precision_or_says_that_the_budget_ran_out():
    scene = scene_of(clinic(), m=clinic_model("xgboost"))
    rows = scene.table.rows(0, 6)
    precise = explain(scene, "shap", rows=rows, precision=0.0004, orders=1024)
    assert [notice.code for notice in precise.warnings] == ["missing_value"]
    for row in precise.models[0].rows:
        assert max(own.contribution.high - own.contribution.value for own in row.contributions) <= 0.0004
    assert len({row.orders for row in precise.models[0].rows}) > 1
    alone = explain(scene, "shap", rows=rows[3:4], precision=0.0004, orders=1024)
    assert alone.models[0].rows == precise.models[0].rows[3:4]
    cut = explain(scene, "shap", rows=rows, precision=1e-9, orders=16)
    assert (cut.models[0].rows[0].orders, cut.warnings[-1].code) == (16, "budget_reached")
