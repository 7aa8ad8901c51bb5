from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse

from plurisk.core.cohort.labels import Phrases
from plurisk.core.models.equations.export import equation_of, has_equation
from plurisk.core.models.equations.sql import as_sql
from plurisk.core.models.equations.text import as_text
from plurisk.core.models.survival import survival_curves
from plurisk.planning.batch import plan_model_batch
from plurisk.planning.forecasters import forecaster_of
from plurisk.planning.own_models import plan_any_model
from plurisk.reports.layout import Report
from plurisk.reports.pages.model_card import model_card
from plurisk.reports.pages.score_card import score_card
from plurisk.reports.rendering import Rendered
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.models import ModelEquation
from plurisk.schemas.own_models import AnyModelRequest
from plurisk.schemas.predictions import BatchRequest, Predictions
from plurisk.store.selections import model_bodies
from plurisk_api.access import Granted, Id, does
from plurisk_api.collection import collection_router, json_response
from plurisk_api.fhir import ALSO_FHIR, Assessor, check_size, wants_fhir
from plurisk_api.predicting import ModelPredictionBody, patients_of
from plurisk_api.reporting import PAGE, Format, datasets_of, report_response
from plurisk_api.starting import ACCEPTED, Start

router = collection_router(MODEL)


@router.post("", **ACCEPTED)
def create_model(starter: Start, request: AnyModelRequest) -> Response:
    """Fit one model and score it out of fold, or bring one from elsewhere and validate it."""
    return starter.start(request, lambda: plan_any_model(starter.access, request))


@router.post("/{id}/predictions", response_model=Predictions, responses=ALSO_FHIR)
@does("predict")
def predict_with_model(access: Granted, model_id: Id, request: ModelPredictionBody) -> Response:
    """Answers at once, and stores nothing of the rows."""
    forecaster = forecaster_of(access.loader, access.require(MODEL, model_id))
    model = forecaster.base
    if request.times and wants_fhir(access.request):
        check_size(len(request.rows), len(request.times))  # before the curves take their time
    patients = patients_of(access, model, request.rows)
    predictions = forecaster.predict(patients)
    if request.curves or request.times:
        curves = survival_curves(model.pipeline, patients.matrix, request.times)
        predictions = [
            one.model_copy(update={"curve": curve}) for one, curve in zip(predictions, curves, strict=True)
        ]
    if wants_fhir(access.request):
        return Assessor(model_id, model, request.fhir).respond(request.rows, predictions)
    return json_response(Predictions(predictions=predictions))


@router.post("/{id}/batch-predictions", **ACCEPTED)
@does("predict")
def batch_predict_with_model(starter: Start, model_id: Id, request: BatchRequest) -> Response:
    """Predict for every row of a dataset."""
    return starter.start(request, lambda: plan_model_batch(starter.access, model_id, request))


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
) -> Response:
    """The whole of a regression or an additive model, in the columns' own units."""
    model = access.loader.model(access.require(MODEL, model_id))
    equation = equation_of(model)
    text = as_text(equation, Phrases.of(model.question).title)
    if form != "json":
        content = text if form == "text" else as_sql(equation, class_)
        return PlainTextResponse(content, headers={"X-Content-Type-Options": "nosniff"})
    sql, outcome = as_sql(equation, class_), model.question.outcome
    return json_response(
        ModelEquation(**dict(equation), model_id=model_id, outcome=outcome, text=text, sql=sql)
    )


@router.get("/{id}/report", **PAGE)
def get_model_report(
    access: Granted,
    model_id: Id,
    full: Annotated[bool, Query(description="For a points score, this in place of its one page.")] = False,
    format: Format = "html",
) -> Response:
    """A model card: the cohort, performance, calibration, net benefit, ratios, warnings and provenance."""
    loader = access.loader
    (body,) = model_bodies(loader, [access.require(MODEL, model_id)])

    def draw() -> Report | Rendered:
        if body.points and not full and format == "html":
            return score_card(body, loader.appraisal(model_id), datasets_of(loader, body))
        model = loader.model(model_id)
        equation = equation_of(model) if has_equation(model) else None
        return model_card(body, loader.appraisal(model_id), datasets_of(loader, body), equation)

    return report_response(access, body, draw, format)
