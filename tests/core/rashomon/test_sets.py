"""Multiplicity, and the score corrected for selection."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import rel_entr

from plurisk.core.cohort.folds import assign_folds
from plurisk.core.evaluate.multiplicity import capacity, multiplicity
from plurisk.core.metrics.scoring import METRICS, higher_is_better, score
from plurisk.core.metrics.target import Target
from plurisk.core.rashomon.optimism import corrected_score
from tests.support.cohorts import clinic_study

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RISKS = np.array([[0.1, 0.2, 0.3, 0.1, 0.5], [0.2, 0.1, 0.3, 0.1, 0.6], [0.1, 0.2, 0.1, 0.1, 0.7]])[..., None]


def test_ambiguity_and_discrepancy_count_the_patients_decided_otherwise():
    found = multiplicity("binary", RISKS, 0.2)
    assert (found.ambiguity, found.discrepancy) == (0.6, 0.4)
    assert (found.flagged_by_all, found.flagged_by_base, found.flagged_by_any) == (0.2, 0.6, 0.8)
    assert found.risk_range.mean == pytest.approx(0.12)
    assert multiplicity("binary", RISKS, None).ambiguity is None
    alone = multiplicity("binary", RISKS[:1], 0.2)
    assert (alone.ambiguity, alone.risk_range.p99, alone.capacity.p99) == (0, 0, 1)


def test_classes_are_decided_by_the_likeliest_and_numbers_by_the_threshold():
    classes = multiplicity("multiclass", np.concatenate([RISKS, 0.85 - RISKS, 0 * RISKS + 0.15], axis=2), 0.2)
    assert (classes.threshold, classes.ambiguity, classes.flagged_by_base) == (None, 0, None)
    assert multiplicity("multiclass", np.eye(3)[[[0, 1], [0, 2]]], None).ambiguity == 0.5
    numbers = multiplicity("continuous", 100 * RISKS, 55)
    assert (numbers.ambiguity, numbers.capacity) == (0.2, None)


def test_capacity_has_the_closed_forms_of_the_classic_channels():
    risks = np.array([[0, 0.1, 0, 0.3], [1, 0.9, 0.5, 0.3], [0.5, 0.4, 0.2, 0.3]])[..., None]
    noiseless, symmetric, z_channel, agreed = capacity("binary", risks)
    assert (noiseless, symmetric, z_channel, agreed) == pytest.approx((2, 2 * 0.1**0.1 * 0.9**0.9, 1.25, 1))
    assert capacity("multiclass", np.eye(3)[:, None]) == pytest.approx([3])


@pytest.mark.parametrize("concentration", [0.3, 5, 100])
def test_capacity_is_the_largest_mutual_information(concentration):
    rng = np.random.default_rng(0)
    predictions = rng.dirichlet([concentration] * 3, (6, 8))

    def largest(channel):
        sums_to_one = {"type": "eq", "fun": lambda share: share.sum() - 1}
        return -minimize(
            lambda share: -share @ rel_entr(channel, share @ channel).sum(axis=1),
            np.full(6, 1 / 6),
            bounds=[(1e-12, 1)] * 6,
            constraints=sums_to_one,
            tol=1e-12,
        ).fun

    expected = [largest(predictions[:, row]) for row in range(8)]
    assert np.log(capacity("multiclass", predictions)) == pytest.approx(expected, abs=1e-4)
    risks = predictions[..., :1]
    two_classes = np.concatenate([risks, 1 - risks], axis=2)
    assert capacity("binary", risks) == pytest.approx(capacity("multiclass", two_classes), abs=2e-4)


def mean_of_folds(metric, target, predictions, fold):
    return np.mean([score(metric, target.take(fold == k), predictions[fold == k]) for k in np.unique(fold)])


def test_the_best_of_many_guesses_is_corrected_to_chance():
    best, corrected, patients = [], [], np.arange(300)
    for seed in range(20):
        rng = np.random.default_rng(seed)
        target = Target("binary", 1.0 * (rng.random(300) < 0.3))
        guesses, fold = rng.random((30, 300, 1), dtype=np.float32), assign_folds(target, patients, 5, seed)
        best.append(max(mean_of_folds("roc_auc", target, guess, fold) for guess in guesses))
        corrected.append(corrected_score("roc_auc", target, guesses, fold, patients, seed).value)
    assert np.mean(best) > 0.56
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize(("kind", "metric"), [(kind, metric) for kind in METRICS for metric in METRICS[kind]])
def test_a_trial_that_always_wins_needs_no_correction(kind, metric):
    study, rng = clinic_study(kind), np.random.default_rng(0)
    target, fold = study.cohort.target, study.design.fold
    truth = np.eye(3)[target.strata] if kind == "multiclass" else target.y[:, None]
    noise = rng.dirichlet([1, 1, 1], (3, 400))[..., : target.outputs]
    trials = np.array([noise[0], 0.4 * truth + 0.6 * noise[1], noise[2]], dtype=np.float32)
    found = corrected_score(metric, target, trials, fold, study.cohort.patients, 0)
    assert found.value == pytest.approx(mean_of_folds(metric, target, trials[1], fold))
    assert 0 <= found.low < found.value < found.high <= (1 if higher_is_better(metric) else np.inf)


def test_folds_that_differ_in_level_do_not_bias_it():
    study = clinic_study()
    target, fold = study.cohort.target, study.design.fold
    shifted = (0.01 * target.y + 0.2 * fold)[None, :, None]
    assert score("roc_auc", target, shifted[0]) < 0.7
    assert corrected_score("roc_auc", target, shifted, fold, study.cohort.patients, 0).value == 1
