"""What the prediction routes of models and of sets share."""

from collections.abc import Sequence

from pydantic import Field

from plurisk.core.cohort.matrix import Patients, read_rows
from plurisk.core.limits import Limit
from plurisk.core.models.model import Model
from plurisk.core.values import Row, Spec
from plurisk.schemas.predictions import PredictionRequest, SetPredictionRequest
from plurisk_api.access import Access
from plurisk_api.fhir import MEDIA_TYPE, FhirOptions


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
