"""What the prediction routes of models and of sets share."""

from collections.abc import Sequence

from plurisk.core.cohort.matrix import Patients, check_dataset, read_rows
from plurisk.core.models.model import Model
from plurisk.core.values import Row
from plurisk.jobs.plans import StepPlan
from plurisk.jobs.submission import Work
from plurisk.schemas.kinds import BATCH_PREDICTION, DATASET
from plurisk.schemas.predictions import BatchRequest
from plurisk_api.access import Access


def patients_of(access: Access, model: Model, rows: Sequence[Row]) -> Patients:
    what = "rows in an immediate prediction (batch-predictions takes a whole dataset)"
    access.settings.enforce("max_prediction_rows", len(rows), what, "/rows")
    return read_rows(rows, model.features, model.conventions)


def batch_work(
    access: Access, request: BatchRequest, model_ids: list[str], set_id: str | None = None
) -> Work:
    table = access.loader.table(access.require(DATASET, request.dataset_id, "/dataset_id"))
    model = access.loader.model(model_ids[0])
    check_dataset(table, model.features, model.conventions)
    if request.patient_id is not None:
        table.find(request.patient_id, "/patient_id")
    step = StepPlan("batch.predict", "predict", {"model_ids": model_ids, "set_id": set_id})
    return Work(BATCH_PREDICTION, request, [[step]], [request.dataset_id, set_id or model_ids[0]])
