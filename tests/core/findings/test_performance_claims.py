"""Signal, calibration, usefulness, comparisons and subgroups."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

from plurisk.core.evaluate.appraisal import appraise
from plurisk.core.evaluate.results import CalibrationPoint, Comparison, Difference
from plurisk.core.metrics.significance import beyond_chance
from plurisk.core.metrics.target import Target
from plurisk.core.rashomon.results import Selection
from plurisk.findings.calibration import calibration_finding, calibration_findings
from plurisk.findings.comparison import comparison_findings
from plurisk.findings.signal import has_signal, signal_findings
from plurisk.findings.subjects import Quantity
from plurisk.findings.usefulness import usefulness_finding
from tests.core.findings.examples import around, model
from tests.support import claims

RISK = Quantity("risk", True)


def chosen(corrected):
    score, gain = around(corrected, 0.04), around(corrected - 0.5, 0.04)
    return Selection(candidates=40, metric="roc_auc", corrected_score=score, baseline=0.5, gain=gain)


def test_holms_method_agrees_with_statsmodels():
    from scipy.stats import norm
    from statsmodels.stats.multitest import multipletests

    scores = np.random.default_rng(0).normal(2.6, 0.7, 30).clip(0)
    expected = multipletests(2 * norm.sf(scores), method="holm")[0]
    assert 0 < expected.sum() < 30
    assert beyond_chance(scores.tolist(), sides=2) == expected.tolist()


def test_the_scaled_brier_score_is_against_the_average_risk():
    target, risks = claims.second_cohort(0, 300)
    appraisal = appraise(target, risks, np.arange(300), None, 0)
    average = brier_score_loss(target.y, np.full(300, target.y.mean()))
    assert appraisal.baseline.prediction == pytest.approx(target.y.mean())
    assert appraisal.baseline.metrics["brier"] == pytest.approx(average)
    assert appraisal.metrics["scaled_brier"].value == pytest.approx(
        1 - brier_score_loss(target.y, risks) / average
    )


def test_the_winner_of_a_search_on_noise_has_no_signal_and_says_that_it_was_chosen():
    winner = model(auc=(0.567, 0.022), selection=chosen(0.51))
    assert has_signal(replace(winner, selection=None))
    verdict, selection = signal_findings([winner], RISK)
    assert (verdict.code, selection.code) == ("no_signal", "selection")
    assert "chosen among 40" in selection.message
    assert "0.510 (95% interval 0.432 to 0.588)" in selection.message


def test_a_claim_of_signal_quotes_the_figure_that_carries_it():
    weak = model(auc=(0.56, 0.04))
    (found,) = signal_findings(
        [replace(weak, metrics=weak.metrics | {"concordance": around(0.62, 0.025)})], RISK
    )
    assert found.code == "signal"
    assert "concordance: 0.620" in found.message


def test_a_model_without_signal_is_named_among_those_with_it():
    found = signal_findings([model("Cox"), model("SVM", auc=(0.52, 0.03))], RISK)
    assert [(one.code, one.values.get("model_ids")) for one in found] == [
        ("signal", None),
        ("member_no_signal", ["SVM"]),
    ]


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({}, "calibrated", "adequately"),
        ({"slope": (31.9, 30.5)}, "calibration_imprecise", "too imprecise"),
        ({"slope": (-20, 5)}, "calibration_imprecise", "too imprecise"),
        ({"slope": (0.5, 0.1)}, "miscalibrated", "too extreme"),
        ({"slope": (3, 0.4), "ratio": (0.6, 0.05)}, "miscalibrated", "too high on average and too close"),
        ({"slope": (0.95, 0.002)}, "calibrated", "adequately"),
        (
            {"calibration_curve": [CalibrationPoint(predicted=0.1, observed=around(0.3, 0.02), rows=500)]},
            "miscalibrated",
            "too low near 10%",
        ),
    ],
)
def test_calibration_has_three_answers(fields, code, words):
    found = calibration_finding(model(**fields))
    assert found.code == code
    assert words in found.message


def test_each_of_many_models_gets_an_answer():
    models = [model(f"m{i}", slope=slope) for i, slope in enumerate([(1, 0.05)] * 3 + [(1, 1), (0.4, 0.05)])]
    verdicts = calibration_findings(models)[1].values["verdicts"]
    assert list(verdicts.values()) == ["calibrated"] * 3 + ["calibration_imprecise", "miscalibrated"]


def test_sparing_a_few_patients_who_happen_to_stay_well_is_not_useful():
    """At a risk of 5%, fifteen patients have no event about half the time."""
    y = np.r_[np.zeros(15), np.tile([0, 0, 1], 100)]
    risks = np.where(np.arange(len(y)) < 15, 0.01, 0.3)[:, None]
    point = appraise(Target("binary", y), risks, np.arange(len(y)), None, 0).net_benefit[4]
    assert point.over_treat_all.value == pytest.approx(15 / 315 * 0.05 / 0.95)
    assert point.over_treat_all.low < 0 < point.over_treat_none.low


def test_usefulness_is_not_claimed_of_a_result_that_never_tested_it():
    target, risks = claims.second_cohort(0, 800)
    curve = appraise(target, risks, np.arange(800), None, 0).net_benefit
    assert "At your threshold of 30%, that holds." in usefulness_finding(model(), curve, 0.3).message
    older = [point.model_copy(update={"over_treat_all": None, "over_treat_none": None}) for point in curve]
    assert usefulness_finding(model(), older).code == "usefulness_untested"


@pytest.mark.parametrize(
    ("gap", "refitted", "rival", "code"),
    [
        (0.025, False, {}, "no_clear_difference"),
        (0.025, True, {}, "better_model"),
        (0.021, True, {}, "no_clear_difference"),
        (0.05, False, {}, "better_model"),
        (0.05, True, {"auc": (0.53, 0.03)}, "no_clear_difference"),
        (0.025, True, {"selection": chosen(0.8)}, "no_clear_difference"),
    ],
)
def test_a_comparison_allows_for_refitting_the_metrics_signal_and_selection(gap, refitted, rival, code):
    gaps = {"roc_auc": around(gap, 0.01), "brier": around(0, 0.01)}
    difference = Difference(model_id="b", metrics=gaps, net_benefit=[], refitted=gaps if refitted else None)
    across = Comparison(
        base_model_id="a", rows=300, differences=[difference], multiplicity=[], repeats=4 * refitted
    )
    (found,) = comparison_findings([model("a"), model("b", **rival)], across)
    assert (found.code, found.values["better"]) == (code, {"roc_auc": "b"} if code == "better_model" else {})


@pytest.mark.parametrize(
    "trial", [claims.subgroup_miscalibrated, claims.subgroup_ranked_worse, claims.useful, claims.better_model]
)
def test_a_claim_follows_the_truth(trial):
    assert [trial(0, true) for true in (False, True)] == [False, True]
