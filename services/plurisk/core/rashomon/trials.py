"""Running a trial on folds, and what is recorded of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from plurisk.core.cohort.preparation import PreparedCohort
from plurisk.core.errors import FitError
from plurisk.core.families.base import Family, Fit
from plurisk.core.families.catalogue import FAMILIES
from plurisk.core.families.recipe import finite_predictions
from plurisk.core.families.trees.xgboost import XGBoost
from plurisk.core.metrics.scoring import score
from plurisk.core.models.archive import stored
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.rashomon.results import Trial
from plurisk.core.values import Metric

_NEAR_THE_BEST, _MOST_KEPT = 1.01, 3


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


def recorded_trial(
    trial: int,
    family: Family,
    results: Sequence[FoldResult],
    folds: int,
    error: str | None,
    path: int | None = None,
) -> Trial:
    scores = [result.score for result in results]
    complete = len(results) == folds
    return Trial(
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


def family_of(trial: Trial) -> Family:
    return FAMILIES[trial.family].model_validate(trial.settings)


def is_constant(results: Sequence[FoldResult]) -> bool:
    """In one small fold, even a real model may give all rows the same answer. So most folds must."""
    return 2 * sum(result.constant for result in results) > len(results)


def without_fold(trial: Trial, fold: int) -> Trial:
    """As it would stand had that fold not been run."""
    scores = [score for k, score in enumerate(trial.fold_scores) if k != fold]
    return trial.model_copy(update={"fold_scores": scores, "score": math.fsum(scores) / len(scores)})


@stored("kept_fits")
@dataclass(frozen=True)
class KeptFits:
    """One trial's pipeline for each fold."""

    trial: int
    pipelines: tuple[Pipeline, ...]

    @classmethod
    def of(
        cls, first: int, family: Family, by_fold: Sequence[Sequence[Fit]], losses: Sequence[float]
    ) -> list[Self]:
        """The path's best few trials. Of boosted trees, the longest good one, which holds the rest."""
        good = [place for place, loss in enumerate(losses) if loss <= _NEAR_THE_BEST * min(losses)]
        kept = good[-1:] if isinstance(family, XGBoost) else sorted(good, key=losses.__getitem__)[:_MOST_KEPT]
        return [cls(first + place, tuple(fits[place].export() for fits in by_fold)) for place in kept]

    def by_fold(self, trial: Trial) -> dict[int, Pipeline]:
        """For a trial of the same path. Empty if they can't be had from these."""
        family = family_of(trial)
        if isinstance(family, XGBoost) and trial.trial < self.trial:
            return dict(enumerate(map(family.shortened, self.pipelines)))
        return dict(enumerate(self.pipelines)) if trial.trial == self.trial else {}
