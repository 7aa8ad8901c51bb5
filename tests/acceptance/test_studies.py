"""The study on real cohorts, on noise, and where every patient's true risk is known."""

import numpy as np
import pandas as pd
import pytest

from tests.support.api import expect
from tests.support.cohorts import data_file
from tests.support.stepper import open_stepper
from tests.support.truths import COST, DIED, costs, known_truth

pytestmark = pytest.mark.acceptance

CHD = {"type": "binary", "column": "chd"}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("studies")) as stepper:
        yield stepper


def study(api, cohort, outcome, second=None, **more):
    request = {"dataset_id": api.upload(cohort)["id"], "outcome": outcome, "bootstraps": 0} | more
    if second is not None:
        request["validation_dataset_id"] = api.upload(second)["id"]
    return api.result(api.start("/v1/studies", request))


def told(found):
    print("", *(f"{one['code']}: {one['message']}" for one in found["findings"]), sep="\n")
    return found


def validated(api, found):
    metrics = api.fetch(f"/v1/evaluations/{found['validation_id']}")["models"][0]["metrics"]
    values = {name: estimate["value"] for name, estimate in metrics.items()}
    print(values)
    return values


def test_the_icu_cohort_on_set_b(api):
    files, outcome = map(data_file, ("icu_mortality.csv", "icu_mortality_set_b.csv")), "in_hospital_death"
    found = told(study(api, next(files), {"type": "binary", "column": outcome}, next(files), threshold=0.2))
    metrics = validated(api, found)
    assert metrics["log_loss"] <= 0.298
    assert metrics["roc_auc"] >= 0.858
    assert len(api.fetch(f"/v1/rashomon-sets/{found['rashomon_set_id']}")["members"]) >= 6
    assert found["verdict"] == "supported"


@pytest.mark.parametrize("horizon", [36, 60])
def test_the_deepsurv_split(api, horizon):
    parts = dict(list(pd.read_csv(data_file("deepsurv_gbsg.csv")).groupby("split")))
    outcome = {"type": "time_to_event", "time": "time", "event": "event", "horizon": horizon}
    metrics = validated(api, told(study(api, parts["train"], outcome, parts["test"], exclude=["split"])))
    assert metrics["concordance"] >= 0.67
    assert 0.85 <= metrics["observed_expected"] <= 1.15


def test_paquid_is_calibrated_in_each_third(api):
    cohort = pd.read_csv(data_file("paquid_2561.csv"))
    outcome = {"type": "time_to_event", "time": "time", "event": "status", "competing": [2], "horizon": 10}
    found = told(study(api, cohort, outcome))
    risks = api.backend.loader.validation(found["consensus_model_id"]).predictions[:, 0]
    for third in np.array_split(np.argsort(risks), 3):
        ratio = aalen_johansen(cohort.iloc[third], 10) / risks[third].mean()
        print(f"observed over expected: {ratio:.2f}")
        assert 0.8 <= ratio <= 1.25


def aalen_johansen(cohort, horizon):
    free, incidence = 1.0, 0.0
    for time, ended in cohort[(cohort.time <= horizon) & (cohort.status > 0)].groupby("time"):
        at_risk = (cohort.time >= time).sum()
        incidence += free * (ended.status == 1).sum() / at_risk
        free *= 1 - len(ended) / at_risk
    return incidence


def test_shuffled_outcomes_have_no_signal(api):
    cohort = pd.read_csv(data_file("saheart.csv"))
    shuffled = (cohort.assign(chd=np.random.default_rng(seed).permutation(cohort.chd)) for seed in range(20))
    verdicts = [study(api, one, CHD, members=3)["verdict"] for one in shuffled]
    print(pd.Series(verdicts).value_counts())
    assert verdicts.count("no_signal") >= 18


@pytest.mark.parametrize("seed", range(3))
def test_the_real_outcome_always_has(api, seed):
    assert told(study(api, data_file("saheart.csv"), CHD, seed=seed))["verdict"] != "no_signal"


def coverage(api, cohorts, outcome, unseen, truth):
    measured = []
    for cohort in cohorts:
        path = f"/v1/studies/{study(api, cohort, outcome, bootstraps=100)['id']}/predictions"
        answer = expect(api.post(path, json={"rows": unseen.to_dict("records"), "force": True}), 200)
        limits = pd.json_normalize(answer["predictions"])
        low, high = limits["interval.low"], limits["interval.high"]
        in_range = ((limits.low <= truth) & (truth <= limits.high)).mean()
        measured.append([((low <= truth) & (truth <= high)).mean(), (high - low).mean(), in_range])
    held, width, in_range = np.mean(measured, axis=0)
    print(f"\nCoverage {held:.3f}, of", *(f"{one[0]:.2f}" for one in measured))
    print(f"Width {width:.3f}; the members' range {in_range:.3f}")
    return held


@pytest.mark.parametrize("rows", [400, 2000])
@pytest.mark.parametrize("truth", ["linear", "curved", "kinked", "interacting"])
def test_the_interval_holds_the_true_risk(api, truth, rows):
    cohorts = (known_truth(truth, rows, seed)[0] for seed in range(40, 48))
    assert 0.9 <= coverage(api, cohorts, DIED, *known_truth(truth, 1000, seed=99)) <= 0.98


@pytest.mark.parametrize("spread", [0.6, 1.6])
def test_the_interval_holds_the_true_mean_cost(api, spread):
    cohorts, unseen = (costs(1000, seed, spread) for seed in range(8)), costs(1000, 99)
    assert coverage(api, cohorts, COST, unseen, 2000 * np.exp(1.25 * unseen.x)) >= 0.9
