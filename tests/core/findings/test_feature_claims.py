"""Reliance, shapes, ratios and distinct models."""

import numpy as np
import pandas as pd
import pytest

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.multiplicity import alike_groups
from plurisk.core.families.inference import Coefficient, Inference
from plurisk.core.values import Estimate, Notice
from plurisk.findings.ratios import Estimates, estimates_finding
from plurisk.findings.reliance import importance_findings
from plurisk.findings.shapes import shape_findings
from plurisk.findings.topics import caution_findings
from plurisk.findings.variety import variety_finding
from tests.core.findings.examples import around, permutation
from tests.support import claims
from tests.support.claims import BINARY, PHRASES, TREES
from tests.support.scenes import explain, fit, scene_of


def said(*models, **fields):
    names = ["Cox", "Network", "SVM"][: len(models)]
    return {
        one.code: one.message for one in importance_findings(permutation(*models, **fields), names, PHRASES)
    }


def test_reliance_allows_for_the_number_of_features():
    assert "The model relies on “age”" in said({"age": 2.8})["relies_on"]
    assert "No single feature was shown to matter" in said({"age": 2.8}, noise=100)["no_feature_shown"]


def test_one_verdict_on_each_side_of_the_line_is_no_disagreement():
    found = said({"age": 6, "sex": 3.5}, {"age": 6, "sex": 1.7})
    assert found["relies_on"].startswith(
        "Both models rely on “age”. Reliance was shown in only some models for “sex” (Cox)."
    )
    assert "no_disagreement_shown" in found
    assert (
        "Network relies on “sex” clearly more than Cox"
        in said({"age": 6}, {"age": 6, "sex": 6})["models_disagree"]
    )


@pytest.fixture(scope="module")
def potassium():
    rng = np.random.default_rng(0)
    level = rng.normal(4.1, 0.6, 800).round(1)
    risk = 1 / (1 + np.exp(2.3 - 2.5 * (level - 4.1) ** 2))
    frame = pd.DataFrame({"k": level, "noise": rng.normal(size=800), "y": 1 * (rng.random(800) < risk)})
    return frame, Phrases(PHRASES.outcome, {"k": "potassium"}, {"k": "mmol/L"})


@pytest.mark.parametrize("method", ["partial_dependence", "accumulated_local_effects"])
def test_a_u_is_named_with_its_turn_and_its_size(potassium, method):
    frame, phrases = potassium
    explained = explain(scene_of(frame, m=fit(frame, BINARY, TREES)), method)
    (found,) = shape_findings(explained, phrases)
    low, turn, high = found.values["predicted"]
    assert found.code == "u_shaped"
    assert found.values["at"][1] == pytest.approx(4.1, abs=0.35)
    assert min(low, high) - turn > 0.3
    assert (
        f"lowest with potassium near {found.values['at'][1]:g} mmol/L, and higher on both sides"
        in found.message
    )
    assert shape_findings(explained, phrases, skip={"k"})[0].code == "no_shape_shown"
    assert shape_findings(explained.model_copy(update={"shapes": None}), phrases)[0].code == "shapes_untested"


def test_a_turn_of_under_a_point_is_missed_and_not_sized(potassium):
    frame, phrases = potassium
    explained = explain(scene_of(frame, m=fit(frame, BINARY, TREES)), "partial_dependence")
    (entry,) = explained.models
    flat = [c.model_copy(update={"values": [0.13 + v / 200 for v in c.values]}) for c in entry.features]
    faint = explained.model_copy(update={"models": [entry.model_copy(update={"features": flat})]})
    assert [found.code for found in shape_findings(faint, phrases)] == ["shape_missed"]


def test_a_straight_line_through_a_u_is_not_said_to_rise(potassium):
    frame, phrases = potassium
    explained = explain(scene_of(frame, m=fit(frame, BINARY, "logistic")), "partial_dependence")
    assert [found.code for found in shape_findings(explained, phrases)] == ["shape_missed"]


@pytest.mark.parametrize(
    "trial", [claims.rises_or_falls, claims.levels_differ, claims.competing_reversal, claims.models_disagree]
)
def test_a_claim_follows_the_truth(trial):
    assert [trial(1, true) for true in (False, True)] == [False, True]


def test_intervals_are_counted_though_they_have_no_p_value_and_codes_are_not_named():
    def term(name, size):
        estimate = around(size, 0.1)
        return Coefficient(
            feature=name, estimate=estimate, ratio=Estimate(**{k: np.exp(v) for k, v in estimate})
        )

    terms = [term("bwt", -1), term("race", 0.8), term("age", 0.21), term("lwt", 0)]
    found = estimates_finding(
        Estimates(Inference(coefficients=terms, ratio_name="odds ratio"), PHRASES), "it", {"race"}
    )
    assert "excludes 1 for 3 of 4 odds ratios" in found.message
    assert found.values["features"] == ["bwt"]


def test_near_copies_count_once():
    first, second = np.random.default_rng(0).random((2, 200, 1))
    alike = alike_groups(np.array([first, second, first + 0.01, first * 1.02]))
    assert alike == [0, 1, 0, 0]
    found = variety_finding(["ridge", "svm", "ridge", "ridge"], alike)
    assert "Ridge regression (3) and SVM (1). Only 2 are distinct" in found.message


def test_only_warnings_that_undermine_become_findings_and_the_gravest_is_first():
    notices = [Notice(code=code, message=code) for code in ("likely_code", "few_events", "possible_leak")]
    assert [found.code for found in caution_findings(notices * 2)] == ["possible_leak", "likely_code"]
