"""What every family provides, and the ranges that a search draws its settings from."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import Field, JsonValue, model_validator
from threadpoolctl import ThreadpoolController

from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.encoding.reduction import Reduce
from plurisk.core.errors import FitError
from plurisk.core.families.inference import Inference
from plurisk.core.limits import Limits
from plurisk.core.matrix import Cohort
from plurisk.core.models.model import Uncertainty
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.tables.table import Table
from plurisk.core.values import Device, Floats, Notice, OutcomeKind, Spec

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")

EVERY_OUTCOME: frozenset[OutcomeKind] = frozenset({"binary", "multiclass", "continuous", "time_to_event"})
TIME_TO_EVENT: frozenset[OutcomeKind] = frozenset({"time_to_event"})


class Range(Spec):
    """Uniform from `low` to `high`, on a log scale if `log`. A whole-number setting draws whole numbers."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError("low must not be above high")
        if self.log and self.low <= 0:
            raise ValueError("a log scale needs low above 0")
        return self

    def draw(self, rng: np.random.Generator, whole: bool) -> JsonValue:
        share, high = rng.random(), self.high + whole
        value = self.low * (high / self.low) ** share if self.log else self.low * (1 - share) + high * share
        return math.floor(value) if whole else min(max(float(f"{value:.6g}"), self.low), self.high)


class Choice(Spec):
    """One of `values`, each as likely. A single value fixes the setting."""

    values: list[JsonValue] = Field(min_length=1)

    def draw(self, rng: np.random.Generator, whole: bool) -> JsonValue:
        return self.values[int(rng.random() * len(self.values))]


SearchSpace = dict[str, Range | Choice]


def powers_of_two(low: int, high: int) -> Range:
    return Range(low=2.0**low, high=2.0**high, log=True)


@contextmanager
def contained() -> Iterator[None]:
    """Silence libraries, whose warnings may quote data, and keep BLAS from rounding by thread count."""
    with (
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
        _libraries().limit(limits=1, user_api="blas"),
    ):
        yield


@cache
def _libraries() -> ThreadpoolController:
    """Finding them takes longer than a small fit."""
    import scipy.linalg  # noqa: F401  # It brings a BLAS of its own, which must be loaded to be limited.

    return ThreadpoolController()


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
    # Whether its fits obey a cohort's expectations.
    constrainable: ClassVar[bool] = False
    search_space: ClassVar[SearchSpace] = {}

    family: str
    reduce: Reduce | None = Field(None, description="Fit to a few components in place of the columns.")

    @property
    def by_partial_likelihood(self) -> bool:
        """Whether it fits Cox's likelihood, which alone takes late entry and start-stop rows."""
        return False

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


class Pathwise(Family):
    """A family whose fit passes other settings on its way: fewer rounds, or higher penalties."""

    @abstractmethod
    def fit_path(self, path: Sequence[Self], cohort: Cohort, seed: int, device: Device) -> list[Fit]:
        """One fit for each of `path`, which ends with this one and differs from it in that setting alone."""

    def fit(self, cohort: Cohort, seed: int, device: Device) -> Fit:
        return self.fit_path([self], cohort, seed, device)[0]


class Task(NamedTuple, Generic[T_co]):
    """One fit to be made, by a family or another recipe."""

    recipe: T_co
    cohort: Cohort
    seed: int


class Batched(Family):
    """A family whose fits are faster together, whatever their settings, rows and seeds."""

    @staticmethod
    @abstractmethod
    def fit_together(tasks: Iterable[Task[Any]], device: Device) -> Iterator[Fit | FitError]:
        """In order. It reads only so many tasks ahead as fit in memory, and one's failure spoils no other."""

    def fit(self, cohort: Cohort, seed: int, device: Device) -> Fit:
        (fit,) = self.fit_together([Task(self, cohort, seed)], device)
        return succeeded(fit)


def succeeded(outcome: T | FitError) -> T:
    if isinstance(outcome, FitError):
        raise outcome
    return outcome


def fit_along(path: Sequence[Family], cohort: Cohort, seed: int, device: Device) -> list[Fit]:
    (fits,) = fit_along_each(path, [(cohort, seed)], device)
    return fits


def fit_along_each(
    path: Sequence[Family], cohorts: Iterable[tuple[Cohort, int]], device: Device
) -> Iterator[list[Fit]]:
    """A path's fits to each of some cohorts, such as folds, with its seed."""
    last = path[-1]
    if isinstance(last, Batched):
        tasks = (Task(family, cohort, seed) for cohort, seed in cohorts for family in path)
        fits = map(succeeded, last.fit_together(tasks, device))
        while own := list(islice(fits, len(path))):
            yield own
    elif isinstance(last, Pathwise):
        alike = [one for one in path if isinstance(one, Pathwise)]
        yield from (last.fit_path(alike, cohort, seed, device) for cohort, seed in cohorts)
    else:
        yield from ([family.fit(cohort, seed, device) for family in path] for cohort, seed in cohorts)
