"""What the prediction routes of models and of sets share."""

from collections.abc import Sequence

from fastapi import Response
from pydantic import Field

from plurisk.core.cohort.matrix import Patients, read_rows
from plurisk.core.limits import Limit
from plurisk.core.models.model import Model
from plurisk.core.models.prediction import check_threshold
from plurisk.core.values import Row, Spec
from plurisk.planning.forecasters import forecaster_of
from plurisk.schemas.predictions import PredictionRequest, SetPredictionRequest, SetPredictions
from plurisk_api.access import Access
from plurisk_api.collection import json_response
from plurisk_api.fhir import MEDIA_TYPE, Assessor, FhirOptions, wants_fhir


class _WithFhir(Spec):
    fhir: FhirOptions = Field(FhirOptions(), description=f"Used with `Accept: {MEDIA_TYPE}`.")


class ModelPredictionBody(_WithFhir, PredictionRequest):
    pass


class SetPredictionBody(_WithFhir, SetPredictionRequest):
    pass


def patients_of(access: Access, model: Model, rows: Sequence[Row]) -> Patients:
    what = "rows in an immediate prediction (batch-predictions takes a whole dataset)"
    access.settings.enforce(Limit.PREDICTION_ROWS, len(rows), what, "/rows")
    return read_rows(rows, model.features, model.conventions)


def answer_with_range(
    access: Access, source_id: str, request: SetPredictionBody, threshold: float | None
) -> Response:
    """For a set or a study that the caller is known to have."""
    forecaster = forecaster_of(access.loader, source_id)
    base, members = forecaster.base, len(forecaster.members)
    check_threshold(base, threshold)
    predictions = forecaster.predict(patients_of(access, base, request.rows), threshold)
    if wants_fhir(access.request):
        assessor = Assessor(source_id, base, request.fhir, members, forecaster.explained_class, threshold)
        return assessor.respond(request.rows, predictions)
    return json_response(SetPredictions(predictions=predictions))
