"""Drawing trials, and choosing members from them."""

import numpy as np
import pytest
import xgboost
from scipy import stats

from plurisk.core.families.training import fit_fold, train
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.limits import Limits
from plurisk.core.metrics.paired import score_cost
from plurisk.core.metrics.scoring import score
from plurisk.core.rashomon.membership import (
    OneStandardError,
    Top,
    Within,
    ratio_curve,
    search_warnings,
    select_members,
)
from plurisk.core.rashomon.racing import contenders
from plurisk.core.rashomon.results import Trial
from plurisk.core.rashomon.search import Search
from plurisk.core.rashomon.trials import FoldResult, score_fold
from tests.support.cohorts import clinic_study


def trials_of(*fold_scores, constant=()):
    return [
        Trial(
            trial=i,
            family="xgboost",
            settings={},
            status="succeeded",
            score=np.mean(scores),
            fold_scores=scores,
            constant=i in constant,
        )
        for i, scores in enumerate(fold_scores)
    ]


def test_draws_are_uniform_on_the_stated_scales():
    drawn = [candidate.family for candidate in Search(trials=2000).candidates(0)]
    assert {family.max_depth for family in drawn} == set(range(1, 16))
    assert stats.kstest([np.log2(family.eta) for family in drawn], stats.uniform(-10, 10).cdf).pvalue > 0.01
    assert stats.kstest([family.subsample for family in drawn], stats.uniform(0.1, 0.9).cdf).pvalue > 0.01


def test_more_trials_extend_a_search_and_another_seed_changes_it():
    assert Search(trials=20).candidates(3)[:10] == Search(trials=10).candidates(3)
    assert Search(trials=1).candidates(3) != Search(trials=1).candidates(4)


def test_a_family_without_settings_gets_one_trial_and_repeats_count_once():
    mixed = Search(families=["logistic", "xgboost", "ridge"], trials=9).candidates(0)
    assert sorted(one.family.family for one in mixed) == ["logistic", *["ridge"] * 4, *["xgboost"] * 4]
    few = Search(families=["ridge"], search_space={"ridge": {"penalty": {"values": [1, 2]}}}).candidates(0)
    assert sorted(one.family.penalty for one in few) == [1, 2]


@pytest.mark.parametrize(
    ("kind", "metric"), [("binary", "roc_auc"), ("time_to_event", "roc_auc"), ("continuous", "rmse")]
)
def test_the_default_metric_fits_the_outcome(kind, metric):
    assert Search(trials=2).settle(clinic_study(kind).design, Limits()).metric == metric


@pytest.mark.parametrize(
    ("keep", "metric", "kept"),
    [
        (Top(rule="top", count=2), "roc_auc", [1, 3]),
        (Top(rule="top", count=9), "brier", [2, 0, 3, 1]),
        (Within(rule="within", epsilon=0.03), "roc_auc", [1, 3, 0]),
        (OneStandardError(rule="one_standard_error"), "roc_auc", [1, 3]),  # 0.82, give or take 0.02
    ],
)
def test_keep_rules_never_admit_a_constant_trial(keep, metric, kept):
    trials = trials_of([0.79, 0.79], [0.80, 0.84], [0.7, 0.7], [0.80, 0.81], [0.5, 0.5], constant=[4])
    assert [trial.trial for trial in select_members(trials, metric, keep)] == kept


def test_the_ratio_is_the_share_of_better_trials_in_either_direction():
    trials = trials_of([0.1], [0.2], [0.2], [0.4])
    assert [(p.threshold, p.ratio) for p in ratio_curve(trials, "roc_auc", None)] == [
        (0.1, 0.75),
        (0.2, 0.25),
        (0.4, 0),
    ]
    assert [(p.threshold, p.ratio) for p in ratio_curve(trials, "brier", 0.2)] == [(0.2, 0.25), (0.1, 0)]


def test_a_search_that_mostly_learned_nothing_says_so():
    trials, keep = trials_of([0.7], *[[0.5]] * 4, constant=range(1, 5)), Top(rule="top")
    codes = [warning.code for warning in search_warnings(trials, "roc_auc", keep, trials[:1], None)]
    assert codes == ["few_trials_learned", "few_members"]


def test_a_trial_that_never_splits_is_seen_to_be_constant():
    study = clinic_study()
    result = score_fold(
        study, fit_fold(study, XGBoost(rounds=9, min_child_weight=1e4), 0, 0, "cpu"), 0, "roc_auc"
    )
    assert (result.constant, result.score) == (True, 0.5)


def test_each_fold_is_quantised_once_for_all_trials(monkeypatch):
    built = []

    class Counted(xgboost.QuantileDMatrix):
        def __init__(self, *arguments, **options):
            built.append(1)
            super().__init__(*arguments, **options)

    monkeypatch.setattr(xgboost, "QuantileDMatrix", Counted)
    study = clinic_study(folds=3)
    for candidate in Search(trials=4, search_space={"xgboost": {"rounds": 2}}).candidates(0):
        for fold in range(3):
            fit_fold(study, candidate.family, fold, candidate.seed, "cpu")
    assert len(built) == 3


def test_a_member_is_the_same_whether_its_folds_are_kept_or_fitted_again():
    study, family = clinic_study(folds=3), XGBoost(rounds=10)
    kept = {1: fit_fold(study, family, 1, 7, "cpu").export()}
    assert np.array_equal(
        *(train(study, family, 7, "cpu", fitted).validation.predictions for fitted in (kept, None))
    )


def test_a_cost_widens_the_paired_t_interval():
    ours, theirs = [0.80, 0.82, 0.79, 0.81, 0.80], [0.82, 0.82, 0.80, 0.84, 0.81]
    low, high = stats.ttest_rel(theirs, ours).confidence_interval()
    cost = score_cost("roc_auc", ours, theirs, paired=True)
    assert cost.value == pytest.approx(0.014)
    assert cost.high - cost.low == pytest.approx((high - low) * np.sqrt(1 + 5 / 4))


@pytest.mark.parametrize(
    ("keep", "going_on"),
    [
        (Top(rule="top", count=1), [0, 1]),
        (Within(rule="within", epsilon=0.4), [0, 1, 2]),
        (OneStandardError(rule="one_standard_error"), [0, 1, 2]),
    ],
)
def test_racing_drops_only_what_the_keep_rule_could_not_admit(keep, going_on):
    study = clinic_study(rows=2000)
    target = study.cohort.target.take(study.held_out(0))
    noise = np.random.default_rng(0).normal(size=(4, len(target), 1))
    # Two trials that are equally good, one that is clearly worse, and one that learned nothing.
    risks = (
        noise * np.array([1, 1, 4, 0])[:, None, None]
        + target.y[:, None] * np.array([1, 1, 1, 0])[:, None, None]
    )
    results = {
        trial: [FoldResult(score("roc_auc", target, risk), trial == 3, risk.astype(np.float32))]
        for trial, risk in enumerate(risks)
    }
    assert contenders(study, results, "roc_auc", keep) == going_on
    assert contenders(study, dict(reversed(results.items())), "roc_auc", keep) == going_on


@pytest.mark.parametrize(
    ("asked", "rows", "strategy"),
    [
        ({}, 400, "portfolio"),
        ({"racing": False, "metric": None, "monotone": {"age": "increasing"}}, 400, "portfolio"),
        ({"racing": True}, 400, "random"),
        ({"metric": "brier"}, 400, "random"),
        ({"families": ["random_forest"]}, 400, "portfolio"),
        ({"families": ["random_forest"]}, 2_500, "random"),
    ],
)
def test_a_strategy_that_is_not_named_follows_from_the_settings(asked, rows, strategy):
    assert Search(**asked).settle(clinic_study(rows=rows).design, Limits()).strategy == strategy
