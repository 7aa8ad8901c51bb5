"""What a result says of its cohort."""

from typing import Literal

from pydantic import Field

from plurisk.core.tables.conditions import AnyOf, Condition
from plurisk.core.tables.table import ColumnType
from plurisk.core.values import Estimate, Result, Row


class NumberedRow(Result):
    number: int = Field(description="Its row in the file, as every message counts them.")
    cells: Row


class Chosen(Result):
    left: list[int] = Field(description="All rows, and then those that are left after each condition.")
    rows: list[NumberedRow]
    next_row: int | None = Field(description="The `from_row` of the next page. Null on the last.")


class Unmet(Result):
    condition: Condition | AnyOf
    rows: int = Field(description="Those that met the conditions before it, and not this one.")


class Exclusions(Result):
    """How many of the dataset's rows were left out, and why."""

    conditions: list[Unmet] = Field(default_factory=list, description="For each in `where`.")
    held_out: int = Field(0, description="By `validation_where`.")
    missing_outcome: int = 0
    missing_features: int = 0
    later_visits: int = 0
    no_weight: int = Field(0, description="Their weight is 0 or empty.")
    not_at_risk: int = Field(0, description="Their follow-up ends before their entry or their visit.")
    training_rows: int = Field(0, description="Of a second cohort: patients that the model learned from.")
    other_periods: int = Field(
        0, description="Of a recalibration: from before a drift, or too recent to judge."
    )

    @property
    def total(self) -> int:
        return sum(one.rows for one in self.conditions) + sum(
            self.model_dump(exclude={"conditions"}).values()
        )


class LevelCount(Result):
    level: str
    count: int | None = Field(description="Null where it is hidden.")
    share: float | None = Field(description="Of the cells that aren't missing.")


class Distribution(Result):
    """A number has the statistics, and a category the `levels`. A number with two values has both."""

    count: int | None = Field(description="The cells that aren't missing. Null where it is hidden.")
    missing: int | None
    mean: float | None = None
    sd: float | None = None
    median: float | None = None
    lower_quartile: float | None = None
    upper_quartile: float | None = None
    levels: list[LevelCount] | None = None


class ColumnSummary(Result):
    """Identifiers, dates, text and categories of over 50 levels have only their counts."""

    name: str
    type: ColumnType
    overall: Distribution
    groups: list[Distribution] = Field(description="In the order of the table's `groups`.")
    standardized_difference: float | None = Field(
        description="Its size, without a sign. With more than two groups, the mean over their pairs."
    )


class Group(Result):
    level: str | None = Field(description="Null for the rows that lack `by`. No difference counts them.")
    rows: int | None


class TableOne(Result):
    rows: int
    by: str | None
    groups: list[Group]
    columns: list[ColumnSummary]
    weighted: bool = Field(False, description="Counts are still of rows, and all else is the population's.")


class CompetingEvent(Result):
    code: str
    events: int
    events_by_horizon: int


class FollowUpSummary(Result):
    """Counts are of rows, and times are in the outcome's unit. The median and the risk use any weights."""

    events: int = Field(description="Of interest, in all of follow-up.")
    events_by_horizon: int
    competing: list[CompetingEvent] = Field(description="In the order of `outcome.competing`.")
    censored: int
    censored_before_horizon: int = Field(description="Their status at the horizon is unknown.")
    median: float | None = Field(
        description="By the reverse Kaplan-Meier method. Null if never reached, or with late entry."
    )
    longest: float
    observed_risk: Estimate = Field(
        description="By the horizon, by Aalen and Johansen. It has no interval if patients have several rows."
    )


Treatment = Literal["rows_dropped", "imputed", "multiple", "own_value"]


class MissingValues(Result):
    """Among the rows that have an outcome."""

    rows: int = Field(description="Those that lack at least one feature.")
    columns: dict[str, int] = Field(description="The empty cells of each feature that has any, most first.")
    treatments: list[Treatment] = Field(
        description="`rows_dropped`; `imputed` with the median or the commonest level; `multiple` "
        "imputation; or `own_value`, where the model learned what a gap means. Several models may differ."
    )


class Sampling(Result):
    """How the rows were weighted, so that figures are their population's."""

    weights: str | None
    prevalence: float | None
    weight_ratio: float = Field(description="The heaviest row's weight over the lightest's.")
    outcome_in_sample: float | None = Field(description="The risk or the mean, unweighted. Null for classes.")
    outcome_in_population: float | None


class CohortSummary(Result):
    rows_uploaded: int
    rows_added: int = Field(0, description="By cutting follow-up where a feature changes.")
    missing: MissingValues
    follow_up: FollowUpSummary | None = Field(description="For a time to an event.")
    sampling: Sampling | None = Field(None, description="With `weights` or `prevalence`.")
    table_one: TableOne | None = Field(None, description="The first 50 features, by outcome.")
