"""With weights, visits or late entry, intervals hold the truth, and claims stay rarely false."""

from collections import defaultdict

import numpy as np
import pandas as pd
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
from tests.support.api import expect
from tests.support.cohorts import data_file
from tests.support.design_claims import DESIGNS, OF_LATE_ENTRY, TRIALS, draw
from tests.support.stepper import open_stepper

pytestmark = pytest.mark.acceptance

SAMPLES, HORIZON, VISITS = 200, 1.0, (0, 0.25, 0.5)
PATIENT = np.array([[1.0, 0.5, 0]])
# A design's log odds or log hazard where every feature is 0.
LEVELS = {"simple": -1.5, "survey": -1.5, "case_control": -4.3, "case_cohort": -3.0, "landmarks": -1.5}
TIMED = ("case_cohort", "landmarks")


def population(design, rng, rows):
    """Two features matter, and the third doesn't."""
    x = rng.normal(size=(rows, 3))
    score = LEVELS[design] + x @ [0.8, 0.5, 0]
    if design not in TIMED:
        return x, Target("binary", 1.0 * (rng.random(rows) < expit(score)))
    event, end = rng.exponential(np.exp(-score)), rng.uniform(0.5, 2, rows)
    return x, Target.of_follow_up(FollowUp(np.minimum(event, end), 1 * (event < end), HORIZON))


def at_each_visit(target):
    """The hazards are steady, so a patient's risk is the same from each visit."""
    own = target.follow_up
    visit, patient = np.nonzero(own.time > np.array(VISITS)[:, None])
    left = own.time[patient] - np.take(VISITS, visit)
    return patient, Target.of_follow_up(FollowUp(left, own.cause[patient], HORIZON))


def true_risk(design, x):
    score = (LEVELS[design] + x @ [0.8, 0.5, 0])[:, None]
    return -np.expm1(-np.exp(score)) if design in TIMED else expit(score)


def sample(design, rng, prevalence):
    """About 800 patients."""
    x, target = population(
        design, rng, {"case_control": 40_000, "simple": 800, "landmarks": 800}.get(design, 4_000)
    )
    if design == "case_control":
        rows = np.concatenate([np.flatnonzero(target.y == y)[:size] for y, size in ((1, 300), (0, 500))])
        rows = rng.permutation(rows)
        target = target.take(rows).weighted(np.ones(len(rows)), prevalence)
    elif design == "simple":
        rows = np.arange(len(x))
    elif design == "landmarks":
        rows, target = at_each_visit(target)
    else:
        if design == "survey":
            chances = (0.12 * np.exp(0.4 * x[:, 0] + 0.6 * target.y + rng.normal(0, 0.4, len(x)))).clip(
                0.03, 1
            )
        else:
            chances = np.where(target.follow_up.cause == 1, 1, 0.12)
        rows = np.flatnonzero(rng.random(len(x)) < chances)
        target = target.take(rows).weighted(1 / chances[rows])
    return Cohort(tuple(map(Feature, "abc")), x[rows], target, rows)


@pytest.mark.parametrize("design", LEVELS)
def test_intervals_hold_the_populations_values_and_tests_keep_their_level(design):
    x, everyone = population(design, np.random.default_rng(0), 2_000_000)
    if design == "landmarks":
        rows, everyone = at_each_visit(everyone.take(slice(700_000)))
        x = x[rows]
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
        target, family = cohort.target, Cox(follow_up="all") if design in TIMED else Logistic()
        fit, predicted = family.fit(cohort, 0, "cpu"), true_risk(design, cohort.matrix)
        inference, appraisal = fit.infer(), appraise(target, predicted, cohort.patients, [threshold], seed)
        estimates = appraisal.metrics | dict(appraisal.thresholds[0])
        estimates |= {one.feature: one.estimate for one in inference.coefficients}
        for name in truth.keys() & estimates.keys():
            held[name].append(estimates[name].low <= truth[name] <= estimates[name].high)
        low, high = fit.uncertainty().interval(fit.export(), PATIENT)[0]
        held["a patient's risk"].append(low <= true_risk(design, PATIENT).item() <= high)
        periods = rng.integers(8, size=cohort.patients.max() + 1)[cohort.patients]
        repeated = np.unique(cohort.patients, return_inverse=True)[1] if design == "landmarks" else None
        drift = change_point(
            target.y - predicted[:, 0], periods, target.weights, repeated, target.sampling_weights
        )
        held["no drift"].append(not drift or drift.p_value > 0.05)
        if tests := inference.proportional_hazards:
            held["proportional hazards"].append(tests.overall.p_value > 0.05)
    rates = {name: float(np.mean(own)) for name, own in sorted(held.items())}
    print(f"\n{design}: {rates}")
    assert min(rates.values()) >= 0.9


@pytest.mark.parametrize("design", DESIGNS)
def test_claims_are_rare_where_false_and_usual_where_true(design):
    trials = OF_LATE_ENTRY if design == "late_entry" else TRIALS
    made = [
        [[trial(design, seed, true) for true in (False, True)] for trial in trials] for seed in range(100)
    ]
    counts = {
        trial.__name__: tuple(own) for trial, own in zip(trials, np.sum(made, axis=0).tolist(), strict=True)
    }
    print(f"\n{design}, where false and where true: {counts}")
    assert {name: own for name, own in counts.items() if own[0] > 10 or own[1] < 80} == {}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("designs")) as stepper:
        yield stepper


def study(api, frame, outcome, **more):
    request = {"dataset_id": api.upload(frame)["id"], "outcome": outcome} | more
    return api.result(api.start("/v1/studies", request))


@pytest.mark.parametrize("design", ["survey", "landmarks"])
def test_a_studys_interval_holds_the_true_risk(api, design):
    def log_odds(x):
        return x[0] - 0.7 * x[1] + 0.5 * np.abs(x[2]) + 0.3 * x[3] - 0.4

    unseen, held = draw(design, 99, log_odds, 1000), []
    rows = unseen.frame[unseen.question["features"]][:1000].to_dict("records")
    for seed in range(3):
        drawn = draw(design, seed, log_odds, 800)
        path = f"/v1/studies/{study(api, drawn.frame, drawn.outcome, **drawn.question)['id']}/predictions"
        found = pd.json_normalize(
            expect(api.post(path, json={"rows": rows, "force": True}), 200)["predictions"]
        )
        risk = unseen.risk[: len(rows)]
        held.append(((found["interval.low"] <= risk) & (risk <= found["interval.high"])).mean())
    print(f"\n{design}: coverage {np.mean(held):.3f}, at worst {min(held):.3f}")
    assert np.mean(held) >= 0.9


def test_one_study_of_support2_does_as_well_at_each_horizon_as_a_study_of_that_alone(api):
    later = ["hospdead", "sfdm2", "slos", "dnr", "dnrday", "charges", "totcst", "totmcst"]
    cohort = pd.read_csv(data_file("support2.csv")).drop(
        columns=[*later, "surv2m", "surv6m", "prg2m", "prg6m"]
    )

    def run(**horizons):
        outcome = {"type": "time_to_event", "time": "d.time", "event": "death"} | horizons
        made = study(api, cohort, outcome, bootstraps=0)
        return made, api.fetch(f"/v1/models/{made['consensus_model_id']}")

    made, consensus = run(horizon=180, horizons=[30, 365])
    said = {one["code"]: one for one in made["findings"]}
    assert "calibrated" in said
    assert [one["values"]["calibration"] for one in made["findings"] if one["code"] == "horizon"] == [
        "calibrated"
    ] * 2
    for own in consensus["horizons"]:
        alone = run(horizon=own["horizon"])[1]["metrics"]["brier"]["value"]
        figures = {
            name: round(own["metrics"][name]["value"], 4)
            for name in ("brier", "calibration_slope", "observed_expected")
        }
        print(f"\n{own['horizon']:.0f} days: {figures}, and alone a Brier score of {alone:.4f}")
        assert own["metrics"]["brier"]["value"] <= alone + 0.002
