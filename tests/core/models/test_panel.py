"""Merged pipelines and swept trees are held to each pipeline on its own, one row at a time."""

import numpy as np
import pytest

from plurisk.core.families.recipe import refit_all, resampled
from plurisk.core.models.average import Average
from plurisk.core.models.panel import Panel
from tests.support.cohorts import OUTCOMES, clinic_study
from tests.support.families import quick


@pytest.mark.parametrize("kind", OUTCOMES)
def test_a_panel_gives_each_function_its_own_answer_for_few_rows_or_many(kind):
    cohort = clinic_study(kind).cohort
    families = [
        *map(quick, ("ridge", "gam", "xgboost", "random_forest", "neural_network", "projection_pursuit")),
        quick("neural_network", hidden_layers=2, activation="tanh"),
        quick("xgboost", reduce={"method": "pca", "components": 2}),
    ]
    own = [*refit_all((resampled(cohort, family, seed) for seed in range(2) for family in families), "cpu")]
    panel = Panel([Average(tuple(own[:5])), *own])
    assert len(panel.pipelines) == len(own)
    matrix = clinic_study(kind, seed=1).cohort.matrix[:300].copy()
    matrix[np.random.default_rng(0).random(matrix.shape) < 0.2] = np.nan
    alone = np.array([np.concatenate([one.predict(row[None]) for row in matrix]) for one in own])
    expected = np.concatenate([alone[:5].mean(axis=0, keepdims=True), alone])
    for rows in (1, 63, 300):
        np.testing.assert_allclose(panel.predict(matrix[:rows]), expected[:, :rows], rtol=1e-9, atol=1e-12)
