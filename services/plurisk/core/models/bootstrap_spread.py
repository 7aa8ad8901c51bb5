"""An interval for one patient, from models that were refitted to resampled cohorts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plurisk.core.cohort.features import Feature
from plurisk.core.models.function import PredictionFunction, predict_each
from plurisk.core.models.links import Sigmoid
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats, Ints

_BLOCK_ROWS = 16_384
_SMALLEST_RISK = 1e-4


@dataclass(frozen=True)
class BootstrapSpread:
    """An `Uncertainty` of an average. `refits[b]` is its member `members[b]`, from a bootstrap sample.

    Members take turns, so the refits differ both by the sample and by the kind of model. The interval is of
    the column `output`, and symmetric about the average: for a risk, on the scale of the log odds.
    """

    refits: tuple[PredictionFunction, ...]
    members: Ints
    output: int
    of_risk: bool

    def interval(self, pipeline: PredictionFunction, matrix: Floats) -> Floats:
        parts = blocks(len(matrix), _BLOCK_ROWS)
        outputs = (predict_each([pipeline, *self.refits], matrix[rows])[..., self.output] for rows in parts)
        return np.concatenate([self.bounds(own[0], own[1:]) for own in outputs])

    def over(self, own: Sequence[Feature], wider: Sequence[Feature]) -> Self:
        return replace(self, refits=tuple(refit.over(own, wider) for refit in self.refits))

    def bounds(self, value: Floats, refitted: Floats) -> Floats:
        """From the average's outputs (rows,) and the refits' (refits, rows)."""
        from scipy.special import stdtrit

        centre = self._scaled(value)
        spread = np.sqrt(np.square(self._scaled(refitted) - centre).mean(axis=0))
        bounds = centre[:, None] + stdtrit(len(refitted), 0.975) * spread[:, None] * [-1, 1]
        low, high = (Sigmoid()(bounds) if self.of_risk else bounds).T
        return np.column_stack([np.minimum(low, value), np.maximum(high, value)])

    def _scaled(self, outputs: Floats) -> Floats:
        """A forest may give a risk of exactly 0, whose log odds would swamp all the others."""
        if not self.of_risk:
            return outputs
        risks = outputs.clip(_SMALLEST_RISK, 1 - _SMALLEST_RISK)
        return np.log(risks / (1 - risks))
