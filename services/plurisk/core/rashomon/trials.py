"""Running a trial on folds, and what is recorded of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, JsonValue

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.errors import FitError
from plurisk.core.families import FAMILIES
from plurisk.core.families.base import Family, Fit
from plurisk.core.families.recipe import finite_predictions
from plurisk.core.metrics.scoring import Metric, score
from plurisk.core.models.archive import stored
from plurisk.core.values import Result


@stored("fold_result")
@dataclass(frozen=True)
class FoldResult:
    """A trial's `predictions` (rows, C) for the rows that a fold holds out."""

    score: float
    constant: bool
    predictions: NDArray[np.float32]


def score_fold(prepared: PreparedCohort, fit: Fit, fold: int, metric: Metric) -> FoldResult:
    held_out = prepared.cohort.take(prepared.held_out(fold))
    predictions = finite_predictions(fit.predict(held_out.matrix))
    value = score(metric, held_out.target, predictions)
    if not math.isfinite(value):
        raise FitError(f"The {metric} of fold {fold} is undefined. Use fewer folds, or another metric.")
    constant = np.ptp(predictions, axis=0).max() <= 1e-9 * np.abs(predictions).max()
    return FoldResult(float(value), bool(constant), predictions.astype(np.float32))


class Trial(Result):
    """`score` is the mean of `fold_scores`, and null unless every fold was run."""

    trial: int
    family: str
    settings: dict[str, JsonValue]
    status: Literal["succeeded", "dropped", "failed"] = Field(description="Racing marks trials as dropped.")
    score: float | None = None
    fold_scores: list[float]
    constant: bool = Field(False, description="It gives all patients the same answer, and joins no set.")
    error: str | None = None
    path: int | None = Field(None, description="In a portfolio: the first trial whose fits it shares.")

    @property
    def candidate(self) -> Family:
        return FAMILIES[self.family].model_validate(self.settings)

    @property
    def first_of_path(self) -> int:
        """The trial whose seed it has."""
        return self.trial if self.path is None else self.path

    @classmethod
    def of(
        cls,
        trial: int,
        family: Family,
        results: Sequence[FoldResult],
        folds: int,
        error: str | None,
        path: int | None = None,
    ) -> Self:
        scores = [result.score for result in results]
        complete = len(results) == folds
        return cls(
            trial=trial,
            family=family.family,
            settings=family.model_dump(mode="json", exclude={"family"}),
            status="failed" if error else "succeeded" if complete else "dropped",
            score=math.fsum(scores) / folds if complete else None,
            fold_scores=scores,
            constant=is_constant(results),
            error=error,
            path=path,
        )


def is_constant(results: Sequence[FoldResult]) -> bool:
    """In one small fold, even a real model may give all rows the same answer. So most folds must."""
    return 2 * sum(result.constant for result in results) > len(results)


def without_fold(trial: Trial, fold: int) -> Trial:
    """As it would stand had that fold not been run."""
    scores = [score for k, score in enumerate(trial.fold_scores) if k != fold]
    return trial.model_copy(update={"fold_scores": scores, "score": math.fsum(scores) / len(scores)})
