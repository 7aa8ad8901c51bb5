"""Predictions for patients whom a model never saw, and what they show about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from plurisk.core.evaluate.appraisal import single_outcome
from plurisk.core.metrics.calibration import calibration_statistics
from plurisk.core.metrics.paired import Measured, paired_loss
from plurisk.core.metrics.resampling import Samples, draw_counts
from plurisk.core.metrics.scoring import row_terms
from plurisk.core.metrics.target import Target
from plurisk.core.values import Floats, Ints, Metric

Predicted = NDArray[np.floating]

_SAMPLE_CELLS = 2**23


def average_out_of_fold(target: Target, fold: Ints) -> Floats:
    """For each row, the mean outcome of the other folds, (rows, C): the model that knows no feature."""
    y = target.y[:, None] == np.arange(target.outputs) if target.kind == "multiclass" else target.y[:, None]
    folds, position = np.unique(fold, return_inverse=True)
    others = [fold != k if len(folds) > 1 else fold == k for k in folds]
    return np.array([np.average(y[rows], axis=0, weights=target.weights[rows]) for rows in others])[position]


@dataclass(frozen=True)
class OutOfFold:
    """`predictions` are (rows, C), by trial. They are judged by `loss`, which for a number is squared."""

    target: Target
    patients: Ints
    fold: Ints
    loss: Metric
    predictions: Mapping[int, Predicted]

    def without(self, fold: int) -> Self:
        rows = self.fold != fold
        kept = {trial: predicted[rows] for trial, predicted in self.predictions.items()}
        return type(self)(self.target.take(rows), self.patients[rows], self.fold[rows], self.loss, kept)

    def losses(self, predicted: Predicted) -> Floats:
        """One for each row."""
        return row_terms(self.loss, self.target, predicted.astype(np.float64))

    def mean_loss(self, predicted: Predicted) -> float:
        return float(self._shares @ self.losses(predicted))

    @cached_property
    def average_loss(self) -> float:
        return self.mean_loss(average_out_of_fold(self.target, self.fold))

    def difference(self, losses: Floats, others: Floats) -> Measured:
        return paired_loss(losses - others, self.target, self.patients)

    def calibration(self, predicted: Predicted) -> tuple[Measured, Measured]:
        """The slope, and observed over expected. For classes, the means over them by their sizes."""
        target, samples = self.target, self._samples
        sizes = (
            np.bincount(target.strata, target.counts, target.outputs) if target.outputs > 1 else np.ones(1)
        )
        draws = np.zeros((2, samples.counts.shape[1]))
        for output in np.flatnonzero(sizes).tolist():
            statistics = calibration_statistics(*single_outcome(target, predicted.astype(np.float64), output))
            ratio = statistics["observed_expected"](samples) if "observed_expected" in statistics else 1
            draws[0] += sizes[output] / sizes.sum() * statistics["calibration_slope"](samples)
            draws[1] += sizes[output] / sizes.sum() * ratio
        slope, level = (Measured(float(own[0]), float(own[1:].std())) for own in draws)
        return slope, level

    @cached_property
    def _samples(self) -> Samples:
        count = int(np.clip(_SAMPLE_CELLS // len(self.target), 10, 100))
        return Samples.of(self.target, next(draw_counts(self.patients, 0, count, block=count + 1)))

    @cached_property
    def _shares(self) -> Floats:
        return self.target.weights / self.target.weights.sum()
