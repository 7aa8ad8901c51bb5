"""The confidence interval of a regression's prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from plurisk.core.matrix import Feature
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.incidence import SurvivalLink
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.parallel import map_blocks
from plurisk.core.values import Floats

_BLOCK_CELLS = 2**19
_NUDGE = 1e-4


@dataclass(frozen=True)
class ScoreUncertainty:
    """An `Uncertainty`. Score k's standard error is the length of (1, inputs) @ `roots[k]`.

    A Cox score's includes that of its baseline hazard at the horizon. The interval is `quantile` standard
    errors to each side of the first score or, where causes compete, of the risk's complementary log-log.
    """

    roots: Floats
    quantile: float

    def interval(self, pipeline: PredictionFunction, matrix: Floats) -> Floats:
        (own,) = pipeline.pipelines
        size = max(16, _BLOCK_CELLS // self.roots.shape[1])
        return np.concatenate(
            list(map_blocks(lambda rows: self._block(own, matrix[rows]), len(matrix), size))
        )

    def over(self, own: Sequence[Feature], wider: Sequence[Feature]) -> Self:
        return self

    def _block(self, pipeline: Pipeline, matrix: Floats) -> Floats:
        inputs, link = pipeline.encoder.encode(matrix), pipeline.link
        scores = pipeline.predictor.scores(inputs)
        margins = self.quantile * np.linalg.norm(self.roots[:, :1] + inputs @ self.roots[:, 1:], axis=2)
        unit, sides = np.eye(len(margins), scores.shape[1])[:, None], np.array([[-1], [1]])
        if len(margins) == 1:
            bounds = link(scores + (sides * margins)[..., None] * unit)[..., 0]
        else:
            with np.errstate(all="ignore"):
                points = np.vstack([scores[None], scores + _NUDGE * unit])
                logs = np.log(-np.log1p(-link(points)[..., 0]))
                margin = np.linalg.norm((logs[1:] - logs[0]) / _NUDGE * margins, axis=0)
                bounds = -np.expm1(-np.exp(logs[0] + sides * margin))
        # A stratum without events has a risk of 0, and nothing to say how sure that is.
        return np.where(bounds[1] > 0, bounds, np.nan).T if isinstance(link, SurvivalLink) else bounds.T
