"""What is given up by using one model in place of another."""

from typing import Literal

from pydantic import Field

from plurisk.core.values import Estimate, Result


class Margin(Result):
    """A model is as good if the interval of what it loses ends at or below `value`."""

    metric: Literal["log_loss", "mean_squared_error", "deviance"]
    gain: float = Field(description="By how much the reference beats giving everyone the average.")
    share: float
    value: float = Field(description="`share` times `gain`.")

    def holds(self, cost: Estimate) -> bool:
        return cost.high is not None and self.value > 0 and cost.high <= self.value


class CalibrationChange(Result):
    """One group's calibration out of fold, `before` and `after` a change of model."""

    column: str
    level: str | None = Field(description="A level or a range. Null for the rows that lack a value.")
    patients: int
    observed: float = Field(description="The risk, the class's share, or the mean.")
    predicted_before: float
    predicted_after: float
    gap_before: Estimate = Field(description="Observed less predicted. Above 0, predictions are too low.")
    gap_after: Estimate
