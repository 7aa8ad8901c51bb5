"""Fitting a family to a study: once without each fold, and once to all rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from plurisk.core.cohort.study import Study
from plurisk.core.errors import FitError, quoted
from plurisk.core.families.base import Family, Fit
from plurisk.core.families.fitting import unread_features
from plurisk.core.families.inference import Inference
from plurisk.core.model import CrossValidation, Model
from plurisk.core.pipeline import Pipeline
from plurisk.core.values import Device, Floats, Notice, derive_seed


@dataclass(frozen=True)
class Trained:
    """`settings` are the family's, with those that the fit chose filled in."""

    family: Family
    model: Model
    validation: CrossValidation
    settings: dict[str, JsonValue]
    inference: Inference
    warnings: list[Notice]


def fit_fold(study: Study, family: Family, fold: int, seed: int, device: Device) -> Fit:
    return family.fit(study.training(fold), derive_seed(seed, fold + 1), device)


def fit_all_rows(study: Study, family: Family, seed: int, device: Device) -> Fit:
    return family.fit(study.cohort, derive_seed(seed, 0), device)


def model_of(study: Study, family: Family, pipeline: Pipeline) -> Model:
    cohort = study.cohort
    return Model(
        family.family, study.question, cohort.features, cohort.target.classes, study.conventions, pipeline
    )


def finite_predictions(predictions: Floats) -> Floats:
    if not np.isfinite(predictions).all():
        raise FitError(
            "The fit gives predictions that are not finite. Look for extreme values, or penalise more."
        )
    return predictions


def train(
    study: Study, family: Family, seed: int, device: Device, fitted: Mapping[int, Pipeline] | None = None
) -> Trained:
    """`fitted` holds any folds' pipelines that a trial with this family and seed has already made."""
    cohort, folds = study.cohort, range(study.question.folds)
    whole = fit_all_rows(study, family, seed, device)
    known = fitted or {}
    pipelines = tuple(known.get(f) or fit_fold(study, family, f, seed, device).export() for f in folds)
    predictions = np.empty((len(cohort), cohort.target.outputs))
    for fold, pipeline in enumerate(pipelines):
        rows = study.held_out(fold)
        predictions[rows] = finite_predictions(pipeline.predict(cohort.matrix[rows]))
    model = model_of(study, family, whole.export())
    return Trained(
        family=family,
        model=model,
        validation=CrossValidation(study.design.rows, study.design.fold, pipelines, predictions),
        settings=family.model_dump(mode="json", exclude={"family"}) | whole.chosen,
        inference=whole.infer(),
        warnings=[
            *whole.warnings,
            *unread_features(cohort, model.pipeline.encoder),
            *_constant_in_a_fold(study),
        ],
    )


def _constant_in_a_fold(study: Study) -> list[Notice]:
    constant = np.zeros(len(study.cohort.features), dtype=bool)
    for fold in range(study.question.folds):
        matrix = study.cohort.matrix[~study.held_out(fold)]
        constant |= (matrix == matrix[0]).all(axis=0) | np.isnan(matrix).all(axis=0)
    names = [study.cohort.features[j].name for j in np.flatnonzero(constant)]
    message = (
        f"{quoted(names)} has one value throughout a fold's training rows, so that fold's fit leaves it out."
    )
    return [Notice(code="constant_in_fold", message=message, columns=names)] if names else []
