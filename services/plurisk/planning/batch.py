from plurisk.core.cohort.matrix import check_dataset
from plurisk.core.models.prediction import check_threshold
from plurisk.core.values import Result
from plurisk.jobs.plans import Action, JobPlan
from plurisk.planning.planner import Planner, require_set
from plurisk.schemas.kinds import (
    BATCH_PREDICTION,
    DATASET,
    MODEL,
)
from plurisk.schemas.predictions import BatchRequest, SetBatchRequest


class ForStudy(Result):
    """The consensus gives each row its value."""

    study_id: str
    consensus_id: str


class PredictDataset(Action):
    stored_as = "batch.predict"
    model_ids: list[str]
    set_id: str | None
    study: ForStudy | None = None


class PredictPart(Action):
    stored_as = "batch.part"
    source_id: str
    part: int


class PublishBatch(PredictDataset):
    stored_as = "batch.publish"


def plan_model_batch(planner: Planner, model_id: str, request: BatchRequest) -> JobPlan:
    return plan_batch(planner, request, [planner.require(MODEL, model_id)])


def plan_set_batch(planner: Planner, set_id: str, request: SetBatchRequest) -> JobPlan:
    found = require_set(planner, set_id)
    check_threshold(planner.loader.model(found.base_model_id), request.threshold)
    return plan_batch(planner, request, [member.model_id for member in found.members], set_id)


def plan_batch(
    planner: Planner,
    request: BatchRequest,
    model_ids: list[str],
    set_id: str | None = None,
    study: ForStudy | None = None,
) -> JobPlan:
    """For models that the planner is known to have."""
    table = planner.loader.table(planner.require(DATASET, request.dataset_id, "/dataset_id"))
    model = planner.loader.model(model_ids[0])
    check_dataset(table, model.features, model.conventions)
    if request.patient_id is not None:
        table.find(request.patient_id, "/patient_id")
    step = PredictDataset(model_ids=model_ids, set_id=set_id, study=study).step("predict")
    return JobPlan(
        BATCH_PREDICTION, request, [[step]], [request.dataset_id, predictor_of(model_ids, set_id, study)]
    )


def predictor_of(model_ids: list[str], set_id: str | None, study: ForStudy | None) -> str:
    """The result that a batch was asked of, and is deleted with."""
    return study.study_id if study else set_id or model_ids[0]
