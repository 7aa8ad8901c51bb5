import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint

from plurisk.core.errors import InputError
from plurisk.core.evaluate.appraisal import appraise
from plurisk.core.metrics import resampling
from plurisk.core.metrics.scoring import METRICS, check_metric, higher_is_better, metrics_of, score
from plurisk.core.metrics.target import Target
from tests.support.families import estimate_metrics

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def binary(rows=600, seed=0):
    """Risks are rounded, so that many tie, some with a threshold."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return 1.0 * (rng.random(rows) < expit(x - 1)), expit(1.4 * x - 0.7).round(2).clip(0.01, 0.99)


def estimates(target, predictions, patients=None):
    patients = np.arange(len(target)) if patients is None else patients
    return estimate_metrics(target, predictions.reshape(len(target), -1), patients, 0)


def values(target, predictions):
    return {name: estimate.value for name, estimate in estimates(target, predictions).items()}


def width(estimate):
    return estimate.high - estimate.low


def test_binary_metrics_match_scikit_learn_and_statsmodels():
    y, risk = binary()
    family = sm.families.Binomial()
    expected = {
        "roc_auc": sk.roc_auc_score(y, risk),
        "brier": sk.brier_score_loss(y, risk),
        "log_loss": sk.log_loss(y, risk),
        "accuracy": sk.accuracy_score(y, risk >= 0.5),
        "calibration_slope": sm.GLM(y, sm.add_constant(logit(risk)), family).fit().params[1],
        "calibration_intercept": sm.GLM(y, np.ones(len(y)), family, offset=logit(risk)).fit().params[0],
        "observed_expected": y.sum() / risk.sum(),
        "scaled_brier": sk.r2_score(y, risk),
    }
    assert values(Target("binary", y), risk) == pytest.approx(expected, abs=1e-7)
    for metric in METRICS["binary"]:
        assert score(metric, Target("binary", y), risk[:, None]) == pytest.approx(expected[metric], abs=1e-12)


def test_multiclass_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([1, 2, 3], 400)
    y = rng.multinomial(1, probabilities).argmax(axis=1)
    assert values(Target("multiclass", 1.0 * y, ("a", "b", "c")), probabilities) == pytest.approx(
        {
            "roc_auc": sk.roc_auc_score(y, probabilities, multi_class="ovr"),
            "brier": sk.brier_score_loss(y, probabilities),
            "log_loss": sk.log_loss(y, probabilities),
            "accuracy": sk.accuracy_score(y, probabilities.argmax(axis=1)),
            "scaled_brier": sk.r2_score(np.eye(3)[y], probabilities, multioutput="variance_weighted"),
        }
    )


def test_continuous_metrics_match_scikit_learn_far_from_zero():
    rng = np.random.default_rng(0)
    predicted = rng.normal(size=300)
    y = 0.7 * predicted + rng.normal(0.3, size=300)
    assert values(Target("continuous", y + 1e8), predicted + 1e8) == pytest.approx(
        {
            "rmse": sk.root_mean_squared_error(y, predicted),
            "mae": sk.mean_absolute_error(y, predicted),
            "r_squared": sk.r2_score(y, predicted),
            "calibration_slope": np.polyfit(predicted, y, 1)[0],
            "calibration_intercept": (y - predicted).mean(),
        }
    )


def test_a_metric_must_fit_the_outcome():
    with pytest.raises(InputError, match="These do: 'rmse'") as caught:
        check_metric("roc_auc", Target("continuous", np.ones(2)))
    assert caught.value.pointer == "/metric"
    assert [metrics_of(Target(kind, np.ones(2)))[0] for kind in ("binary", "continuous")] == [
        "roc_auc",
        "rmse",
    ]
    assert [m for m in METRICS["time_to_event"] if higher_is_better(m)] == ["roc_auc", "concordance"]


def test_intervals_agree_with_the_sandwich_and_with_wilson():
    y, risk = binary(2000)
    found = estimates(Target("binary", y), risk)
    fit = sm.GLM(y, sm.add_constant(logit(risk)), sm.families.Binomial()).fit(cov_type="HC0")
    assert width(found["calibration_slope"]) == pytest.approx(2 * 1.96 * fit.bse[1], rel=0.1)
    low, high = proportion_confint(((risk >= 0.5) == y).sum(), len(y), method="wilson")
    assert width(found["accuracy"]) == pytest.approx(high - low, rel=0.1)


def test_copies_of_a_patient_do_not_narrow_the_intervals():
    y, risk = binary()
    once = estimates(Target("binary", y), risk)
    copied = estimates(Target("binary", y.repeat(4)), risk.repeat(4), np.arange(len(y)).repeat(4))
    for name, estimate in once.items():
        assert dict(copied[name]) == pytest.approx(dict(estimate))


def test_blocks_of_samples_do_not_change_the_result(monkeypatch):
    y, risk = binary()
    whole = estimates(Target("binary", y), risk)
    monkeypatch.setattr(resampling, "_BLOCK_CELLS", 1)
    for name, estimate in estimates(Target("binary", y), risk).items():
        assert dict(estimate) == pytest.approx(dict(whole[name]))


def test_what_the_data_do_not_define_is_null():
    y = np.arange(40.0) % 2
    constant = values(Target("binary", y), np.full(40, 0.3))
    assert (constant["roc_auc"], constant["calibration_slope"]) == (0.5, None)
    assert constant["calibration_intercept"] == pytest.approx(-logit(0.3))
    no_events = values(Target("binary", 0 * y), np.linspace(0, 1, 40))
    assert (no_events["roc_auc"], no_events["observed_expected"]) == (None, 0)


def test_a_perfect_score_on_few_patients_keeps_a_wide_interval():
    y = np.arange(20.0) % 2
    found = estimates(Target("binary", y), y)
    assert found["roc_auc"].low == pytest.approx(proportion_confint(10, 10, method="wilson")[0])
    assert (found["roc_auc"].high, found["calibration_slope"].value, found["brier"].value) == (1, None, 0)


@pytest.mark.parametrize("offset", [-14, 14])
def test_calibration_is_fitted_however_wrong_the_risks(offset):
    y, risk = binary()
    near, far = (values(Target("binary", y), expit(logit(risk) + shift)) for shift in (0, offset))
    assert far["calibration_intercept"] == pytest.approx(near["calibration_intercept"] - offset, abs=1e-5)
    assert far["calibration_slope"] == pytest.approx(near["calibration_slope"], abs=1e-5)


def test_thresholds_and_curves_match_plain_counting():
    y, risk = binary()
    found = appraise(Target("binary", y), risk[:, None], np.arange(len(y)), [0.3, 0.125, 0.3], 0)
    assert [entry.threshold for entry in found.thresholds] == [0.125, 0.3]
    for entry in found.thresholds:
        tn, fp, fn, tp = sk.confusion_matrix(y, risk >= entry.threshold).ravel()
        odds = entry.threshold / (1 - entry.threshold)
        assert {name: e.value for name, e in entry if name != "threshold"} == pytest.approx(
            {
                "sensitivity": tp / (tp + fn),
                "specificity": tn / (tn + fp),
                "positive_predictive_value": tp / (tp + fp),
                "negative_predictive_value": tn / (tn + fn),
                "alert_rate": (tp + fp) / len(y),
                "net_benefit": (tp - odds * fp) / len(y),
            }
        )
        (point,) = [point for point in found.net_benefit if point.threshold == entry.threshold]
        assert point.model == entry.net_benefit
        assert point.treat_all.value == pytest.approx(y.mean() - odds * (1 - y.mean()))

    ordered, start = np.argsort(risk), 0
    for point in found.calibration.curve:
        rows, start = ordered[start : start + point.rows], start + point.rows
        assert (point.predicted, point.observed.value) == pytest.approx((risk[rows].mean(), y[rows].mean()))
    assert (start, len(found.calibration.curve)) == (len(y), 10)
    area = sk.auc([p.specificity for p in found.roc_curve], [p.sensitivity for p in found.roc_curve])
    assert area == pytest.approx(found.metrics["roc_auc"].value, abs=0.002)


def test_one_case_or_one_patient_gives_no_interval():
    one_case = estimates(Target("binary", 1.0 * (np.arange(50) == 40)), np.linspace(0.1, 0.9, 50))
    assert dict(one_case["roc_auc"]) == {"value": pytest.approx(40 / 49), "low": None, "high": None}
    alone = appraise(Target("binary", np.ones(1)), np.full((1, 1), 0.3), np.zeros(1, dtype=int), None, 0)
    assert dict(alone.metrics["brier"]) == {"value": pytest.approx(0.49), "low": None, "high": None}
