"""What an evaluation answers."""

from pydantic import Field

from plurisk.core.cohort.preparation import Exclusions
from plurisk.core.evaluate.multiplicity import Multiplicity
from plurisk.core.metrics.decisions import AtThreshold, NetBenefit, RocPoint
from plurisk.core.metrics.target import OutcomeKind
from plurisk.core.values import Estimate, Notice, Result


class CalibrationPoint(Result):
    """Patients with similar predictions: their mean prediction, and what was observed."""

    predicted: float
    observed: Estimate
    rows: int


class Calibration(Result):
    slope: Estimate
    intercept: Estimate = Field(description="Calibration in the large: the slope is held at 1.")
    observed_expected: Estimate | None = Field(description="Null for a continuous outcome.")
    curve: list[CalibrationPoint]


class Counted(Result):
    rows: int
    patients: int
    events: int | None = Field(description="Rows with the event by the horizon, or in the class.")


class Appraisal(Counted):
    """For a multiclass outcome, all but `metrics` are of `class` against the rest."""

    class_: str | None = Field(None, alias="class")
    metrics: dict[str, Estimate]
    calibration: Calibration
    net_benefit: list[NetBenefit]
    thresholds: list[AtThreshold]
    roc_curve: list[RocPoint]


class Subgroup(Counted):
    column: str
    level: str | None = Field(description="A level or a range. Null for the rows that lack a value.")
    small: bool = Field(description="Too few patients, or too few of one outcome, to rely on.")
    metrics: dict[str, Estimate]
    thresholds: list[AtThreshold]


class ModelEvaluation(Appraisal):
    model_id: str
    subgroups: list[Subgroup]
    exclusions: Exclusions


class NetBenefitDifference(Result):
    threshold: float
    difference: Estimate


class Difference(Result):
    """This model less the first, in the same bootstrap samples."""

    model_id: str
    metrics: dict[str, Estimate]
    net_benefit: list[NetBenefitDifference]


class Comparison(Result):
    """Of the `rows` that every model was evaluated on."""

    base_model_id: str
    rows: int
    differences: list[Difference]
    multiplicity: list[Multiplicity]


class Shift(Result):
    """How a feature differs between the training rows and the second cohort."""

    feature: str
    distance: float | None = Field(
        description="0 to 1: Kolmogorov-Smirnov for a number, total variation for a category."
    )
    standardized_difference: float | None = Field(description="Of the means, for a number.")
    missing_in_training: float
    missing_in_cohort: float
    shifted: bool


class Evaluated(Result):
    """`exclusions` are the first model's, and `shifts` come largest first, for a second cohort alone."""

    outcome_type: OutcomeKind
    horizon: float | None
    models: list[ModelEvaluation]
    across_models: Comparison | None
    shifts: list[Shift] | None
    exclusions: Exclusions
    warnings: list[Notice]
