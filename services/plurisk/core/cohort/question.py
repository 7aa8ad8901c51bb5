"""The question that a model or a search answers."""

from typing import Any, Literal, TypeVar

from pydantic import Field

from plurisk.core.cohort.outcome.kinds import Outcome, TimeToEvent
from plurisk.core.cohort.outcome.spans import carried_forward, cut_at_changes
from plurisk.core.cohort.titles import Titles, Units
from plurisk.core.screening.corrections import Corrections
from plurisk.core.tables.table import Table
from plurisk.core.values import Seed

MAX_FOLDS = 50
Q = TypeVar("Q", bound="Question")


class RowOptions(Corrections):
    """How a cohort's rows are read, whether a model is fitted to them or judged on them."""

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
    missing: Literal["impute", "drop_rows", "multiple"] = "impute"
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

    def row_for_row(self, table: Table) -> Table:
        """As `applied_to`, but with no row cut in two."""
        table, outcome = super().applied_to(table), self.outcome
        return carried_forward(table, outcome, self.patient_id) if isinstance(outcome, TimeToEvent) else table

    def applied_to(self, table: Table) -> Table:
        table, outcome = self.row_for_row(table), self.outcome
        return cut_at_changes(table, outcome) if isinstance(outcome, TimeToEvent) else table

    def asked_as(self, cls: type[Q], **more: Any) -> Q:
        """As a request of another class, with the fields that both have and that were given here."""
        return cls(
            **{name: getattr(self, name) for name in self.model_fields_set & set(cls.model_fields)} | more
        )
