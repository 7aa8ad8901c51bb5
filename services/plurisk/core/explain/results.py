"""What a method says about one model.

Whatever else it holds, every entry has `features`, each with an importance and a direction. That is what
lets one summary compare the models under any method.
"""

from typing import Annotated, Literal

from pydantic import Field

from plurisk.core.evaluate.cost_results import CalibrationChange
from plurisk.core.values import Estimate, Notice, Result

Scale = Literal[
    "risk",
    "probability",
    "outcome",
    "brier",
    "log_loss",
    "squared_error",
    "deviance",
    "deviance",
    "share",
    "weight",
]
Direction = Literal["increasing", "decreasing", "flat"]
Points = Annotated[list[float] | list[str], Field(description="Numbers in the column's unit, or its levels.")]


def direction_of(trend: float) -> Direction | None:
    """The sign of a trend, which is NaN where a feature's values have no order."""
    return None if trend != trend else "increasing" if trend > 0 else "decreasing" if trend < 0 else "flat"


class FeatureEffect(Result):
    name: str
    importance: Estimate
    direction: Direction | None = Field(
        None, description="How the prediction moves, on balance, as the feature rises. Null without an order."
    )


class Importance(FeatureEffect):
    relevant: bool | None = Field(None, description="For permutations: the interval lies above zero.")
    columns: list[str] | None = Field(None, description="The members, if this is a group of columns.")


class FeatureCurve(FeatureEffect):
    """`importance` is the curve's standard deviation over patients."""

    grid: Points
    values: list[float]
    support: list[int] = Field(
        description="How many rows lie nearest to each point. With weights, they are shared out as the "
        "population is."
    )


class LekCurve(Result):
    quantile: float = Field(description="Where the other features are held.")
    values: list[float]
    slopes: list[float] | None = Field(description="Change for each unit, at each point. Null for levels.")


class LekCurves(FeatureEffect):
    grid: Points
    curves: list[LekCurve]


class PatientCurve(Result):
    name: str
    observed: float | str | None = Field(description="The patient's own value.")
    grid: Points
    values: list[float]


class PatientCurves(Result):
    value: float
    features: list[PatientCurve]
    warnings: list[Notice] = Field(default_factory=list, description="About this row.")


class Contribution(Result):
    feature: str
    observed: float | str | None = Field(description="The patient's own value.")
    condition: str | None = Field(None, description="LIME's bin.")
    contribution: Estimate


class PatientContributions(Result):
    value: float
    baseline: float
    contributions: list[Contribution]
    orders: int | None = Field(None, description="SHAP: the orders walked from each background row.")
    fit: float | None = Field(None, description="LIME: the surrogate's weighted R².")
    stability: float | None = Field(None, description="LIME: the overlap of the features that seeds choose.")
    warnings: list[Notice] = Field(default_factory=list, description="About this row.")


class _Entry(Result):
    model_id: str


class ModelCurves(_Entry):
    kind: Literal["curves"] = "curves"
    features: list[FeatureCurve]
    rows_used: int


class ModelLekCurves(_Entry):
    kind: Literal["lek_curves"] = "lek_curves"
    features: list[LekCurves]


class ModelImportances(_Entry):
    kind: Literal["importances"] = "importances"
    features: list[Importance]
    rows_used: int | None = None
    loss: float | None = Field(None, description="For permutations: the loss with nothing permuted.")
    evaluations: int | None = Field(None, description="For permutations: the passes over the rows.")
    picked_from: int | None = Field(None, description="For permutations: as the method gave it.")
    samples: int | None = Field(None, description="For Shapley effects: the samples drawn before stopping.")


class ModelPatientCurves(_Entry):
    kind: Literal["patient_curves"] = "patient_curves"
    rows: list[PatientCurves]
    features: list[FeatureEffect] = Field(description="The curves' mean standard deviation over the rows.")
    support: list[list[int]] = Field(
        default_factory=list, description="For each feature, the cohort's rows nearest to each point."
    )


class ModelContributions(_Entry):
    kind: Literal["contributions"] = "contributions"
    rows: list[PatientContributions]
    features: list[FeatureEffect] = Field(description="The contributions' mean size over the rows.")
    background_rows: list[int] | None = Field(None, description="SHAP: positions in the dataset, from 0.")


ModelEntry = Annotated[
    ModelCurves | ModelLekCurves | ModelImportances | ModelPatientCurves | ModelContributions,
    Field(discriminator="kind"),
]


NecessityAnswer = Literal["necessary", "replaceable", "unneeded", "unclear"]


class FeatureNecessity(Result):
    feature: str
    cost: Estimate = Field(
        description="What the best model that was found without it loses, paired by patient."
    )
    answer: NecessityAnswer
    stand_ins: list[str] = Field(description="If it is replaceable, the others of its group.")
    related: list[str] = Field(description="The others of its group, whatever the answer.")
    group_cost: Estimate | None = Field(description="The cost without all of its group. Null if it has none.")
    group_needed: bool | None = Field(description="Without its group, every model was clearly worse.")
    subgroups: list[CalibrationChange] = Field(description="With it and without, by its own values first.")


class ModelExplanation(Result):
    """One model's share of an explanation."""

    entry: ModelEntry
    scale: Scale
    warnings: list[Notice] = Field(default_factory=list)


class Shape(Result):
    """What the outcomes show along one feature, allowing for the number of features."""

    name: str
    kind: Literal["rises", "falls", "u_shaped", "peaked", "levels_differ"]
    steady: bool = Field(True, description="False if there are signs of a turn, too weak to claim.")
    turn: float | None = Field(None, description="About where a turn lies, going by the outcomes.")
    points: tuple[int, int] | None = Field(None, description="The lowest and the highest level, in the grid.")
    competing: bool = Field(False, description="Competing events come sooner where the risk is low.")
