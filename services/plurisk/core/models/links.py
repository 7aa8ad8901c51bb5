"""Links from scores to the answer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from plurisk.core.values import Floats

# So that no fitted risk rounds to certainty.
_JUST_OVER_ONE = 1 + 1e-15


class Link(ABC):
    @abstractmethod
    def __call__(self, scores: Floats) -> Floats:
        """Map scores (..., K) to outputs (..., C): a risk, a number, or one probability for each class."""


@dataclass(frozen=True)
class Identity(Link):
    def __call__(self, scores: Floats) -> Floats:
        return scores


@dataclass(frozen=True)
class NotNegative(Identity):
    def __call__(self, scores: Floats) -> Floats:
        return np.maximum(scores, 0)


@dataclass(frozen=True)
class Antilog(Link):
    """Up to the `most` that was seen, since an exponential runs away for an unusual patient."""

    most: float

    def __call__(self, scores: Floats) -> Floats:
        return np.exp(np.minimum(scores, np.log(self.most)))


@dataclass(frozen=True)
class Sigmoid(Link):
    def __call__(self, scores: Floats) -> Floats:
        # numpy's vectorised exp makes this several times faster than scipy's expit.
        risks = np.negative(scores)
        with np.errstate(over="ignore"):
            np.exp(risks, out=risks)
        risks += _JUST_OVER_ONE
        return np.divide(1, risks, out=risks)


@dataclass(frozen=True)
class Softmax(Link):
    def __call__(self, scores: Floats) -> Floats:
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Probability(Link):
    """For scores that are probabilities already, which rounding may take just past 0 or 1."""

    def __call__(self, scores: Floats) -> Floats:
        return scores.clip(0, 1)


@dataclass(frozen=True)
class Calibrated(Link):
    """A logistic regression on the scores (Platt 1999), multinomial if `weights` (K, C) has C above 1."""

    weights: Floats
    bias: Floats

    def __call__(self, scores: Floats) -> Floats:
        if len(self.bias) == 1:
            return Sigmoid()(scores * self.weights[0] + self.bias)
        return Softmax()(scores @ self.weights + self.bias)
