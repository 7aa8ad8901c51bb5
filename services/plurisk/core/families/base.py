"""What every family provides."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from pydantic import Field, JsonValue

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.encoding import Encoder
from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.cohort.reduction import Reduce
from plurisk.core.families.inference import Inference
from plurisk.core.families.ranges import SearchSpace
from plurisk.core.limits import Limits
from plurisk.core.metrics.target import OutcomeKind
from plurisk.core.models.model import Uncertainty
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.tables.table import Table
from plurisk.core.values import Device, Floats, Notice, Spec

EVERY_OUTCOME: frozenset[OutcomeKind] = frozenset({"binary", "multiclass", "continuous", "time_to_event"})
TIME_TO_EVENT: frozenset[OutcomeKind] = frozenset({"time_to_event"})


@dataclass(frozen=True)
class Fit:
    """One fit. Exporting and inference wait to be asked for, since most trials need neither.

    `predict` maps a feature matrix to outputs (rows, C) through the fitting library's own model, and the
    pipeline from `export` gives the same. `chosen` holds settings that the fit picked, such as a penalty.
    """

    predict: Callable[[Floats], Floats]
    export: Callable[[], Pipeline]
    infer: Callable[[], Inference] = Inference
    chosen: dict[str, JsonValue] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    uncertainty: Callable[[], Uncertainty | None] = lambda: None


class Family(Spec):
    """A way of fitting, whose fields are its settings. Libraries are imported inside `fit`."""

    outcomes: ClassVar[frozenset[OutcomeKind]] = EVERY_OUTCOME
    accelerated: ClassVar[bool] = False
    search_space: ClassVar[SearchSpace] = {}

    family: str
    reduce: Reduce | None = Field(None, description="Fit to a few components in place of the columns.")

    def check(self, design: CohortDesign, limits: Limits) -> None:
        """Refuse, before any work starts, what can't be fitted. Pointers are relative to the settings."""
        if self.reduce:
            self.reduce.check(design, limits)

    def check_values(self, table: Table, design: CohortDesign) -> None:
        """After `check`, refuse settings that the columns' values rule out."""

    def coded_columns(self) -> dict[str, str]:
        """The columns that these settings take for categories, by the pointers of those settings."""
        return {}

    @abstractmethod
    def fit(self, cohort: Cohort, seed: int, device: Device) -> Fit:
        """The same rows and seed give the same fit, whatever the number of threads."""

    def refit(self, cohort: Cohort, seed: int, device: Device) -> Pipeline:
        return self.fit(cohort, seed, device).export()

    def encoder(self, cohort: Cohort, seed: int, *, for_trees: bool = False) -> Encoder:
        """The encoder for these rows, made once and shared by trials."""
        if reduce := self.reduce:
            # Whichever trial comes first makes it, so it can't depend on that trial's seed.
            return cohort.once(("encoder", reduce), lambda: reduce.encoder(cohort, seed=0))
        build = Encoder.passing if for_trees else Encoder.standardising
        return cohort.once(("encoder", for_trees), lambda: build(cohort))
