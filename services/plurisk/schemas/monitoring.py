"""An alias's log, its outcomes and its monitor."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, StringConstraints, model_validator

from plurisk.core.monitoring.results import Span, Watched
from plurisk.core.values import Code, Finding, Result, Row, Spec
from plurisk.schemas.resources import ONE_LINE, Name, Named

MOST_ITEMS = 100_000


def _past(moment: datetime) -> datetime:
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    # A day's grace, for a local time that was sent without its offset.
    if not datetime(1971, 1, 1, tzinfo=UTC) <= moment <= datetime.now(UTC) + timedelta(days=1):
        raise ValueError("It must lie between 1971 and now")
    return moment


Reference = Annotated[
    str,
    StringConstraints(min_length=1, max_length=200, pattern=ONE_LINE, strip_whitespace=True),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
]
Moment = Annotated[datetime, AfterValidator(_past)]


class Logging(Spec):
    """What a prediction request to an alias may add. Without `log`, it is passed over."""

    references: list[Reference] | None = Field(
        None, description="An opaque id for each prediction, by which its outcome will be reported."
    )
    at: Moment | list[Moment] | None = Field(
        None, description="To load the past: when, for all or for each. Without an offset, it is in UTC."
    )


class LoggedPrediction(Result):
    reference: str
    at: datetime
    target_id: str
    row: Row | None = Field(description="The features of the target and of any shadow. No other key is kept.")
    prediction: dict[str, JsonValue] = Field(description="As it was answered.")
    repeat: bool = Field(description="Its reference had been sent before, so the monitor doesn't count it.")
    shadow_id: str | None
    shadow_value: float | None
    outcome: str | None
    time: float | None


class Erased(Result):
    erased: int = Field(description="The logged rows.")


class ReportedOutcome(Spec):
    reference: Reference
    outcome: Code | None = Field(description="In the codes of the model's cohort. Null takes one back.")
    time: float | None = Field(
        None, ge=0, description="For a time to event: from the prediction, in the unit of the horizon."
    )


class OutcomesRequest(Spec):
    """Either `items`, or a dataset."""

    items: list[ReportedOutcome] | None = Field(None, max_length=MOST_ITEMS)
    dataset_id: str | None = None
    reference_column: Name = "reference"
    outcome_column: Name | None = Field(None, description="By default `outcome`, or else the model's own.")
    time_column: Name | None = Field(None, description="By default `time`, or else the model's own.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.items is None) == (self.dataset_id is None):
            raise ValueError("Give either items or dataset_id")
        return self


class OutcomesTaken(Result):
    """Counts of references. Of one that is given twice, the last holds."""

    recorded: int
    corrected: int
    unchanged: int
    unknown: int = Field(description="They aren't in the log, so their outcomes were not kept.")
    unknown_references: list[str] = Field(description="The first 100 of those.")
    empty_rows: int = Field(0, description="Of a dataset: rows without a reference or an outcome.")


class MonitorQuery(Spec):
    period: Span = "month"
    threshold: float | None = Field(
        None, description="For the alert rate. By default the study's, or the mean."
    )


class Monitor(Watched):
    alias: str
    target_id: str
    log: bool
    pending: int = Field(description="Logged rows that aren't in these figures yet.")
    findings: list[Finding] = Field(default_factory=list, description="The first gives the status.")


class LogDatasetRequest(Named):
    since: Moment | None = Field(None, description="Only the predictions from then on.")
