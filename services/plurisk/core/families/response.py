"""An outcome as a loss function reads it, and from fitted weights back to a pipeline."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.encoding.projection import Projection
from plurisk.core.errors import FitError
from plurisk.core.families.base import Fit
from plurisk.core.metrics.amounts import deviance_slopes, deviances
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import variance
from plurisk.core.models.links import Antilog, Identity, Link, NotNegative, Sigmoid, Softmax
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.weighted_sum import Linear, WeightedSum
from plurisk.core.values import Bools, Floats


@dataclass(frozen=True)
class Response:
    """A target as a loss reads it: `y` is (rows, C), one-hot for classes and standardised for a number.

    The outcome itself is `shift` + `unit` y, so that no penalty depends on the unit it was measured in.
    On the log scale y is the outcome over its mean, and the logarithm is `shift` + `unit` × a score.
    That unit makes the loss as steep and as curved about the mean as a standardised number's is.
    """

    y: Floats
    weights: Floats
    link: Link
    shift: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, target: Target, *, logged: bool = True) -> Self:
        """Unless `logged`, a skewed number is fitted by least squares like any other."""
        y = target.y[:, None]
        if target.kind == "continuous":
            shift = float(np.average(target.y, weights=target.sampling_weights))
            unit = float(np.sqrt(variance(target.y, target.sampling_weights))) or 1.0
            if target.skewed and logged and shift > 0:
                return cls(y / shift, target.weights, Antilog(float(y.max())), np.log(shift), unit / shift)
            link = NotNegative() if target.skewed else Identity()
            return cls((y - shift) / unit, target.weights, link, shift, unit)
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
        """Whether it is fitted by least squares."""
        return isinstance(self.link, Identity)

    @property
    def is_logged(self) -> bool:
        return isinstance(self.link, Antilog)

    @property
    def is_risk(self) -> bool:
        return not (self.is_numeric or self.is_logged)

    @property
    def has_every_class(self) -> bool:
        known = self.y[self.weights > 0]
        if self.is_logged:
            return bool(known.any())
        return len(known) > 0 and (self.is_numeric or bool((known != known[0]).any(axis=0).all()))

    @property
    def null_scores(self) -> Floats:
        """The best constant scores, (C,)."""
        mean = self.weights @ self.y / self.weights.sum()
        if not self.is_risk:
            return self.scores_for(mean)
        return np.log(mean / (1 - mean if len(mean) == 1 else mean[0]))

    def rescaled(self, outputs: Floats) -> Floats:
        """A model's outputs, on the scale of `y`."""
        return outputs / np.exp(self.shift) if self.is_logged else (outputs - self.shift) / self.unit

    def expected(self, scores: Floats) -> Floats:
        """On the scale of `y`."""
        if self.is_logged:
            return self.rescaled(self.link(self.shift + self.unit * scores))
        return scores if self.is_numeric else self.link(scores)

    def scores_for(self, expected: Floats) -> Floats:
        if self.is_numeric:
            return expected
        logs = np.log(np.maximum(expected, 1e-12))
        if self.is_logged:
            return logs / self.unit
        return logs - (
            np.log(np.maximum(1 - expected, 1e-12))
            if logs.shape[1] == 1
            else logs.mean(axis=1, keepdims=True)
        )

    @property
    def counted(self) -> Bools:
        """The rows that the loss depends on."""
        return self.weights > 0

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """Minus the loss's slope in each score, and its curvature, kept above 0. Both are (rows, C)."""
        weights = self.weights[:, None]
        if self.is_logged:
            pulls, curvatures = deviance_slopes(self.y, self.unit * scores)
            return weights * pulls / self.unit, weights * curvatures
        mean = self.expected(scores)
        variance = np.ones_like(mean) if self.is_numeric else np.maximum(mean * (1 - mean), 1e-5)
        return weights * (self.y - mean), weights * variance

    def link_for(self, scores: Floats) -> Link:
        """The link that goes with the training rows' final scores."""
        return self.link

    def loss(self, scores: Floats) -> float:
        """The summed negative log-likelihood of scores (rows, C): for a number, half the squared error."""
        if self.is_logged:
            return float(self.weights @ deviances(self.y, self.unit * scores)[:, 0]) / (2 * self.unit**2)
        if self.is_numeric:
            return float(self.weights @ np.square(self.y - scores)[:, 0]) / 2
        total = np.logaddexp(0, scores[:, 0]) if scores.shape[1] == 1 else np.logaddexp.reduce(scores, axis=1)
        return float(self.weights @ (total - (self.y * scores).sum(axis=1)))


def weighted_sum_pipeline(encoder: Encoder, predictor: WeightedSum, link: Link) -> Pipeline:
    """A linear reduction becomes part of the first weights, so explanations keep their fast path."""
    if isinstance(reduction := encoder.reduction, Projection):
        weights, bias = predictor.first
        predictor = predictor.with_first(reduction.axes @ weights, reduction.offset @ weights + bias)
        encoder = replace(encoder, reduction=None)
    return Pipeline(encoder, predictor, link)


def linear_fit(encoder: Encoder, predictor: Linear, link: Link, **more: Any) -> Fit:
    """`more` are the other fields of `Fit`."""
    unfolded = Pipeline(encoder, predictor, link)
    return Fit(unfolded.predict, lambda: weighted_sum_pipeline(encoder, predictor, link), **more)
