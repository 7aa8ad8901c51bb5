import numpy as np
import pandas as pd
import pytest

from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.shuffling import Shuffling
from plurisk.core.sample_cohorts import simulate
from tests.support.cohorts import OUTCOMES, clinic, clinic_study, table_of
from tests.support.scenes import (
    by_name,
    clinic_model,
    explain,
    fit,
    formula_scene,
    importances,
    scene_of,
    settled,
)

DISEASE = {"type": "binary", "column": "disease"}


@pytest.mark.parametrize(
    ("kind", "loss"),
    [
        ("binary", "log_loss"),
        ("multiclass", "brier"),
        ("continuous", "squared_error"),
        ("time_to_event", "brier"),
    ],
)
def test_the_importance_is_the_loss_increase_of_each_folds_own_predictor(kind, loss):
    trained, target = clinic_model("xgboost", kind, rounds=30), clinic_study(kind).cohort.target
    scene, validation = scene_of(clinic(), m=trained), trained.validation
    method = settled(scene, "permutation", loss=loss, repeats=2)
    (block,) = Shuffling.of(method, scene, "m", 1).blocks()
    place = {row.tobytes(): i for i, row in enumerate(scene.matrix)}
    rows = np.array([place[row.tobytes()] for row in block.matrix])
    k = method.output(scene)
    y = target.y == k if kind == "multiclass" else target.y

    def mean_loss(matrix):
        p = np.choose(validation.fold, [pipeline.predict(matrix)[:, k] for pipeline in validation.pipelines])
        losses = -np.log(np.where(y, p, 1 - p)) if loss == "log_loss" else (p - y) ** 2
        return np.average(losses, weights=target.censoring_weights)

    entry = method.explain(scene, "m").entry
    assert entry.loss == pytest.approx(mean_loss(scene.matrix))
    for j, feature in enumerate(entry.features):
        losses = []
        for donors in block.donors:
            shuffled = scene.matrix.copy()
            shuffled[rows, j] = scene.matrix[rows[donors], j]
            losses.append(mean_loss(shuffled))
        assert feature.importance.value == pytest.approx(np.mean(losses) - entry.loss, abs=1e-12)


@pytest.mark.parametrize("copies", [1, 4])
def test_intervals_cover_the_populations_importance_even_if_patients_repeat(copies):
    """For y = f + noise and f = 2a + ..., shuffling a adds 2 · 2² · Var a."""
    covered = []
    for seed in range(150):
        a, b, noise = np.random.default_rng(seed).uniform(-1, 1, size=(3, 150)).repeat(copies, axis=1)
        scene = formula_scene({"a": a, "b": b}, 2 * a + b + noise, seed, m=lambda a, b: 2 * a + b)
        scene.once("patients", lambda: np.arange(150).repeat(copies))
        estimate = explain(scene, "permutation", features=["a"]).models[0].features[0].importance
        covered.append(estimate.low <= 8 / 3 <= estimate.high)
    assert 0.91 <= np.mean(covered) <= 0.99


def test_copying_every_patients_row_does_not_narrow_the_interval():
    frame = pd.DataFrame(simulate(300)).assign(patient=np.arange(300))
    widths = []
    for own in (frame, pd.concat([frame] * 9, ignore_index=True)):
        scene = scene_of(own, m=fit(own, DISEASE, "logistic", patient_id="patient", folds=2))
        estimate = explain(scene, "permutation", repeats=30).models[0].features[0].importance
        widths.append(estimate.high - estimate.low)
    assert widths[1] == pytest.approx(widths[0], rel=0.15)


def test_a_group_is_shuffled_as_one_in_every_block(monkeypatch):
    monkeypatch.setattr("plurisk.core.explain.shuffling._BLOCK_ROWS", 600)
    rng = np.random.default_rng(0)
    a, c = rng.normal(size=(2, 5000))
    scene = formula_scene({"a": a, "b": a, "c": c}, y=c, m=lambda a, b, c: a - b + c)
    entry = explain(scene, "permutation", groups={"twins": ["a", "B"]}).models[0]
    c, twins = entry.features
    assert (twins.name, twins.columns, twins.relevant) == ("twins", ["a", "b"], False)
    assert twins.importance.value == pytest.approx(0, abs=1e-12)
    assert c.importance.low < 2 < c.importance.high < 2.15
    alone = importances(explain(scene, "permutation").models[0])
    assert alone == pytest.approx({"a": 2, "b": 2, "c": 2}, abs=0.1)


def test_noise_that_trees_memorised_is_not_relevant():
    frame = pd.DataFrame(simulate(500, irrelevant=10))
    trained = fit(frame, DISEASE, {"family": "xgboost", "rounds": 60, "eta": 0.2, "max_depth": 6})
    honest = explain(scene_of(frame, m=trained), "permutation").models[0]
    seen = explain(ExplanationContext({"m": trained.model}, table_of(frame), None, 0), "permutation").models[
        0
    ]
    assert [f.name for f in honest.features if f.relevant] == ["x1", "x2", "x3"]
    assert [f.direction for f in honest.features[:3]] == ["increasing", "decreasing", "increasing"]
    assert sum(f.relevant for f in seen.features[3:]) >= 8


def test_a_second_cohort_is_judged_by_the_final_model_where_it_has_an_outcome():
    model, frame = clinic_model("logistic").model, clinic(seed=5).astype({"died": float})
    frame.loc[:9, "died"] = np.nan
    scene = ExplanationContext({"m": model}, table_of(frame), None, 0)
    result = explain(scene, "permutation")
    brier = np.mean((model.pipeline.predict(scene.matrix)[10:, 0] - frame.died[10:]) ** 2)
    assert (result.models[0].rows_used, result.models[0].loss) == (390, pytest.approx(brier))
    assert [notice.code for notice in result.warnings] == ["missing_outcome"]


def test_subsets_find_ten_factors_among_500_in_fewer_passes_than_one_for_each():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 500)).round(2)
    real = rng.choice(500, 10, replace=False)
    frame = pd.DataFrame(x).add_prefix("x")
    frame["disease"] = 1 * (x[:, real] @ np.resize([0.8, -0.8], 10) + rng.logistic(size=len(x)) > 0)
    scene = scene_of(frame, m=fit(frame, DISEASE, {"family": "ridge", "penalty": 100}, folds=3))
    entry = explain(scene, "subset_permutation").models[0]
    top = sorted(entry.features, key=lambda feature: -feature.importance.value)[:15]
    assert len({f.name for f in top if f.relevant} & {f"x{j}" for j in real}) >= 9
    assert entry.evaluations < 500
    # A survivor's interval is the one that plain permutation gives it.
    plain = explain(scene, "permutation", features=[top[0].name], repeats=5).models[0].features[0]
    assert plain == top[0]
    assert sum(f.importance.low is not None for f in entry.features) <= 20
    few = explain(scene, "subset_permutation", survivors=3, subsets=60)
    assert [notice.code for notice in few.warnings] == ["too_few_survivors"]


def test_with_few_features_all_survive():
    scene = scene_of(clinic(), m=clinic_model("logistic"))
    subsets, plain = explain(scene, "subset_permutation"), explain(scene, "permutation", repeats=5)
    assert by_name(subsets.models[0]) == by_name(plain.models[0])


def test_a_constant_column_changes_nothing():
    frame, results = clinic().assign(site=1), []
    for names in (["age", "smoker"], ["age", "site", "smoker"]):
        trained = fit(frame, OUTCOMES["binary"], "logistic", features=names, folds=2)
        results.append(explain(scene_of(frame, m=trained), "permutation"))
    assert results[0] == results[1]


def test_more_survive_for_as_long_as_all_are_relevant():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 60)).round(3)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x[:, :30].sum(axis=1) + rng.normal(size=1500))
    scene = scene_of(
        frame, m=fit(frame, {"type": "continuous", "column": "y"}, {"family": "linear"}, folds=2)
    )
    explained = explain(scene, "subset_permutation", subsets=200)
    assert {f.name for f in explained.models[0].features if f.relevant} >= {f"x{j}" for j in range(30)}
    assert explained.warnings == []
