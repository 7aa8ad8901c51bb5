"""How often revisions and necessity give each answer, where the truth is known."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from plurisk.core.evaluate.costs import MARGIN
from plurisk.core.explain.necessity import Attempt, Necessity, flexible, judge, refitted
from plurisk.core.explain.related import related_groups
from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.sample_cohorts import simulate
from plurisk.core.studies.interactions import find_interactions
from tests.support.cohorts import study_as_sent, table_of
from tests.support.stepper import open_stepper
from tests.support.truths import DIED, LOG_ODDS, known_truth

pytestmark = pytest.mark.acceptance

DISEASE = {"type": "binary", "column": "disease"}
UP, DOWN, U = "increasing", "decreasing", "u_shaped"
# For each truth: what holds, and the reverse of one effect of 0.7 or more in log odds.
EXPECTED = {
    "linear": ({"x0": UP, "x1": DOWN, "x2": UP, "x3": UP, "x9": UP}, {"x0": DOWN}),
    "curved": ({"x0": U, "x2": UP, "x9": UP}, {"x2": DOWN}),
    "kinked": ({"x0": UP, "x1": U, "x2": DOWN, "x3": UP}, {"x2": UP}),
    "interacting": ({"x2": UP}, {"x2": DOWN}),
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_stepper(tmp_path_factory.mktemp("expectations")) as stepper:
        yield stepper


def study(api, cohort, outcome):
    request = {"dataset_id": api.upload(cohort)["id"], "outcome": outcome, "bootstraps": 0}
    return api.result(api.start("/v1/studies", request))


def revised(api, parent, shapes):
    expectations = [{"feature": name, "shape": shape} for name, shape in shapes.items()]
    return api.result(api.start(f"/v1/studies/{parent['id']}/revisions", {"expectations": expectations}))


def true_loss(api, made, truth):
    """The log loss to expect in new patients."""
    unseen, risk = known_truth(truth, 10_000, seed=99)
    predicted = api.backend.loader.model(made["consensus_model_id"]).predict(unseen.to_numpy()[:, :10])[:, 0]
    return -np.mean(risk * np.log(predicted) + (1 - risk) * np.log1p(-predicted))


def test_true_expectations_help_and_false_ones_are_named(api):
    rows, wronged = [], 0
    for seed in range(10, 20):
        for truth, (true, false) in EXPECTED.items():
            parent = study(api, known_truth(truth, 400, seed)[0], DIED)
            good, bad = revised(api, parent, true), revised(api, parent, false)["revision"]
            wronged += bool(good["revision"]["contradictions"])
            named = [one["expectation"]["feature"] for one in bad["contradictions"]] == [*false]
            change = true_loss(api, good, truth) - true_loss(api, parent, truth)
            rows.append((truth, good["revision"]["answer"], bad["answer"], named, change))
            print(*rows[-1], flush=True)
    found = pd.DataFrame(rows, columns=["truth", "true", "false", "named", "change"])
    print(found.true.value_counts(), found.false.value_counts(), found.named.sum(), wronged, sep="\n")
    print(found.groupby("truth").change.agg(["mean", "sem"]))
    assert max((found.true == "costly").mean(), wronged / len(found)) <= 0.05
    assert (found.false == "costly").mean() >= 0.8
    assert found.change.mean() + 2 * found.change.sem() < 0


def through_a_study(api, cohort):
    made = study(api, cohort, DISEASE)
    return api.fetch(f"/v1/explanations/{made['necessity_id']}")["across_models"]["necessity"]


def by_a_fixed_panel(_, cohort):
    """The same refits and rule without a search, which is far quicker."""
    prepared = study_as_sent(cohort, DISEASE)
    panel = [Ridge(penalty=3), XGBoost(rounds=70, eta=0.15, max_depth=2), flexible(prepared.cohort.target)]
    groups = related_groups(prepared.cohort, list(range(6)))

    def fits(without, families):
        return [refitted(prepared, one, without, 0, "cpu") for one in families]

    full, attempts = np.array(fits([], panel)), {}
    margin = Attempt.of(prepared, full, full).reference.margin(MARGIN)
    for without in {one for j, group in groups.items() for one in ((j,), tuple(group))}:
        reduced = fits(without, panel[:1])
        if not Attempt.of(prepared, full, np.array(reduced)).settles(margin):
            reduced += fits(without, panel[1:])
        attempts[without] = Attempt.of(prepared, full, np.array(reduced))
    return list(map(dict, judge(Necessity(), prepared, table_of(cohort), groups, attempts, margin)))


@pytest.mark.parametrize("answer", [by_a_fixed_panel, through_a_study])
@pytest.mark.parametrize("copied", [False, True])
def test_necessity_on_hubers_simulation(api, copied, answer):
    """z1 follows x2 closely enough to join its group, and z2 follows x3 too loosely."""
    cohorts, answers = 20, Counter()
    for seed in range(20 * copied, 20 * copied + cohorts):
        cohort = pd.DataFrame(simulate(seed=seed))
        cohort["z1"], cohort["z2"] = 0.7 * (cohort.x2 + cohort.z1), 0.4 * cohort.x3 + 0.9 * cohort.z2
        if copied:
            cohort["z3"] = cohort.x1 + 0.2 * cohort.z3
        entries = answer(api, cohort.round(4))
        answers.update((one["feature"], one["answer"]) for one in entries)
        print(sorted((one["feature"], one["answer"]) for one in entries), flush=True)
    print(sorted(answers.items()))
    right = dict.fromkeys(["x1", "x2", "x3"], "necessary") | dict.fromkeys(
        ["x1", "z3"] * copied, "replaceable"
    )
    assert all(answers[pair] >= 0.9 * cohorts for pair in right.items())
    assert sum(answers[name, "necessary"] for name in ("z1", "z2", "z3")) <= 0.05 * cohorts


@pytest.mark.parametrize("rows", [400, 2000])
def test_interactions_are_reported_where_they_are(rows):
    def found(truth, seed):
        cohort = study_as_sent(known_truth(truth, rows, seed)[0], DIED).cohort
        return {frozenset(one.features) for one in find_interactions(cohort, 0)}

    false = [bool(found(truth, seed)) for truth in list(LOG_ODDS)[:3] for seed in range(50)]
    true = [
        found("interacting", seed) >= {frozenset(["x0", "x1"]), frozenset(["x3", "x9"])} for seed in range(50)
    ]
    print(f"\n{rows}: some pair in {sum(false)} of 150 without any, and both in {sum(true)} of 50")
    assert np.mean(false) <= 0.1
    assert np.mean(true) >= 0.8
