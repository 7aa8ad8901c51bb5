"""Late entry and start-stop rows, against sums over risk sets that are written out."""

from dataclasses import replace

import numpy as np
import pytest

from plurisk.core.cohort.intervals import joined
from plurisk.core.evaluate.appraisal import metric_statistics
from plurisk.core.families.catalogue import FAMILIES
from plurisk.core.families.recalibration import recalibrate
from plurisk.core.families.regression.hazards.risk_sets import PartialLikelihood, RiskSets
from plurisk.core.metrics.discrimination import concordance
from plurisk.core.metrics.resampling import Samples
from plurisk.core.metrics.target import FollowUp, Target
from tests.support.cohorts import clinic_study


def late(seed, rows=150):
    """With ties of every kind, a competing event and weights."""
    rng = np.random.default_rng(seed)
    entry = rng.integers(0, 8, rows) * 1.0
    time, cause = entry + rng.integers(1, 9, rows), rng.choice(3, rows, p=[0.3, 0.5, 0.2])
    follow_up = FollowUp(time, cause, 7, entry=entry, sampling_weights=rng.uniform(0.5, 2, rows))
    return follow_up, rng.normal(size=(rows, 2))


def at_risk(follow_up, time):
    return (follow_up.entry < time) & (time <= follow_up.time)


@pytest.mark.parametrize("seed", range(3))
def test_the_partial_likelihood_leaves_out_those_who_have_not_come(seed):
    follow_up, inputs = late(seed)

    def plain(parameters):
        scores, weights, total = inputs @ parameters, follow_up.counts, 0
        for time in np.unique(follow_up.time[follow_up.cause == 1]):
            tied = (follow_up.time == time) & (follow_up.cause == 1)
            whole, own = (weights[rows] @ np.exp(scores[rows]) for rows in (at_risk(follow_up, time), tied))
            logs = np.log(whole - np.arange(tied.sum()) / tied.sum() * own)
            total += weights[tied] @ scores[tied] - weights[tied].mean() * logs.sum()
        return total

    sets, at, steps = RiskSets.of(follow_up, 1, "efron"), np.array([0.3, -0.5]), 1e-5 * np.eye(2)
    likelihood = PartialLikelihood(sets, inputs[sets.order])
    value, gradient, information = likelihood(at)
    assert value == pytest.approx(plain(at))
    assert gradient == pytest.approx([(plain(at + h) - plain(at - h)) / 2e-5 for h in steps])
    assert information == pytest.approx(
        np.array([likelihood(at - h)[1] - likelihood(at + h)[1] for h in steps]) / 2e-5
    )
    assert likelihood.score_residuals(at).sum(axis=0) == pytest.approx(gradient)


@pytest.mark.parametrize("seed", range(3))
def test_weights_give_the_aalen_johansen_risk_and_concordance_pairs_those_at_risk(seed):
    follow_up, inputs = late(seed)
    target, counts, free, risk = Target.of_follow_up(follow_up), follow_up.counts, 1, 0
    for time in range(1, 8):
        size, now = counts @ at_risk(follow_up, time), follow_up.time == time
        risk += free * (counts @ (now & (follow_up.cause == 1))) / size
        free *= 1 - counts @ (now & (follow_up.cause > 0)) / size
    assert np.average(target.y, weights=target.weights) == pytest.approx(risk)
    assert target.weights.sum() == pytest.approx(counts.sum())

    single = replace(follow_up, cause=1 * (follow_up.cause == 1), sampling_weights=None)
    pairs = np.concatenate(
        [
            inputs[i, 0] > inputs[at_risk(single, time) & ((single.time > time) | (single.cause == 0)), 0]
            for i, time in enumerate(single.time)
            if single.cause[i]
        ]
    )
    found = concordance(single, inputs[:, 0])(Samples.whole(Target.of_follow_up(single)))
    assert found[0] == pytest.approx(pairs.mean())


@pytest.mark.parametrize("pull", [0, 1, -1])
def test_true_risks_are_calibrated_though_entry_picks_survivors_and_goes_with_risk(pull):
    rng = np.random.default_rng(0)
    x, entry = rng.normal(size=40_000), rng.uniform(-1, 4, 40_000)
    entry, death = (entry + pull * x).clip(0), rng.exponential(5 * np.exp(-x))
    end, seen = entry + rng.uniform(1, 8, len(x)), entry < death
    target = Target.of_follow_up(FollowUp(np.minimum(death, end), 1 * (death < end), 3, entry=entry)).take(
        seen
    )
    risks = -np.expm1(-0.6 * np.exp(x[seen]))
    judged = target.by_risk(risks)
    found = metric_statistics(judged, risks[:, None])
    for name in ("observed_expected", "calibration_slope"):
        assert found[name](Samples.whole(judged))[0] == pytest.approx(1, abs=0.05)
    mended = recalibrate("slope", risks, target, np.arange(len(risks)), points=False)
    assert (mended.intercept, mended.slope) == pytest.approx((0, 1), abs=0.06)


@pytest.mark.parametrize(
    "settings",
    [
        {"family": "cox"},
        {"family": "neural_cox", "hidden_layers": 0},
        {"family": "lasso", "likelihood": "cox"},
    ],
)
def test_cutting_follow_up_changes_no_risk(settings):
    cohort = clinic_study("time_to_event", features=["age", "smoker", "noise"]).cohort
    whole, family = cohort.target.follow_up, FAMILIES[settings["family"]](**settings)
    cut = whole.time * np.random.default_rng(0).uniform(0.1, 0.9, len(cohort))
    parts = FollowUp(
        np.append(cut, whole.time), np.append(0 * whole.cause, whole.cause), 3, entry=np.append(0 * cut, cut)
    )
    split = replace(cohort.take(np.tile(np.arange(len(cohort)), 2)), target=Target.of_follow_up(parts))
    expected = family.fit(cohort, 0, "cpu").predict(cohort.matrix)
    assert family.fit(joined(split), 0, "cpu").predict(cohort.matrix) == pytest.approx(expected, abs=1e-7)
    if settings["family"] != "lasso":  # whose scaling goes by rows
        assert family.fit(split, 0, "cpu").predict(cohort.matrix) == pytest.approx(expected, abs=1e-4)
