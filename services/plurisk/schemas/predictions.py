from pydantic import Field

from plurisk.core.models.prediction import Prediction, SetPrediction
from plurisk.core.values import Notice, Result, Row, Spec
from plurisk.schemas.resources import Listed, Named, Page, Resource


class Rows(Spec):
    rows: list[Row] = Field(min_length=1, description="Null is a missing value. Other keys are ignored.")


class PredictionRequest(Rows):
    curves: bool = Field(False, description="Add each patient's survival curve. Cox families only.")
    times: list[float] | None = Field(None, min_length=1, max_length=1000, description="The curves' times.")


class SetPredictionRequest(Rows):
    threshold: float | None = None


class Predictions(Result):
    predictions: list[Prediction]


class SetPredictions(Result):
    predictions: list[SetPrediction]


class BatchRequest(Named):
    dataset_id: str
    patient_id: str | None = Field(
        None, description="The column of ids. By default, the one used in training."
    )


class SetBatchRequest(BatchRequest):
    threshold: float | None = None


class Placed(Result):
    row: int = Field(description="The position in the dataset, from 0.")
    patient_id: str | None


class BatchRow(Prediction, Placed):
    pass


class SetBatchRow(SetPrediction, Placed):
    pass


class BatchSummary(Listed):
    dataset_id: str
    model_id: str = Field(description="For a set, its base model. For a study, its consensus.")
    rashomon_set_id: str | None
    study_id: str | None = None
    row_count: int


class Batch(BatchSummary, Resource):
    threshold: float | None
    has_intervals: bool = Field(False, description="Then the CSV ends in `interval_low` and `interval_high`.")
    warnings: list[Notice]


class BatchPage(Page[SetBatchRow | BatchRow], Batch):
    pass
