"""What to ask about one patient, and why they get their prediction."""

from typing import Any

from pydantic import Field

from plurisk.core.cohort.classes import ClassChoice
from plurisk.core.explain.results import PatientContributions
from plurisk.core.values import Result, Row, Spec
from plurisk.schemas.reports import FigureDocument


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


class PatientRequest(Spec):
    rows: list[Row] = Field(min_length=1, max_length=1, description="One patient, as for a prediction.")
    class_: ClassChoice = None


class PatientExplanation(Result):
    """Where no signal was shown, `contributions` is null and there is no figure."""

    contributions: PatientContributions | None = Field(description="By SHAP.")
    figures: list[FigureDocument] = Field(
        description="The contributions, and what another value of each of the largest would give."
    )
    theme: dict[str, Any] = Field(description="The Vega-Lite configuration of their charts.")
