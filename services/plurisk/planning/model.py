from plurisk.core.cohort.preparation import design_cohort
from plurisk.core.families import check_family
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
    design = design_cohort(table, request)
    check_family(request.model, design, planner.settings, "/model")
    check_device(planner, request.device, request.model.accelerated)
    device = device_for(request.model.accelerated, request.device)
    folds = [FitFold(fold=fold).step("folds", device) for fold in range(design.question.folds)]
    return JobPlan(MODEL, request, [folds, [FinishModel().step("fit", device)]], [request.dataset_id])
