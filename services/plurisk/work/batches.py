"""Predictions for a whole dataset. A large one is split into parts, which run side by side."""

from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.schemas.kinds import (
    BATCH_PREDICTION,
    DATASET,
    STUDY,
    kind_of,
)
from plurisk.schemas.predictions import Batch, BatchRequest, SetBatchRequest
from plurisk.serving.batches import PART_ROWS, Tally, batch_warnings, check_batch, predict_part
from plurisk.serving.targets import served
from plurisk.store.resources import NewResource
from plurisk.work.planner import Planner
from plurisk.work.step import Action, Step, id_for

_PARTS = "parts/"


def plan_batch(planner: Planner, target_id: str, request: BatchRequest) -> JobPlan:
    """For a model, a set or a study that the planner is known to have."""
    target = served(planner.loader, target_id)
    threshold = target.settle_threshold(getattr(request, "threshold", None))
    table = planner.loader.table(planner.require(DATASET, request.dataset_id, "/dataset_id"))
    if request.patient_id is not None:
        table.find(request.patient_id, "/patient_id")
    check_batch(target, table, request.force)
    settled = SetBatchRequest(**dict(request) | {"threshold": threshold})
    last = PublishBatch(target_id=target_id).step("predict")
    parts = [
        PredictPart(target_id=target_id, part=k).step("predict")
        for k in range(-(-table.row_count // PART_ROWS))
    ]
    return JobPlan(BATCH_PREDICTION, settled, [parts, [last]], [request.dataset_id, target_id])


class PredictPart(Action):
    stored_as = "batch.part"
    target_id: str
    part: int

    def run(self, step: Step) -> StepResult:
        request, target = step.request(SetBatchRequest), served(step.loader, self.target_id)
        blobs, tally = predict_part(target, step.loader.table(request.dataset_id), request, self.part)
        return StepResult(tally.model_dump(), {_PARTS + name: blob for name, blob in blobs.items()})


class PublishBatch(Action):
    stored_as = "batch.publish"
    target_id: str

    def run(self, step: Step) -> StepResult:
        request, target = step.request(SetBatchRequest), served(step.loader, self.target_id)
        tallies = [Tally.model_validate(part.output) for part in step.ended(PredictPart)]
        body = Batch(
            **step.heading(id_for(BATCH_PREDICTION), step.sources([request.dataset_id])),
            dataset_id=request.dataset_id,
            model_id=target.model_id,
            rashomon_set_id=target.set_id,
            study_id=target.id if kind_of(target.id) is STUDY else None,
            has_intervals=any(one.has_intervals for one in tallies),
            row_count=sum(one.warnings.rows for one in tallies),
            withheld_count=sum(one.withheld for one in tallies),
            threshold=request.threshold,
            warnings=batch_warnings(target, tallies, request.force),
        )
        return StepResult(resources=[NewResource(body, [request.dataset_id, target.id], takes=_PARTS)])
