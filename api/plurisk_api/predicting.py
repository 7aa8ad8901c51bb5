"""What the prediction routes share."""

from typing import Any, cast

import orjson
from fastapi import Request, Response
from pydantic import Field
from sqlalchemy import Row

from plurisk.core.explain.results import ModelContributions
from plurisk.core.values import Spec
from plurisk.reports.charts.theme import CONFIG
from plurisk.reports.document import figure_document
from plurisk.reports.sections.patients import patient_figures
from plurisk.schemas.models import FittedModel
from plurisk.schemas.monitoring import Logging
from plurisk.schemas.predictions import (
    PatientExplanation,
    PatientRequest,
    PredictionRequest,
    Predictions,
    SetPredictionRequest,
    SetPredictions,
)
from plurisk.serving.explanation import explain_patient
from plurisk.serving.fhir import MEDIA_TYPE, Assessor, FhirOptions, check_size
from plurisk.serving.monitoring.entries import entries_of
from plurisk.serving.predictions import predict_rows
from plurisk.serving.records import naming, predict_records, replayed_rows
from plurisk.serving.targets import served
from plurisk_api.access import Access
from plurisk_api.collection import json_response
from plurisk_api.conventions import qualities

# What a route that also answers in FHIR passes as `responses`.
ALSO_FHIR: dict[int | str, dict[str, Any]] = {200: {"content": {MEDIA_TYPE: {"schema": {"type": "object"}}}}}


class _WithFhir(Spec):
    fhir: FhirOptions = Field(FhirOptions(), description=f"Used with `Accept: {MEDIA_TYPE}`.")


class ModelPredictionBody(_WithFhir, PredictionRequest):
    pass


class SetPredictionBody(_WithFhir, SetPredictionRequest):
    pass


def wants_fhir(request: Request) -> bool:
    """Whether the Accept header names FHIR, and doesn't rank plain JSON above it."""
    weights = qualities(request.headers.getlist("accept"))
    return 0 < weights.get(MEDIA_TYPE, 0) >= weights.get("application/json", 0)


def answer(
    access: Access,
    target_id: str,
    request: ModelPredictionBody | SetPredictionBody,
    alias: Row[Any] | None = None,
) -> Response:
    """For a model, a set or a study that the caller is known to have, perhaps through an `alias`."""
    target, as_fhir = served(access.loader, target_id), wants_fhir(access.request)
    threshold = target.settle_threshold(getattr(request, "threshold", None))
    curves, times = getattr(request, "curves", False), getattr(request, "times", None)
    found = (
        None if request.records is None else replayed_rows(access.loader, target, request, access.settings)
    )
    rows = request.rows if found is None else naming(target, found)
    if as_fhir:
        check_size(len(rows), len(times or ()))  # before the curves take their time
    asked = access.settings, threshold, curves, times, request.force
    predictions = (
        predict_rows(target, rows, *asked) if found is None else predict_records(target, found, *asked)
    )
    if alias and isinstance(request, Logging):
        sent = request.rows if found is None else [one.row for one in found]
        access.logged = entries_of(alias, target, request, sent, predictions)
    if as_fhir:
        bundle = Assessor(target, request.fhir, threshold).bundle(rows, predictions)
        return Response(orjson.dumps(bundle), media_type=MEDIA_TYPE)
    return json_response((SetPredictions if target.set_id else Predictions)(predictions=predictions))


def explanation_of(access: Access, target_id: str, request: PatientRequest) -> PatientExplanation:
    target = served(access.loader, target_id)
    if not isinstance(explained := explain_patient(access.loader, target, request, access.settings), tuple):
        return PatientExplanation(contributions=None, withheld=explained, figures=[], theme=CONFIG)
    figures = patient_figures(*explained, access.loader.body(target.model_id, FittedModel))
    contributions = cast(ModelContributions, explained[0].models[0]).rows[0]
    return PatientExplanation(
        contributions=contributions, figures=list(map(figure_document, figures)), theme=CONFIG
    )
