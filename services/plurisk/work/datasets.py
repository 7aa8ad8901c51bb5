"""Reading an upload, and aggregating a long table."""

import hashlib
import io
import tempfile
from dataclasses import replace
from typing import Any

from plurisk.core.parallel import shares_of
from plurisk.core.records import aggregation
from plurisk.core.screening.columns import screen_table, screened
from plurisk.core.tables.options import Reading
from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.schemas.datasets import Dataset, DatasetSummary, Upload
from plurisk.schemas.kinds import (
    DATASET,
)
from plurisk.schemas.requests import AggregationRequest
from plurisk.schemas.resources import Source
from plurisk.store.blobs import Blob
from plurisk.store.loader import TABLE
from plurisk.store.packing import unpacked
from plurisk.store.resources import NewResource
from plurisk.work.planner import Planner
from plurisk.work.step import Action, Step, id_for

UPLOADED = "file"


def plan_upload(upload: Upload, file: Blob) -> JobPlan:
    """The `file` is in packed parts."""
    return JobPlan(DATASET, upload, [[ReadUpload(packed=True).step("read")]], blobs={UPLOADED: file})


def plan_aggregation(planner: Planner, dataset_id: str, request: AggregationRequest) -> JobPlan:
    inputs = [planner.require(DATASET, dataset_id)]
    join = None
    if request.join_dataset_id is not None:
        inputs.append(planner.require(DATASET, request.join_dataset_id, "/join_dataset_id"))
        join = planner.loader.table(request.join_dataset_id)
    request.check(planner.loader.table(dataset_id), join)
    return JobPlan(DATASET, request, [[Aggregate(dataset_id=dataset_id).step("aggregate")]], inputs)


class ReadUpload(Action):
    """An upload that an earlier release accepted is not `packed`."""

    stored_as = "dataset.read"
    packed: bool = False

    def run(self, step: Step) -> StepResult:
        # The API plans this job too, and would wait a second for the readers' libraries.
        from plurisk.core.tables.reading import read_table

        upload = step.request(Upload)
        opened = unpacked if self.packed else io.BytesIO
        with shares_of(step.settings.concurrency or 1):
            # Fetched whole, since a reader would take an outage of the database for a damaged file.
            reading = read_table(
                opened(step.file(UPLOADED).read()), upload.name, upload.options, step.settings
            )
        return dataset_result(step, screened(reading, upload.options), upload.name, upload.sha256, [])


class Aggregate(Action):
    stored_as = "dataset.aggregate"
    dataset_id: str

    def run(self, step: Step) -> StepResult:
        request = step.request(AggregationRequest)
        join_id = request.join_dataset_id
        join = step.loader.table(join_id) if join_id else None
        reading = aggregation.aggregate(request, step.loader.table(self.dataset_id), join, step.settings)
        reading = replace(reading, table=screen_table(reading.table))
        sources = step.sources([self.dataset_id, join_id] if join_id else [self.dataset_id])
        recipe = [
            *(source.sha256 for source in sources),
            request.model_dump_json(exclude={"join_dataset_id", "name", "labels"}),
        ]
        name = request.name or f"{step.loader.body(self.dataset_id, DatasetSummary).name}, aggregated"
        return dataset_result(
            step, reading, name, hashlib.sha256("".join(recipe).encode()).hexdigest(), sources
        )


def dataset_result(
    step: Step, reading: Reading, name: str, sha256: str, sources: list[Source], **more: Any
) -> StepResult:
    dataset_id = id_for(DATASET)
    body = Dataset(
        **step.heading(dataset_id, sources or [Source(dataset_id=dataset_id, sha256=sha256)]),
        name=name,
        sha256=sha256,
        row_count=reading.table.row_count,
        read_as=reading.read_as,
        columns=list(reading.table.columns),
        warnings=reading.warnings,
        **more,
    )
    parquet = tempfile.TemporaryFile()  # noqa: SIM115 (it is read at the commit, and goes with the result)
    reading.table.write(parquet)
    return StepResult(
        resources=[NewResource(body, [source.dataset_id for source in sources], {TABLE: parquet})]
    )
