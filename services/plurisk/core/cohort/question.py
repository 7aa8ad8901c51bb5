"""The question that a model or a search answers."""

from dataclasses import replace
from typing import Any, Literal, TypeVar

from pydantic import Field

from plurisk.core.cohort.new_patients.population import overriding, population_of
from plurisk.core.cohort.outcome.kinds import Outcome, TimeToEvent
from plurisk.core.cohort.outcome.spans import carried_forward, cut_at_changes
from plurisk.core.cohort.titles import Titles, Units
from plurisk.core.cohort.weighting import Weighting
from plurisk.core.expectations import MOST_EXPECTATIONS, Expectation
from plurisk.core.screening.corrections import Corrections
from plurisk.core.tables.conditions import Where
from plurisk.core.tables.filtering import all_hold
from plurisk.core.tables.table import Conventions, Table
from plurisk.core.values import Seed

MAX_FOLDS = 50
Q = TypeVar("Q", bound="Question")


class RowOptions(Weighting, Corrections):
    """How a cohort's rows are read, whether a model is fitted to them or judged on them."""

    where: Where = Field(default_factory=list, description="Use only the rows that meet all of these.")
    patient_id: str | None = Field(
        None, description="Rows that share it are one patient's. By default, an identifier that repeats."
    )
    copies_by: list[str] | None = Field(
        None,
        description="Rows that are copies or near copies in these columns are one patient's. By default they "
        "are looked for, and with an empty list they aren't.",
    )
    first_visit: str | None = Field(
        None, description="Use only each patient's row with the lowest value of this column."
    )

    @property
    def takes_changing_features(self) -> bool:
        """Whether what is asked for can be had from features that change during follow-up."""
        return False

    def applied_to(self, table: Table) -> Table:
        """Corrected, and with the rows that aren't chosen made empty."""
        table = super().applied_to(table.choosing(None))
        if not self.where:
            return table
        population = population_of(self.where, table)
        conventions = table.conventions.model_copy(update={"population": population})
        return replace(table, conventions=conventions).choosing(all_hold(table, self.where))

    def replayed_in(self, own: Conventions, table: Table) -> Conventions:
        population = overriding(own.population, population_of(self.where, table.choosing(None)))
        return super().replayed_in(own, table).model_copy(update={"population": population})


class Question(RowOptions):
    outcome: Outcome
    features: list[str] | None = Field(
        None, min_length=1, description="By default, every usable column that has no other part."
    )
    exclude: list[str] = Field(default_factory=list)
    categorical: list[str] = Field(default_factory=list, description="Columns whose numbers are codes.")
    known_at_prediction: list[str] = Field(
        default_factory=list,
        description="Features that look like leaks, but are known when a risk is asked for.",
    )
    validation_where: Where = Field(
        default_factory=list,
        description="Hold out the rows that meet all of these. A study judges its models on them.",
    )
    expectations: list[Expectation] = Field(
        default_factory=list,
        max_length=MOST_EXPECTATIONS,
        description="Shapes that every patient's prediction must keep.",
    )
    missing: Literal["impute", "drop_rows", "multiple"] = "impute"
    also_complete: list[str] = Field(
        default_factory=list,
        description="With `drop_rows`, columns beside the features that a row must have.",
    )
    folds: int = Field(5, ge=2, le=MAX_FOLDS)
    fold_by: str | None = Field(
        None, description="A column of sites, each of which is left out in turn. It replaces `folds`."
    )
    merge_sites: bool = Field(False, description="Sites that lack one of the outcomes share a fold.")
    sample: int | None = Field(
        None,
        ge=1_000,
        description="Cross-validate and explain on about this many random rows. By default a study samples a "
        "large cohort, and all else uses every row.",
    )
    seed: Seed = 0
    device: Literal["auto", "cpu", "gpu"] = "auto"
    titles: Titles
    units: Units

    @property
    def constraints(self) -> tuple[Expectation, ...]:
        """Once it is settled, the expectations that leaving a column out hasn't met."""
        return tuple(one for one in self.expectations if one.feature in (self.features or ()))

    def row_for_row(self, table: Table) -> Table:
        """As `applied_to`, but with no row cut in two."""
        table, outcome = super().applied_to(table), self.outcome
        if self.validation_where:
            held = all_hold(table.choosing(None), self.validation_where, "/validation_where")
            table = table.choosing(table.chosen & ~held)
        return carried_forward(table, outcome, self.patient_id) if isinstance(outcome, TimeToEvent) else table

    def applied_to(self, table: Table) -> Table:
        if table.spans:
            return table
        table, outcome = self.row_for_row(table), self.outcome
        return cut_at_changes(table, outcome) if isinstance(outcome, TimeToEvent) else table

    @property
    def held_out(self) -> RowOptions:
        """How the same dataset gives the second cohort."""
        return (
            RowOptions(where=[*self.where, *self.validation_where]) if self.validation_where else RowOptions()
        )

    def asked_as(self, cls: type[Q], **more: Any) -> Q:
        """As a request of another class, with the fields that both have and that were given here."""
        return cls(
            **{name: getattr(self, name) for name in self.model_fields_set & set(cls.model_fields)} | more
        )
