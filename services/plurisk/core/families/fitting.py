"""Steps that the families share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.encoding import Encoder
from plurisk.core.cohort.folds import assign_folds
from plurisk.core.cohort.projection import Projection
from plurisk.core.cohort.target import Target
from plurisk.core.errors import FitError, quoted
from plurisk.core.families.base import Fit
from plurisk.core.pipeline import Pipeline
from plurisk.core.predictors.additive import Additive
from plurisk.core.predictors.linear import Linear
from plurisk.core.predictors.links import Identity, Link, Sigmoid, Softmax
from plurisk.core.values import Bools, Floats, Notice

_ENOUGH_ROWS = 8_000


@contextmanager
def contained() -> Iterator[None]:
    """Silence libraries, whose warnings may quote data, and keep BLAS from rounding by thread count."""
    import scipy.linalg  # noqa: F401  # It brings a BLAS of its own, which must be loaded to be limited.

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        yield


@dataclass(frozen=True)
class Response:
    """A target as a loss reads it: `y` is (rows, C), one-hot for classes and standardised for a number.

    The outcome itself is `shift` + `unit` y, so that no penalty depends on the unit it was measured in.
    """

    y: Floats
    weights: Floats
    link: Link
    shift: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, target: Target) -> Self:
        y = target.y[:, None]
        if target.kind == "continuous":
            shift, unit = float(y.mean()), float(y.std()) or 1.0
            return cls((y - shift) / unit, target.weights, Identity(), shift, unit)
        if target.kind == "multiclass":
            response = cls((y == np.arange(target.outputs)).astype(np.float64), target.weights, Softmax())
        else:
            response = cls(y, target.weights, Sigmoid())
        if not response.has_every_class:
            raise FitError("A class of the outcome has no training rows. Use fewer folds or more data.")
        return response

    def take(self, rows: Bools) -> Self:
        return replace(self, y=self.y[rows], weights=self.weights[rows])

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.link, Identity)

    @property
    def has_every_class(self) -> bool:
        known = self.y[self.weights > 0]
        return len(known) > 0 and (self.is_numeric or bool((known != known[0]).any(axis=0).all()))

    @property
    def null_scores(self) -> Floats:
        """The best constant scores, (C,)."""
        mean = self.weights @ self.y / self.weights.sum()
        if self.is_numeric:
            return mean
        return np.log(mean / (1 - mean if len(mean) == 1 else mean[0]))

    def loss(self, scores: Floats) -> float:
        """The summed negative log-likelihood of scores (rows, C): for a number, half the squared error."""
        if self.is_numeric:
            return float(self.weights @ np.square(self.y - scores)[:, 0]) / 2
        total = np.logaddexp(0, scores[:, 0]) if scores.shape[1] == 1 else np.logaddexp.reduce(scores, axis=1)
        return float(self.weights @ (total - (self.y * scores).sum(axis=1)))


def inner_folds(cohort: Cohort, response: Response, seed: int) -> list[Bools]:
    """Fifths of the patients, to hold out for choosing a setting: all five, unless fewer hold rows enough.

    A fifth that holds all of a class is passed over.
    """
    fold = assign_folds(cohort.target, cohort.patients, 5, seed)
    fifths = (fold == k for k in range(5))
    usable = [
        rows for rows in fifths if response.weights[rows].any() and response.take(~rows).has_every_class
    ]
    return usable[: 1 + 5 * _ENOUGH_ROWS // len(cohort)]


def unread_features(cohort: Cohort, encoder: Encoder) -> list[Notice]:
    """Name the features that vary only by being empty, which imputation makes constant."""
    unread = np.setdiff1d(np.arange(len(cohort.features)), encoder.source)
    names = [cohort.features[j].name for j in unread]
    message = (
        f"Left out of the fit, for having one value wherever they aren't empty: {quoted(names)}. "
        "If an empty cell means no, fill it with 0."
    )
    return [Notice(code="constant_column", message=message, columns=names)] if names else []


def additive_pipeline(encoder: Encoder, predictor: Additive, link: Link) -> Pipeline:
    """A linear reduction becomes part of the first weights, so explanations keep their fast path."""
    if isinstance(reduction := encoder.reduction, Projection):
        weights, bias = predictor.first
        predictor = predictor.with_first(reduction.axes @ weights, reduction.offset @ weights + bias)
        encoder = replace(encoder, reduction=None)
    return Pipeline(encoder, predictor, link)


def linear_fit(encoder: Encoder, predictor: Linear, link: Link, **more: Any) -> Fit:
    """`more` are the other fields of `Fit`."""
    unfolded = Pipeline(encoder, predictor, link)
    return Fit(unfolded.predict, lambda: additive_pipeline(encoder, predictor, link), **more)
