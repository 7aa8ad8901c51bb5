from plurisk.core.cohort.preparation import design_cohort
from plurisk.core.families import check_family
from plurisk.core.tables.table import Table, match
from plurisk.jobs.plans import Action, JobPlan, device_for
from plurisk.planning.planner import Planner, check_device
from plurisk.schemas.kinds import (
    DATASET,
    MODEL,
)
from plurisk.schemas.models import ModelRequest


class FitFold(Action):
    stored_as = "model.fit_fold"
    fold: int


class FinishModel(Action):
    stored_as = "model.finish"


def plan_model(planner: Planner, request: ModelRequest) -> JobPlan:
    table = planner.loader.table(planner.require(DATASET, request.dataset_id, "/dataset_id"))
    request = _with_coded_columns(request, table)
    design = design_cohort(table, request)
    check_family(request.model, design, planner.settings, "/model", table)
    check_device(planner, request.device, request.model.accelerated)
    device = device_for(request.model.accelerated, request.device)
    folds = [FitFold(fold=fold).step("folds", device) for fold in range(design.question.folds)]
    return JobPlan(MODEL, request, [folds, [FinishModel().step("fit", device)]], [request.dataset_id])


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
