"""Fitting one model: a step for each fold, and then the fit to all rows."""

from dataclasses import replace

from plurisk.core.cohort.expecting import with_monotone
from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.families.base import Batched
from plurisk.core.families.catalogue import check_family
from plurisk.core.families.narrowing import narrowed
from plurisk.core.families.remedies import with_remedies
from plurisk.core.families.training import fit_fold, train
from plurisk.core.models import archive
from plurisk.core.tables.table import Table, match
from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.schemas.kinds import (
    DATASET,
    MODEL,
)
from plurisk.schemas.requests import ModelRequest
from plurisk.work.devices import check_device, device_for, gpu_is_served
from plurisk.work.effort import CohortSize
from plurisk.work.model_resources import model_resource, saved_pipelines
from plurisk.work.planner import Planner, settle, with_design
from plurisk.work.step import Action, Step, id_for


def plan_model(planner: Planner, request: ModelRequest, design: CohortDesign | None = None) -> JobPlan:
    """A study gives the `design` that it has settled."""
    table = planner.loader.table(planner.require(DATASET, request.dataset_id, "/dataset_id"))
    request = _with_coded_columns(request, table)
    design = design or settle(planner, request)
    check_family(request.model, design, planner.settings, "/model", table)
    check_device(planner, request.device, request.model.accelerated)
    design = with_monotone(design, getattr(request.model, "monotone", {}))
    question = design.question
    shape = CohortSize(
        min(len(design.rows), question.sample or len(design.rows)), len(question.features or ())
    )
    each = device_for(request.model, shape, request.device)
    phases = [[FitFold(fold=fold).step("folds", each) for fold in range(question.folds)]]
    phases.append([FinishModel().step("fit", each)])
    together = device_for(request.model, shape, request.device, question.folds + 1)
    if isinstance(request.model, Batched) and together != "cpu" and gpu_is_served(planner):
        # The last step fits any folds that are left, as one batch.
        phases = [[FinishModel().step("fit", together)]]
    return with_design(JobPlan(MODEL, request, phases, [request.dataset_id]), design)


def _with_coded_columns(request: ModelRequest, table: Table) -> ModelRequest:
    """A column with a reference level is a category. One of strata is too, and the model must read it."""
    coded = {
        pointer: table.find(name, f"/model{pointer}").name
        for pointer, name in request.model.coded_columns().items()
    }
    update = {"categorical": [*request.categorical, *coded.values()]}
    if strata := coded.get("/strata"):
        update["exclude"] = [name for name in request.exclude if not match(name, [strata])]
        if request.features:
            update["features"] = [*request.features, strata]
    return request.model_copy(update=update) if coded else request


class FitFold(Action):
    stored_as = "model.fit_fold"
    fold: int

    def run(self, step: Step) -> StepResult:
        request = step.request(ModelRequest)
        fit = fit_fold(
            step.cohort(request.dataset_id),
            request.model,
            self.fold,
            request.seed,
            step.device,
        )
        return StepResult(blobs={f"pipeline/{self.fold}": archive.dump(fit.export())})


class FinishModel(Action):
    stored_as = "model.finish"

    def run(self, step: Step) -> StepResult:
        request = step.request(ModelRequest)
        prepared = step.cohort(request.dataset_id)
        trained = train(
            prepared, request.model, request.seed, step.device, saved_pipelines(step, "pipeline/")
        )
        trained = replace(trained, warnings=with_remedies(trained.warnings, prepared, request.model))
        made = model_resource(
            step, id_for(MODEL), request.dataset_id, *narrowed(prepared, trained), request.seed
        )
        return StepResult(resources=[made])
