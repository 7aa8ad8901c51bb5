"""What a monitor answers."""

from datetime import date
from typing import Literal

from pydantic import Field

from plurisk.core.evaluate.results import Shift
from plurisk.core.values import Estimate, Result

Status = Literal["steady", "drifting", "too_early"]
Span = Literal["month", "quarter", "year"]
Measure = Literal["too_high", "too_low", "slope", "error", "missing", "low", "high", "level"]


class Alarm(Result):
    kind: Literal["calibration", "inputs"]
    measure: Measure = Field(
        description="Predictions are `too_high` or `too_low`, too spread (`slope`), or err more. Or more of "
        "an input's cells are `missing`, `low`, `high` or of a `level`."
    )
    feature: str | None = None
    level: str | None = None
    since: date = Field(description="The likeliest start of the change.")
    shown: date = Field(description="The day whose patients made the evidence enough.")
    until: date | None = Field(description="When it had passed. Null while it lasts.")
    patients: int = Field(description="Those from `since` on, of whom the next two are.")
    expected: float = Field(
        description="The mean prediction, 1 for a slope, the cohort's error or its share."
    )
    observed: float | None


class WatchedPeriod(Result):
    """Of one target. What needs outcomes is of the `judged` patients, and undefined without any."""

    period: str = Field(description="Such as `2024-03`, `2024-Q1` or `2024`.")
    start: date
    target_id: str
    volume: int = Field(description="The rows asked about, less the `repeats`.")
    repeats: int = Field(description="Rows whose reference had been sent before. They count nowhere else.")
    withheld: float = Field(description="The share of `volume` that got no prediction.")
    mean_prediction: float | None
    alert_rate: float | None = Field(description="The share of the predictions that reach the threshold.")
    outcomes: int = Field(description="The predictions whose outcome was reported.")
    judged: int = Field(description="Those of them from days for which enough outcomes are in.")
    events: int | None
    observed: Estimate
    predicted: float | None = Field(description="The mean prediction of the judged.")
    metrics: dict[str, Estimate]
    shifts: list[Shift] = Field(description="Of the inputs, from the model's cohort. The largest first.")


class ShadowTrial(Result):
    """On the judged patients whom both answered. The interval holds however often one looks."""

    shadow_id: str
    verdict: Literal["better", "worse", "undecided"]
    patients: int
    unanswered: int = Field(
        description="Rows that the target answered, and the shadow withheld or failed on."
    )
    metric: Literal["brier", "squared_error"]
    target_loss: float | None
    difference: Estimate = Field(description="The shadow's loss less the target's.")


class Watched(Result):
    """`status`, `alarms` and the counts are of the present target. `periods` are of earlier ones too."""

    status: Status
    threshold: float | None
    class_: str | None = Field(None, alias="class", description="Among classes, the one that is watched.")
    answered: int
    outcomes: int
    judged: int
    judged_until: date | None = Field(description="The last day whose outcomes count.")
    coverage: float | None = Field(description="On the days that count, the share with an outcome.")
    alarms: list[Alarm] = Field(description="Those that last come first. Of each kind and input, the latest.")
    shadow: ShadowTrial | None
    periods: list[WatchedPeriod]
