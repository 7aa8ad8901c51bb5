"""The networks, forward and back, for a whole batch at once.

Arrays are (fits, runs, units, rows). A fit's runs share its inputs, (fits, columns, rows), and differ in
their rows' weights. Parameters are the layers' weights, (out, in), their biases, (out, 1), and any others.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import pairwise
from operator import matmul

import numpy as np

from plurisk.core.families.networks.places import Array, Place
from plurisk.core.models.predictors.activations import Activation, Exponential, Leaky, Logistic, Splines
from plurisk.core.models.predictors.network import Network
from plurisk.core.values import Floats

# From the loss's slopes in the scores to its slopes in each of the parameters.
Backward = Callable[[Array], list[Array]]

_SPAN = 4.0
_STEPS = 16
# From four neighbouring coefficients of a uniform cubic B-spline to six times those of 1, u, u² and u³.
_CUBIC = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]])
# From all of a spline's coefficients to those of each power of u in each step.
_PIECES = (
    np.hstack([sum(one * np.eye(_STEPS + 3, _STEPS, -k) for k, one in enumerate(of)) for of in _CUBIC.T]) / 6
)


@dataclass(frozen=True)
class Layers(ABC):
    hidden: tuple[int, ...]

    def start(self, columns: int, scores: Floats, seed: int) -> list[Floats]:
        """The output starts at about the best constant `scores`, so that stopping early is always safe."""
        rng, sizes = np.random.default_rng(seed), pairwise([columns, *self.hidden, len(scores)])
        weights = [rng.normal(0, 1 / np.sqrt(before), (before, after)).T for before, after in sizes]
        weights[-1] *= 0.1 if self.hidden else 0
        return [*weights, *(rng.normal(0, 0.5, (size, 1)) for size in self.hidden), scores[:, None]]

    @abstractmethod
    def forward(self, place: Place, parameters: list[Array], inputs: Array) -> tuple[Array, Backward]: ...

    def penalty_slopes(self, place: Place, parameters: list[Array]) -> dict[int, Array]:
        """Of a quadratic penalty, by the positions of the parameters that it holds back."""
        return dict(enumerate(parameters[: len(self.hidden) + 1]))

    @abstractmethod
    def export(self, parameters: list[Floats]) -> Network: ...


@dataclass(frozen=True)
class Perceptron(Layers):
    activation: Activation

    def forward(self, place: Place, parameters: list[Array], inputs: Array) -> tuple[Array, Backward]:
        if self.activation != Leaky(1.0) or not self.hidden:
            return self._through_layers(place, parameters, inputs)
        # The same scores and slopes, without the cost of every row's hidden units.
        xp, zero = place.xp, place.xp.zeros_like(inputs[..., :1])
        product = reduce(matmul, parameters[len(self.hidden) :: -1])
        scores = _first_sums(product, inputs) + self._through_layers(place, parameters, zero)[0]

        def backward(slopes: Array) -> list[Array]:
            # Slopes add up over rows, so one summed row for each score and a row of zeros stand for them all.
            fits, runs, outputs, _ = slopes.shape
            rows = xp.concatenate([inputs @ slopes.reshape(fits, runs * outputs, -1).mT, zero], -1)
            each = xp.eye(runs * outputs, dtype=slopes.dtype, device=place.device).reshape(runs, outputs, -1)
            own = xp.concatenate([xp.broadcast_to(each, (fits, *each.shape)), _row_sums(slopes) - 1], -1)
            return self._through_layers(place, parameters, rows)[1](own)

        return scores, backward

    def _through_layers(self, place: Place, parameters: list[Array], inputs: Array) -> tuple[Array, Backward]:
        weights, biases = parameters[: len(self.hidden) + 1], parameters[len(self.hidden) + 1 :]
        sums, layers = _first_sums(weights[0], inputs), []
        sums += biases[0]
        for own, bias in zip(weights[1:], biases[1:], strict=True):
            units, gains = self._activated(place, sums)
            sums = own @ units
            sums += bias
            layers.append((own, units, gains))

        def backward(slopes: Array) -> list[Array]:
            of_weights, of_biases = [], [_row_sums(slopes)]
            for own, units, gains in reversed(layers):
                of_weights.append(slopes @ units.mT)
                slopes = _passed_back(own, slopes)
                slopes *= gains
                of_biases.append(_row_sums(slopes))
            return [_first_slopes(slopes, inputs), *of_weights[::-1], *of_biases[::-1]]

        return sums, backward

    def _activated(self, place: Place, sums: Array) -> tuple[Array, Array]:
        """The units, which take the place of their sums in memory, and their slopes in those."""
        xp = place.xp
        match self.activation:
            case Leaky(slope):
                gains = place.cast(sums > 0, place.precision)
                gains *= 1 - slope
                gains += slope
                sums *= gains
            case Logistic(centred):
                height = 1.0 if centred else 0.5
                if not centred:
                    sums *= height
                xp.tanh(sums, out=sums)
                if not centred:
                    sums *= height
                gains = sums * sums
                gains *= -1
                gains += height**2
                if not centred:
                    sums += height
            case Exponential(alpha, scale):
                # Far below, the exponential would be a subnormal number, on which a processor is slow.
                gains, above = sums.clip(-40, 0), place.cast(sums > 0, place.precision)
                xp.exp(gains, out=gains)
                sums *= above
                sums += alpha * (gains - 1)
                if (alpha, scale) != (1, 1):
                    sums *= scale
                    gains *= scale * alpha
                    gains += scale * (1 - alpha) * above
        return sums, gains

    def export(self, parameters: list[Floats]) -> Network:
        weights, biases = parameters[: len(self.hidden) + 1], parameters[len(self.hidden) + 1 :]
        return Network(
            tuple(one.T.copy() for one in weights), tuple(one[:, 0].copy() for one in biases), self.activation
        )


@dataclass(frozen=True)
class RidgeFunctions(Layers):
    """Projection pursuit: each unit is a straight line plus a cubic spline, whose roughness is penalised.

    The splines have fixed knots, so a projection's length sets how many of them the data reach. The export
    moves that length into the spline, which leaves directions of unit length.
    """

    smoothing: float

    def start(self, columns: int, scores: Floats, seed: int) -> list[Floats]:
        directions, output, offsets, bias = super().start(columns, scores, seed)
        knots = (np.arange(_STEPS + 3) - 1) * (2 * _SPAN / _STEPS) - _SPAN
        # Near zero, a straight unit turns toward the outcome's slope and a bent one toward its curvature.
        # From long random projections, they would settle on mixtures of the true directions.
        bends = np.arange(len(directions))[:, None] % 2
        return [0.1 * directions, output, 0 * offsets, bias, np.where(bends, np.hypot(knots, 1) - 1, knots)]

    def forward(self, place: Place, parameters: list[Array], inputs: Array) -> tuple[Array, Backward]:
        xp, (directions, output, offsets, bias, coefficients) = place.xp, parameters
        to_pieces, density = _spline_matrices(place, self.smoothing)[0], _STEPS / (2 * _SPAN)
        position = (_first_sums(directions, inputs) + (offsets + _SPAN)) * density
        inside = position.clip(0, _STEPS)
        # A fit that has diverged has no position, and must not read outside its pieces.
        step = place.cast(inside, "int64").clip(0, _STEPS - 1)
        u, beyond = inside - place.cast(step, place.precision), position - inside
        pieces = coefficients @ to_pieces
        a, b, c, d = (place.gather(pieces[..., k * _STEPS : (k + 1) * _STEPS], step) for k in range(4))
        d *= u
        gains = b + u * (2 * c + 3 * d)
        units = a + u * (b + u * (c + d)) + beyond * gains

        def backward(slopes: Array) -> list[Array]:
            of_units = _passed_back(output, slopes)
            of_sums, of_c = of_units * gains * density, of_units * u
            powers = of_units, of_c + of_units * beyond, of_c * (u + 2 * beyond), of_c * u * (u + 3 * beyond)
            of_pieces = xp.concatenate([place.scatter(one, step, _STEPS) for one in powers], -1)
            weights = _first_slopes(of_sums, inputs), slopes @ units.mT
            return [*weights, _row_sums(of_sums), _row_sums(slopes), of_pieces @ to_pieces.mT]

        return output @ units + bias, backward

    def penalty_slopes(self, place: Place, parameters: list[Array]) -> dict[int, Array]:
        roughness = _spline_matrices(place, self.smoothing)[1]
        return super().penalty_slopes(place, parameters) | {4: parameters[4] @ roughness}

    def export(self, parameters: list[Floats]) -> Network:
        directions, output, offsets, bias, coefficients = parameters
        lengths = np.maximum(np.linalg.norm(directions, axis=1), 1e-12)
        splines = Splines((coefficients @ _PIECES).reshape(-1, 4, _STEPS).mT.copy(), _SPAN / lengths)
        weights = (directions.T / lengths).copy(), output.T.copy()
        return Network(weights, (offsets[:, 0] / lengths, bias[:, 0].copy()), splines)


@lru_cache(maxsize=8)
def _spline_matrices(place: Place, smoothing: float) -> tuple[Array, Array]:
    """The second is the penalty's: the mean squared slope, plus `smoothing` times the squared bends."""
    slopes = np.diff(np.eye(_STEPS + 3)) * (_STEPS / (2 * _SPAN))
    bends = np.diff(slopes)
    return place.numbers(_PIECES), place.numbers(
        slopes @ slopes.T / (_STEPS + 2) + smoothing * bends @ bends.T
    )


def _first_sums(weights: Array, inputs: Array) -> Array:
    """One product for all the runs of a fit."""
    fits, runs, units, columns = weights.shape
    return (weights.reshape(fits, runs * units, columns) @ inputs).reshape(
        fits, runs, units, inputs.shape[-1]
    )


def _first_slopes(slopes: Array, inputs: Array) -> Array:
    return _first_sums(slopes, inputs.mT)


def _passed_back(weights: Array, slopes: Array) -> Array:
    return weights.mT * slopes if slopes.shape[-2] == 1 else weights.mT @ slopes


def _row_sums(values: Array) -> Array:
    return values.sum(-1)[..., None]
