from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from plurisk.core.cohort.outcome.event_codes import ClassChoice
from plurisk.core.explain.results import PatientContributions
from plurisk.core.tables.table import label
from plurisk.core.values import Interval, Notice, Result, Row, SurvivalCurve, is_none
from plurisk.schemas.extractions import Replayed, Tables
from plurisk.schemas.reports import FigureDocument
from plurisk.schemas.resources import Listed, Named, Page, Resource

Force = Annotated[
    bool,
    Field(
        description="For research: answer for rows that would be withheld, and with a model that shouldn't "
        "serve. The reasons become warnings."
    ),
]


class Withheld(Result):
    """Why a row has no prediction."""

    code: str
    message: str
    columns: list[str]


class IfKnown(Result):
    """Where the prediction would lie, about nine times in ten, once this missing feature is measured."""

    feature: str
    low: float
    high: float


class Risk(Result):
    horizon: float
    value: float | None = Field(description="Null where the model's risks by that time weren't borne out.")
    interval: Interval | None


class Prediction(Result):
    patient_id: str | None = Field(None, exclude_if=is_none, description="For `records`.")
    moment: str | None = Field(None, exclude_if=is_none, description="Of the prediction, for raw records.")
    value: float | str | None = Field(
        description="A risk from 0 to 1, a number, or the likeliest class. Null if it is withheld."
    )
    probabilities: dict[str, float] | None = Field(None, exclude_if=is_none)
    interval: Interval | None = Field(
        None,
        exclude_if=is_none,
        description="Of a regression or a consensus. Among classes, it is of the set's explained one.",
    )
    risks: list[Risk] | None = Field(
        None,
        exclude_if=is_none,
        description="With `outcome.horizons`: by each one and the main one, in order.",
    )
    curve: SurvivalCurve | None = Field(None, exclude_if=is_none)
    if_known: list[IfKnown] = Field(
        default_factory=list,
        description="The widest first. Among classes, of a set's explained one, or else the likeliest.",
    )
    withheld: Withheld | None = None
    warnings: list[Notice]


def as_cells(prediction: Mapping[str, Any]) -> dict[str, str]:
    """The lists and objects of a prediction's JSON, as the cells of a table."""
    ranges = (f"{one['feature']}: {one['low']:.4g} to {one['high']:.4g}" for one in prediction["if_known"])
    return {
        "warnings": " ".join(notice["message"] for notice in prediction["warnings"]),
        "withheld": why["message"] if (why := prediction["withheld"]) else "",
        "if_known": "; ".join(ranges),
    }


def risk_names(horizon: float) -> list[str]:
    """The columns of a table that hold the risk by a horizon, and its interval."""
    return [f"risk_{label(horizon)}{end}" for end in ("", "_low", "_high")]


def with_flat_risks(prediction: Mapping[str, Any]) -> dict[str, Any]:
    flat = {name: value for name, value in prediction.items() if name != "risks"}
    for one in prediction.get("risks", ()):
        flat |= zip(
            risk_names(one["horizon"]), [one["value"], *(one["interval"] or {}).values()], strict=False
        )
    return flat


class SetPrediction(Prediction):
    """`value` is the base model's, or a study's consensus's. A class's range is of the explained one."""

    low: float | None
    high: float | None
    crosses_threshold: bool | None = Field(
        description="The members' range crosses the threshold, or one of `if_known` does."
    )


class Rows(Replayed):
    """Either `rows`, or for a model that was made from an extraction, `records`."""

    rows: list[Row] = Field([], min_length=1, description="Null is a missing value. Other keys are ignored.")
    records: dict[str, list[Row]] | None = Field(None, max_length=50, description="By table, its rows.")
    force: Force = False

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        return self.either("rows", "records")


class PredictionRequest(Rows):
    curves: bool = Field(False, description="Add each patient's survival curve.")
    times: list[float] | None = Field(None, min_length=1, max_length=1000, description="The curves' times.")


class SetPredictionRequest(PredictionRequest):
    threshold: float | None = None


class Predictions(Result):
    predictions: list[Prediction]


class SetPredictions(Result):
    predictions: list[SetPrediction]


class BatchRequest(Named, Replayed):
    dataset_id: str | None = None
    tables: Tables | None = None
    patient_id: str | None = Field(
        None, description="The column of ids. By default, the one used in training."
    )
    force: Force = False

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        return self.either("dataset_id", "tables")


class SetBatchRequest(BatchRequest):
    threshold: float | None = None


class Placed(Result):
    row: int = Field(description="The position in the dataset, from 0.")


class BatchRow(Prediction, Placed):
    patient_id: str | None


class SetBatchRow(SetPrediction, Placed):
    patient_id: str | None


class BatchSummary(Listed):
    dataset_id: str
    model_id: str = Field(description="For a set, its base model. For a study, its consensus.")
    rashomon_set_id: str | None
    study_id: str | None = None
    row_count: int
    withheld_count: int = Field(0, description="The rows that have no prediction.")


class Batch(BatchSummary, Resource):
    threshold: float | None
    has_moments: bool = Field(False, description="Then the CSV has `moment` after `patient_id`.")
    has_intervals: bool = Field(False, description="Then the CSV ends in `interval_low` and `interval_high`.")
    horizons: list[float] = Field(default_factory=list, description="Those of each row's `risks`.")
    warnings: list[Notice]


class BatchPage(Page[SetBatchRow | BatchRow], Batch):
    pass


class ModelFeature(Result):
    name: str
    title: str | None
    unit: str | None
    levels: list[str] | None = Field(description="Null for a number.")
    low: float | None = Field(description="A number's lowest value in training.")
    high: float | None
    leading: bool = Field(description="It is among the few that move the predictions most.")


class ModelFeatures(Result):
    predicts: str = Field(description='After "the": `risk of death within 365 days`.')
    features: list[ModelFeature]


class PatientRequest(Rows):
    rows: list[Row] = Field([], min_length=1, max_length=1, description="One patient, as for a prediction.")
    class_: ClassChoice = None


class PatientExplanation(Result):
    """For a row that is withheld, and for a model without signal, there are no contributions or figures."""

    contributions: PatientContributions | None = Field(description="By SHAP.")
    withheld: Withheld | None = None
    figures: list[FigureDocument] = Field(
        description="The contributions, and what another value of each of the largest would give."
    )
    theme: dict[str, Any] = Field(description="The Vega-Lite configuration of their charts.")
