"""Predictions for a whole dataset. A large one is split into parts, which run side by side."""

from collections.abc import Mapping

import numpy as np

from plurisk.core.cohort.matrix import read_dataset
from plurisk.core.cohort.row_warnings import WarningCounts, shared_warnings
from plurisk.core.cohort.rows import patient_ids
from plurisk.core.errors import InputError
from plurisk.core.models.prediction import RowError
from plurisk.core.values import Result
from plurisk.jobs.plans import StepResult
from plurisk.planning.batch import ForStudy, PredictDataset, PredictPart, PublishBatch, predictor_of
from plurisk.planning.forecasters import forecaster_of
from plurisk.schemas.datasets import DatasetSummary
from plurisk.schemas.kinds import BATCH_PREDICTION
from plurisk.schemas.predictions import Batch, SetBatchRequest
from plurisk.store.batches import PART_ROWS, part_blob
from plurisk.store.resources import NewResource
from plurisk_worker.context import Step, id_for
from plurisk_worker.dispatch import by_stored_name

_PARTS = "parts/"


class _Tally(Result):
    warnings: WarningCounts
    has_intervals: bool


def predict_dataset(
    step: Step, model_ids: list[str], set_id: str | None, study: ForStudy | None = None
) -> StepResult:
    rows = step.loader.body(step.request(SetBatchRequest).dataset_id, DatasetSummary).row_count
    source_id = predictor_of(model_ids, set_id, study)
    if rows <= PART_ROWS:
        (name, blob), tally = _predicted(step, source_id, 0)
        return _batch(step, model_ids, set_id, study, [tally], {name: blob})
    parts = [PredictPart(source_id=source_id, part=k).step("predict") for k in range(-(-rows // PART_ROWS))]
    last = PublishBatch(model_ids=model_ids, set_id=set_id, study=study).step("predict")
    return StepResult(then=[parts, [last]])


def predict_part(step: Step, source_id: str, part: int) -> StepResult:
    (name, blob), tally = _predicted(step, source_id, part)
    return StepResult(output=tally.model_dump(), blobs={_PARTS + name: blob})


def publish(step: Step, model_ids: list[str], set_id: str | None, study: ForStudy | None) -> StepResult:
    tallies = [_Tally.model_validate(part.output) for part in step.ended(PredictPart)]
    return _batch(step, model_ids, set_id, study, tallies, {})


def _predicted(step: Step, source_id: str, part: int) -> tuple[tuple[str, bytes], _Tally]:
    request, forecaster = step.request(SetBatchRequest), forecaster_of(step.loader, source_id)
    model, first = forecaster.base, part * PART_ROWS
    id_column = request.patient_id or model.question.patient_id
    names = [feature.name for feature in model.features] + ([id_column] if id_column else [])
    table = step.loader.table(request.dataset_id).stretch(first, PART_ROWS, names)
    patients = read_dataset(table, model.features, model.conventions)
    try:
        answers = forecaster.answers(patients.matrix)
    except RowError as error:
        raise InputError(f"Row {first + error.row + 1}: {error.detail}", "/dataset_id") from None
    warnings = [([caveat], np.zeros(table.row_count, np.int64)) for caveat in forecaster.caveats]
    warnings += shared_warnings(patients, model.features, forecaster.gaps)
    tally = _Tally(
        warnings=WarningCounts.of(patients, model.features, forecaster.gaps),
        has_intervals=answers.interval is not None and bool(np.isfinite(answers.interval).all(axis=1).any()),
    )
    ids = patient_ids(table, id_column)
    return part_blob(part, ids, answers, model.classes, request.threshold, warnings), tally


def _batch(
    step: Step,
    model_ids: list[str],
    set_id: str | None,
    study: ForStudy | None,
    tallies: list[_Tally],
    blobs: Mapping[str, bytes],
) -> StepResult:
    request, source_id = step.request(SetBatchRequest), predictor_of(model_ids, set_id, study)
    forecaster = forecaster_of(step.loader, source_id)
    counts = WarningCounts.total([one.warnings for one in tallies])
    body = Batch(
        **step.heading(id_for(BATCH_PREDICTION), step.sources([request.dataset_id])),
        dataset_id=request.dataset_id,
        model_id=study.consensus_id if study else model_ids[0],
        rashomon_set_id=set_id,
        study_id=study.study_id if study else None,
        has_intervals=any(one.has_intervals for one in tallies),
        row_count=counts.rows,
        threshold=request.threshold,
        warnings=[*forecaster.caveats, *counts.notices(forecaster.base.features, forecaster.gaps)],
    )
    return StepResult(resources=[NewResource(body, [request.dataset_id, source_id], blobs, takes=_PARTS)])


HANDLERS = by_stored_name({PredictDataset: predict_dataset, PredictPart: predict_part, PublishBatch: publish})
