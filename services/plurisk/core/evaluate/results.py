"""What an evaluation answers."""

from datetime import date
from typing import Literal

from pydantic import Field

from plurisk.core.cohort.results import Exclusions, FollowUpSummary, Sampling
from plurisk.core.evaluate.multiplicity import Multiplicity
from plurisk.core.families.inference import ChiSquared
from plurisk.core.metrics.decisions import AtThreshold, NetBenefit, RocPoint
from plurisk.core.values import Estimate, Interval, Metric, Notice, OutcomeKind, Result


class SmoothPoint(Result):
    predicted: float
    observed: Estimate = Field(description="Its interval holds for this point, not for the whole curve.")


class SpreadBar(Result):
    """The rows whose prediction is from `low` to `high`. Weights share them out as the population is."""

    low: float
    high: float
    rows: int


class NestedTest(ChiSquared):
    """Whether the larger regression fits its training rows better than chance would make it."""

    smaller_model_id: str
    larger_model_id: str
    added: list[str] = Field(description="Features that are new or more flexible, and new interactions.")
    new_information: float | None = Field(
        None, description="The share of the larger model's likelihood ratio that comes from what is added."
    )
    reason: str | None = Field(None, description="Why there is no test.")


class NestedTests(Result):
    likelihood_ratio_tests: list[NestedTest] = Field(
        default_factory=list, description="For each pair of regressions of which one holds the other."
    )


class Site(Result):
    site: str
    rows: int
    patients: int
    events: int | None = Field(description="Rows with the event by the horizon, or in the class.")
    metrics: dict[str, Estimate]
    std_errors: dict[str, float] = Field(description="Of the metrics that are pooled, on the scale of that.")


class PooledMetric(Result):
    """By random effects: an AUC as its log odds, a ratio or an error as its log, and the rest as they are."""

    estimate: Estimate = Field(description="At the average site.")
    prediction_interval: Interval | None = Field(description="For a new site. It takes three sites.")
    tau_squared: float = Field(description="The variance between sites, on the scale of pooling.")
    i_squared: float = Field(description="The share of the sites' scatter that isn't chance.")
    sites: int = Field(description="Those in which the metric and its standard error are defined.")


class Sites(Result):
    column: str
    sites: list[Site]
    pooled: dict[str, PooledMetric] = Field(description="Of each metric that two sites define.")


DriftKind = Literal["outcome_rate", "calibration", "discrimination", "inputs"]


class PeriodAlerts(Result):
    threshold: float
    alert_rate: Estimate
    sensitivity: Estimate
    positive_predictive_value: Estimate


class Period(Result):
    period: str = Field(description="Such as `2024-03`, `2024-Q1` or `2024`.")
    start: date
    rows: int
    patients: int
    events: int | None
    complete: bool = Field(
        description="False while its outcomes aren't all in. Whatever needs them is then undefined."
    )
    observed: Estimate = Field(description="The risk, or the mean, that was observed.")
    predicted: Estimate = Field(description="The mean prediction.")
    metrics: dict[str, Estimate]
    thresholds: list[PeriodAlerts]


class Change(Result):
    """The periods from `since` on differ from the earlier ones."""

    kind: DriftKind
    measure: str = Field(description="A metric, `observed`, or for an input `mean`, `missing` or `share`.")
    feature: str | None = None
    level: str | None = None
    since: str
    before: float | None
    after: float | None
    p_value: float = Field(description="Allowing for every period and every measure that was tested.")


class Drift(Result):
    column: str
    period: str
    detected: bool
    since: str | None = Field(description="The likeliest first period of the clearest change.")
    kinds: list[DriftKind] = Field(description="The clearest first.")
    changes: list[Change]
    tested: list[DriftKind] = Field(description="The kinds for which there were patients enough.")


class AlertGap(Result):
    threshold: float
    alert_rate: Estimate
    sensitivity: Estimate
    specificity: Estimate


class SubgroupGap(Result):
    """This group less its column's largest, in the same bootstrap samples of patients."""

    reference: str | None = Field(description="The largest group's level.")
    metrics: dict[str, Estimate]
    thresholds: list[AlertGap]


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


class AverageModel(Result):
    """What giving everyone the same prediction would score. A model must beat this to show any signal."""

    prediction: float = Field(description="The observed risk, the class's share, or the mean.")
    metrics: dict[str, float]


class Appraisal(Counted):
    """For a multiclass outcome, all but `metrics` are of `class` against the rest."""

    class_: str | None = Field(None, alias="class")
    metrics: dict[str, Estimate]
    baseline: AverageModel | None = None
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
    gap: SubgroupGap | None = Field(None, description="Null for its column's largest group.")


class Visits(Result):
    """Of a landmark outcome, or a recipe that repeats its moment. The other figures count every visit."""

    by_time: list[Subgroup] = Field(description="By the time of the visit, or since a stay's first moment.")
    by_patient: Subgroup = Field(description="Each patient once, at their first visit.")


class WarningTime(Result):
    """From a stay's first timely alert to its event."""

    median: float
    lower_quartile: float
    upper_quartile: float


class WardAlerts(Result):
    """An alert is timely in a row that has the outcome. A case is caught if it had one."""

    threshold: float
    stays_alerted: Estimate = Field(description="The share of all stays.")
    cases_caught: Estimate = Field(description="The share of the stays with the event.")
    alerts_per_case: Estimate = Field(description="Rows that alert, for each case that is caught.")
    stays_per_case: Estimate = Field(description="Stays that alert, for each case that is caught.")
    warning_time: WarningTime | None


class Ward(Result):
    """Figures by stay, where each has many rows."""

    stay_id: str
    stays: int
    cases: int
    roc_auc: Estimate = Field(description="Of each stay's highest prediction: for a case, of a timely one.")
    time_unit: str | None
    warning_until: Literal["event", "last_row"] | None = Field(
        description="Without the event's time, a warning runs to the last row that has the outcome, so is at "
        "least that long. Null if the rows have no times."
    )
    thresholds: list[WardAlerts]


class AtHorizon(Counted):
    horizon: float
    observed: Estimate = Field(description="The risk by then. Null if follow-up doesn't reach it.")
    predicted: float = Field(description="The mean prediction.")
    metrics: dict[str, Estimate]
    thresholds: list[AtThreshold]


class ModelEvaluation(Appraisal):
    model_id: str
    horizons: list[AtHorizon] = Field(default_factory=list, description="Each one, with `outcome.horizons`.")
    subgroups: list[Subgroup]
    periods: list[Period] = Field(default_factory=list, description="With `over_time`.")
    drift: Drift | None = None
    sites: Sites | None = Field(None, description="For a model with `fold_by`.")
    visits: Visits | None = None
    ward: Ward | None = None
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


class AddedValue(Result):
    """From a regression of the outcome on the first model's predictions, beside a curve of the second's."""

    weight: Estimate = Field(description="Of the first model's log odds or value. At 0 it adds nothing.")
    metric: Metric
    alone: float = Field(description="The `metric` of that curve alone.")
    together: float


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
    added_value: AddedValue | None = Field(None, description="Of two models: what the first adds.")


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
    sampling: Sampling | None = Field(None, description="How those rows were weighted, if they were.")
    missing: dict[str, int] | None = Field(
        None, description="In a second cohort: each feature's empty cells, if any."
    )
    warnings: list[Notice]
