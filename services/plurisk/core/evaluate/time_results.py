"""What an evaluation over time answers, and how subgroups differ."""

from datetime import date
from typing import Literal

from pydantic import Field

from plurisk.core.values import Estimate, Result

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


class Gap(Result):
    """This group less its column's largest, in the same bootstrap samples of patients."""

    reference: str | None = Field(description="The largest group's level.")
    metrics: dict[str, Estimate]
    thresholds: list[AlertGap]
