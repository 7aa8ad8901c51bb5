from plurisk.jobs.plans import Action, JobPlan
from plurisk.planning.planner import Planner
from plurisk.schemas.datasets import AggregationRequest, Upload
from plurisk.schemas.kinds import (
    DATASET,
)
from plurisk.store.blobs import Blob

UPLOADED = "file"


class ReadUpload(Action):
    stored_as = "dataset.read"


class Aggregate(Action):
    stored_as = "dataset.aggregate"
    dataset_id: str


def plan_upload(upload: Upload, file: Blob) -> JobPlan:
    return JobPlan(DATASET, upload, [[ReadUpload().step("read")]], blobs={UPLOADED: file})


def plan_aggregation(planner: Planner, dataset_id: str, request: AggregationRequest) -> JobPlan:
    inputs = [planner.require(DATASET, dataset_id)]
    join = None
    if request.join_dataset_id is not None:
        inputs.append(planner.require(DATASET, request.join_dataset_id, "/join_dataset_id"))
        join = planner.loader.table(request.join_dataset_id)
    request.check(planner.loader.table(dataset_id), join)
    return JobPlan(DATASET, request, [[Aggregate(dataset_id=dataset_id).step("aggregate")]], inputs)
