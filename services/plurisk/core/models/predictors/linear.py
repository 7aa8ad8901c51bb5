"""Weighted sums."""

from dataclasses import dataclass, replace
from typing import Self

from plurisk.core.models.predictors.weighted_sum import WeightedSum
from plurisk.core.values import Floats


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
