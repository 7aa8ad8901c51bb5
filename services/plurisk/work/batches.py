"""Predictions for a whole dataset. A large one is split into parts, which run side by side."""

from itertools import pairwise

from plurisk.core.records.replay import replayed
from plurisk.core.tables.table import Table
from plurisk.core.values import Notice
from plurisk.core.wording import counted, joined
from plurisk.jobs.plans import Child, JobPlan, Phases, StepPlan, StepResult
from plurisk.schemas.datasets import Dataset
from plurisk.schemas.kinds import (
    BATCH_PREDICTION,
    DATASET,
    STUDY,
    kind_of,
)
from plurisk.schemas.predictions import Batch, BatchRequest, SetBatchRequest
from plurisk.serving.batches import PART_ROWS, Tally, batch_warnings, check_batch, predict_part
from plurisk.serving.records import replay_of
from plurisk.serving.targets import Served, served
from plurisk.store.resources import NewResource
from plurisk.work.extractions import plan_from_tables
from plurisk.work.planner import Planner
from plurisk.work.step import Action, Step, id_for

_PARTS, _EXTRACTION = "parts/", "extraction"


def plan_batch(planner: Planner, target_id: str, request: BatchRequest) -> JobPlan:
    """For a model, a set or a study that the planner is known to have."""
    target = served(planner.loader, target_id)
    threshold = target.settle_threshold(getattr(request, "threshold", None))
    settled = SetBatchRequest(**dict(request) | {"threshold": threshold})
    last = PublishBatch(target_id=target_id).step("predict")
    if request.tables is None:
        dataset_id = planner.require(DATASET, request.dataset_id or "", "/dataset_id")
        parts = _parts(target, planner.loader.table(dataset_id), request)
        return JobPlan(BATCH_PREDICTION, settled, [parts, [last]], [dataset_id, target_id])
    extraction = replayed(
        replay_of(planner.loader, target, "/tables").recipe, "serving", request.as_of, request.readings
    )
    target.check(request.force)
    child = Child(_EXTRACTION, plan_from_tables(planner, request, request.tables, extraction))
    phases: Phases = [[child], [PlanParts(target_id=target_id).step("predict")], [last]]
    return JobPlan(BATCH_PREDICTION, settled, phases, [*child.plan.inputs, target_id], later=1)


def _parts(target: Served, table: Table, request: BatchRequest) -> list[StepPlan]:
    if request.patient_id is not None:
        table.find(request.patient_id, "/patient_id")
    check_batch(target, table, request.force)
    count = -(-table.row_count // PART_ROWS)
    return [PredictPart(target_id=target.id, part=k).step("predict") for k in range(count)]


def _dataset_id(step: Step, request: BatchRequest) -> str:
    return request.dataset_id or step.result_of(_EXTRACTION)


class PlanParts(Action):
    stored_as = "batch.plan"
    target_id: str

    def run(self, step: Step) -> StepResult:
        request, target = step.request(SetBatchRequest), served(step.loader, self.target_id)
        return StepResult(then=[_parts(target, step.loader.table(_dataset_id(step, request)), request)])


class PredictPart(Action):
    stored_as = "batch.part"
    target_id: str
    part: int

    def run(self, step: Step) -> StepResult:
        request, target = step.request(SetBatchRequest), served(step.loader, self.target_id)
        blobs, tally = predict_part(target, step.loader.table(_dataset_id(step, request)), request, self.part)
        return StepResult(tally.model_dump(), {_PARTS + name: blob for name, blob in blobs.items()})


class PublishBatch(Action):
    stored_as = "batch.publish"
    target_id: str

    def run(self, step: Step) -> StepResult:
        request, target = step.request(SetBatchRequest), served(step.loader, self.target_id)
        tallies = [Tally.model_validate(part.output) for part in step.ended(PredictPart)]
        dataset = step.loader.body(_dataset_id(step, request), Dataset)
        body = Batch(
            **step.heading(id_for(BATCH_PREDICTION), step.sources([dataset.id])),
            dataset_id=dataset.id,
            has_moments=dataset.recipe is not None,
            model_id=target.model_id,
            rashomon_set_id=target.set_id,
            study_id=target.id if kind_of(target.id) is STUDY else None,
            has_intervals=any(one.has_intervals for one in tallies),
            row_count=sum(one.warnings.rows for one in tallies),
            withheld_count=sum(one.withheld for one in tallies),
            threshold=request.threshold,
            horizons=target.forecaster.horizons,
            warnings=[
                *batch_warnings(target, tallies, request.force),
                *(_of_extraction(dataset) if request.tables else ()),
            ],
        )
        return StepResult(resources=[NewResource(body, [dataset.id, target.id], takes=_PARTS)])


def _of_extraction(dataset: Dataset) -> list[Notice]:
    """With who is not on the list, and why."""
    flow = dataset.extraction.flow if dataset.extraction else []
    steps = [
        f"{counted(before.patients - one.patients, 'patient')} ({one.step})"
        for before, one in pairwise(flow)
        if one.patients < before.patients
    ]
    message = f"The list leaves out those who don't pass a step of the recipe: {joined(steps)}."
    return [*dataset.warnings, *[Notice(code="no_moment", message=message)] * bool(steps)]
