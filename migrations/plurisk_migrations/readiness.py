"""Giving the models of earlier releases what they need to answer for gaps, and to withhold a row."""

import io
import json
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from plurisk.core.cohort.preparation import CohortDesign, PreparedCohort
from plurisk.core.encoding.bases import PiecewiseLinear
from plurisk.core.encoding.gaps import Gaps, Groups
from plurisk.core.evaluate.results import Appraisal
from plurisk.core.evaluate.rows import evaluated_rows, read_features
from plurisk.core.evaluate.served import appraise_served
from plurisk.core.matrix import Cohort
from plurisk.core.models import archive
from plurisk.core.models.averaging import (
    SERVING_EFFORT,
    gaps_for,
    gaps_of_booster,
    held_out_predictions,
)
from plurisk.core.models.function import is_points_score
from plurisk.core.models.model import CrossValidation, Model
from plurisk.core.models.readiness import import_ready, made_ready, recalibration_ready
from plurisk.core.tables.table import Table, folded
from plurisk.schemas.models import FittedModel
from plurisk.serving.refusals import miscalibration
from plurisk.store import blobs
from plurisk.store.loader import APPRAISAL, MODEL, TABLE, VALIDATION
from plurisk.store.resources import BODY
from plurisk.store.tables import ResourceRow
from plurisk_migrations.conversions import replace_blob


def make_models_ready(session: Session) -> None:
    """Oldest first, so a parent comes before its recalibration, and a set's members share a cohort."""
    query = (
        select(ResourceRow.id)
        .where(ResourceRow.kind == "model")
        .order_by(ResourceRow.created_at, ResourceRow.id)
    )
    last: dict[Any, PreparedCohort] = {}
    for model_id in session.scalars(query).all():
        if (model := _model(session, model_id)).scope:
            continue
        body = FittedModel.model_validate_json(blobs.get(session, model_id, BODY))
        validation = archive.load(blobs.get(session, model_id, VALIDATION), CrossValidation)
        key = (
            body.dataset_id,
            model.question.model_dump_json(),
            model.features,
            model.conventions.model_dump_json(),
        )
        if key not in last:
            last = {key: _cohort(session, body, model, validation)}
        prepared, learned = last[key], body.origin != "imported"
        if body.origin == "imported":
            ready = import_ready(model, prepared, _imported_gaps(body, model, prepared.cohort), Groups.none())
        elif body.origin == "recalibrated":
            ready = recalibration_ready(model, _model(session, body.parent_ids[0]), prepared)
            parent = json.loads(blobs.get(session, body.parent_ids[0], BODY))
            learned = parent["origin"] != "imported" and parent["dataset_id"] == body.dataset_id
        else:
            ready = made_ready(model, prepared)
        ready = replace(ready, leading=model.leading or ready.leading)
        replace_blob(session, model_id, MODEL, archive.dump(ready))
        _judge_again(session, body, ready, prepared, validation, learned)


def _model(session: Session, model_id: str) -> Model:
    return archive.load(blobs.get(session, model_id, MODEL), Model)


def _cohort(session: Session, body: FittedModel, model: Model, validation: CrossValidation) -> PreparedCohort:
    """The very rows and folds that it was judged on, whatever today's rules would choose."""
    table = Table.open(io.BytesIO(blobs.get(session, body.dataset_id, TABLE)))
    own, question = evaluated_rows(model, table, validation.rows), model.question
    matrix = read_features(model, table, own.rows).matrix
    cohort = Cohort(
        model.features, matrix, own.target, own.patients, multiple_imputation=question.missing == "multiple"
    )
    design = CohortDesign(question, own.rows, own.target, own.patients, validation.fold, own.exclusions, [])
    return PreparedCohort(design, cohort, model.conventions)


def _imported_gaps(body: FittedModel, model: Model, cohort: Cohort) -> Gaps:
    if model.family == "xgboost_file":
        return gaps_of_booster(cohort)
    if model.family == "archive" or is_points_score(model.pipeline):
        return gaps_for(model.pipeline, cohort, SERVING_EFFORT)
    asked: Any = body.provenance.request["model"]
    given = [
        *asked.get("imputed", ()),
        *(one["name"] for one in asked.get("variables", ()) if one["imputed"] is not None),
    ]
    names, encoder = set(map(folded, given)), model.pipeline.pipelines[0].encoder
    ruled = [
        folded(one.name) in names or isinstance(encoder.basis(j, one), PiecewiseLinear)
        for j, one in enumerate(model.features)
    ]
    return Gaps.of(cohort, np.array(ruled), SERVING_EFFORT)


def _judge_again(
    session: Session,
    body: FittedModel,
    model: Model,
    prepared: PreparedCohort,
    validation: CrossValidation,
    learned: bool,
) -> None:
    """If only gaps or unfollowed groups made it look miscalibrated, it gets the figures of what it serves."""
    cohort, before = prepared.cohort, Appraisal.model_validate_json(blobs.get(session, body.id, APPRAISAL))
    if not miscalibration(body, before):
        return
    predictions = np.empty_like(validation.predictions)
    for fold in np.unique(validation.fold).tolist():
        own = held_out_predictions(
            validation.pipelines[fold], prepared, fold, None if learned else model.gaps
        )
        predictions[validation.fold == fold] = own
    appraisal = appraise_served(model, cohort, predictions)
    if not miscalibration(body := body.model_copy(update={"metrics": appraisal.metrics}), appraisal):
        replace_blob(session, body.id, BODY, body.model_dump_json().encode())
        replace_blob(session, body.id, APPRAISAL, appraisal.model_dump_json().encode())
        replace_blob(session, body.id, VALIDATION, archive.dump(replace(validation, predictions=predictions)))
