"""Models that no family fits here: those that are brought, and recalibrations."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.errors import InputError
from plurisk.core.evaluate.evaluation import few_to_validate
from plurisk.core.evaluate.points import as_ranks, ranking_appraisal
from plurisk.core.evaluate.rows import read_features, unfamiliar_rows
from plurisk.core.families.imported.base import import_model, prepare_for
from plurisk.core.families.imported.equation import Equation
from plurisk.core.families.inference import Inference
from plurisk.core.families.recalibration import Recalibration, recalibrate
from plurisk.core.families.recipe import finite_predictions
from plurisk.core.families.training import Trained
from plurisk.core.findings.own_models import reversed_score, seen_before
from plurisk.core.models import archive
from plurisk.core.models.imported_parts import gives_points
from plurisk.core.models.leading import leading_features
from plurisk.core.models.model import CrossValidation, Model
from plurisk.core.values import Bools
from plurisk.core.wording import counted
from plurisk.jobs.plans import StepResult
from plurisk.planning.own_models import ImportModel, Recalibrate, learned_from, recalibration_cohort
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.models import FittedModel
from plurisk.schemas.own_models import ImportRequest, RecalibrationRequest
from plurisk.store import loader as blobs
from plurisk.store.errors import NotFoundError
from plurisk.store.lineage import lineage, made_from, seen_by_ancestors
from plurisk.store.resources import NewResource
from plurisk_worker.context import Step, id_for
from plurisk_worker.dispatch import by_stored_name
from plurisk_worker.handlers.model import appraise_out_of_fold, describe

RECALIBRATED = "recalibrated"

# What screening says of a cohort whether or not a model is fitted to it.
_WHATEVER_THE_FIT = ("extreme_values",)


def bring(step: Step) -> StepResult:
    request = step.request(ImportRequest)
    table = step.loader.table(request.dataset_id)
    model, brought = import_model(request.model, table, request)
    prepared = prepare_for(table, model.question, model.features, model.conventions)
    design, function = prepared.design, model.pipeline
    with np.errstate(all="ignore"):
        predictions = function.predict(prepared.cohort.matrix)
    if broken := int((~np.isfinite(predictions).all(axis=1)).sum()):
        raise InputError(f"The model's predictions for {counted(broken, 'row')} are not finite.", "/model")
    validation = CrossValidation(design.rows, design.fold, (function,) * design.question.folds, predictions)
    seen = list(brought.made_from)
    if isinstance(request.model, Equation) and request.model.model_id:
        with suppress(NotFoundError):
            seen += made_from(step.loader, step.require(MODEL, request.model.model_id))
    again = [seen_before()] if step.sources([request.dataset_id])[0].sha256 in seen else []
    settings = request.model.settings()
    trained = Trained(None, model, validation, settings, Inference(), [*again, *brought.warnings])
    made = _resource(step, request.dataset_id, prepared, trained, {"origin": "imported", "made_from": seen})
    provenance = made.body.provenance
    if "content" in settings:
        asked = provenance.request | {"model": {"family": request.model.family, **settings}}
        provenance = provenance.model_copy(update={"request": asked})
    return StepResult(resources=[replace(made, body=made.body.model_copy(update={"provenance": provenance}))])


def mend(step: Step, parent_id: str) -> StepResult:
    request, loader = step.request(RecalibrationRequest), step.loader
    parent, prepared = loader.model(parent_id), recalibration_cohort(loader, parent_id, request)
    cohort, design = prepared.cohort, prepared.design
    # A parent predicts its own patients too well, so there it is its out-of-fold predictions that are mended.
    if learned_from(loader, parent_id, request.dataset_id):
        folds, outputs = loader.validation(parent_id).pipelines, loader.validation(parent_id).predictions
        update: dict[str, Any] = {"selection": loader.body(parent_id, FittedModel).selection}
        update = update if lineage(loader, parent_id)[-1].origin != "combined" else {}
    else:
        folds, update = (parent.pipeline,) * design.question.folds, {}
        outputs = finite_predictions(parent.pipeline.predict(cohort.matrix))
    of_risk, points = cohort.target.kind != "continuous", gives_points(parent.pipeline)

    def fitted_to(rows: Bools | slice) -> Recalibration:
        target = cohort.target.take(rows)
        return recalibrate(request.method, outputs[rows, 0], target, cohort.patients[rows], points)

    found, predictions = fitted_to(slice(None)), np.empty_like(outputs)
    functions = tuple(fitted_to(design.fold != k).applied_to(one, of_risk) for k, one in enumerate(folds))
    for k, function in enumerate(functions):
        if (rows := design.fold == k).any():
            predictions[rows] = function.predict(cohort.matrix[rows])
    function = found.applied_to(parent.pipeline, of_risk)
    model = Model(RECALIBRATED, prepared.question, parent.features, (), parent.conventions, function)
    validation = CrossValidation(design.rows, design.fold, functions, predictions)
    warnings = seen_by_ancestors(loader, parent_id, request.dataset_id, itself=True)
    trained = Trained(None, model, validation, {"method": request.method}, Inference(), warnings)
    update |= {"origin": RECALIBRATED, "parent_ids": [parent_id], "recalibration": found}
    made = _resource(step, request.dataset_id, prepared, trained, update)
    return StepResult(resources=[replace(made, needs=[*made.needs, parent_id])])


def _resource(
    step: Step, dataset_id: str, prepared: PreparedCohort, trained: Trained, update: dict[str, Any]
) -> NewResource:
    """As a fitted model's, less all that speaks of a fit to this cohort."""
    cohort, validation = prepared.cohort, trained.validation
    model = replace(trained.model, leading=leading_features(trained.model.pipeline, cohort))
    points = gives_points(model.pipeline)
    judged = replace(validation, predictions=as_ranks(validation.predictions)) if points else validation
    appraisal = appraise_out_of_fold(prepared, judged)
    appraisal = ranking_appraisal(appraisal) if points else appraisal
    shown, seed = replace(trained, model=model, validation=judged), prepared.question.seed
    body = describe(step, id_for(MODEL), dataset_id, prepared, shown, seed, appraisal)
    patients = read_features(model, step.loader.table(dataset_id), validation.rows)
    warnings = [
        *trained.warnings,
        *reversed_score(appraisal.metrics),
        *prepared.design.warnings,
        *unfamiliar_rows(model, patients),
        *few_to_validate(model, cohort.target, cohort.patients),
        *(notice for notice in body.warnings if notice.code in _WHATEVER_THE_FIT),
    ]
    if summary := body.cohort:
        # What stands in for a gap is the model's own value, and not this cohort's median.
        treatments = [one for one in summary.missing.treatments if one != "imputed"]
        missing = summary.missing.model_copy(update={"treatments": treatments})
        update = update | {"cohort": summary.model_copy(update={"missing": missing})}
    stored = {
        blobs.MODEL: archive.dump(model),
        blobs.VALIDATION: archive.dump(validation),
        blobs.APPRAISAL: appraisal.model_dump_json().encode(),
    }
    return NewResource(
        body.model_copy(update=update | {"sample_size": None, "warnings": warnings, "gives_points": points}),
        [dataset_id],
        stored,
    )


HANDLERS = by_stored_name({ImportModel: bring, Recalibrate: mend})
