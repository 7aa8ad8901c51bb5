"""Fitting a family to a cohort: once without each fold, and once to all rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from pydantic import JsonValue

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.errors import quoted
from plurisk.core.families.base import Family, Fit
from plurisk.core.families.inference import Inference
from plurisk.core.families.recipe import cross_validate, fold_seed
from plurisk.core.families.regression.hazards.proportional_hazards import drift_warnings
from plurisk.core.families.regression.unpenalised import Regression
from plurisk.core.families.sparse.base import Sparse
from plurisk.core.matrix import Cohort
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.model import CrossValidation, Model
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.readiness import made_ready
from plurisk.core.values import Device, Notice, derive_seed


@dataclass(frozen=True)
class Trained:
    """`settings` are the family's, with those that the fit chose filled in. A consensus has no `family`."""

    family: Family | None
    model: Model
    validation: CrossValidation
    settings: dict[str, JsonValue]
    inference: Inference
    warnings: list[Notice]


def fit_fold(prepared: PreparedCohort, family: Family, fold: int, seed: int, device: Device) -> Fit:
    return family.fit(prepared.training(fold), fold_seed(seed, fold), device)


def fit_all_rows(prepared: PreparedCohort, family: Family, seed: int, device: Device) -> Fit:
    return family.fit(prepared.fitting(seed), derive_seed(seed, 0), device)


def named_model(prepared: PreparedCohort, family: str, function: PredictionFunction) -> Model:
    """Whatever predicts from the cohort's matrix, as a model. Lists show it under `family`."""
    cohort = prepared.cohort
    model = Model(
        family, prepared.question, cohort.features, cohort.target.classes, prepared.conventions, function
    )
    return made_ready(model, prepared)


def model_of(prepared: PreparedCohort, family: Family, pipeline: Pipeline) -> Model:
    return named_model(prepared, family.family, pipeline)


def train(
    prepared: PreparedCohort,
    family: Family,
    seed: int,
    device: Device,
    fitted: Mapping[int, Pipeline] | None = None,
) -> Trained:
    """`fitted` holds any folds' pipelines that a trial with this family and seed has already made."""
    whole = fit_all_rows(prepared, family, seed, device)
    validation = cross_validate(prepared, family, seed, device, fitted)
    pipeline, inference = whole.export(), whole.infer()
    model = replace(model_of(prepared, family, pipeline), uncertainty=whole.uncertainty())
    return Trained(
        family=family,
        model=model,
        validation=validation,
        settings=family.model_dump(mode="json", exclude={"family"}) | whole.chosen,
        inference=inference,
        warnings=[
            *whole.warnings,
            *drift_warnings(inference.proportional_hazards, {feature.name for feature in model.features}),
            *_imputed_once(prepared, family),
            *_fitted_to_a_part(prepared),
            *([] if isinstance(family, Sparse) else unread_features(prepared.cohort, pipeline.encoder)),
            *_constant_in_a_fold(prepared),
        ],
    )


def _fitted_to_a_part(prepared: PreparedCohort) -> list[Notice]:
    size, of = prepared.fitted_rows, len(prepared.whole.cohort)
    message = f"It was fitted to a random {size:,} of the {of:,} rows. Raise sample to use more."
    return [Notice(code="fit_sampled", message=message)] if size < of else []


def _imputed_once(prepared: PreparedCohort, family: Family) -> list[Notice]:
    cohort = prepared.cohort
    if (
        prepared.question.missing != "multiple"
        or isinstance(family, Regression)
        or not np.isnan(cohort.matrix).any()
    ):
        return []
    message = (
        f"The family '{family.family}' has no standard errors to pool, so it handles missing values as it "
        "does without multiple imputation. The families logistic, linear, cox and fine_gray use it."
    )
    return [Notice(code="single_imputation", message=message)]


def _constant_in_a_fold(prepared: PreparedCohort) -> list[Notice]:
    constant = np.zeros(len(prepared.cohort.features), dtype=bool)
    for fold in range(prepared.question.folds):
        matrix = prepared.cohort.matrix[~prepared.held_out(fold)]
        constant |= (matrix == matrix[0]).all(axis=0) | np.isnan(matrix).all(axis=0)
    names = [prepared.cohort.features[j].name for j in np.flatnonzero(constant)]
    message = (
        f"{quoted(names)} has one value throughout a fold's training rows, so that fold's fit leaves it out."
    )
    return [Notice(code="constant_in_fold", message=message, columns=names)] if names else []


def unread_features(cohort: Cohort, encoder: Encoder) -> list[Notice]:
    """Name the features that vary only by being empty, which imputation makes constant."""
    unread = np.setdiff1d(np.arange(len(cohort.features)), encoder.source)
    names = [cohort.features[j].name for j in unread]
    message = (
        f"Left out of the fit, for having one value wherever they aren't empty: {quoted(names)}. "
        "If an empty cell means no, fill it with 0."
    )
    return [Notice(code="constant_column", message=message, columns=names)] if names else []
