from collections.abc import Sequence

from plurisk.core.cohort.matrix import Patients, read_dataset
from plurisk.core.cohort.rows import patient_ids
from plurisk.core.errors import InputError
from plurisk.core.models.prediction import Prediction, RowError, predict, predict_across, warnings_in_all
from plurisk.core.parallel import blocks
from plurisk.jobs.plans import StepResult
from plurisk.planning.batch import ForStudy, PredictDataset, predictor_of
from plurisk.schemas.kinds import BATCH_PREDICTION
from plurisk.schemas.predictions import Batch, SetBatchRequest
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.store.batches import PAGE_ROWS, page_blob
from plurisk.store.resources import NewResource
from plurisk_worker.context import Step, id_for
from plurisk_worker.dispatch import by_stored_name


def predict_dataset(
    step: Step, model_ids: list[str], set_id: str | None, study: ForStudy | None = None
) -> StepResult:
    request = step.request(SetBatchRequest)
    table, models = step.loader.table(request.dataset_id), [step.loader.model(one) for one in model_ids]
    consensus, caveats = (step.loader.model(study.consensus_id), study.caveats) if study else (None, [])
    everyone = read_dataset(table, models[0].features, models[0].conventions)
    ids = patient_ids(table, request.patient_id or models[0].question.patient_id)

    def answer(rows: slice) -> Sequence[Prediction]:
        patients = Patients(everyone.matrix[rows], everyone.new_level[rows])
        try:
            if set_id is None:
                return predict(models[0], patients)
            explained = step.loader.body(set_id, RashomonSet).explained_class
            return predict_across(models, patients, request.threshold, explained, caveats, consensus)
        except RowError as error:
            raise InputError(f"Row {rows.start + error.row + 1}: {error.detail}", "/dataset_id") from None

    pages, intervals = {}, False
    for rows in blocks(table.row_count, PAGE_ROWS):
        items = [
            {"row": row, "patient_id": ids[row], **prediction.model_dump(mode="json")}
            for row, prediction in enumerate(answer(rows), rows.start)
        ]
        intervals = intervals or any("interval" in item for item in items)
        name, blob = page_blob(rows.start, items)
        pages[name] = blob
    body = Batch(
        **step.heading(id_for(BATCH_PREDICTION), step.sources([request.dataset_id])),
        dataset_id=request.dataset_id,
        model_id=study.consensus_id if study else model_ids[0],
        rashomon_set_id=set_id,
        study_id=study.study_id if study else None,
        has_intervals=intervals,
        row_count=table.row_count,
        threshold=request.threshold,
        warnings=[*caveats, *warnings_in_all([consensus or models[0], *models], everyone)],
    )
    needs = [request.dataset_id, predictor_of(model_ids, set_id, study)]
    return StepResult(resources=[NewResource(body, needs, pages)])


HANDLERS = by_stored_name({PredictDataset: predict_dataset})
