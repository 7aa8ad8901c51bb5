"""Models that no family fits here: those that are imported, and recalibrations."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from plurisk.core.cohort.outcome.kinds import horizons_of, same_outcome
from plurisk.core.cohort.preparation import FixedFeatures, PreparedCohort, Settled, prepare_cohort
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.selection import optional_column
from plurisk.core.cohort.settling import for_another_table
from plurisk.core.cohort.training_rows import Overlap, overlap_with
from plurisk.core.errors import InputError, NotFoundError
from plurisk.core.evaluate.evaluation import few_to_validate
from plurisk.core.evaluate.groups.dates import check_dates
from plurisk.core.evaluate.groups.recent import Recent, recent_patients
from plurisk.core.evaluate.points import CutOffs, as_judged
from plurisk.core.evaluate.rows import evaluated_rows, narrowed, observe, read_features, unfamiliar_rows
from plurisk.core.evaluate.served import appraise_served
from plurisk.core.families.horizons import at_one_horizon
from plurisk.core.families.imported.base import Import, import_model, imported_model
from plurisk.core.families.imported.equation import Equation
from plurisk.core.families.inference import Inference, Recalibration
from plurisk.core.families.recalibration import check_recalibration, recalibrate, recalibrated
from plurisk.core.families.recipe import finite_predictions
from plurisk.core.families.training import Trained
from plurisk.core.models import archive
from plurisk.core.models.averaging import held_out_predictions
from plurisk.core.models.imported_parts import gives_points, lower_is_riskier
from plurisk.core.models.links import Sigmoid
from plurisk.core.models.model import CrossValidation, Model
from plurisk.core.models.readiness import recalibration_ready
from plurisk.core.tables.conditions import Where
from plurisk.core.tables.table import Table
from plurisk.core.values import Bools, Floats, Notice, Remedy
from plurisk.core.wording import counted
from plurisk.findings.own_models import reversed_score, seen_before
from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.schemas.kinds import DATASET, MODEL
from plurisk.schemas.models import FittedModel, ModelSummary
from plurisk.schemas.requests import (
    AnyModelRequest,
    DatasetQuestion,
    ImportRequest,
    ModelRequest,
    RecalibrationRequest,
)
from plurisk.store import loader as blobs
from plurisk.store.lineage import (
    cohort_of,
    is_made_from,
    learned_from,
    lineage,
    made_from,
    training_data,
)
from plurisk.store.loader import SETTLED, Loader
from plurisk.store.resources import NewResource
from plurisk.work.devices import check_device
from plurisk.work.horizons import with_horizons
from plurisk.work.model_resources import describe
from plurisk.work.models import plan_model
from plurisk.work.planner import Planner, settle, with_design
from plurisk.work.step import Action, Step, id_for

_BY_COLUMN = ("titles", "units")
RECALIBRATED = "recalibrated"
_ONE_HORIZON = Notice(
    code="one_horizon",
    message="The model gives one risk, so it is judged at the main horizon alone. A recalibration with "
    "outcome.horizons learns the others from a cohort.",
)


def plan_any_model(planner: Planner, request: AnyModelRequest) -> JobPlan:
    if not isinstance(request.model, Import):
        return plan_model(planner, request.asked_as(ModelRequest))
    table = planner.loader.table(planner.require(DATASET, request.dataset_id, "/dataset_id"))
    check_device(planner, request.device, accelerated=False)
    brought, asked = import_model(request.model, table, request)
    plan = JobPlan(
        MODEL, request.asked_as(ImportRequest), [[ImportModel().step("validate")]], [request.dataset_id]
    )
    return with_design(plan, settle(planner, asked, brought))


def plan_recalibration(planner: Planner, parent_id: str, request: RecalibrationRequest) -> JobPlan:
    loader = planner.loader
    parent = loader.model(planner.require(MODEL, parent_id))
    check_recalibration(parent, request.method)
    table = loader.table(planner.require(DATASET, request.dataset_id, "/dataset_id"))
    asked = _recalibration_question(parent, table, request)
    if request.over_time:
        corrected = asked.correcting(table)
        check_dates(request.over_time, corrected, asked.outcome.read(corrected), request.as_sent)
    phases = [[Recalibrate(parent_id=parent_id).step("recalibrate")]]
    plan = JobPlan(MODEL, request, phases, [parent_id, request.dataset_id])
    if not learned_from(loader, parent_id, request.dataset_id, request):
        design = settle(planner, asked, parent)
        if design.screened:
            _seen(loader, parent_id, table, design.question).refuse_if_whole(
                design.rows,
                "/dataset_id",
                Remedy.question(
                    "Recalibrate it on its own dataset",
                    dataset_id=loader.body(parent_id, ModelSummary).dataset_id,
                ),
            )
        return with_design(plan, design)
    own = parent.question
    if request.is_weighted and (asked.weights, request.prevalence) != (own.weights, own.prevalence):
        raise InputError(
            "The parent learned from this dataset, so its rows weigh as they did then. Fit it again with "
            "these weights or this prevalence.",
            "/weights" if request.weights else "/prevalence",
        )
    if not same_outcome(asked.outcome, own.outcome) or request.patient_id not in (None, own.patient_id):
        raise InputError(
            "The parent learned from this dataset, so its outcome and its patients stay as they are.",
            "/outcome",
        )
    return plan


def _recalibration_question(parent: Model, table: Table, request: RecalibrationRequest) -> DatasetQuestion:
    question = parent.question.model_copy(update={"outcome": request.outcome} if request.outcome else {})
    question = for_another_table(question, table, request)
    table, question = (
        question.applied_to(table),
        question.model_copy(update={"outcome": parent.question.outcome}),
    )
    asked = replace(parent, question=question)
    outcome = request.outcome.read(table).outcome if request.outcome else observe(asked, table).outcome
    if (outcome.type == "continuous") != (
        question.outcome.type == "continuous"
    ) or outcome.type == "multiclass":
        raise InputError(f"A model of a {question.outcome.type} outcome can't predict this one.", "/outcome")
    own: dict[str, object] = {"outcome": outcome, "folds": request.folds, "seed": request.seed}
    own |= {"device": "cpu", "as_sent": [one for one in question.as_sent if optional_column(table, one)]}
    own["known_at_prediction"] = []
    own["missing"] = "drop_rows" if question.missing == "drop_rows" else "impute"
    if not same_outcome(outcome, question.outcome):
        names = {feature.name for feature in parent.features}
        own |= {
            field: {k: v for k, v in getattr(question, field).items() if k in names} for field in _BY_COLUMN
        }
    return question.asked_as(DatasetQuestion, dataset_id=request.dataset_id, **own)


def _seen(loader: Loader, parent_id: str, table: Table, question: Question) -> Overlap:
    return overlap_with(table, training_data(loader, parent_id), question)


def _settled_cohort(
    step: Step, table: Table, model: FixedFeatures, parent_id: str | None = None
) -> PreparedCohort:
    """Without the patients that the parent learned from."""
    settled, seen, said = step.parsed(SETTLED, Settled), None, []
    if parent_id:
        overlap = _seen(step.loader, parent_id, table, settled.question)
        seen, said = overlap.seen, overlap.notices(kept=False)
    prepared = prepare_cohort(table, settled.question, model, seen)
    return prepared.warning_of([*settled.warnings, *prepared.design.warnings, *said])


class ImportModel(Action):
    stored_as = "model.import"

    def run(self, step: Step) -> StepResult:
        request = step.request(ImportRequest)
        table = step.loader.table(request.dataset_id)
        brought, _ = import_model(request.model, table, request)
        prepared = _settled_cohort(step, table, brought)
        if horizons_of(prepared.question.outcome) and not brought.function.curve_span:
            prepared = at_one_horizon(prepared).warning_of([*prepared.design.warnings, _ONE_HORIZON])
        with np.errstate(all="ignore"):
            model = imported_model(request.model, brought, prepared)
            predictions = model.predict(prepared.cohort.matrix)
        design, function = prepared.design, model.pipeline
        if broken := int((~np.isfinite(predictions).all(axis=1)).sum()):
            raise InputError(
                f"The model's predictions for {counted(broken, 'row')} are not finite.", "/model"
            )
        validation = CrossValidation(
            design.rows, design.fold, (function,) * design.question.folds, predictions
        )
        seen = list(brought.made_from)
        if isinstance(request.model, Equation) and request.model.model_id:
            with suppress(NotFoundError):
                seen += made_from(step.loader, step.require(MODEL, request.model.model_id))
        again = [seen_before()] if step.sources([request.dataset_id])[0].sha256 in seen else []
        settings = request.model.settings()
        trained = Trained(None, model, validation, settings, Inference(), [*again, *brought.warnings])
        trained, horizons = with_horizons(prepared, trained, request.seed, as_it_is=True)
        update = {"origin": "imported", "made_from": seen, "horizons": horizons}
        made = _resource(step, request.dataset_id, prepared, trained, update)
        provenance = made.body.provenance
        if "content" in settings:
            asked = provenance.request | {"model": {"family": request.model.family, **settings}}
            provenance = provenance.model_copy(update={"request": asked})
        return StepResult(
            resources=[replace(made, body=made.body.model_copy(update={"provenance": provenance}))]
        )


class Recalibrate(Action):
    stored_as = "model.recalibrate"
    parent_id: str

    def run(self, step: Step) -> StepResult:
        request, loader = step.request(RecalibrationRequest), step.loader
        parent = loader.model(self.parent_id)
        # A parent predicts its own patients too well, so there its out-of-fold predictions are mended.
        if own := learned_from(loader, self.parent_id, request.dataset_id, request):
            inherited = loader.body(self.parent_id, FittedModel).warnings
            prepared = cohort_of(loader, self.parent_id).warning_of(inherited)
            judged = loader.validation(self.parent_id)
            if request.where:
                prepared, judged = _narrowed(
                    parent, loader.table(request.dataset_id), prepared, judged, request.where
                )
            folds, outputs = judged.pipelines, judged.predictions
            update: dict[str, Any] = {"selection": loader.body(self.parent_id, FittedModel).selection}
            update = update if lineage(loader, self.parent_id)[-1].origin != "combined" else {}
        else:
            prepared = _settled_cohort(step, loader.table(request.dataset_id), parent, self.parent_id)
            folds, update = (parent.pipeline,) * prepared.question.folds, {}
            outputs = finite_predictions(parent.predict(prepared.cohort.matrix))
        of_risk, points = prepared.cohort.target.kind != "continuous", gives_points(parent.pipeline)
        recent = None if request.pool else _recent(request, loader, parent, prepared, outputs)
        if recent:
            prepared, outputs = recent.cohort(prepared), outputs[recent.rows]
        cohort, design = prepared.cohort, prepared.design

        def fitted_to(rows: Bools | slice) -> Recalibration:
            target = cohort.target.take(rows)
            return recalibrate(request.method, outputs[rows, 0], target, cohort.patients[rows], points)

        found = fitted_to(slice(None)).model_copy(update={"since": recent and recent.since})
        predictions = np.empty_like(outputs)
        functions = tuple(
            recalibrated(fitted_to(design.fold != k), one, of_risk) for k, one in enumerate(folds)
        )
        for k, function in enumerate(functions):
            if (rows := design.fold == k).any():
                predictions[rows] = held_out_predictions(function, prepared, k, None if own else parent.gaps)
        function = recalibrated(found, parent.pipeline, of_risk)
        model = Model(RECALIBRATED, prepared.question, parent.features, (), prepared.conventions, function)
        model = recalibration_ready(model, parent, prepared)
        validation = CrossValidation(
            design.rows, design.fold, functions, predictions, design.exclusions.other_periods
        )
        warnings = [seen_before()] * is_made_from(loader, self.parent_id, request.dataset_id)
        trained = Trained(None, model, validation, {"method": request.method}, Inference(), warnings)
        update |= {"origin": RECALIBRATED, "parent_ids": [self.parent_id], "recalibration": found}
        trained, horizons = with_horizons(prepared, trained, request.seed, curves=parent.timing is not None)
        made = _resource(step, request.dataset_id, prepared, trained, update | {"horizons": horizons})
        return StepResult(resources=[replace(made, needs=[*made.needs, self.parent_id])])


def _narrowed(
    parent: Model, table: Table, prepared: PreparedCohort, judged: CrossValidation, where: Where
) -> tuple[PreparedCohort, CrossValidation]:
    model, judged = narrowed(parent, table, judged, where)
    question, exclusions = model.question, evaluated_rows(model, table, judged.rows).exclusions
    own = prepared.take(np.isin(prepared.design.rows, judged.rows), question=question, exclusions=exclusions)
    return replace(own, conventions=question.replayed_in(own.conventions, table)), judged


def _recent(
    request: RecalibrationRequest, loader: Loader, parent: Model, prepared: PreparedCohort, outputs: Floats
) -> Recent | None:
    """Points have no calibration that could drift, until they are made into risks for all periods."""
    design, predicted = prepared.design, as_judged(parent.pipeline, outputs)[:, 0]
    if gives_points(parent.pipeline):
        pooled = recalibrate("slope", outputs[:, 0], design.target, design.patients, points=True)
        predicted = Sigmoid()(pooled.intercept + pooled.slope * outputs[:, 0])
    table = design.question.correcting(loader.table(request.dataset_id))
    return recent_patients(request.over_time, table, design, predicted, request.as_sent)


def _resource(
    step: Step, dataset_id: str, prepared: PreparedCohort, trained: Trained, update: dict[str, Any]
) -> NewResource:
    """As a fitted model's, less all that speaks of a fit to this cohort."""
    cohort, validation, model = prepared.cohort, trained.validation, trained.model
    cut_offs = CutOffs.of(model.pipeline, validation.predictions)
    judged = replace(validation, predictions=as_judged(model.pipeline, validation.predictions))
    appraisal = appraise_served(model, cohort, judged.predictions, cut_offs.thresholds if cut_offs else None)
    appraisal = cut_offs.appraisal(appraisal) if cut_offs else appraisal
    update = update | {
        "gives_points": cut_offs is not None,
        "lower_is_riskier": lower_is_riskier(model.pipeline),
    }
    shown, seed = replace(trained, validation=judged), prepared.question.seed
    body = describe(step, id_for(MODEL), dataset_id, prepared, shown, seed, appraisal, [])
    patients = read_features(model, step.loader.table(dataset_id), validation.rows)
    warnings = [
        *trained.warnings,
        *reversed_score(appraisal.metrics),
        *prepared.warnings,
        *unfamiliar_rows(model, patients),
        *few_to_validate(model, cohort.target, cohort.patients),
    ]
    warnings = list({notice.code + notice.message: notice for notice in warnings}.values())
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
        body.model_copy(update=update | {"sample_size": None, "warnings": warnings}),
        [dataset_id],
        stored,
    )
