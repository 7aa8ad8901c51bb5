"""Predictors that begin with a weighted sum of their inputs."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plurisk.core.encoding.encoder import Change
from plurisk.core.models.predictors.base import Predictor
from plurisk.core.values import Floats

# Taking a term this large back out of a sum would leave too few digits of the rest.
_FAR = 1e4


class WeightedSum(Predictor):
    """`scores` is `finish(project(inputs))`, and `project` is affine: a changed column only shifts it."""

    @property
    @abstractmethod
    def first(self) -> tuple[Floats, Floats]:
        """The weights (inputs, H) and the bias (H,) of `project`."""

    @abstractmethod
    def with_first(self, weights: Floats, bias: Floats) -> Self: ...

    @abstractmethod
    def finish(self, projected: Floats) -> Floats:
        """Map (..., H) to scores (..., K), leaving `projected` as it is."""

    def project(self, inputs: Floats) -> Floats:
        """Map inputs (rows, columns) to (rows, H)."""
        weights, bias = self.first
        return inputs @ weights + bias

    def scores(self, inputs: Floats) -> Floats:
        return self.finish(self.project(inputs))

    def varied_scores(self, inputs: Floats, changes: Sequence[Change]) -> Iterator[Floats]:
        projected = self.project(inputs)
        for change in changes:
            weights = self.first[0][change.columns]
            own = inputs[:, change.columns]
            rest = projected - np.dot(own, weights)
            if np.abs(own).max(initial=0) > _FAR:
                others = inputs.copy()
                others[:, change.columns] = 0
                rest = self.project(others)
            yield self._finish_shifted(rest, change.values, weights)

    def _finish_shifted(self, rest: Floats, values: Floats, weights: Floats) -> Floats:
        """The scores of `rest` (rows, H) plus each variant of `values` times `weights`."""
        return self.finish(rest + np.tensordot(values, weights, 1))


@dataclass(frozen=True)
class Linear(WeightedSum):
    """`weights` is (inputs, K) and `bias` is (K,)."""

    weights: Floats
    bias: Floats

    @property
    def block_rows(self) -> int:
        return 1024

    @property
    def first(self) -> tuple[Floats, Floats]:
        return self.weights, self.bias

    def with_first(self, weights: Floats, bias: Floats) -> Self:
        return replace(self, weights=weights, bias=bias)

    def finish(self, projected: Floats) -> Floats:
        return projected
