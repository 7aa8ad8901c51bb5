"""Ridge and lasso, held to the conditions that define their optimum."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from plurisk.core.errors import FitError, InputError
from plurisk.core.families.catalogue import FAMILIES
from plurisk.core.families.inner_folds import inner_folds
from plurisk.core.families.regression.hazards.cox import Cox
from plurisk.core.families.regression.lasso import Lasso
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.families.response import Response
from plurisk.core.limits import Limits
from tests.support.cohorts import OUTCOMES, clinic, clinic_study, study_of
from tests.support.families import estimates


def wide_cohort(rows, columns, strength):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("gene")
    frame = frame.assign(died=1 * (rng.random(rows) < expit(strength * (frame.gene0 - frame.gene1))))
    return study_of(frame, OUTCOMES["binary"]).cohort


@pytest.mark.parametrize("penalty", [0.01, 3, 30, 1000])
@pytest.mark.parametrize("kind", [*OUTCOMES, "wide"])
@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_the_gradient_of_the_loss_balances_the_penalty(name, kind, penalty):
    cohort = wide_cohort(60, 200, 2) if kind == "wide" else clinic_study(kind).cohort
    pipeline, target = FAMILIES[name](penalty=penalty).fit(cohort, 0, "cpu").export(), cohort.target
    unit = target.y.std() if kind == "continuous" else 1
    y = np.eye(3)[target.y.astype(int)] if kind == "multiclass" else target.y[:, None]
    residuals = target.censoring_weights[:, None] * (y - pipeline.predict(cohort.matrix)) / unit
    pull, weights = pipeline.encoder.encode(cohort.matrix).T @ residuals, pipeline.predictor.weights / unit

    np.testing.assert_allclose(residuals.sum(axis=0), 0, atol=2e-3)
    if name == "ridge":
        np.testing.assert_allclose(pull, penalty * weights, atol=1e-4)
    else:
        balanced = np.where(weights == 0, pull.clip(-penalty, penalty), penalty * np.sign(weights))
        np.testing.assert_allclose(pull, balanced, atol=2e-3)


@pytest.mark.parametrize("family", [Ridge, Lasso])
@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_a_vanishing_penalty_gives_the_logistic_coefficients_without_p_values(family, kind):
    cohort = clinic_study(kind).cohort
    inference = family(penalty=1e-6).fit(cohort, 0, "cpu").infer()
    plain = estimates(Logistic().fit(cohort, 0, "cpu").infer())[0]
    np.testing.assert_allclose(estimates(inference)[0], plain, rtol=1e-3, atol=1e-4)
    assert {(row.p_value, row.std_error, row.estimate.low) for row in inference.coefficients} == {(None,) * 3}


def test_the_cross_validated_lasso_finds_two_factors_among_a_thousand():
    rows = Lasso().fit(wide_cohort(200, 1000, 2), 0, "cpu").infer().coefficients
    ranked = sorted(rows, key=lambda row: -abs(row.estimate.value))
    assert {row.feature for row in ranked[:2]} == {"gene0", "gene1"}
    assert sum(row.estimate.value == 0 for row in rows) > 940


@pytest.mark.parametrize("family", [Ridge, Lasso])
def test_cross_validation_shrinks_pure_noise_away(family):
    cohort = wide_cohort(200, 40, 0)
    assert family().fit(cohort, 0, "cpu").predict(cohort.matrix).std() < 0.06


def test_inner_folds_keep_a_patients_rows_together():
    frame = clinic().assign(patient=np.arange(400) // 4)
    cohort = study_of(frame, OUTCOMES["binary"], features=["age"], patient_id="patient").cohort
    folds = inner_folds(cohort, Response.of(cohort.target), 0)
    assert (np.sum(folds, axis=0) == 1).all()
    assert all(not set(cohort.patients[rows]) & set(cohort.patients[~rows]) for rows in folds)


def test_two_patients_are_too_few_to_choose_a_penalty():
    cohort = clinic_study().cohort
    pair = cohort.take(np.array([cohort.target.y.argmin(), cohort.target.y.argmax()]))
    with pytest.raises(FitError, match="Set penalty"):
        Ridge().fit(pair, 0, "cpu")


@pytest.mark.parametrize("penalty", [0.01, 3, 30])
@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_the_gradient_of_each_causes_partial_likelihood_balances_the_penalty(name, penalty):
    from statsmodels.duration.hazard_regression import PHReg

    cohort = clinic_study("time_to_event").cohort
    pipeline = FAMILIES[name](penalty=penalty, likelihood="cox").fit(cohort, 0, "cpu").export()
    inputs, follow_up = pipeline.encoder.encode(cohort.matrix), cohort.target.follow_up
    for cause, weights in enumerate(pipeline.predictor.weights.T, 1):
        pull = PHReg(follow_up.time, inputs, follow_up.cause == cause, ties="efron").score(weights)
        lasso = np.where(weights == 0, pull.clip(-penalty, penalty), penalty * np.sign(weights))
        np.testing.assert_allclose(pull, penalty * weights if name == "ridge" else lasso, atol=1e-2)


@pytest.mark.parametrize("family", [Ridge, Lasso])
def test_a_vanishing_penalty_gives_coxs_hazard_ratios_and_curves(family):
    cohort, times = clinic_study("time_to_event").cohort, np.array([1.0, 3.0, 6.0])
    fit, plain = (one.fit(cohort, 0, "cpu") for one in (family(penalty=1e-6, likelihood="cox"), Cox()))
    np.testing.assert_allclose(estimates(fit.infer())[0], estimates(plain.infer())[0], rtol=1e-2, atol=1e-4)
    assert not fit.infer().intercepts
    curves = [one.export().curves(cohort.matrix[:20], times) for one in (fit, plain)]
    np.testing.assert_allclose(*curves, atol=1e-4)


def test_coxs_likelihood_is_refused_without_follow_up():
    with pytest.raises(InputError, match="needs a time_to_event outcome"):
        Ridge(likelihood="cox").check(clinic_study().design, Limits())
