"""The keep rule and the test of signal, on predictions whose faults are known."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import sem
from sklearn.metrics import log_loss

from plurisk.core.metrics.target import Target
from plurisk.core.rashomon.indistinguishable import Indistinguishable
from plurisk.core.rashomon.optimism import corrected_score, measure_selection
from plurisk.core.rashomon.out_of_fold import OutOfFold
from plurisk.core.rashomon.results import Trial

ROWS = 3000
RNG = np.random.default_rng(0)
TRUTH, NOISE = 1.5 * RNG.normal(size=ROWS) - 1, RNG.normal(size=(40, ROWS))
TARGET = Target("binary", 1.0 * (RNG.random(ROWS) < expit(TRUTH)))
PATIENTS, FOLD = np.arange(ROWS), np.arange(ROWS) % 5


def evidence_of(log_odds, patients=PATIENTS):
    predictions = {trial: expit(one)[:, None] for trial, one in enumerate(log_odds)}
    return OutOfFold(TARGET, patients, FOLD, "log_loss", predictions)


def kept(log_odds, **settings):
    trials = [
        Trial(trial=trial, family="ridge", settings={}, status="succeeded", score=0, fold_scores=[])
        for trial in range(len(log_odds))
    ]
    rule = Indistinguishable(rule="indistinguishable", **settings)
    return {one.trial for one in rule.choose(trials, evidence_of(log_odds))}


def test_the_difference_is_the_paired_one_and_counts_a_patient_once():
    evidence = evidence_of([TRUTH, TRUTH + NOISE[0]])
    first, second = map(evidence.losses, evidence.predictions.values())
    gap = evidence.difference(second, first)
    assert first.mean() == pytest.approx(log_loss(TARGET.y, expit(TRUTH)))
    assert gap == pytest.approx(((second - first).mean(), sem(second - first, ddof=0)))
    twice = evidence_of([TRUTH], PATIENTS // 2).difference(second[::2].repeat(2), first[::2].repeat(2))
    assert twice.error == pytest.approx(sem((second - first)[::2], ddof=0))


def test_a_clearly_worse_trial_is_left_out():
    assert kept([TRUTH, TRUTH + 0.2 * NOISE[0], 0.7 * (TRUTH + 1 + NOISE[1]) - 1]) == {0, 1}


def test_no_tolerance_lets_in_the_miscalibrated_or_the_useless():
    faulty = [2 * TRUTH, 0.5 * TRUTH, TRUTH + 1, -0.7 + 0.01 * TRUTH]
    assert kept([TRUTH, TRUTH + 0.3 * NOISE[0], *faulty], tolerance=1) == {0, 1}


def test_near_copies_count_once():
    copies = [TRUTH + 0.001 * noise for noise in NOISE[:5]]
    chosen = kept([*copies, TRUTH + 0.2 * NOISE[5], TRUTH + 0.2 * NOISE[6]])
    assert chosen > {5, 6}
    assert len(chosen) == 3


def test_where_none_qualifies_the_best_stands_alone():
    assert kept([NOISE[0], 0.1 * NOISE[1] - 0.7]) == {1}


@pytest.mark.parametrize("metric", ["log_loss", "roc_auc"])
def test_the_best_of_many_guesses_has_no_signal_and_the_truth_has(metric):
    guesses = list(expit(0.1 * NOISE[:, :, None] - 0.72))
    assert not measure_selection(metric, TARGET, guesses, FOLD, PATIENTS, 0).has_signal
    trials = [*guesses[:3], expit(TRUTH)[:, None]]
    found = measure_selection(metric, TARGET, trials, FOLD, PATIENTS, 0)
    assert found.has_signal
    assert found.corrected_score == corrected_score(metric, TARGET, np.array(trials), FOLD, PATIENTS, 0)
    average = log_loss(TARGET.y, np.full(ROWS, TARGET.y.mean()))
    assert found.baseline == pytest.approx(0.5 if metric == "roc_auc" else average, abs=2e-3)
