"""What a network's hidden units do to their weighted sums.

`over_grid` serves partial dependence, where unit h gets rest[h, row] + shifts[point, h]. Since
exp(a + b) = exp(a) exp(b), it needs one exponential for each row and one for each point, not one for
each pair, and the compiled loops over pairs only multiply, add and divide.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from plurisk.core.models.links import Sigmoid
from plurisk.core.values import Floats

# Two factors up to exp(350) multiply without overflow.
_LARGEST_EXPONENT = 350


class Activation(ABC):
    @abstractmethod
    def __call__(self, sums: Floats) -> Floats:
        """Map (..., H) to (..., H)."""

    def over_grid(self, rest: Floats, shifts: Floats, weights: Floats) -> Floats | None:
        """Activations times `weights` (H, K), as (points, K, rows), or None if there is no shortcut."""
        return None


@dataclass(frozen=True)
class Leaky(Activation):
    """z above 0, and `slope` z below: ReLU with a slope of 0, and the identity with 1."""

    slope: float

    def __call__(self, sums: Floats) -> Floats:
        return np.maximum(sums, self.slope * sums)

    def over_grid(self, rest: Floats, shifts: Floats, weights: Floats) -> Floats:
        from plurisk.core.models.predictors.activation_kernels import leaky_sums

        return leaky_sums(rest, shifts, weights, float(self.slope))


@dataclass(frozen=True)
class Logistic(Activation):
    """1 / (1 + exp(-z)), or if `centred`, tanh z, which is 2 / (1 + exp(-2z)) - 1."""

    centred: bool

    def __call__(self, sums: Floats) -> Floats:
        return np.tanh(sums) if self.centred else Sigmoid()(sums)

    def over_grid(self, rest: Floats, shifts: Floats, weights: Floats) -> Floats | None:
        from plurisk.core.models.predictors.activation_kernels import logistic_sums

        gain = 2.0 if self.centred else 1.0
        if gain * _largest(rest, shifts) > _LARGEST_EXPONENT:
            return None
        sums = logistic_sums(np.exp(-gain * rest), np.exp(-gain * shifts), gain * weights)
        return sums - weights.sum(axis=0)[:, None] if self.centred else sums


@dataclass(frozen=True)
class Exponential(Activation):
    """`scale` times z above 0, and times `alpha` (exp z - 1) below: ELU and SELU."""

    alpha: float
    scale: float

    def __call__(self, sums: Floats) -> Floats:
        units = np.exp(np.minimum(sums, 0))
        units -= 1
        units *= self.alpha
        units += np.maximum(sums, 0)
        units *= self.scale
        return units

    def over_grid(self, rest: Floats, shifts: Floats, weights: Floats) -> Floats | None:
        from plurisk.core.models.predictors.activation_kernels import exponential_sums

        if _largest(rest, shifts) > _LARGEST_EXPONENT:
            return None
        factors = np.exp(rest), np.exp(shifts)
        return exponential_sums(rest, shifts, *factors, self.scale * weights, float(self.alpha))


@dataclass(frozen=True)
class Splines(Activation):
    """Unit h is a piecewise cubic on equal steps from -`spans[h]` to `spans[h]`, and straight beyond.

    `pieces` (H, steps, 4) holds the coefficients of 1, u, u² and u³, where u runs from 0 to 1 in a step.
    """

    pieces: Floats
    spans: Floats

    def __call__(self, sums: Floats) -> Floats:
        from plurisk.core.models.predictors.activation_kernels import spline_values

        flat = np.ascontiguousarray(sums).reshape(-1, sums.shape[-1])
        return spline_values(flat, self.pieces, self.spans).reshape(sums.shape)


def _largest(rest: Floats, shifts: Floats) -> float:
    return max(np.abs(rest).max(), np.abs(shifts).max())
