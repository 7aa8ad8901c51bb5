import hashlib
import io
import tempfile

from plurisk.core.parallel import shares_of
from plurisk.core.tables import aggregation
from plurisk.core.tables.reading import Reading, read_table
from plurisk.jobs.plans import StepResult
from plurisk.planning.dataset import UPLOADED, Aggregate, ReadUpload
from plurisk.schemas.datasets import AggregationRequest, Dataset, DatasetSummary, Upload
from plurisk.schemas.kinds import DATASET
from plurisk.schemas.resources import Source
from plurisk.store.loader import TABLE
from plurisk.store.resources import NewResource
from plurisk_worker.context import Step, id_for
from plurisk_worker.dispatch import by_stored_name


def read(step: Step) -> StepResult:
    upload = step.request(Upload)
    with shares_of(step.settings.concurrency or 1):
        # Fetched whole, since a reader would take an outage of the database for a damaged file.
        reading = read_table(
            io.BytesIO(step.file(UPLOADED).read()), upload.name, upload.options, step.settings
        )
    return _dataset(step, reading, upload.name, upload.sha256, [])


def aggregate(step: Step, dataset_id: str) -> StepResult:
    request = step.request(AggregationRequest)
    join_id = request.join_dataset_id
    join = step.loader.table(join_id) if join_id else None
    reading = aggregation.aggregate(request, step.loader.table(dataset_id), join, step.settings)
    sources = step.sources([dataset_id, join_id] if join_id else [dataset_id])
    recipe = [
        *(source.sha256 for source in sources),
        request.model_dump_json(exclude={"join_dataset_id", "name", "labels"}),
    ]
    name = request.name or f"{step.loader.body(dataset_id, DatasetSummary).name}, aggregated"
    return _dataset(step, reading, name, hashlib.sha256("".join(recipe).encode()).hexdigest(), sources)


def _dataset(step: Step, reading: Reading, name: str, sha256: str, sources: list[Source]) -> StepResult:
    dataset_id = id_for(DATASET)
    body = Dataset(
        **step.heading(dataset_id, sources or [Source(dataset_id=dataset_id, sha256=sha256)]),
        name=name,
        sha256=sha256,
        row_count=reading.table.row_count,
        read_as=reading.read_as,
        columns=list(reading.table.columns),
        warnings=reading.warnings,
    )
    parquet = tempfile.TemporaryFile()  # noqa: SIM115 (it is read at the commit, and goes with the result)
    reading.table.write(parquet)
    return StepResult(
        resources=[NewResource(body, [source.dataset_id for source in sources], {TABLE: parquet})]
    )


HANDLERS = by_stored_name({ReadUpload: read, Aggregate: aggregate})
