"""What an unpenalised regression makes of inputs in which nothing is missing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.encoding.projection import Projection
from plurisk.core.families.inference import FitStatistics, ProportionalHazards
from plurisk.core.families.regression.estimates import FittedParameters
from plurisk.core.models.links import Link
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.models.score_uncertainty import ScoreUncertainty
from plurisk.core.values import Floats, Notice


class ScoreSpread(NamedTuple):
    """A score as the weights `centre` of (1, inputs), with any log baseline hazard, and their covariance."""

    centre: Floats
    covariance: Floats


@dataclass(frozen=True)
class Summary:
    """`equation` holds the parameters of all classes, and `spreads` gives each predicting score."""

    equation: FittedParameters
    spreads: Callable[[], list[ScoreSpread]]
    robust: bool
    statistics: FitStatistics
    proportional_hazards: ProportionalHazards | None = None

    def uncertainty(self, encoder: Encoder) -> ScoreUncertainty | None:
        """For the exported pipeline, in which a linear reduction is part of the weights."""
        covariances = np.array([spread.covariance for spread in self.spreads()])
        if not len(covariances) or not np.isfinite(covariances).all():
            return None
        variances, axes = np.linalg.eigh(covariances)
        roots = axes * np.sqrt(variances.clip(0))[:, None]
        if isinstance(reduction := encoder.reduction, Projection):
            first = roots[:, :1] + reduction.offset[None] @ roots[:, 1:]
            roots = np.concatenate([first, reduction.axes @ roots[:, 1:]], axis=1)
        return ScoreUncertainty(
            roots, float(scipy.special.stdtrit(self.equation.usual_degrees_of_freedom, 0.975))
        )


@dataclass(frozen=True)
class Solution:
    predictor: Linear
    link: Link
    warnings: list[Notice]
    summarise: Callable[[], Summary]
