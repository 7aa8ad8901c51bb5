"""Cohorts with a known truth, and whether each claim is made of them.

Each trial takes a seed and whether the claim is true, calls the core with cheap models, and says whether the
claim was made.
"""

from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from scipy.special import expit

from plurisk.core.cohort.outcome.kinds import Binary
from plurisk.core.cohort.titles import Phrases
from plurisk.core.evaluate.added_value import added_value
from plurisk.core.evaluate.appraisal import appraise
from plurisk.core.evaluate.comparison import REPEATS, repeated_predictions
from plurisk.core.evaluate.evaluation import evaluate_model, summarise
from plurisk.core.evaluate.groups.subgroups import evaluate_subgroup
from plurisk.core.evaluate.multiplicity import alike_groups
from plurisk.core.evaluate.spec import EvaluationSpec
from plurisk.core.families.catalogue import FamilySpec
from plurisk.core.families.recipe import cross_validate
from plurisk.core.metrics.scoring import score
from plurisk.core.metrics.target import Target
from plurisk.core.rashomon.optimism import measure_selection
from plurisk.findings.calibration import calibration_verdict
from plurisk.findings.comparison import addition_finding, comparison_findings
from plurisk.findings.ratios import Estimates, estimates_finding
from plurisk.findings.reliance import importance_findings
from plurisk.findings.shapes import shape_findings
from plurisk.findings.signal import has_signal
from plurisk.findings.subgroups import subgroup_findings
from plurisk.findings.subjects import ModelScores
from plurisk.findings.usefulness import usefulness_finding
from plurisk.findings.variety import variety_finding
from plurisk.findings.verdict import not_validated
from tests.support.cohorts import study_of, table_of
from tests.support.families import estimate_metrics
from tests.support.scenes import explain, fit, scene_of

BINARY = {"type": "binary", "column": "y"}
COMPETING = {"type": "time_to_event", "time": "t", "event": "y", "competing": [2], "horizon": 5}
PHRASES = Phrases(Binary(**BINARY, positive=1))
RIDGE, TREES = (
    {"family": "ridge", "penalty": 30},
    {"family": "xgboost", "rounds": 60, "eta": 0.15, "max_depth": 2},
)
FAMILY = TypeAdapter(FamilySpec)


def cohort(seed, logit, rows=400, width=9):
    """The features x0, x1, ... are standard normal, and any two correlate at 0.3."""
    rng = np.random.default_rng(seed)
    x = np.sqrt(0.7) * rng.normal(size=(width, rows)) + np.sqrt(0.3) * rng.normal(size=rows)
    frame = pd.DataFrame(x.T.round(3), columns=[f"x{j}" for j in range(width)])
    return frame.assign(y=1 * (rng.random(rows) < expit(logit(x) - 0.7)))


def linear(strength):
    return lambda x: strength * (x[0] + x[1])


def out_of_fold(prepared, family="logistic"):
    recipe = FAMILY.validate_python({"family": family} if isinstance(family, str) else family)
    return cross_validate(prepared, recipe, 0, "cpu").predictions


def scores(target, predictions, **fields):
    return ModelScores(
        "m", "this model", estimate_metrics(target, predictions, np.arange(len(target)), 0), **fields
    )


def second_cohort(seed, rows, predicted=lambda logit: logit):
    """Outcomes whose true log odds are known, and a model that gives some function of them."""
    rng = np.random.default_rng(seed)
    logit = rng.normal(-1, 1.3, rows)
    return Target("binary", 1.0 * (rng.random(rows) < expit(logit))), expit(predicted(logit))[:, None]


def signal(seed, true, width=9, family="logistic"):
    prepared = study_of(cohort(seed, linear(0.6 * true), width=width), BINARY)
    return has_signal(scores(prepared.cohort.target, out_of_fold(prepared, family)))


def signal_among_60_features(seed, true):
    return signal(seed, 1.5 * true, 60, RIDGE)


def signal_in_survival(seed, true):
    rng, frame = np.random.default_rng([seed, 1]), cohort(seed, linear(0), 250, 6)
    times = np.array([rng.exponential(6 * np.exp(-0.6 * true * frame.x0)), rng.uniform(0, 15, 250)])
    frame = frame.assign(t=times.min(axis=0).round(2), y=1 - times.argmin(axis=0))
    prepared = study_of(frame, COMPETING | {"competing": []})
    return has_signal(scores(prepared.cohort.target, out_of_fold(prepared, "cox")))


def signal_of_the_best_of_20(seed, true):
    """Each candidate is a least-squares fit to two features of its own."""
    prepared = study_of(cohort(seed, linear(0.6 * true), width=40), BINARY)
    design, each = prepared.design, np.empty((20, 400, 1))
    for j, fold in product(range(20), range(5)):
        terms, held = np.c_[np.ones(400), prepared.cohort.matrix[:, 2 * j : 2 * j + 2]], design.fold == fold
        weights = np.linalg.lstsq(terms[~held], design.target.y[~held])[0]
        each[j, held, 0] = (terms[held] @ weights).clip(0.01, 0.99)
    selection = measure_selection("roc_auc", design.target, each, design.fold, design.patients, seed)
    best = max(each, key=lambda risks: score("roc_auc", design.target, risks))
    return has_signal(scores(design.target, best, selection=selection))


def usefulness(target, predictions, out_of_fold):
    appraisal = appraise(target, predictions, np.arange(len(target)), None, 0)
    return usefulness_finding(ModelScores("m", "it", appraisal.metrics, out_of_fold), appraisal.net_benefit)


def useful(seed, true):
    prepared = study_of(cohort(seed, linear(0.8 * true)), BINARY)
    return usefulness(prepared.cohort.target, out_of_fold(prepared), True).code == "useful"


def useful_at_a_threshold(seed, true):
    """Risks that are too high do harm at high thresholds, and help at low ones. Are any of those named?"""
    named = usefulness(*second_cohort(seed, 600, lambda logit: logit + 1.5), False).values["thresholds"]
    logit = -1 + 1.3 * np.random.default_rng(0).normal(size=100_000)

    def helps(threshold):
        flagged = expit(logit + 1.5) >= threshold
        return expit(logit[~flagged]).mean() < threshold < expit(logit[flagged]).mean()

    return any(helps(threshold) == true for ends in named for threshold in ends)


def verdict(seed, rows, predicted=lambda logit: logit):
    target, predictions = second_cohort(seed, rows, predicted)
    appraisal = appraise(target, predictions, np.arange(rows), None, 0)
    return calibration_verdict(
        ModelScores("m", "it", appraisal.metrics, False, None, appraisal.calibration.curve)
    )


def miscalibrated(seed, true):
    return verdict(seed, 400, lambda logit: logit * (1 + true)) == "miscalibrated"


def calibrated(seed, true):
    return verdict(seed, 1500, lambda logit: logit if true else (logit + 1) / 0.7 - 1) == "calibrated"


def calibration_imprecise(seed, true):
    return verdict(seed, 60 if true else 2000) == "calibration_imprecise"


@lru_cache(2)
def rivals(seed, unequal):
    """Each model has one of the two real features, and three of noise."""
    frame = cohort(seed, lambda x: (1.6 * x[0] + 0.2 * x[1]) if unequal else 0.7 * (x[0] + x[1]), 300, 8)
    features, spec = (
        [[f"x{j}" for j in range(first, 8, 2)] for first in (0, 1)],
        EvaluationSpec(thresholds=[]),
    )
    fits = [fit(frame, BINARY, "logistic", features=own) for own in features]
    parts = [
        evaluate_model(spec, f"m{i}", one.model, table_of(frame), one.validation, None)
        for i, one in enumerate(fits)
    ]
    cohorts = [study_of(frame, BINARY, features=own) for own in features]
    return (
        spec,
        parts,
        [[repeated_predictions(one, fits[0].family, 0, r, "cpu") for one in cohorts] for r in range(REPEATS)],
    )


def better_model(seed, true, repeats=REPEATS):
    spec, parts, again = rivals(seed, true)
    evaluated = summarise(spec, parts, again[:repeats])
    models = [ModelScores(entry.model_id, entry.model_id, entry.metrics) for entry in evaluated.models]
    return comparison_findings(models, evaluated.across_models)[0].code == "better_model"


def better_model_without_refits(seed, true):
    return better_model(seed, true, 0)


@lru_cache(2)
def two_models(seed, bent):
    """x0 raises the risk, x1 lowers it, x2 is U-shaped or flat and then rising, and x3 has two levels."""

    def logit(x):
        third = 0.7 * (x[2] ** 2 - 1) if bent else np.maximum(x[2], 0) - 0.4
        return x[0] - 1.3 * x[1] + third + 1.4 * ((x[3] > 0) - 0.5)

    frame = cohort(seed, logit, 700)
    frame = frame.assign(
        x3=np.where(frame.x3 > 0, "yes", "no"),
        x4=pd.cut(frame.x4, [-9, -0.5, 0.5, 9], labels=[*"abc"]).astype(str),
    )
    return frame, {"straight": fit(frame, BINARY, "logistic"), "trees": fit(frame, BINARY, TREES)}


@lru_cache(2)
def reliance(seed, bent):
    frame, fits = two_models(seed, bent)
    explained = explain(scene_of(frame, **fits), "permutation", repeats=5)
    return {
        found.code: found.values.get("features", [])
        for found in importance_findings(explained, list(fits), PHRASES)
    }


@lru_cache(4)
def shapes(seed, bent, model="trees"):
    frame, fits = two_models(seed, bent)
    explained = explain(scene_of(frame, m=fits[model]), "partial_dependence", points=31)
    return {found.values.get("feature"): found.code for found in shape_findings(explained, PHRASES)}


NOISE = {f"x{j}" for j in range(4, 9)}


def relies_on(seed, true):
    named = set(reliance(seed, true).get("relies_on", []))
    return {"x0", "x1"} <= named if true else bool(named & NOISE)


def models_disagree(seed, true):
    return "models_disagree" in reliance(seed, true)


def rises_or_falls(seed, true):
    found = shapes(seed, true)
    if true:
        return (found.get("x0"), found.get("x1")) == ("rises", "falls")
    return any(found.get(name) in ("rises", "falls") for name in NOISE) or shapes(seed, True).get("x2") in (
        "rises",
        "falls",
    )


def shapes_of_an_overfitted_model(seed, true):
    """An unpenalised fit to 40 features. The 38 of noise are close kin, and unrelated to the outcome."""
    frame = cohort(seed, linear(1.2), 300, 2)
    rng = np.random.default_rng([seed, 1])
    noise = (rng.normal(size=(38, 300)) + 2 * rng.normal(size=300)).round(3)
    frame = frame.assign(**{f"n{j}": column for j, column in enumerate(noise)})
    explained = explain(scene_of(frame, m=fit(frame, BINARY, "logistic")), "partial_dependence", points=11)
    named = {shape.name for shape in explained.shapes}
    return {"x0", "x1"} <= named if true else bool(named - {"x0", "x1"})


def u_shaped(seed, true):
    return shapes(seed, True).get("x2") == "u_shaped" if true else "u_shaped" in shapes(seed, False).values()


def peaked(seed, true):
    frame = cohort(seed, lambda x: x[0] - (0.8 * (x[2] ** 2 - 1) if true else np.maximum(x[2], 0)), 700)
    explained = explain(scene_of(frame, m=fit(frame, BINARY, TREES)), "partial_dependence", points=31)
    return any(found.code == "peaked" for found in shape_findings(explained, PHRASES))


def shape_missed(seed, true):
    return "shape_missed" in shapes(seed, true, "straight").values()


def levels_differ(seed, true):
    return shapes(seed, true).get("x3" if true else "x4") == "levels_differ"


def ratios(seed, true):
    trained = two_models(seed, true)[1]["straight"]
    named = set(estimates_finding(Estimates(trained.inference, PHRASES), "it").values["features"])
    return {"x0", "x1"} <= named if true else bool(named & NOISE)


def competing_reversal(seed, true):
    """Risk falls with x0: because it hastens the competing event, or because it really protects."""
    rng, frame = np.random.default_rng([seed, 1]), cohort(seed, linear(0), 1000, 3)
    rates = (0.15, 0.3 * np.exp(1.3 * frame.x0)) if true else (0.1 * np.exp(-0.6 * frame.x0), 0.1)
    times = np.array([*(rng.exponential(1 / rate, 1000) for rate in rates), rng.uniform(2, 30, 1000)])
    frame = frame.assign(t=times.min(axis=0).round(2), y=np.array([1, 2, 0])[times.argmin(axis=0)])
    trained = fit(frame, COMPETING, "cox")
    explained = explain(scene_of(frame, m=trained), "partial_dependence", points=11)
    return any(
        one.values.get("competing") for one in shape_findings(explained, Phrases.of(trained.model.question))
    )


def subgroup_codes(seed, first):
    """Four groups of 400. In the first, the model gives `first` of the true log odds."""
    groups = [
        evaluate_subgroup(
            "site",
            str(k),
            *second_cohort([seed, k], 400, first if k == 0 else np.array),
            np.arange(400),
            [],
            0,
            0,
        )
        for k in range(4)
    ]
    return {found.code for found in subgroup_findings(ModelScores("m", "it", {}), groups, PHRASES)}


def subgroup_miscalibrated(seed, true):
    return "subgroup_miscalibrated" in subgroup_codes(seed, lambda logit: logit + 0.9 * true)


def subgroup_ranked_worse(seed, true):
    noise = np.random.default_rng([seed, 9]).normal(size=400) * 3 * true
    return "subgroup_ranked_worse" in subgroup_codes(seed, lambda logit: logit + noise)


def nearly_the_same_model(seed, true):
    prepared = study_of(
        cohort(seed, lambda x: x[0] + 0.7 * true * x[1] + 0.7 * (not true) * x[1] ** 2), BINARY
    )
    other = {"family": "ridge", "penalty": 1} if true else TREES
    alike = alike_groups(np.array([out_of_fold(prepared), out_of_fold(prepared, other)]))
    return variety_finding(["logistic", other["family"]], alike).values["distinct"] == 1


def adds_to_a_rival(seed, true):
    """The rival bends the true log odds, or all of them but one feature's part. Ours are out of fold."""
    frame = cohort(seed, lambda x: x[0] + 0.7 * x[1], 800)
    prepared = study_of(frame, BINARY)
    rival = expit(np.sinh((frame.x0 + 0.7 * (not true) * frame.x1).to_numpy() / 2) - 1)
    added = added_value(prepared.cohort.target, out_of_fold(prepared)[:, 0], rival, prepared.cohort.patients)
    ours, theirs = ModelScores("ours", "ours", {}), ModelScores("theirs", "theirs", {})
    return addition_finding(ours, theirs, added, 1, second=False).code == "added_value"


def not_validated_elsewhere(seed, true):
    own = scores(*second_cohort([seed, 1], 1000))
    second = scores(*second_cohort(seed, 1000, lambda logit: (1 + 0.7 * true) * logit), out_of_fold=False)
    return not_validated(own, second) is not None


# Those that share fitted models lie together, so that one seed's models serve them all.
TRIALS = [
    signal,
    signal_among_60_features,
    signal_in_survival,
    signal_of_the_best_of_20,
    useful,
    useful_at_a_threshold,
    miscalibrated,
    calibrated,
    calibration_imprecise,
    better_model,
    better_model_without_refits,
    relies_on,
    models_disagree,
    rises_or_falls,
    u_shaped,
    shape_missed,
    levels_differ,
    ratios,
    peaked,
    shapes_of_an_overfitted_model,
    competing_reversal,
    subgroup_miscalibrated,
    subgroup_ranked_worse,
    nearly_the_same_model,
    adds_to_a_rival,
    not_validated_elsewhere,
]


def rates(trials, seeds):
    """By each trial's name, the share of cohorts in which its claim is made: where false, and where true."""
    made = np.array([[[trial(seed, true) for true in (False, True)] for trial in trials] for seed in seeds])
    return {trial.__name__: tuple(own) for trial, own in zip(trials, made.mean(axis=0).tolist(), strict=True)}
