"""The claims that rest on an interval or a test, tried on samples of each design.

As in `claims.py`, a trial says whether its claim was made. It also takes the design.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.added_value import added_value
from plurisk.core.evaluate.appraisal import appraise
from plurisk.core.evaluate.evaluation import evaluate_model, summarise
from plurisk.core.evaluate.groups.subgroups import evaluate_subgroup
from plurisk.core.evaluate.spec import EvaluationSpec
from plurisk.findings.calibration import calibration_verdict
from plurisk.findings.comparison import addition_finding, comparison_findings
from plurisk.findings.ratios import Estimates, estimates_finding
from plurisk.findings.reliance import importance_findings
from plurisk.findings.shapes import shape_findings
from plurisk.findings.signal import has_signal
from plurisk.findings.subgroups import subgroup_findings
from plurisk.findings.subjects import ModelScores
from plurisk.findings.usefulness import usefulness_finding
from tests.support.claims import BINARY, TREES, linear, out_of_fold
from tests.support.cohorts import study_of, table_of
from tests.support.scenes import explain, fit, scene_of

DESIGNS = ("simple", "survey", "case_control", "case_cohort", "landmarks", "late_entry")
HORIZON, VISITS = 2, (0, 0.5, 1, 1.5)
TIMED = {"type": "time_to_event", "time": "t", "event": "y", "horizon": HORIZON}
NOISE = {f"x{j}" for j in range(4, 9)}
_RARE = {"case_control": -3.0, "case_cohort": -2.2}


@dataclass(frozen=True)
class Drawn:
    """`risk` is each row's true one."""

    frame: pd.DataFrame
    outcome: dict
    question: dict
    risk: np.ndarray

    def study(self, **more):
        return study_of(self.frame, self.outcome, **self.question | more)

    def fit(self, family, **more):
        return fit(self.frame, self.outcome, family, **self.question | more)


def draw(design, seed, log_odds, patients, width=9):
    """About so many `patients`, from a population whose features are as in `claims.cohort`.

    In the survey, the cases with a high last feature are likelier to be drawn, so that it seems a factor.
    With landmarks, the features from x4 on change between a patient's visits. Late entry goes with x0,
    one way or the other. Hazards are steady.
    """
    rng = np.random.default_rng([seed, 28])
    size = patients * {"survey": 5, "case_control": 40, "case_cohort": 4, "late_entry": 2}.get(design, 1)
    x = (np.sqrt(0.7) * rng.normal(size=(width, size)) + np.sqrt(0.3) * rng.normal(size=size)).round(3)
    risk = expit(log_odds(x) - 0.7 + _RARE.get(design, 0))
    frame, outcome = pd.DataFrame(x.T).add_prefix("x"), BINARY
    question = {"features": list(frame), "copies_by": []}
    if design in ("case_cohort", "landmarks", "late_entry"):
        event, end = rng.exponential(-HORIZON / np.log1p(-risk)), rng.uniform(1, 6, size)
        if design == "late_entry":
            frame["entry"] = (rng.uniform(-1, 2, size) + 0.5 * (-1) ** seed * x[0]).clip(0).round(4)
            end += frame.entry
        frame, outcome = frame.assign(t=np.minimum(event, end).round(4), y=1 * (event < end)), TIMED
    else:
        frame = frame.assign(y=1 * (rng.random(size) < risk))
    if design in ("survey", "case_cohort"):
        pull = 0.3 * x[0] + frame.y * (0.5 + 0.4 * x[-1]) + rng.normal(0, 0.3, size)
        chances = (0.14 * np.exp(pull)).clip(0.04, 1) if design == "survey" else np.where(frame.y, 1, 0.16)
        frame, question = frame.assign(w=1 / chances)[rng.random(size) < chances], question | {"weights": "w"}
    elif design == "case_control":
        question["prevalence"] = float(risk.mean())
        frame = frame[frame.groupby("y").cumcount() < np.where(frame.y, 0.4, 0.6) * patients]
    elif design == "landmarks":
        frame = pd.concat(frame.assign(id=frame.index, visit=at)[frame.t > at] for at in VISITS)
        for name in NOISE & set(frame):
            frame[name] = (frame[name] + rng.normal(0, 0.5, len(frame))).round(3)
        outcome, question = outcome | {"landmark": "visit"}, question | {"patient_id": "id"}
    elif design == "late_entry":
        frame, outcome = frame[frame.entry < frame.t], outcome | {"entry": "entry"}
    return Drawn(frame.reset_index(drop=True), outcome, question, risk[frame.index])


def judged(prepared, predictions, out_of_fold=True):
    found = appraise(prepared.cohort.target, predictions, prepared.cohort.patients, None, 0)
    return ModelScores("m", "it", found.metrics, out_of_fold, None, found.calibration.curve), found


@lru_cache(2)
def regression(design, seed, true):
    prepared = draw(design, seed, linear(0.8 * true), 500).study()
    return judged(prepared, out_of_fold(prepared, "cox" if design == "late_entry" else "logistic"))


def signal(design, seed, true):
    return has_signal(regression(design, seed, true)[0])


def useful(design, seed, true):
    scores, found = regression(design, seed, true)
    return usefulness_finding(scores, found.net_benefit).code == "useful"


def verdict(design, seed, patients, slope):
    drawn = draw(design, seed, linear(0.8), patients, 2)
    odds = logit(drawn.risk)
    predicted = expit(odds.mean() + (odds - odds.mean()) / slope)[:, None]
    return calibration_verdict(judged(drawn.study(), predicted, False)[0])


def miscalibrated(design, seed, true):
    return verdict(design, seed, 500, 0.5 if true else 1) == "miscalibrated"


def calibrated(design, seed, true):
    return verdict(design, seed, 2500, 1 if true else 0.7) == "calibrated"


def better_model(design, seed, true):
    """Each model has one of the two real features, and three of noise."""
    drawn = draw(design, seed, lambda x: (1.6 * x[0] + 0.2 * x[1]) if true else 0.7 * (x[0] + x[1]), 400)
    spec, table = EvaluationSpec(thresholds=[]), table_of(drawn.frame)
    fits = (drawn.fit("logistic", features=[f"x{j}" for j in range(first, 8, 2)]) for first in (0, 1))
    parts = [
        evaluate_model(spec, f"m{i}", one.model, table, one.validation, None) for i, one in enumerate(fits)
    ]
    evaluated = summarise(spec, parts)
    models = [ModelScores(entry.model_id, entry.model_id, entry.metrics) for entry in evaluated.models]
    return comparison_findings(models, evaluated.across_models)[0].code == "better_model"


@lru_cache(2)
def explained(design, seed, bent):
    """By each finding's code, the features that it names. x2 is U-shaped, or else flat and then rising."""

    def log_odds(x):
        return x[0] - 1.3 * x[1] + (0.7 * (x[2] ** 2 - 1) if bent else np.maximum(x[2], 0) - 0.4)

    drawn = draw(design, seed, log_odds, 900)
    straight, trees = drawn.fit("logistic"), drawn.fit(TREES)
    phrases = Phrases.of(straight.model.question)
    shuffled = explain(scene_of(drawn.frame, straight=straight, trees=trees), "permutation", repeats=5)
    curves = explain(scene_of(drawn.frame, trees=trees), "partial_dependence", points=31)
    named = {
        "ratios": set(estimates_finding(Estimates(straight.inference, phrases), "it").values["features"])
    }
    for one in importance_findings(shuffled, ["straight", "trees"], phrases):
        named[one.code] = set(one.values.get("features", []))
    for one in shape_findings(curves, phrases):
        named.setdefault(one.code, set()).add(one.values.get("feature"))
    return named


def _names(design, seed, true, *codes):
    named = set().union(*(explained(design, seed, true).get(code, ()) for code in codes))
    return {"x0", "x1"} <= named if true else bool(named & NOISE)


def relies_on(design, seed, true):
    return _names(design, seed, true, "relies_on")


def rises_or_falls(design, seed, true):
    return _names(design, seed, true, "rises", "falls")


def ratios(design, seed, true):
    return _names(design, seed, true, "ratios")


def u_shaped(design, seed, true):
    named = explained(design, seed, true).get("u_shaped", set())
    return "x2" in named if true else bool(named)


def subgroup_miscalibrated(design, seed, true):
    """Four groups, in the first of which the log odds may be too high."""
    drawn = draw(design, seed, linear(0.8), 2000, 2)
    prepared = drawn.study()
    cohort, group = prepared.cohort, prepared.cohort.patients % 4
    predicted = expit(logit(drawn.risk) + 0.9 * true * (group == 0))[:, None]
    groups = [
        evaluate_subgroup(
            "site", str(k), cohort.target.take(own), predicted[own], cohort.patients[own], [], 0, 0
        )
        for k, own in enumerate(group == np.arange(4)[:, None])
    ]
    found = subgroup_findings(ModelScores("m", "it", {}), groups, Phrases.of(prepared.question))
    return "subgroup_miscalibrated" in {one.code for one in found}


def adds_to_a_rival(design, seed, true):
    drawn = draw(design, seed, lambda x: x[0] + 0.7 * x[1], 800)
    prepared, frame = drawn.study(), drawn.frame
    rival = expit(np.sinh((frame.x0 + 0.7 * (not true) * frame.x1).to_numpy() / 2) - 1)
    added = added_value(prepared.cohort.target, out_of_fold(prepared)[:, 0], rival, prepared.cohort.patients)
    ours, theirs = ModelScores("ours", "ours", {}), ModelScores("theirs", "theirs", {})
    return addition_finding(ours, theirs, added, 1, second=False).code == "added_value"


TRIALS = [
    signal,
    useful,
    miscalibrated,
    calibrated,
    better_model,
    relies_on,
    rises_or_falls,
    ratios,
    u_shaped,
    subgroup_miscalibrated,
    adds_to_a_rival,
]
# The others fit families that late entry rules out.
OF_LATE_ENTRY = [signal, useful, miscalibrated, calibrated, subgroup_miscalibrated]
