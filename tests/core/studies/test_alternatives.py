"""The ladder, with a ridge regression in the consensus's place."""

import numpy as np
import pandas as pd
import pytest

from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import InputError
from plurisk.core.families.recipe import cross_validate
from plurisk.core.families.regression.ridge import Ridge
from plurisk.core.sample_cohorts import simulate
from plurisk.core.studies.alternatives.folds import climb_without_fold
from plurisk.core.studies.alternatives.ladder import Ladder
from plurisk.core.studies.alternatives.spec import AlternativesSpec
from plurisk.core.studies.alternatives.steps import Yardstick
from plurisk.core.studies.results import Performance
from plurisk.findings.ladder import ladder_findings, recommended_step
from tests.support.cohorts import OUTCOMES, clinic_study, study_of
from tests.support.families import estimate_metrics

DISEASE = {"type": "binary", "column": "disease"}


def climbed(prepared, **request):
    """The steps, and the findings by their codes."""
    spec, cohort, folds = AlternativesSpec(**request), prepared.cohort, range(prepared.question.folds)
    spec.check(prepared.question)
    rungs, ridge = Ladder(cohort, spec, []).rungs(), Ridge(penalty=1)
    parts = [climb_without_fold(prepared, spec, [], rungs, fold) for fold in folds]
    yardstick = Yardstick(
        prepared, cross_validate(prepared, ridge, 0, "cpu").predictions, 0.3, 0, spec.margin
    )

    def performance(predictions):
        metrics = estimate_metrics(cohort.target, predictions, cohort.patients, 0)
        return Performance(model_id="", metrics=metrics, net_benefit=yardstick.net_benefit(predictions))

    steps = []
    for rung, own in zip(rungs, zip(*parts, strict=True), strict=True):
        fitted = {fold: part.pipeline for fold, part in enumerate(own)}
        predictions = cross_validate(prepared, ridge, 0, "cpu", fitted).predictions
        steps.append(yardstick.step(performance(predictions), predictions, rung, own, None))
    theirs, phrases = performance(yardstick.consensus), Phrases.of(prepared.question)
    findings = ladder_findings(steps, theirs, yardstick.margin, 0.3, "supported", phrases)
    return steps, {one.code: one.message for one in findings}


@pytest.mark.parametrize("form", ["points", "regression", "additive", "any"])
def test_hubers_simulation_stops_at_its_three_factors_and_a_copy_stands_in(form):
    frame = pd.DataFrame(simulate()).assign(twin=lambda rows: 10 * rows.x2 + 50)
    steps, findings = climbed(study_of(frame, DISEASE), form=form, max_features=4)
    best = recommended_step(steps)
    assert (best.features, best.chosen) == (["x1", "x2", "x3"], {"x1": 1, "x2": 1, "x3": 1})
    assert best.stand_ins == {"x2": ["twin"]}
    assert "“twin” for “x2”" in findings["stand_ins"]
    assert "twin" not in steps[-1].features


def test_choosing_among_many_idle_features_shows_no_skill_out_of_fold():
    frame = pd.DataFrame(simulate(200, irrelevant=80)).drop(columns=["x1", "x2", "x3"])
    steps, findings = climbed(study_of(frame, DISEASE), form="regression", max_features=5)
    assert steps[-1].metrics["roc_auc"].low < 0.5
    assert recommended_step(steps) is None
    assert "no better than that of giving everyone the average" in findings["not_recommended"]


def test_a_wide_interval_is_not_as_good():
    frame = pd.DataFrame(simulate(60, irrelevant=8))
    steps, findings = climbed(study_of(frame, DISEASE), form="regression", max_features=3, margin=0.001)
    assert steps[-1].loss.value < 0 < steps[-1].loss.high
    assert recommended_step(steps) is None
    assert "too few to show it" in findings["not_recommended"]


@pytest.mark.parametrize("kind", sorted(set(OUTCOMES) - {"binary"}))
def test_every_outcome_has_a_ladder_that_starts_from_its_strongest_factor(kind):
    steps, _ = climbed(clinic_study(kind, folds=2), max_features=3)
    assert steps[0].features == ["age"]
    assert steps[2].loss.value < steps[0].loss.value
    assert np.isfinite(steps[2].loss.high)
    assert (steps[0].net_benefit is None) == (kind == "continuous")


def test_points_are_refused_for_an_outcome_that_has_no_risk():
    with pytest.raises(InputError, match="needs a binary or time_to_event outcome"):
        AlternativesSpec(form="points").check(clinic_study("continuous").question)
