from fastapi import Response

from plurisk.core.cohort.preparation import design_cohort
from plurisk.core.families import check_family
from plurisk.core.models.prediction import predict
from plurisk.core.models.survival import survival_curves
from plurisk.jobs.plans import StepPlan, device_for
from plurisk.jobs.submission import Work
from plurisk.schemas.kinds import DATASET, MODEL
from plurisk.schemas.models import ModelRequest
from plurisk.schemas.predictions import BatchRequest, Predictions
from plurisk_api.access import Granted, Id
from plurisk_api.collection import collection_router, json_response
from plurisk_api.fhir import ALSO_FHIR, Assessor, ModelPredictionBody, wants_fhir
from plurisk_api.predicting import batch_work, patients_of
from plurisk_api.starting import ACCEPTED, Start

router = collection_router(MODEL)


@router.post("", **ACCEPTED)
def create_model(starter: Start, request: ModelRequest) -> Response:
    """Fit one model, and score it out of fold."""
    access = starter.access

    def prepare() -> Work:
        table = access.loader.table(access.require(DATASET, request.dataset_id, "/dataset_id"))
        check_family(request.model, design_cohort(table, request), access.settings, "/model")
        starter.check_device(request.device, request.model.accelerated)
        device = device_for(request.model.accelerated, request.device)
        folds = [StepPlan("model.fit_fold", "folds", {"fold": fold}, device) for fold in range(request.folds)]
        return Work(
            MODEL, request, [folds, [StepPlan("model.finish", "fit", device=device)]], [request.dataset_id]
        )

    return starter.start(request, prepare)


@router.post("/{id}/predictions", response_model=Predictions, responses=ALSO_FHIR)
def predict_with_model(access: Granted, model_id: Id, request: ModelPredictionBody) -> Response:
    """Answers at once, and stores nothing of the rows."""
    model = access.loader.model(access.require(MODEL, model_id))
    patients = patients_of(access, model, request.rows)
    predictions = predict(model, patients)
    if request.curves or request.times:
        curves = survival_curves(model.pipeline, patients.matrix, request.times)
        predictions = [
            one.model_copy(update={"curve": curve}) for one, curve in zip(predictions, curves, strict=True)
        ]
    if wants_fhir(access.request):
        return Assessor(model_id, model, request.fhir).respond(request.rows, predictions)
    return json_response(Predictions(predictions=predictions))


@router.post("/{id}/batch-predictions", **ACCEPTED)
def batch_predict_with_model(starter: Start, model_id: Id, request: BatchRequest) -> Response:
    """Predict for every row of a dataset."""
    access = starter.access
    return starter.start(request, lambda: batch_work(access, request, [access.require(MODEL, model_id)]))
