"""With weights or a prevalence, intervals hold the population's values, and claims stay rarely false."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.special import expit

from plurisk.core.evaluate.appraisal import appraise, metric_statistics
from plurisk.core.families.regression.hazards.cox import Cox
from plurisk.core.families.regression.logistic import Logistic
from plurisk.core.matrix import Cohort, Feature
from plurisk.core.metrics.change_points import change_point
from plurisk.core.metrics.decisions import flagged_shares
from plurisk.core.metrics.resampling import Samples
from plurisk.core.metrics.target import FollowUp, Target

pytestmark = pytest.mark.acceptance

SAMPLES, HORIZON = 200, 1.0
PATIENT = np.array([[1.0, 0.5, 0]])
# A design's log odds or log hazard where every feature is 0.
LEVELS = {"simple": -1.5, "survey": -1.5, "case_control": -4.3, "case_cohort": -3.0}


def population(design, rng, rows):
    """Two features matter, and the third doesn't."""
    x = rng.normal(size=(rows, 3))
    score = LEVELS[design] + x @ [0.8, 0.5, 0]
    if design != "case_cohort":
        return x, Target("binary", 1.0 * (rng.random(rows) < expit(score)))
    event, end = rng.exponential(np.exp(-score)), rng.uniform(0.5, 2, rows)
    return x, Target.of_follow_up(FollowUp(np.minimum(event, end), 1 * (event < end), HORIZON))


def true_risk(design, x):
    score = (LEVELS[design] + x @ [0.8, 0.5, 0])[:, None]
    return -np.expm1(-np.exp(score)) if design == "case_cohort" else expit(score)


def sample(design, rng, prevalence):
    """About 800 patients."""
    x, target = population(design, rng, {"case_control": 40_000, "simple": 800}.get(design, 4_000))
    if design == "case_control":
        rows = np.concatenate([np.flatnonzero(target.y == y)[:size] for y, size in ((1, 300), (0, 500))])
        rows = rng.permutation(rows)
        target = target.take(rows).weighted(np.ones(len(rows)), prevalence)
    elif design == "simple":
        rows = np.arange(len(x))
    else:
        if design == "survey":
            chances = (0.12 * np.exp(0.4 * x[:, 0] + 0.6 * target.y + rng.normal(0, 0.4, len(x)))).clip(
                0.03, 1
            )
        else:
            chances = np.where(target.follow_up.cause == 1, 1, 0.12)
        rows = np.flatnonzero(rng.random(len(x)) < chances)
        target = target.take(rows).weighted(1 / chances[rows])
    return Cohort(tuple(map(Feature, "abc")), x[rows], target, np.arange(len(rows)))


@pytest.mark.parametrize("design", LEVELS)
def test_intervals_hold_the_populations_values_and_tests_keep_their_level(design):
    x, everyone = population(design, np.random.default_rng(0), 2_000_000)
    risks, whole, prevalence = true_risk(design, x), Samples.whole(everyone), everyone.y.mean()
    threshold = float(f"{1.5 * prevalence:.2g}")
    truth = {name: one(whole)[0] for name, one in metric_statistics(everyone, risks).items()}
    (cases, found), (_, wrong), _ = flagged_shares(everyone, risks[:, 0], [threshold])(whole)[..., 0]
    truth |= {
        "sensitivity": found / cases,
        "positive_predictive_value": found / (found + wrong),
        "net_benefit": found - wrong * threshold / (1 - threshold),
        "a": 0.8,
        "c": 0,
    }
    held = defaultdict(list)
    for seed in range(SAMPLES):
        cohort = sample(design, rng := np.random.default_rng([seed, 1]), prevalence)
        target, family = cohort.target, Cox(follow_up="all") if design == "case_cohort" else Logistic()
        fit, predicted = family.fit(cohort, 0, "cpu"), true_risk(design, cohort.matrix)
        inference, appraisal = fit.infer(), appraise(target, predicted, cohort.patients, [threshold], seed)
        estimates = appraisal.metrics | dict(appraisal.thresholds[0])
        estimates |= {one.feature: one.estimate for one in inference.coefficients}
        for name in truth.keys() & estimates.keys():
            held[name].append(estimates[name].low <= truth[name] <= estimates[name].high)
        low, high = fit.uncertainty().interval(fit.export(), PATIENT)[0]
        held["a patient's risk"].append(low <= true_risk(design, PATIENT).item() <= high)
        periods = rng.integers(8, size=len(target))
        drift = change_point(
            target.y - predicted[:, 0], periods, target.weights, None, target.sampling_weights
        )
        held["no drift"].append(not drift or drift.p_value > 0.05)
        if tests := inference.proportional_hazards:
            held["proportional hazards"].append(tests.overall.p_value > 0.05)
    rates = {name: float(np.mean(own)) for name, own in sorted(held.items())}
    print(f"\n{design}: {rates}")
    assert min(rates.values()) >= 0.9
