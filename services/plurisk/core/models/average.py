"""The mean of several models' outputs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plurisk.core.matrix import Feature
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.incidence import CurveSpan
from plurisk.core.models.pipeline import Pipeline, predict_together
from plurisk.core.values import Floats


@dataclass(frozen=True)
class Average:
    """A `PredictionFunction`. Its `members` read the same feature matrix, and weigh the same."""

    members: tuple[PredictionFunction, ...]

    @cached_property
    def pipelines(self) -> list[Pipeline]:
        return [pipeline for member in self.members for pipeline in member.pipelines]

    def combine(self, outputs: Sequence[Floats] | Floats) -> Floats:
        total, start = np.zeros_like(outputs[0]), 0
        for member in self.members:
            total += member.combine(outputs[start : (start := start + len(member.pipelines))])
        return total / len(self.members)

    @property
    def varies_quickly(self) -> bool:
        return all(member.varies_quickly for member in self.members)

    def predict(self, matrix: Floats) -> Floats:
        return self.combine(predict_together(self.pipelines, matrix))

    def predict_block(self, matrix: Floats) -> Floats:
        return self.combine([pipeline.predict_block(matrix) for pipeline in self.pipelines])

    def vary(self, matrix: Floats, replacements: Mapping[int, Floats]) -> dict[int, Floats]:
        return self._mean(member.vary(matrix, replacements) for member in self.members)

    def partial_dependence(self, matrix: Floats, grids: Mapping[int, Floats]) -> dict[int, Floats]:
        return self._mean(member.partial_dependence(matrix, grids) for member in self.members)

    @property
    def curve_span(self) -> CurveSpan | None:
        spans = [span for member in self.members if (span := member.curve_span)]
        return min(spans) if len(spans) == len(self.members) else None

    def curves(self, matrix: Floats, times: Floats) -> Floats:
        return np.mean([member.curves(matrix, times) for member in self.members], axis=0)

    def over(self, own: Sequence[Feature], wider: Sequence[Feature]) -> Self:
        return replace(self, members=tuple(member.over(own, wider) for member in self.members))

    def _mean(self, parts: Iterable[dict[int, Floats]]) -> dict[int, Floats]:
        """One member at a time, so that memory doesn't grow with their number."""
        totals: dict[int, Floats] = {}
        for part in parts:
            totals = {j: totals.get(j, 0) + values for j, values in part.items()}
        return {j: total / len(self.members) for j, total in totals.items()}
