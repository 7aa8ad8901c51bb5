"""Giving a trained model its risks at several horizons, and those of each patient out of fold."""

from dataclasses import replace
from functools import partial

import numpy as np

from plurisk.core.cohort.outcome.kinds import horizons_of, without_horizons
from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.families.regression.hazards.horizon import HazardRegression
from plurisk.core.families.timing import fit_timing
from plurisk.core.families.training import Trained
from plurisk.core.models.averaging import gaps_for, held_out_predictions
from plurisk.core.models.survival import at_horizon, incidence
from plurisk.core.values import derive_seed

_MOST_REFITS = 5


def at_one_horizon(prepared: PreparedCohort) -> PreparedCohort:
    question = prepared.question.model_copy(update={"outcome": without_horizons(prepared.question.outcome)})
    return replace(prepared, design=replace(prepared.design, question=question))


def with_own_curves(prepared: PreparedCohort, trained: Trained, seed: int) -> Trained:
    """For a pipeline that has them. One that no family fitted here keeps its gaps in every fold."""
    model, family, horizons = trained.model, trained.family, horizons_of(prepared.question.outcome)
    risks = np.empty((len(prepared.cohort), len(horizons)))
    for fold, function in enumerate(trained.validation.pipelines):
        each = (at_horizon(function, one) for one in horizons)
        if (rows := prepared.held_out(fold)).any():
            gaps = None if family else model.gaps
            risks[rows] = np.hstack([held_out_predictions(one, prepared, fold, gaps) for one in each])
    if isinstance(family, HazardRegression):
        ended = trained.settings["follow_up"] == "horizon"
        own = prepared.fitting(seed), derive_seed(seed, 0), ended
        model = replace(model, by_horizon=tuple(family.uncertainty_at(one, *own) for one in horizons))
    return replace(trained, model=model, validation=replace(trained.validation, risks=risks))


def with_timing(prepared: PreparedCohort, trained: Trained) -> Trained:
    """The timing depends on the cohort alone, so all the models of a search share it."""
    model, validation, question = trained.model, trained.validation, prepared.question
    cohort, horizons = prepared.cohort, horizons_of(question.outcome)
    timing = cohort.once("timing", partial(fit_timing, cohort, question.seed, horizons))
    if horizons:
        risks, refits = np.empty((len(cohort), len(horizons))), []
        for fold in np.unique(validation.fold).tolist():
            training, rows = prepared.training(fold), prepared.held_out(fold)
            refits.append(
                training.once("timing", partial(fit_timing, training, question.seed, horizons, timing))
            )
            matrix, function = cohort.matrix[rows], validation.pipelines[fold]
            gaps = gaps_for(function, training) if np.isnan(matrix).any() else None
            own = training.once(
                ("incidence", id(gaps)), partial(incidence, refits[-1], gaps, matrix, np.array(horizons))
            )
            risks[rows] = timing.anchored(own, validation.predictions[rows, 0])[:, 0]
        validation = replace(validation, risks=risks)
        if model.uncertainty:
            timing = replace(timing, refits=tuple(refits[:_MOST_REFITS]), folds=len(refits))
    assert model.scope
    read = model.scope.read | np.isin(np.arange(len(model.features)), timing.features)
    model = replace(model, timing=timing, by_horizon=(), scope=replace(model.scope, read=read))
    return replace(trained, model=model, validation=validation)
