from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse

from plurisk.core.evaluate.sample_size import SampleSize, SampleSizePlan, plan_sample_size
from plurisk.core.models.equations.export import equation_of, has_equation
from plurisk.core.models.equations.form import DialectName
from plurisk.reports.layout import Report
from plurisk.reports.pages.model_card import model_card
from plurisk.reports.pages.score_card import score_card
from plurisk.reports.rendering import Rendered
from plurisk.schemas.kinds import MODEL, STUDY
from plurisk.schemas.models import ModelEquation
from plurisk.schemas.predictions import (
    BatchRequest,
    ModelFeatures,
    PatientExplanation,
    PatientRequest,
    Predictions,
)
from plurisk.schemas.requests import AnyModelRequest, RecalibrationRequest
from plurisk.serving.equations import sql_of, text_of, written_out
from plurisk.serving.features import features_of
from plurisk.serving.targets import served
from plurisk.store.lineage import shared_archive
from plurisk.work.batches import plan_batch
from plurisk.work.own_models import plan_any_model, plan_recalibration
from plurisk_api.access import Granted, Id, does, guarded_router
from plurisk_api.collection import collection_router, json_response
from plurisk_api.job_requests import ACCEPTED, Start
from plurisk_api.predicting import ALSO_FHIR, ModelPredictionBody, answer, explanation_of
from plurisk_api.reporting import PAGE, Format, datasets_of, report_response

_ZIP = "application/zip"

router = collection_router(MODEL)


@router.post("", **ACCEPTED)
def create_model(starter: Start, request: AnyModelRequest) -> Response:
    """Fit one model and score it out of fold, or bring one from elsewhere and validate it."""
    return starter.start(request, lambda: plan_any_model(starter.access, request))


@router.post("/{id}/predictions", response_model=Predictions, responses=ALSO_FHIR)
@does("predict")
def predict_with_model(access: Granted, model_id: Id, request: ModelPredictionBody) -> Response:
    """Answers at once, and stores nothing of the rows."""
    return answer(access, access.require(MODEL, model_id), request)


@router.post("/{id}/batch-predictions", **ACCEPTED)
@does("predict")
def batch_predict_with_model(starter: Start, model_id: Id, request: BatchRequest) -> Response:
    """Predict for every row of a dataset."""
    return starter.start(
        request, lambda: plan_batch(starter.access, starter.access.require(MODEL, model_id), request)
    )


@router.get(
    "/{id}/equation",
    response_model=ModelEquation,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
def get_model_equation(
    access: Granted,
    model_id: Id,
    form: Annotated[
        Literal["json", "text", "sql"],
        Query(alias="format", description="The JSON holds the other two as well."),
    ] = "json",
    class_: Annotated[
        str | None, Query(alias="class", description="The class whose probability the SQL gives.")
    ] = None,
    dialect: Annotated[
        DialectName, Query(description="Of the SQL. SQLite and PostgreSQL share one expression.")
    ] = "postgres",
    force: Annotated[bool, Query(description="For research: SQL though it shouldn't serve.")] = False,
) -> Response:
    """The whole of a regression or an additive model, in the columns' own units."""
    target = served(access.loader, access.require(MODEL, model_id))
    if form == "json":
        return json_response(written_out(target, class_, dialect, force))
    content = text_of(target) if form == "text" else sql_of(target, class_, dialect, force)
    return PlainTextResponse(content, headers={"X-Content-Type-Options": "nosniff"})


@router.get("/{id}/report", **PAGE)
def get_model_report(
    access: Granted,
    model_id: Id,
    full: Annotated[bool, Query(description="For a points score, this in place of its one page.")] = False,
    format: Format = "html",
) -> Response:
    """A model card: the cohort, performance, calibration, net benefit, ratios, warnings and provenance."""
    loader = access.loader
    (body,) = loader.model_bodies([access.require(MODEL, model_id)])

    def draw() -> Report | Rendered:
        if body.points and not full and format == "html":
            return score_card(body, loader.appraisal(model_id), datasets_of(loader, body))
        model = loader.model(model_id)
        equation = equation_of(model) if has_equation(model) else None
        return model_card(body, loader.appraisal(model_id), datasets_of(loader, body), equation)

    return report_response(access, body, draw, format)


@router.post("/{id}/recalibrations", **ACCEPTED)
def recalibrate_model(starter: Start, model_id: Id, request: RecalibrationRequest) -> Response:
    """A new model that moves, or also stretches, this one's predictions to fit a cohort."""
    return starter.start(request, lambda: plan_recalibration(starter.access, model_id, request))


@router.get(
    "/{id}/archive",
    response_class=Response,
    responses={200: {"content": {_ZIP: {"schema": {"type": "string", "format": "binary"}}}}},
)
def get_model_archive(access: Granted, model_id: Id) -> Response:
    """The model without its patients, which another service imports as the family `archive`."""
    data = shared_archive(access.loader, access.require(MODEL, model_id))
    saved_as = {"Content-Disposition": f'attachment; filename="{model_id}.zip"'}
    return Response(data, media_type=_ZIP, headers=saved_as)


sample_sizes = guarded_router("/v1/sample-sizes", "Models")


@sample_sizes.post("")
@does(None)
def calculate_sample_size(request: SampleSizePlan) -> SampleSize:
    """The patients that a model will need, by Riley's criteria. Answers at once, and stores nothing."""
    return plan_sample_size(request)


patients = guarded_router("/v1", "One patient")


@patients.get("/models/{id}/features")
def get_model_features(access: Granted, model_id: Id) -> ModelFeatures:
    """What a row to predict must hold, with titles, units, levels and the ranges seen in training."""
    return features_of(access.loader, access.require(MODEL, model_id))


@patients.post("/models/{id}/explanations")
@does("predict")
def explain_with_model(access: Granted, model_id: Id, request: PatientRequest) -> PatientExplanation:
    """What drives one patient's prediction. Answers at once, and stores nothing of the row."""
    return explanation_of(access, access.require(MODEL, model_id), request)


@patients.post("/studies/{id}/explanations")
@does("predict")
def explain_with_study(access: Granted, study_id: Id, request: PatientRequest) -> PatientExplanation:
    """The same for a study's consensus, unless its verdict is `no_signal`."""
    return explanation_of(access, access.require(STUDY, study_id), request)
