import numpy as np
import pandas as pd
import pytest

from plurisk.core.evaluate.sample_size import SampleSizePlan, plan_sample_size
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.families.training import named_model
from plurisk.core.rashomon.results import Selection
from plurisk.core.studies.benchmark import benchmark_family
from plurisk.core.studies.missingness import missing_features
from plurisk.core.studies.results import Movement
from plurisk.core.values import Estimate, Notice
from plurisk.findings.subjects import ModelScores, Quantity
from plurisk.findings.verdict import verdict_finding
from tests.support.cohorts import FEATURES, OUTCOMES, clinic, study_of, table_of
from tests.support.truths import DIED


def around(value, reach):
    return Estimate.of(value, value - reach, value + reach)


@pytest.mark.parametrize(
    ("auc", "gain", "slope", "enough", "verdict"),
    [
        (0.56, 0.0, around(0.5, 0.9), True, "no_signal"),
        (0.75, 0.01, around(1, 0.2), True, "too_few_patients"),
        (0.75, 0.1, around(1, 0.3), False, "too_few_patients"),
        (0.75, 0.1, around(0.6, 0.1), True, "too_few_patients"),
        (0.75, 0.1, around(1, 0.3), True, "supported"),
        (0.75, 0.1, around(1, 0.1), False, "supported"),
    ],
)
def test_the_verdict_follows_its_rule(auc, gain, slope, enough, verdict):
    metrics = {"roc_auc": around(auc, 0.05), "calibration_slope": slope, "observed_expected": around(1, 0.1)}
    selection = Selection(
        candidates=80,
        metric="log_loss",
        corrected_score=around(0.6 - gain, 0.05),
        baseline=0.6,
        gain=around(gain, 0.03),
    )
    size = plan_sample_size(SampleSizePlan(parameters=24, r_squared=0.288, prevalence=0.174))
    finding = verdict_finding(
        ModelScores("best", "the best", metrics, selection=selection),
        ModelScores("consensus", "the consensus", metrics),
        size.model_copy(update={"patients": 700 if enough else 300, "enough": enough}),
        Quantity("risk", True),
        [Notice(code="repeated_patients", message="")],
    )
    assert finding.code == verdict
    assert "among 80 models" in finding.message
    assert finding.message.startswith("Unless several rows are of one patient") == (verdict != "no_signal")


@pytest.mark.parametrize(
    ("kind", "rows", "family", "knots"),
    [
        ("binary", 100, "ridge", set()),
        ("binary", 250, "logistic", set()),
        ("binary", 2000, "logistic", {4}),
        ("continuous", 180, "linear", {3}),
        ("time_to_event", 2000, "cox", {4}),
    ],
)
def test_the_benchmark_is_as_flexible_as_the_events_allow(kind, rows, family, knots):
    frame = clinic(rows)
    found = benchmark_family(study_of(frame, OUTCOMES[kind], features=FEATURES).design, table_of(frame))
    assert (found.family, set(found.splines.values())) == (family, knots)


def test_only_a_gap_that_follows_the_outcome_is_said_to():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1000, 30))).add_prefix("lab").mask(rng.random((1000, 30)) < 0.1)
    frame["died"] = died = 1 * (rng.random(1000) < 0.2)
    frame["lactate"] = np.where(rng.random(1000) < 0.6 - 0.3 * died, np.nan, rng.normal(size=1000))
    frame["age"] = np.where(np.arange(1000) < 3, np.nan, rng.normal(size=1000))
    prepared = study_of(frame, DIED)
    model = named_model(prepared, "logistic", Logistic().refit(prepared.cohort, 0, "cpu"))
    first, *others, last = missing_features(prepared, [model], 0)
    gaps = frame.lactate.isna()
    assert (first.feature, first.rows, first.predicts_outcome) == ("lactate", gaps.sum(), True)
    assert (first.outcome_when_missing, first.outcome_when_present) == pytest.approx(
        (died[gaps].mean(), died[~gaps].mean())
    )
    assert {(one.predicts_outcome, *one.handling) for one in others} == {(False, "imputed")}
    assert (last.feature, last.predicts_outcome) == ("age", None)


def test_movement_is_the_mean_gap_within_pairs():
    first, second = np.array([[[0.1, 0.5], [0.3, 0.5]], [[0.3, 0.6], [0.3, 0.4]]])[..., None]
    moved = Movement.of(first, second, 0, threshold=0.2)
    assert (moved.prediction.mean, moved.decisions) == pytest.approx((0.1, 0.25))
