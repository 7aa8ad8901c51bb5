"""How often drift is claimed, falsely and truly."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit

from plurisk.core.evaluate.groups.drift import Inputs, Series, detect_drift
from plurisk.core.evaluate.groups.periods import reaches_horizon
from plurisk.core.matrix import Feature
from plurisk.core.metrics.target import FollowUp, Target
from tests.support.api import expect
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.monitoring import DIED, admissions
from tests.support.stepper import open_stepper

pytestmark = pytest.mark.acceptance

RUNS, QUARTERS = 200, 16


def drift_in(seed, base=-1.8, fall=0.0, rows=4000, kind="binary", fault=0.0, periods=QUARTERS):
    """A score with five inputs. `fault` is a miscalibration that is there from the start."""
    rng = np.random.default_rng([seed, rows])
    patients = np.arange(rows) // (4 if kind == "repeated" else 1)
    matrix = rng.normal(size=(rows, 5))[patients]
    when = (rng.random(rows)[patients] + rng.random(rows) / 100 * (kind == "repeated")) % 1
    period, stated = (when * periods).astype(int), base + matrix.sum(axis=1) / np.sqrt(5)
    truth = stated - fall * (when >= 0.5) + fault * (1 - (stated - base) / 2)
    luck, predicted = rng.logistic(size=rows), expit(stated)
    target = Target("binary", 1.0 * (truth > np.where(rng.random(rows) < 0.8, luck[patients], luck)))
    if kind == "continuous":
        target, predicted = Target(kind, truth + luck), stated
    elif kind == "censored":
        time, left = (
            rng.exponential(1 / np.logaddexp(0, truth)),
            np.minimum(4 * (1 - when), rng.exponential(4, rows)),
        )
        target = Target.of_follow_up(FollowUp(np.minimum(time, left), 1 * (time <= left), 1.0))
    weights = np.zeros(rows)
    for k in range(periods):
        if reaches_horizon(own := target.take(period == k)):
            weights[period == k] = own.censoring_weights
    series = Series(target, predicted, patients, period, list(map(str, range(periods))), weights)
    return detect_drift(series, Inputs([Feature(str(j)) for j in range(5)], matrix, patients, period))[0]


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"base": -3.5},
        {"fault": 1},
        {"rows": 600, "periods": 48},
        *({"kind": k} for k in ("censored", "repeated", "continuous")),
    ],
    ids=str,
)
def test_a_steady_score_seldom_alarms(design):
    alarms = np.mean([bool(drift_in(seed, **design)) for seed in range(RUNS)])
    print(f"\nFalse alarms, {design}: {alarms:.1%}")
    assert alarms <= 0.07


@pytest.mark.parametrize(("base", "least"), [(-1.8, 0.9), (-2.3, 0.9), (-3.3, 0.5)])
def test_a_fall_of_half_in_the_log_odds_is_found(base, least):
    found = [drift_in(seed, base, fall=0.5) for seed in range(RUNS)]
    dated = np.mean([abs(int(changes[0].since) - QUARTERS // 2) <= 1 for changes in found if changes])
    risk, power = (
        expit(base + np.random.default_rng(0).normal(size=10**5)).mean(),
        np.mean(list(map(bool, found))),
    )
    print(f"\nAt a risk of {risk:.0%}: found in {power:.1%}, and of those within a quarter in {dated:.0%}")
    assert power >= least


COHORT = clinic(200)


def test_moving_an_alias_under_load_fails_no_prediction(service):
    """Each old target is deleted as soon as the alias has left it."""
    api, path, stop = service.api, "/v1/aliases/under-load", threading.Event()
    question = {"dataset_id": api.upload(COHORT)["id"], "outcome": OUTCOMES["binary"]}
    risks = {}
    for intercept in range(12):
        model = {"family": "equation", "intercept": -intercept, "coefficients": {"age": 0.1}}
        risks[api.run("/v1/models", question | {"model": model})["id"]] = expit(5 - intercept)
    ids, served = list(risks), []
    expect(api.put(path, json={"target_id": ids[0], "force": True}), 200)

    def call():
        while not stop.is_set():
            answer = api.answer(
                f"{path}/predictions", {"rows": [dict.fromkeys(FEATURES) | {"age": 50}], "force": True}
            )
            assert answer["predictions"][0]["value"] == pytest.approx(risks[answer["target_id"]])
            served.append(answer["target_id"])

    with ThreadPoolExecutor(8) as pool:
        callers = [pool.submit(call) for _ in range(8)]
        try:
            for old, new in pairwise(ids):
                for target in [new, old] * 5 + [new]:
                    expect(api.put(path, json={"target_id": target, "force": True}), 200)
                expect(api.delete(f"/v1/models/{old}"), 204)
        finally:
            stop.set()
    for caller in callers:
        caller.result()
    print(f"\n{len(served):,} predictions during 121 moves, from {len(set(served))} targets")
    assert len(set(served)) > len(ids) / 2


@pytest.mark.parametrize(("fall", "least", "most"), [(0, 0, 0.05), (0.6, 0.9, 1)])
def test_a_recalibration_leaves_out_patients_where_there_is_drift_and_seldom_otherwise(
    tmp_path, fall, least, most
):
    """Nothing is said of dates. The ratio is of today's true risks to the new model's."""
    score, cut, refused, ratios = {"family": "score", "column": "vendor", "scale": "percent"}, 0, 0, []
    stated = np.random.default_rng(0).normal(-1.8, 1, 10_000)
    with open_stepper(tmp_path) as api:
        for seed in range(100):
            sent = {
                "dataset_id": api.upload(admissions(seed=seed, fall=fall)[["admitted", "vendor", "died"]])[
                    "id"
                ]
            }
            parent = api.result(api.start("/v1/models", sent | {"outcome": DIED, "model": score}))
            job = api.finish(api.start(f"/v1/models/{parent['id']}/recalibrations", sent))
            if job["error"]:
                refused += 1
                continue
            made = api.fetch(job["result_url"])["recalibration"]
            cut += made["since"] is not None
            ratios.append(
                expit(stated - fall).mean() / expit(made["intercept"] + made["slope"] * stated).mean()
            )
    print(
        f"fall {fall}: {cut} cut, {refused} refused, ratios {np.quantile(ratios, [0.05, 0.5, 0.95]).round(2)}"
    )
    assert least <= cut / 100 <= most
    assert refused <= 2
    assert np.median(ratios) == pytest.approx(1, abs=0.05)
