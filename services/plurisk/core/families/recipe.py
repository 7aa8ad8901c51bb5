"""How a model is made again: without a fold, with another seed, or from a resampled cohort."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Protocol

import numpy as np

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.encoding.gaps import Gaps
from plurisk.core.errors import FitError
from plurisk.core.families.base import Batched, Task, succeeded
from plurisk.core.matrix import Cohort
from plurisk.core.models.average import Average
from plurisk.core.models.averaging import held_out_predictions
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.model import CrossValidation
from plurisk.core.values import Device, Floats, Ints, derive_seed


class Recipe(Protocol):
    """A fitted model's recipe is its `Family`."""

    @property
    def accelerated(self) -> bool:
        """A GPU could do some of the work."""

    def refit(self, cohort: Cohort, seed: int, device: Device) -> PredictionFunction: ...


@dataclass(frozen=True)
class AverageRecipe:
    """For a combined model: its members are refitted, but not chosen again."""

    members: tuple[Recipe, ...]

    @property
    def accelerated(self) -> bool:
        return any(member.accelerated for member in self.members)

    def refit(self, cohort: Cohort, seed: int, device: Device) -> Average:
        tasks = [Task(one, cohort, derive_seed(seed, k)) for k, one in enumerate(self.members)]
        return Average(tuple(map(succeeded, refit_all(tasks, device))))


@dataclass(frozen=True)
class FixedRecipe:
    """For a model that learned nothing from these rows, so is the same whichever of them are left out.

    So are its `gaps`.
    """

    function: PredictionFunction
    gaps: Gaps | None = None
    accelerated: bool = False

    def refit(self, cohort: Cohort, seed: int, device: Device) -> PredictionFunction:
        return self.function


def fixed_gaps(recipe: Recipe) -> Gaps | None:
    """Those of a recipe, or of the one that it builds on, if it doesn't learn them from its rows."""
    if isinstance(recipe, FixedRecipe):
        return recipe.gaps
    return fixed_gaps(parent) if (parent := getattr(recipe, "parent", None)) else None


def refit_all(tasks: Iterable[Task[Recipe]], device: Device) -> Iterator[PredictionFunction | FitError]:
    """In order. Neighbours that can be fitted together are."""
    for together, own in groupby(
        tasks, lambda task: isinstance(task.recipe, Batched) and task.recipe.fit_together
    ):
        if together:
            yield from (fit if isinstance(fit, FitError) else fit.export() for fit in together(own, device))
            continue
        for recipe, cohort, seed in own:
            try:
                yield recipe.refit(cohort, seed, device)
            except FitError as error:
                yield error


def fold_seed(seed: int, fold: int) -> int:
    return derive_seed(seed, fold + 1)


def cross_validate(
    prepared: PreparedCohort,
    recipe: Recipe,
    seed: int,
    device: Device,
    fitted: Mapping[int, PredictionFunction] | None = None,
) -> CrossValidation:
    """`fitted` holds any folds' functions that this recipe and seed have already made."""
    cohort, known, folds = prepared.cohort, fitted or {}, range(prepared.question.folds)
    tasks = (
        Task(recipe, prepared.training(fold), fold_seed(seed, fold)) for fold in folds if fold not in known
    )
    made = map(succeeded, refit_all(tasks, device))
    functions = tuple(known[fold] if fold in known else next(made) for fold in folds)
    predictions = np.empty((len(cohort), cohort.target.outputs))
    for fold, function in enumerate(functions):
        outputs = held_out_predictions(function, prepared, fold, fixed_gaps(recipe))
        predictions[prepared.held_out(fold)] = finite_predictions(outputs)
    return CrossValidation(prepared.design.rows, prepared.design.fold, functions, predictions)


def refit_reseeded(cohort: Cohort, recipe: Recipe, seed: int, device: Device) -> PredictionFunction:
    """The same rows and settings, with other random numbers. The noise floor is measured with it."""
    return recipe.refit(cohort, derive_seed(derive_seed(seed, 1, 1), 0), device)


def resampled(cohort: Cohort, recipe: Recipe, seed: int, share: float = 1) -> Task[Recipe]:
    """A refit to a bootstrap sample of the patients, which holds this `share` of their number."""
    return Task(recipe, cohort.take(_resampled_rows(cohort.patients, seed, share)), derive_seed(seed, 0))


def _resampled_rows(patients: Ints, seed: int, share: float) -> Ints:
    distinct, patient = np.unique(patients, return_inverse=True)
    drawn = np.random.default_rng(seed).integers(len(distinct), size=round(share * len(distinct)))
    return np.repeat(np.arange(len(patients)), np.bincount(drawn, minlength=len(distinct))[patient])


def finite_predictions(predictions: Floats) -> Floats:
    if not np.isfinite(predictions).all():
        raise FitError(
            "The fit gives predictions that are not finite. Look for extreme values, or penalise more."
        )
    return predictions
