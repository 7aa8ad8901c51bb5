"""The networks as torch trains them. Importing this module imports torch."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from plurisk.core.models.predictors.activations import Activation, Exponential, Leaky, Logistic, Splines
from plurisk.core.models.predictors.network import Network
from plurisk.core.values import Floats

_SELU = Exponential(alpha=1.6732632423543772, scale=1.0507009873554805)
_SPAN = 4.0
_STEPS = 16
# From four neighbouring coefficients of a uniform cubic B-spline to six times those of 1, u, u² and u³.
_CUBIC = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]])


class Layers(nn.Module):
    """Starting weights come from numpy, so they are the same on every device and in every release."""

    def __init__(self, sizes: list[int], start: Floats, seed: int) -> None:
        super().__init__()
        rng = np.random.default_rng(seed)
        weights = [rng.normal(0, 1 / np.sqrt(before), (before, after)) for before, after in pairwise(sizes)]
        # The output starts at about the best constant, so that stopping early is always safe.
        weights[-1] *= 0.1 if len(weights) > 1 else 0
        biases = [*(rng.normal(0, 0.5, size) for size in sizes[1:-1]), start]
        self.weights = nn.ParameterList(torch.tensor(values) for values in weights)
        self.biases = nn.ParameterList(torch.tensor(values) for values in biases)

    @abstractmethod
    def penalty(self) -> Tensor: ...

    @abstractmethod
    def export(self) -> Network: ...


class Perceptron(Layers):
    def __init__(self, sizes: list[int], start: Floats, seed: int, activation: str, leak: float) -> None:
        super().__init__(sizes, start, seed)
        activations: dict[str, tuple[Callable[[Tensor], Tensor], Activation]] = {
            "sigmoid": (torch.sigmoid, Logistic(centred=False)),
            "tanh": (torch.tanh, Logistic(centred=True)),
            "elu": (functional.elu, Exponential(alpha=1.0, scale=1.0)),
            "selu": (functional.selu, _SELU),
            "relu": (partial(functional.leaky_relu, negative_slope=leak), Leaky(leak)),
            "identity": (torch.positive, Leaky(1.0)),
        }
        self.activate, self.exported = activations[activation]
        self.is_linear = activation == "identity"

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.is_linear:
            return self._through_layers(inputs)
        # The same scores, without the cost of every row's hidden units.
        at_zero = self._through_layers(inputs.new_zeros(1, inputs.shape[1]))
        return at_zero + inputs @ reduce(torch.matmul, self.weights)

    def _through_layers(self, inputs: Tensor) -> Tensor:
        for layer, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            inputs = torch.addmm(bias, self.activate(inputs) if layer else inputs, weights)
        return inputs

    def penalty(self) -> Tensor:
        return torch.stack([weights.square().sum() for weights in self.weights]).sum() / 2

    def export(self) -> Network:
        return Network(tuple(map(_array, self.weights)), tuple(map(_array, self.biases)), self.exported)


class RidgeFunctions(Layers):
    """Projection pursuit: each unit is a straight line plus a cubic spline, whose roughness is penalised.

    The splines have fixed knots, so a projection's length sets how many of them the data reach. The export
    moves that length into the spline, which leaves directions of unit length.
    """

    def __init__(self, sizes: list[int], start: Floats, seed: int, smoothing: float) -> None:
        super().__init__(sizes, start, seed)
        self.smoothing = smoothing
        knots = (np.arange(_STEPS + 3) - 1) * (2 * _SPAN / _STEPS) - _SPAN
        # Near zero, a straight unit turns toward the outcome's slope and a bent one toward its curvature.
        # From long random projections, they would settle on mixtures of the true directions.
        bends = np.arange(sizes[1])[:, None] % 2
        self.coefficients = nn.Parameter(torch.tensor(np.where(bends, np.hypot(knots, 1) - 1, knots)))
        self.register_buffer("cubic", torch.tensor(_CUBIC, dtype=torch.double))
        with torch.no_grad():
            self.weights[0].mul_(0.1)
            self.biases[0].zero_()

    def _pieces(self) -> Tensor:
        return self.coefficients.unfold(1, 4, 1) @ self.get_buffer("cubic") / 6

    def forward(self, inputs: Tensor) -> Tensor:
        position = (torch.addmm(self.biases[0], inputs, self.weights[0]) + _SPAN) * (_STEPS / (2 * _SPAN))
        inside = position.clamp(0, _STEPS)
        step = inside.detach().nan_to_num().floor().clamp(max=_STEPS - 1)
        u, pieces = inside - step, self._pieces().permute(2, 1, 0)
        a, b, c, d = pieces.gather(1, step.long().expand(4, -1, -1))
        slope = b.addcmul(u, c.addcmul(u, d, value=1.5), value=2)
        units = a.addcmul(u, b.addcmul(u, c.addcmul(u, d))).addcmul(position - inside, slope)
        return torch.addmm(self.biases[1], units, self.weights[1])

    def penalty(self) -> Tensor:
        slopes = self.coefficients.diff() * (_STEPS / (2 * _SPAN))
        sizes = (
            self.weights[0].square().sum() + self.weights[1].square().sum() + slopes.square().mean(1).sum()
        )
        return (sizes + self.smoothing * slopes.diff().square().sum()) / 2

    def export(self) -> Network:
        directions, output = map(_array, self.weights)
        offsets, bias = map(_array, self.biases)
        lengths = np.maximum(np.linalg.norm(directions, axis=0), 1e-12)
        splines = Splines(_array(self._pieces()), _SPAN / lengths)
        return Network((directions / lengths, output), (offsets / lengths, bias), splines)


def _array(tensor: Tensor) -> Floats:
    return np.array(tensor.detach().cpu().numpy(), dtype=np.float64, order="C")
