"""An average and a recalibration answer all that a pipeline does, and are held to brute force."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from plurisk.core.explain.kernels.walks import draw_ranks, walker
from plurisk.core.families.recipe import AverageRecipe, FixedRecipe, cross_validate, refit_all, resampled
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.families.training import named_model
from plurisk.core.models import archive
from plurisk.core.models.average import Average
from plurisk.core.models.bootstrap_spread import BootstrapSpread
from plurisk.core.models.function import predict_each
from plurisk.core.models.model import Model
from plurisk.core.models.recalibrated import Recalibrated
from plurisk.core.models.survival import survival_curves
from tests.support.cohorts import clinic_study
from tests.support.scenes import clinic_model

MATRIX = clinic_study().cohort.matrix[:40]


@pytest.fixture(scope="module", params=["average", "recalibrated", "nested"])
def compound(request):
    """A function, and the same by its definition."""
    trees, line = clinic_model("xgboost", rounds=20).model.pipeline, clinic_model("logistic").model.pipeline

    def mean(matrix):
        return (trees.predict(matrix) + line.predict(matrix)) / 2

    def mended(matrix):
        return expit(-0.5 + 1.3 * logit(mean(matrix)))

    average = Average((trees, line))
    recalibrated = Recalibrated(average, -0.5, 1.3, of_risk=True)
    return {
        "average": (average, mean),
        "recalibrated": (recalibrated, mended),
        "nested": (Average((line, recalibrated)), lambda matrix: (line.predict(matrix) + mended(matrix)) / 2),
    }[request.param]


def test_every_way_to_predict_gives_the_definition(compound):
    function, defined = compound
    model = replace(clinic_model("logistic").model, pipeline=function)
    stored = archive.load(archive.dump(model), Model).pipeline
    ways = function.predict(MATRIX), function.predict_block(MATRIX), *predict_each([function, stored], MATRIX)
    for outputs in ways:
        np.testing.assert_allclose(outputs, defined(MATRIX), atol=1e-12)


def test_changed_values_and_their_means_match_brute_force(compound):
    function, defined = compound
    grids = {0: np.array([35.0, 60, np.nan]), 3: np.array([0.0, 2])}
    varied = function.vary(MATRIX, {j: grid[:, None] for j, grid in grids.items()})
    means = function.partial_dependence(MATRIX, grids)
    for j, grid in grids.items():
        brute = np.array([defined(np.where(np.arange(6) == j, value, MATRIX)) for value in grid])
        np.testing.assert_allclose(varied[j], brute, atol=1e-6)
        np.testing.assert_allclose(means[j], brute.mean(axis=1), atol=1e-6)


def test_walks_match_brute_force(compound):
    function, defined = compound
    background, patient, ranks = MATRIX[:3], MATRIX[5], draw_ranks(np.random.default_rng(0), 3, 6)
    mixed = np.where(ranks[:, :, None] < np.arange(7)[:, None], patient, background[:, None, None])
    walked = walker(function, background)(patient, ranks)
    np.testing.assert_allclose(walked.reshape(-1, 1), defined(mixed.reshape(-1, 6)), atol=1e-6)


def test_an_average_of_cox_models_has_curves_through_its_risk():
    cohort = (prepared := clinic_study("time_to_event")).cohort
    members = (Ridge(penalty=penalty, likelihood="cox") for penalty in (1, 300))
    average = AverageRecipe(tuple(members)).refit(cohort, 0, "cpu")
    model = named_model(prepared, "average", average)
    at_horizon = [curve.risk[0] for curve in survival_curves(average, cohort.matrix[:9], [3], model.gaps)]
    np.testing.assert_allclose(at_horizon, model.predict(cohort.matrix[:9])[:, 0], atol=1e-8)
    assert Average((*average.members, Ridge(penalty=1).refit(cohort, 0, "cpu"))).curve_span is None


def test_a_model_that_learned_nothing_here_is_the_same_in_every_fold():
    prepared, model = clinic_study(), clinic_model("logistic").model
    validation = cross_validate(prepared, FixedRecipe(model.pipeline, model.gaps), 0, "cpu")
    np.testing.assert_allclose(validation.predictions, model.predict(prepared.cohort.matrix))


def test_the_bootstrap_interval_of_one_logistic_regression_is_near_walds():
    import statsmodels.api as sm

    cohort = clinic_study(rows=1500, features=["age", "smoker"]).cohort
    refits = tuple(refit_all((resampled(cohort, Logistic(), seed) for seed in range(200)), "cpu"))
    spread = BootstrapSpread(refits, np.zeros(200, dtype=int), 0, of_risk=True)
    ours = spread.interval(Logistic().refit(cohort, 0, "cpu"), cohort.matrix[:50])
    fitted = sm.GLM(cohort.target.y, sm.add_constant(cohort.matrix), sm.families.Binomial()).fit()
    wald = fitted.get_prediction().conf_int()[:50]
    assert np.diff(ours).mean() == pytest.approx(np.diff(wald).mean(), rel=0.2)
    np.testing.assert_allclose(ours, wald, atol=0.02)
