"""Feed-forward networks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plurisk.core.models.predictors.activations import Activation
from plurisk.core.models.predictors.weighted_sum import WeightedSum
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats

_BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class Network(WeightedSum):
    """`weights` are (in, out), from the first layer to the output. `activation` comes between layers."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    activation: Activation

    @property
    def first(self) -> tuple[Floats, Floats]:
        return self.weights[0], self.biases[0]

    def with_first(self, weights: Floats, bias: Floats) -> Self:
        return replace(self, weights=(weights, *self.weights[1:]), biases=(bias, *self.biases[1:]))

    def finish(self, projected: Floats) -> Floats:
        flat = projected.reshape(-1, projected.shape[-1])
        scores = np.empty((len(flat), len(self.biases[-1])))
        for rows in blocks(len(flat), max(64, _BLOCK_CELLS // flat.shape[1])):
            sums = flat[rows]
            for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
                sums = self.activation(sums) @ weights + bias
            scores[rows] = sums
        return scores.reshape(*projected.shape[:-1], scores.shape[1])

    def _finish_shifted(self, rest: Floats, values: Floats, weights: Floats) -> Floats:
        if len(self.weights) == 2 and values.shape[1] == 1:
            shifts, output = np.dot(values[:, 0], weights), np.ascontiguousarray(self.weights[1])
            sums = self.activation.over_grid(np.ascontiguousarray(rest.T), shifts, output)
            if sums is not None:
                return sums.transpose(0, 2, 1) + self.biases[1]
        finish, parts = super()._finish_shifted, blocks(len(values), 1 + _BLOCK_CELLS // rest.size)
        return np.concatenate([finish(rest, values[part], weights) for part in parts])
