"""Logistic and linear regression, against statsmodels and resampling."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from plurisk.core.errors import FitError, InputError
from plurisk.core.families.catalogue import FAMILIES, check_family
from plurisk.core.families.regression.linear import LeastSquares
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.limits import Limits
from tests.support.cohorts import OUTCOMES, clinic, clinic_study, study_as_sent, study_of
from tests.support.families import estimates, usual_outcome

COLUMNS = ["age", "Na [mmol/L]", "smoker", "ward"]
FRAME = clinic(600).dropna().reset_index(drop=True).assign(patient=lambda rows: rows.index // 3)
DESIGN = sm.add_constant(pd.get_dummies(FRAME[COLUMNS], drop_first=True, dtype=float))


def fitted(family, kind, frame=FRAME, features=COLUMNS, **question):
    return family.fit(study_as_sent(frame, OUTCOMES[kind], features=features, **question).cohort, 0, "cpu")


def assert_same_table(inference, reference):
    np.testing.assert_allclose(estimates(inference), [reference.params, reference.bse], rtol=1e-6)
    rows = inference.coefficients
    np.testing.assert_allclose([row.p_value for row in rows], reference.pvalues[1:], rtol=1e-4)
    bounds = [[row.estimate.low, row.estimate.high] for row in rows]
    np.testing.assert_allclose(bounds, reference.conf_int()[1:], rtol=1e-5)


def test_logistic_regression_gives_odds_ratios_in_the_columns_own_units_and_names():
    inference, reference = fitted(Logistic(), "binary").infer(), sm.Logit(FRAME.died, DESIGN).fit(disp=0)
    assert_same_table(inference, reference)
    assert [(row.feature, row.level) for row in inference.coefficients] == [
        *[(name, None) for name in COLUMNS[:3]],
        *[("ward", level) for level in ("cardiac", "medical", "surgical")],
    ]
    ratios = [[row.ratio.low, row.ratio.high] for row in inference.coefficients]
    np.testing.assert_allclose(ratios, np.exp(reference.conf_int()[1:]), rtol=1e-6)
    fit = inference.fit_statistics
    assert (fit.log_likelihood, fit.aic) == pytest.approx((reference.llf, reference.aic))
    assert fit.likelihood_ratio_test.p_value == pytest.approx(reference.llr_pvalue, rel=1e-5, abs=0)


def test_multinomial_regression_compares_each_class_with_the_first():
    inference = fitted(Logistic(), "multiclass").infer()
    reference = sm.MNLogit(FRAME.stage, DESIGN).fit(disp=0)
    assert inference.reference_class == "I"
    for k, name in enumerate(["II", "III"]):
        rows = [row for row in [*inference.intercepts, *inference.coefficients] if row.class_ == name]
        np.testing.assert_allclose([row.estimate.value for row in rows], reference.params[k], rtol=1e-6)
        np.testing.assert_allclose([row.std_error for row in rows], reference.bse[k], rtol=1e-6)


def test_least_squares_uses_students_t():
    inference, reference = fitted(LeastSquares(), "continuous").infer(), sm.OLS(FRAME.stay, DESIGN).fit()
    assert_same_table(inference, reference)
    fit = inference.fit_statistics
    assert (fit.r_squared, fit.log_likelihood) == pytest.approx((reference.rsquared, reference.llf))
    assert inference.coefficients[0].ratio is None


def test_repeated_patients_get_clustered_errors():
    linear = fitted(LeastSquares(), "continuous", patient_id="patient").infer()
    clusters = {"groups": FRAME.patient}
    assert_same_table(
        linear, sm.OLS(FRAME.stay, DESIGN).fit(cov_type="cluster", cov_kwds=clusters, use_t=True)
    )
    logistic = fitted(Logistic(), "binary", patient_id="patient").infer()
    clusters["use_correction"] = False
    assert_same_table(
        logistic, sm.Logit(FRAME.died, DESIGN).fit(disp=0, cov_type="cluster", cov_kwds=clusters)
    )
    assert (logistic.standard_errors, logistic.fit_statistics.likelihood_ratio_test) == ("robust", None)


def test_errors_at_a_horizon_allow_for_the_estimated_weights():
    """The infinitesimal jackknife, by refitting with each row counted a little more, weights included."""
    frame = clinic(150).assign(years=lambda rows: rows.years.round(1))
    cohort = study_of(frame, OUTCOMES["time_to_event"] | {"horizon": 6}, features=["age", "smoker"]).cohort
    design, target = sm.add_constant(cohort.matrix), cohort.target

    def refit(counts):
        weights = target.follow_up.censoring_weights(counts)
        return sm.GLM(target.y, design, sm.families.Binomial(), freq_weights=weights).fit(tol=1e-13).params

    centre = refit(np.ones(150))
    influence = np.array([refit(1 + 1e-5 * row) - centre for row in np.eye(150)]) / 1e-5
    values, errors = estimates(Logistic().fit(cohort, 0, "cpu").infer())
    np.testing.assert_allclose(values, centre, rtol=1e-6)
    np.testing.assert_allclose(errors, np.linalg.norm(influence, axis=0), rtol=1e-4)


@pytest.mark.parametrize("name", ["logistic", "linear", "cox"])
def test_an_aliased_column_is_named_and_changes_no_other_estimate(name):
    frame = FRAME.assign(months=12 * FRAME.age + 6, medical=1 * (FRAME.ward == "medical"))
    plain = fitted(FAMILIES[name](), usual_outcome(name))
    fit = fitted(FAMILIES[name](), usual_outcome(name), frame, [*COLUMNS, "months", "medical"])
    assert [(notice.code, notice.columns) for notice in fit.warnings] == [
        ("aliased_column", ["months", "medical"])
    ]
    np.testing.assert_allclose(estimates(fit.infer()), estimates(plain.infer()), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "kind", "leak"),
    [
        ("logistic", "binary", FRAME.died),
        ("logistic", "binary", FRAME.died * 10 + FRAME.noise),
        ("logistic", "binary", np.where((FRAME.index < 9) & (FRAME.died == 0), "rare", "usual")),
        ("logistic", "multiclass", 1 * (FRAME.stage == "II")),
        ("cox", "time_to_event", 1 * ((FRAME.index < 40) & (FRAME.status != 1))),
        ("cox", "time_to_event", -FRAME.years),
    ],
)
def test_separation_names_the_column_and_gives_finite_estimates(name, kind, leak):
    fit = fitted(FAMILIES[name](), kind, FRAME.assign(leak=leak), [*COLUMNS, "leak"])
    assert (fit.warnings[0].code, fit.warnings[0].columns) == ("separation", ["leak"])
    inference = fit.infer()
    assert np.abs(estimates(inference)).max() < 100
    assert all((row.p_value is None) == (row.feature == "leak") for row in inference.coefficients)


def test_a_rare_level_without_events_leaves_the_other_estimates_nearly_alone():
    rare = (FRAME.index < 9) & (FRAME.died == 0)
    with_it = fitted(Logistic(), "binary", FRAME.assign(rare=1 * rare), [*COLUMNS, "rare"]).infer()
    values, errors = estimates(fitted(Logistic(), "binary", FRAME[~rare]).infer())
    assert (np.abs(estimates(with_it)[0, :-1] - values) < 0.1 * errors).all()


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_a_column_only_rescales_its_coefficient(unit):
    plain = estimates(fitted(Logistic(), "binary").infer())
    scaled = estimates(fitted(Logistic(), "binary", FRAME.assign(age=FRAME.age * unit)).infer())
    scaled[:, 1] *= unit
    np.testing.assert_allclose(scaled, plain, rtol=1e-7)


def test_numbers_that_cannot_be_scaled_fail_with_their_name():
    with pytest.raises(FitError, match="'age' are too large or too small"):
        fitted(Logistic(), "binary", FRAME.assign(age=FRAME.age * 1e-200))


def test_more_columns_than_rows_are_refused_with_what_to_use_instead():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 50))).add_prefix("gene")
    design = study_of(wide.assign(died=[0, 1] * 20), OUTCOMES["binary"]).design
    with pytest.raises(InputError, match=r"50 columns from 32 training rows\. Use lasso"):
        check_family(Logistic(), design, Limits(), "/model")
    check_family(Logistic(reduce={"method": "pca", "components": 3}), design, Limits(), "/model")


def test_more_dummies_than_rows_fail_with_a_reason():
    cohort = clinic_study(rows=30, features=["age", "noise"], categorical=["age", "noise"]).cohort
    with pytest.raises(FitError, match="columns from 30 training rows"):
        Logistic().fit(cohort, 0, "cpu")
