import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.models import archive
from plurisk.core.models.pipeline import Pipeline
from tests.support.cohorts import OUTCOMES, clinic_study


def brute_force(pipeline, matrix, feature, values):
    outputs = []
    for variant in values:
        changed = matrix.copy()
        changed[:, feature] = variant
        outputs.append(pipeline.predict(changed))
    return np.stack(outputs)


@pytest.mark.parametrize("kind", OUTCOMES)
def test_the_export_predicts_as_xgboost_does(kind):
    cohort = clinic_study(kind).cohort
    fit = XGBoost(rounds=100, max_depth=6, eta=0.2).fit(cohort, 0, "cpu")
    pipeline = archive.load(archive.dump(fit.export()), Pipeline)
    others = clinic_study(kind, seed=1).cohort.matrix
    others[::7, 0] = np.nan
    rtol = 1e-5 if kind == "continuous" else 0
    np.testing.assert_allclose(pipeline.predict(others), fit.predict(others), atol=1e-6, rtol=rtol)


@given(
    kind=st.sampled_from(list(OUTCOMES)),
    depth=st.integers(1, 12),
    rows=st.sampled_from([1, 63, 64, 65, 300, 1100]),
    seed=st.integers(0, 100),
)
def test_changing_one_feature_equals_brute_force(kind, depth, rows, seed):
    settings = XGBoost(rounds=12, max_depth=depth, eta=0.3, min_child_weight=0, colsample_bytree=1)
    pipeline = settings.fit(clinic_study(kind, seed=seed).cohort, seed, "cpu").export()
    matrix = clinic_study(kind, rows=1100, seed=seed + 1).cohort.matrix
    rng = np.random.default_rng(seed)
    grids = {j: np.append(rng.choice(column, 7), np.nan) for j, column in enumerate(matrix.T)}
    shuffles = {j: rng.choice(column, (3, rows)) for j, column in enumerate(matrix.T)}
    matrix = matrix[:rows]

    curves, varied = pipeline.partial_dependence(matrix, grids), pipeline.vary(matrix, shuffles)

    for j in grids:
        np.testing.assert_allclose(
            curves[j], brute_force(pipeline, matrix, j, grids[j]).mean(axis=1), atol=1e-10
        )
        np.testing.assert_allclose(varied[j], brute_force(pipeline, matrix, j, shuffles[j]), atol=1e-10)


def test_trees_that_never_split_give_flat_curves():
    cohort = clinic_study().cohort
    pipeline = XGBoost(rounds=5, min_child_weight=1e6).fit(cohort, 0, "cpu").export()
    curve = pipeline.partial_dependence(cohort.matrix, {0: np.array([30.0, 80.0])})[0]
    np.testing.assert_allclose(curve, cohort.target.y.mean(), atol=1e-6)


def test_threads_change_neither_the_fit_nor_the_curves(monkeypatch):
    curves = []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        cohort = clinic_study(rows=3000).cohort
        pipeline = XGBoost(rounds=40, max_depth=8).fit(cohort, 0, "cpu").export()
        curves.append(pipeline.partial_dependence(cohort.matrix, {0: np.arange(30.0, 90)})[0])
    assert np.array_equal(*curves)
