import numpy as np
import pytest

from tests.support.cohorts import clinic
from tests.support.scenes import clinic_model, explain, formula_scene, scene_of


def test_a_linear_models_signs_and_sizes_are_recovered():
    x, beta = np.random.default_rng(0).normal(size=(30, 2000)), np.r_[3, -2, 1.5, -1, np.zeros(26)]
    scene = formula_scene({f"x{j}": own for j, own in enumerate(x)}, m=lambda *own: beta @ np.array(own))
    rows = [dict.fromkeys(scene.names, value) for value in (2, -2)]
    entry = explain(scene, "lime", rows=rows, terms=4).models[0]
    # A standard normal's mean in its top quartile, less its mean in the other three.
    gap = 1.2711 * 4 / 3
    for row, side in zip(entry.rows, (1, -1), strict=True):
        assert [own.feature for own in row.contributions] == ["x0", "x1", "x2", "x3"]
        np.testing.assert_allclose(
            [c.contribution.value for c in row.contributions], side * gap * beta[:4], rtol=0.08
        )
        assert (row.stability, row.value) == (1, pytest.approx(2 * side * beta.sum()))
        assert row.fit == pytest.approx(gap**2 * 3 / 16, abs=0.04)
    assert [f.direction for f in entry.features[:4]] == ["increasing", "decreasing"] * 2
    assert explain(scene, "lime", rows=rows[:1]).models[0].rows[0].stability < 0.7


def test_a_function_of_the_bins_is_fitted_exactly_with_missing_as_a_bin():
    rng = np.random.default_rng(1)
    columns = {
        "a": np.where(rng.random(500) < 0.3, np.nan, rng.normal(size=500)),
        "b": rng.integers(0, 2, 500),
    }
    scene = formula_scene(columns, m=lambda a, b: 1 + 5 * np.isnan(a) - 2 * b)
    (row,) = explain(scene, "lime", rows=[{"a": None, "b": 1}]).models[0].rows
    found = {own.condition: own.contribution.value for own in row.contributions}
    assert found == pytest.approx({"a is missing": 5, "b = 1": -2})
    assert (row.baseline, row.fit) == pytest.approx((1, 1))


def test_intervals_cover_the_effect_over_seeds():
    columns, covered = {"a": np.arange(400) % 2, "b": np.arange(400.0)}, []
    for seed in range(100):
        scene = formula_scene(columns, seed=seed, m=lambda a, b: 1000 * a + b)
        (row,) = explain(scene, "lime", rows=[{"a": 1, "b": 0}], samples=500, repeats=2).models[0].rows
        covered.append(
            row.contributions[0].contribution.low <= 1000 <= row.contributions[0].contribution.high
        )
    assert 0.89 <= np.mean(covered) <= 0.99


def test_conditions_speak_of_the_columns_as_typed_and_a_drawn_gap_has_none():
    frame = clinic()
    scene = scene_of(frame, m=clinic_model("logistic"))
    row = {"age": None, "Na [mmol/L]": 160, "smoker": 0, "ward": "<65", "age<65": "no", "noise": 0.3}
    result = explain(scene, "lime", rows=[row])
    low, high = np.quantile(frame.noise, [0.5, 0.75], method="nearest")
    sodium = np.nanquantile(frame["Na [mmol/L]"], 0.75, method="nearest")
    assert {own.condition for own in result.models[0].rows[0].contributions} == {
        f"Na [mmol/L] > {sodium:g}",
        "smoker = 0",
        "ward = <65",
        "age<65 = no",
        f"{low} < noise <= {high}",
    }
    assert {notice.code: notice.columns for notice in result.warnings} == {
        "out_of_range": ["Na [mmol/L]"],
        "missing_value": ["age"],
    }


def test_a_bin_that_the_cohort_leaves_empty_is_named():
    scene = formula_scene({"a": np.arange(90) % 3, "b": np.arange(90.0)}, m=lambda a, b: a + b)
    warnings = explain(scene, "lime", rows=[{"a": 1.5, "b": 4}]).warnings
    assert [(notice.code, notice.columns) for notice in warnings] == [("rare_bin", ["a"])]


def test_a_constant_model_has_no_contributions():
    scene = formula_scene({"a": np.arange(50) % 9}, m=lambda a: 0 * a + 7)
    (row,) = explain(scene, "lime", rows=[{"a": 1}]).models[0].rows
    assert (row.contributions, row.fit, row.baseline) == ([], None, pytest.approx(7))
