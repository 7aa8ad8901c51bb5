"""The models to explain, and the patients, features and samples that they all share."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import Field

from plurisk.core.cohort.intervals import refuse_changing, with_intervals
from plurisk.core.cohort.new_patients.reading import Patients, check_dataset, read_dataset
from plurisk.core.cohort.outcome.kinds import Observed, same_outcome
from plurisk.core.cohort.question import RowOptions
from plurisk.core.cohort.sampling import sample_notice
from plurisk.core.cohort.selection import optional_column, patients_of, rows_in_use
from plurisk.core.cohort.settling import for_another_table
from plurisk.core.cohort.weighting import Weighting, has_surplus_of_cases, weights_in
from plurisk.core.errors import InputError, quoted
from plurisk.core.matrix import Feature
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import count_distinct, drawn_rows
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.missing_values import warnings_of_cohort
from plurisk.core.models.model import CrossValidation, Model, widen
from plurisk.core.screening.corrections import without_clear_doubts
from plurisk.core.tables.table import Table, match
from plurisk.core.values import Bools, Floats, Ints, Notice

T = TypeVar("T")
_PREDICTIONS = 1_000_000
_FEWEST_ROWS = 50
_MOST_DRAWS_OF_A_ROW = 8


@dataclass(frozen=True)
class ExplanationContext:
    """`models` are by id, and the first is the base. Nothing is read until it is needed.

    `validation` loads a model's folds. It is None if `table` is a second cohort, which no model has seen.
    """

    models: Mapping[str, Model]
    table: Table
    validation: Callable[[str], CrossValidation] | None
    seed: int
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def base(self) -> Model:
        return next(iter(self.models.values()))

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """Every feature that some model has, with every level that some model knows."""
        found: dict[str, Feature] = {}
        for features in dict.fromkeys(model.features for model in self.models.values()):
            for feature in features:
                known = found.setdefault(feature.name, feature)
                if (known.levels is None) != (feature.levels is None):
                    raise InputError(
                        f"'{feature.name}' is a number in one model and a category in another, so their "
                        "explanations can't be compared. Fit them with the same `categorical`.",
                        "/model_ids",
                    )
                if known.levels and feature.levels and known.levels != feature.levels:
                    found[feature.name] = _with_levels_of(known, feature)
        return tuple(found.values())

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def check(self) -> None:
        """Refuse models that can't be compared, and a table that they can't read."""
        outcomes = {name: model.question.outcome for name, model in self.models.items()}
        first = self.base.question.outcome
        if others := [name for name, outcome in outcomes.items() if not same_outcome(outcome, first)]:
            raise InputError(
                f"The outcome of {quoted(others)} differs from the first model's. Models are explained "
                "together only if their outcome has the same type, columns, codes, classes and horizon.",
                "/model_ids",
            )
        if self.validation is None:
            check_dataset(self.table, self.features, self.base.conventions)
            with _about_the_dataset(""):
                self._weighting.has_weight(self._corrected)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    def position(self, name: str, pointer: str = "") -> int:
        """Which feature a request names."""
        found = [name] if name in self._places else match(name, self.names)
        if len(found) != 1:
            raise InputError(
                f"'{name}' is not one of the models' features, which are {quoted(self.names, 20)}.", pointer
            )
        return self._places[found[0]]

    def pipeline(self, model_id: str) -> PredictionFunction:
        """The model as a function of the shared matrix."""
        model = self.models[model_id]
        return widen(model.pipeline, model.features, self.features)

    @cached_property
    def widened(self) -> list[Model]:
        """Every model, as one that reads the shared matrix."""
        return [model.over(self.features) for model in self.models.values()]

    @cached_property
    def _corrected(self) -> Table:
        question = self.base.question
        if self.validation is None:
            question = for_another_table(question, self.table, RowOptions())
        return question.correcting(self.table)

    @cached_property
    def observed(self) -> Observed:
        """The outcome in the table, which a second cohort need not have unless a loss is asked for."""
        with _about_the_dataset("This method needs the outcome. "):
            return self.base.question.outcome.read(self._corrected)

    @cached_property
    def foretold(self) -> Observed:
        """The same, if predictions can be set against it."""
        observed = self.observed
        if observed.target.follow_up and observed.target.follow_up.entry is not None:
            rows, table = np.flatnonzero(observed.known), self.base.question.correcting(self.table)
            for question in (model.question for model in self.models.values()):
                own = with_intervals(
                    table, question, rows, observed.target, patients_of(table, question)[rows]
                )
                refuse_changing(own[0], "This method", "/method")
        return observed

    @cached_property
    def _weighting(self) -> Weighting:
        """The base model's. A second cohort takes as much of it as it shows signs of."""
        own = self.base.question
        if self.validation is not None:
            return own
        weights, prevalence = optional_column(self.table, own.weights), None
        with suppress(InputError):
            if own.prevalence and has_surplus_of_cases(self.observed.target, own.prevalence):
                prevalence = own.prevalence
        return Weighting(weights=weights, prevalence=prevalence)

    @cached_property
    def weights(self) -> Floats | None:
        """The sampling weights of `rows`."""
        if self._weighting.prevalence:
            return self._weighting.weighted(self._unweighted(self.rows), self._corrected, self.rows).counts
        name = self._weighting.weights
        return None if name is None else weights_in(self._corrected, name)[self.rows]

    def target(self, rows: Ints) -> Target:
        """Of some rows of the matrix, which all have an outcome."""
        target = self._unweighted(self.rows[rows])
        return target if self.weights is None else target.weighted(self.weights[rows])

    def _unweighted(self, in_table: Ints) -> Target:
        return self.observed.target.take(np.cumsum(self.observed.known)[in_table] - 1)

    @cached_property
    def rows(self) -> Ints:
        """Positions in the table: all of a second cohort, or else those that every model was judged on."""
        if self.validation is None:
            weighed = self._corrected.chosen & self._weighting.has_weight(self._corrected)
            return np.flatnonzero(weighed & self.observed.known if self._weighting.prevalence else weighed)
        rows = self._usable
        for model_id, model in self.models.items():
            if model.question.sample or model.family == "recalibrated":
                rows = np.intersect1d(rows, self.validation(model_id).rows, assume_unique=True)
        if not len(rows):
            raise InputError("These models were fitted to different rows, and share none.", "/model_ids")
        return rows

    @cached_property
    def _usable(self) -> Ints:
        questions = (model.question for model in self.models.values())
        return np.flatnonzero(rows_in_use(self.table, self.observed.known, *questions))

    @property
    def patients(self) -> Ints:
        """A number for the patient of each row of the table."""
        questions = (model.question for model in self.models.values())
        question = next((one for one in questions if one.patient_id or one.copies_by), self.base.question)
        return self.once("patients", lambda: patients_of(self._corrected, question))

    @property
    def matrix(self) -> Floats:
        """The feature matrix of `rows`."""
        return self._cohort.matrix

    @cached_property
    def _cohort(self) -> Patients:
        question, table = self.base.question, self._corrected
        if self.validation is None:
            table = without_clear_doubts(table.choosing(None), {*self.names} - {*question.as_sent})
        return read_dataset(table, self.features, self.base.conventions, self.rows)

    def random(self, purpose: str, *path: int) -> np.random.Generator:
        """Random numbers that are the same for every model."""
        return np.random.default_rng([self.seed, *path, *purpose.encode()])

    def sample(self, size: int) -> Ints:
        """At most `size` rows of the matrix, in order."""
        return np.sort(self.random("sample").permutation(len(self.rows))[:size])

    def typical(self, size: int) -> Ints:
        """The same, but to stand for the population without weights. So a heavy row may come again."""
        if self.weights is None:
            return self.sample(size)
        size = min(size, _MOST_DRAWS_OF_A_ROW * len(self.rows))
        return np.sort(drawn_rows(len(self.rows), size, self.weights, self.random("sample")))

    def once(self, key: Hashable, build: Callable[[], T]) -> T:
        """Build something that the models share, such as a grid, and keep it for the next model."""
        if key not in self._derived:
            self._derived[key] = build()
        return self._derived[key]

    def warnings(self) -> list[Notice]:
        """What holds whatever the method."""
        notices = new_levels(self.names, np.logical_or.reduce(self._cohort.new_level), "The cohort")
        if self.validation is None:
            # A whole cohort is explained through the fitted function, which draws no gap.
            gaps = warnings_of_cohort([replace(one, gaps=None) for one in self.widened], self._cohort)
            notices += [notice for notice in gaps if notice.code == "empty_feature"]
            notices += self._weighting.inherited(self.base.question)
            if self._weighting.prevalence:
                notices.append(Notice(code="prevalence_kept", message=self._weighting.surplus))
        elif len(self.rows) < len(self._usable) and any(one.question.sample for one in self.models.values()):
            patients = count_distinct(self.patients[self.rows])
            notices.append(sample_notice(len(self.rows), patients, len(self._usable)))
        owned = [{feature.name for feature in model.features} for model in self.models.values()]
        if lacking := [name for name in self.names if not all(name in names for names in owned)]:
            message = f"Some models lack {quoted(lacking)}, so changing it doesn't move their predictions."
            notices.append(Notice(code="features_differ", message=message, columns=lacking))
        return notices


def new_levels(names: Sequence[str], found: Bools, where: str) -> list[Notice]:
    columns = [name for name, new in zip(names, found, strict=True) if new]
    message = f"{where} has levels of {quoted(columns)} that no model saw. They count as missing."
    return [Notice(code="new_level", message=message, columns=columns)] if columns else []


def _with_levels_of(known: Feature, other: Feature) -> Feature:
    """An order holds only if one of the two has all the levels, in the order of the other."""
    fewer, more = sorted((known.levels or (), other.levels or ()), key=len)
    if tuple(level for level in more if level in fewer) == fewer:
        return replace(known, levels=more, ordered=known.ordered and other.ordered)
    levels = dict.fromkeys((known.levels or ()) + (other.levels or ()))
    return replace(known, levels=tuple(levels), ordered=False)


@contextmanager
def _about_the_dataset(opening: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(opening + error.detail, "/dataset_id") from None


FeatureChoice = Annotated[list[str] | None, Field(min_length=1, description="By default, all.")]


def settle_features(
    context: ExplanationContext, names: list[str] | None, pointer: str = "/method/features"
) -> list[str] | None:
    """The names as the models spell them, each once."""
    if names is None:
        return None
    return [
        *dict.fromkeys(
            context.names[context.position(name, f"{pointer}/{i}")] for i, name in enumerate(names)
        )
    ]


def positions(context: ExplanationContext, names: list[str] | None) -> list[int]:
    return list(range(len(context.names))) if names is None else [context.position(name) for name in names]


def affordable_rows(
    context: ExplanationContext, variants: int, allowance: int = 1
) -> tuple[Ints, list[Notice]]:
    """Rows of the matrix, each to be predicted in `variants` ways: all, unless a reduction forbids it."""
    count, size = len(context.rows), max(_FEWEST_ROWS, allowance * _PREDICTIONS // variants)
    if size >= count or all(model.pipeline.varies_quickly for model in context.models.values()):
        return np.arange(count), []
    message = (
        "A model's reduction needs a whole prediction for each changed value, so all models are explained "
        f"on the same random {size:,} of the {count:,} rows."
    )
    return context.sample(size), [Notice(code="rows_sampled", message=message)]
