"""Another model's outputs, moved and stretched to fit a cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plurisk.core.errors import InputError
from plurisk.core.matrix import Feature
from plurisk.core.metrics.calibration import log_odds, unrounded
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.links import Sigmoid, Softmax
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats

_BLOCK_CELLS = 2**23
SMALLEST_RISK = 1e-15


@dataclass(frozen=True)
class Recalibrated:
    """A `PredictionFunction`: `intercept` + `slope` × the parent's output, or for a risk, its log odds.

    `zero_as` and `one_as` are what a parent's risk of exactly 0 or 1 is read as. Classes have a slope alone.
    If it is `logged`, it is a number's logarithm that moves, and a number below `zero_as` is read as that.
    """

    parent: PredictionFunction
    intercept: float
    slope: float
    of_risk: bool
    zero_as: float | None = None
    one_as: float | None = None
    logged: bool = False

    @property
    def pipelines(self) -> Sequence[Pipeline]:
        return self.parent.pipelines

    def combine(self, outputs: Sequence[Floats] | Floats) -> Floats:
        return self._adjust(self.parent.combine(outputs))

    @property
    def varies_quickly(self) -> bool:
        return self.parent.varies_quickly

    def predict(self, matrix: Floats) -> Floats:
        return self._adjust(self.parent.predict(matrix))

    def predict_block(self, matrix: Floats) -> Floats:
        return self._adjust(self.parent.predict_block(matrix))

    def vary(self, matrix: Floats, replacements: Mapping[int, Floats]) -> dict[int, Floats]:
        return {j: self._adjust(outputs) for j, outputs in self.parent.vary(matrix, replacements).items()}

    def partial_dependence(self, matrix: Floats, grids: Mapping[int, Floats]) -> dict[int, Floats]:
        """The adjustment is curved, so it comes before the mean over rows."""
        replacements = {j: grid[:, None] for j, grid in grids.items()}
        totals: dict[int, Floats] = {}
        for rows in blocks(len(matrix), max(64, _BLOCK_CELLS // sum(map(len, grids.values())))):
            for j, outputs in self.vary(matrix[rows], replacements).items():
                totals[j] = totals.get(j, 0) + outputs.sum(axis=1)
        return {j: total / len(matrix) for j, total in totals.items()}

    @property
    def curve_span(self) -> None:
        return None

    def curves(self, matrix: Floats, times: Floats) -> Floats:
        raise InputError(
            "A recalibration holds at the horizon alone, so it has no survival curves.", "/curves"
        )

    def over(self, own: Sequence[Feature], wider: Sequence[Feature]) -> Self:
        return replace(self, parent=self.parent.over(own, wider))

    def _adjust(self, outputs: Floats) -> Floats:
        if self.logged:
            return np.exp(self.intercept + self.slope * np.log(outputs.clip(self.zero_as or 0)))
        if not self.of_risk:
            return self.intercept + self.slope * outputs
        if outputs.shape[-1] > 1:
            return Softmax()(self.slope * np.log(outputs.clip(SMALLEST_RISK)))
        scores = log_odds(unrounded(outputs, self.zero_as, self.one_as), SMALLEST_RISK)
        return Sigmoid()(self.intercept + self.slope * scores)
