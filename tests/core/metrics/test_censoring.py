import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from plurisk.core.evaluate.appraisal import appraise, metric_statistics
from plurisk.core.metrics.resampling import Samples
from plurisk.core.metrics.target import FollowUp, Target
from tests.support.cohorts import data_file
from tests.support.families import estimate_metrics

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROWS = st.lists(st.tuples(st.integers(1, 7), st.integers(0, 2), st.integers(1, 5)), min_size=8, max_size=30)
HORIZON = 4


def target_of(time, cause, horizon):
    return Target.of_follow_up(FollowUp(np.asarray(time, dtype=float), np.asarray(cause), horizon))


def metrics_of(target, risk):
    return estimate_metrics(target, np.asarray(risk)[:, None], np.arange(len(target)), 0)


def uncensored_before(t, time, cause):
    """Kaplan-Meier, with events leaving before the censorings at their time."""
    lost = [((time == u) & (cause == 0)).sum() for u in range(t)]
    return np.prod([1 - n / (n + (time > u).sum()) for u, n in enumerate(lost) if n])


def pair_by_pair(time, cause, risk, horizon=None):
    concordant = total = 0
    for i in np.flatnonzero((cause == 1) & (time <= (horizon or np.inf))):
        for j in range(len(time)):
            if time[j] > time[i] or (time[j] == time[i] and cause[j] == 0):
                seen_until = time[i]
            elif cause[j] == 2:
                seen_until = time[j]
            else:
                continue
            chance = uncensored_before(time[i], time, cause) * uncensored_before(seen_until, time, cause)
            weight = 1 / chance if horizon else 1
            concordant += weight * (1 + np.sign(risk[i] - risk[j])) / 2
            total += weight
    return concordant / total


def cohort_of(rows):
    time, cause, risk = np.array([(2, 1, 3), (7, 0, 2), *rows]).T
    return time, cause, risk / 6


@given(ROWS)
def test_censored_metrics_match_their_definitions(rows):
    time, cause, risk = cohort_of(rows)
    event = (cause == 1) & (time <= HORIZON)
    weights = ((cause > 0) | (time >= HORIZON)) / np.array(
        [uncensored_before(min(t, HORIZON), time, cause) for t in time]
    )
    found = metrics_of(target_of(time, cause, HORIZON), risk)
    assert found["concordance"].value == pytest.approx(pair_by_pair(time, cause, risk))
    assert found["concordance_at_horizon"].value == pytest.approx(pair_by_pair(time, cause, risk, HORIZON))
    assert found["roc_auc"].value == pytest.approx(roc_auc_score(event, risk, sample_weight=weights))
    assert found["brier"].value == pytest.approx(np.mean(weights * (event - risk) ** 2))


@given(ROWS, st.integers(0, 1000))
def test_counts_give_what_copying_the_rows_gives(rows, seed):
    time, cause, risk = cohort_of(rows)
    counts = np.random.default_rng(seed).integers(0, 4, len(time))
    assume(counts[:2].all())
    target, copies = target_of(time, cause, HORIZON), np.arange(len(time)).repeat(counts)
    counted = metric_statistics(target, risk[:, None])
    copied = metrics_of(target.take(copies), risk[copies])
    for name in ("roc_auc", "brier", "concordance", "concordance_at_horizon", "observed_expected"):
        assert counted[name](Samples.of(target, 1.0 * counts[None]))[0] == pytest.approx(copied[name].value)


# Values and standard errors from R: Score() of riskRegression 2026.3.11 for the AUC and the Brier score, and
# concordance() of survival 3.8-12, with competing events censored after everyone else. PAQUID's times went
# to it as ranks, since it merges those that differ by 1e-14, which moves the sixth decimal.
REFERENCES = {
    "lung.csv": (
        ("time", "status - 1", "0.017 * age - 0.51 * sex", 365),
        {
            "roc_auc": (0.598846775, 0.0429),
            "brier": (0.235614467, 0.0081),
            "concordance": (0.602703108, 0.0255),
            "concordance_at_horizon": (0.599131649, 0.0258),  # timewt = "n/G2", ymax = 365
        },
    ),
    "mgus2.csv": (
        ("etime", "event", "-3.6 + 0.7 * mspike", 120.5),
        {
            "roc_auc": (0.643482637, 0.0335),
            "brier": (0.059010744, 0.0058),
            "concordance": (0.652298438, 0.0263),
        },
    ),
    "paquid_2561.csv": (
        ("time", "status", "-0.06 * DSST - 0.0101 * MMSE", 10),
        {
            "roc_auc": (0.723396688, 0.0152),
            "brier": (0.116028597, 0.0050),
            "concordance": (0.671709004, 0.0124),
        },
    ),
}


def open_cohort(name):
    time, cause, score, horizon = REFERENCES[name][0]
    frame = pd.read_csv(data_file(name))
    frame = frame[frame.eval(score).notna()]
    return target_of(frame[time], frame.eval(cause), horizon), expit(frame.eval(score).to_numpy())


@pytest.mark.parametrize("name", REFERENCES)
def test_censored_metrics_and_their_errors_match_r(name):
    found = metrics_of(*open_cohort(name))
    for metric, (value, error) in REFERENCES[name][1].items():
        assert found[metric].value == pytest.approx(value, abs=1e-8)
        assert (found[metric].high - found[metric].low) / (2 * 1.96) == pytest.approx(error, rel=0.1)


def test_competing_events_match_pec_and_aalen_johansen():
    target, risk = open_cohort("paquid_2561.csv")
    found = metrics_of(target, risk)
    assert found["concordance_at_horizon"].value == pytest.approx(0.708018886, abs=1e-6)  # pec::cindex
    assert found["observed_expected"].value * risk.mean() == pytest.approx(0.1483, abs=5e-5)


def test_true_risks_look_calibrated_under_censoring_and_competing_events():
    rng = np.random.default_rng(0)
    rate = 0.2 * np.exp(rng.normal(size=30_000))
    times = np.array(
        [rng.exponential(4, len(rate)), rng.exponential(1 / rate), rng.exponential(10, len(rate))]
    )
    risk = rate / (rate + 0.1) * (1 - np.exp(-3 * (rate + 0.1)))
    target = target_of(times.min(axis=0), times.argmin(axis=0), 3)
    found = appraise(target, risk[:, None], np.arange(len(risk)), [0.4], 0)
    assert found.calibration.slope.value == pytest.approx(1, abs=0.04)
    assert found.calibration.intercept.value == pytest.approx(0, abs=0.04)
    assert found.calibration.observed_expected.value == pytest.approx(1, abs=0.02)
    assert max(abs(point.observed.value - point.predicted) for point in found.calibration.curve) < 0.03
    flagged, (at,) = risk >= 0.4, found.thresholds
    assert at.alert_rate.value == pytest.approx(flagged.mean())
    assert at.sensitivity.value == pytest.approx(risk[flagged].sum() / risk.sum(), abs=0.015)
    assert at.net_benefit.value == pytest.approx(np.mean(flagged * (risk - (1 - risk) * 0.4 / 0.6)), abs=0.01)


def test_what_happens_after_the_horizon_changes_no_metric_at_it():
    rng = np.random.default_rng(0)
    time, cause, risk = rng.exponential(4, 200), rng.integers(0, 3, 200), rng.random(200)
    before = metrics_of(target_of(time, cause, 3), risk)
    after = metrics_of(target_of(np.where(time > 3, 1000, time), np.where(time > 3, 1, cause), 3), risk)
    assert [name for name in before if dict(before[name]) != pytest.approx(dict(after[name]))] == [
        "concordance"
    ]


def test_rows_that_are_not_followed_to_the_horizon_give_no_risk_at_it():
    found = metrics_of(target_of([1, 1, 2, 2], [1, 2, 0, 0], 3), [0.4, 0.3, 0.2, 0.1])
    assert {name: e.value for name, e in found.items() if e.value is not None} == {"concordance": 1}
