"""What an evaluation answers."""

from pydantic import Field

from plurisk.core.cohort.follow_up import FollowUpSummary
from plurisk.core.cohort.preparation import Exclusions
from plurisk.core.evaluate.multiplicity import Multiplicity
from plurisk.core.evaluate.nesting import NestedTests
from plurisk.core.evaluate.site_results import Sites
from plurisk.core.evaluate.smooth_calibration import SmoothPoint, SpreadBar
from plurisk.core.evaluate.time_results import Drift, Gap, Period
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
    smooth: list[SmoothPoint] = Field(default_factory=list, description="Empty with too few patients.")
    spread: list[SpreadBar] = Field(default_factory=list, description="Of the predictions.")


class Counted(Result):
    rows: int
    patients: int
    events: int | None = Field(description="Rows with the event by the horizon, or in the class.")


class Baseline(Result):
    """What giving everyone the same prediction would score. A model must beat this to show any signal."""

    prediction: float = Field(description="The observed risk, the class's share, or the mean.")
    metrics: dict[str, float]


class Appraisal(Counted):
    """For a multiclass outcome, all but `metrics` are of `class` against the rest."""

    class_: str | None = Field(None, alias="class")
    metrics: dict[str, Estimate]
    baseline: Baseline | None = None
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
    observed: Estimate | None = Field(None, description="The risk, the class's share, or the mean.")
    predicted: float | None = Field(None, description="The mean prediction. Null for points.")
    gap: Gap | None = Field(None, description="Null for its column's largest group.")


class ModelEvaluation(Appraisal):
    model_id: str
    subgroups: list[Subgroup]
    periods: list[Period] = Field(default_factory=list, description="With `over_time`.")
    drift: Drift | None = None
    sites: Sites | None = Field(None, description="For a model with `fold_by`.")
    exclusions: Exclusions


class NetBenefitDifference(Result):
    threshold: float
    difference: Estimate


class Difference(Result):
    """This model less the first, in the same bootstrap samples."""

    model_id: str
    metrics: dict[str, Estimate]
    net_benefit: list[NetBenefitDifference]
    refitted: dict[str, Estimate] | None = Field(
        None, description="The mean over repeated folds. Its interval also covers how much they differ."
    )


class Comparison(Result):
    """Of the `rows` that every model was evaluated on."""

    base_model_id: str
    rows: int
    differences: list[Difference]
    multiplicity: list[Multiplicity]
    repeats: int = Field(0, description="How many more times the models were cross-validated, on new folds.")
    alike: list[int] | None = Field(
        None, description="For each model, the position of the first that it nearly copies, or its own."
    )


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


class Evaluated(NestedTests):
    """`exclusions` are the first model's, and `shifts` come largest first, for a second cohort alone."""

    outcome_type: OutcomeKind
    horizon: float | None
    models: list[ModelEvaluation]
    across_models: Comparison | None
    shifts: list[Shift] | None
    exclusions: Exclusions
    follow_up: FollowUpSummary | None = Field(None, description="Of the first model's rows.")
    missing: dict[str, int] | None = Field(
        None, description="In a second cohort: each feature's empty cells, if any."
    )
    warnings: list[Notice]
