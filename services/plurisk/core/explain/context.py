"""The models to explain, and the patients, features and samples that they all share."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from plurisk.core.cohort.features import Feature
from plurisk.core.cohort.matrix import check_dataset, read_dataset
from plurisk.core.cohort.outcomes import Observed
from plurisk.core.errors import InputError, quoted
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.model import CrossValidation, Model, widen
from plurisk.core.tables.table import Table, match
from plurisk.core.values import Bools, Floats, Ints, Notice

T = TypeVar("T")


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
                    found[feature.name] = Feature(
                        feature.name, (*dict.fromkeys(known.levels + feature.levels),)
                    )
        return tuple(found.values())

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def check(self) -> None:
        """Refuse models that can't be compared, and a table that they can't read."""
        meanings = [_meaning(model) for model in self.models.values()]
        if others := [name for name, own in zip(self.models, meanings, strict=True) if own != meanings[0]]:
            raise InputError(
                f"The outcome of {quoted(others)} differs from the first model's. Models are explained "
                "together only if their outcome has the same type, columns, codes, classes and horizon.",
                "/model_ids",
            )
        if self.validation is None:
            check_dataset(self.table, self.features, self.base.conventions)

    def position(self, name: str, pointer: str = "") -> int:
        """Which feature a request names."""
        found = [name] if name in self.names else match(name, self.names)
        if len(found) != 1:
            raise InputError(
                f"'{name}' is not one of the models' features, which are {quoted(self.names, 20)}.", pointer
            )
        return self.names.index(found[0])

    def pipeline(self, model_id: str) -> PredictionFunction:
        """The model as a function of the shared matrix."""
        model = self.models[model_id]
        return widen(model.pipeline, model.features, self.features)

    @cached_property
    def observed(self) -> Observed:
        """The outcome in the table, which a second cohort need not have unless a loss is asked for."""
        with _about_the_dataset():
            return self.base.question.outcome.read(self.table)

    @cached_property
    def rows(self) -> Ints:
        """Positions in the table: all of a second cohort, or else those that every model was fitted to."""
        if self.validation is None:
            return np.arange(self.table.row_count)
        used = self.observed.known.copy()
        strict = [model for model in self.models.values() if model.question.missing == "drop_rows"]
        for name in {feature.name for model in strict for feature in model.features}:
            used &= self.table.cells(name).is_valid().to_numpy()
        if not used.any():
            raise InputError("These models were fitted to different rows, and share none.", "/model_ids")
        return np.flatnonzero(used)

    @property
    def matrix(self) -> Floats:
        """The feature matrix of `rows`."""
        return self._read[0]

    @cached_property
    def _read(self) -> tuple[Floats, Bools]:
        patients = read_dataset(self.table, self.features, self.base.conventions)
        rows = slice(None) if len(self.rows) == self.table.row_count else self.rows
        return patients.matrix[rows], np.logical_or.reduce(patients.new_level[rows])

    def random(self, purpose: str, *path: int) -> np.random.Generator:
        """Random numbers that are the same for every model."""
        return np.random.default_rng([self.seed, *path, *purpose.encode()])

    def sample(self, size: int) -> Ints:
        """At most `size` rows of the matrix, in order."""
        return np.sort(self.random("sample").permutation(len(self.rows))[:size])

    def once(self, key: Hashable, build: Callable[[], T]) -> T:
        """Build something that the models share, such as a grid, and keep it for the next model."""
        if key not in self._derived:
            self._derived[key] = build()
        return self._derived[key]

    def warnings(self) -> list[Notice]:
        """What holds whatever the method."""
        notices = new_levels(self.names, self._read[1], "The cohort")
        owned = [{feature.name for feature in model.features} for model in self.models.values()]
        if lacking := [name for name in self.names if not all(name in names for names in owned)]:
            message = f"Some models lack {quoted(lacking)}, so changing it doesn't move their predictions."
            notices.append(Notice(code="features_differ", message=message, columns=lacking))
        return notices


def new_levels(names: Sequence[str], found: Bools, where: str) -> list[Notice]:
    columns = [name for name, new in zip(names, found, strict=True) if new]
    message = f"{where} has levels of {quoted(columns)} that no model saw. They count as missing."
    return [Notice(code="new_level", message=message, columns=columns)] if columns else []


def _meaning(model: Model) -> dict[str, object]:
    outcome = model.question.outcome.model_dump()
    return outcome | {codes: set(outcome.get(codes) or ()) for codes in ("censored", "competing")}


@contextmanager
def _about_the_dataset() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"This method needs the outcome. {error.detail}", "/dataset_id") from None
