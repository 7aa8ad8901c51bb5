"""When the event comes: what draws a survival curve through any model's risk at its horizon."""

from dataclasses import dataclass

import numpy as np
import scipy

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.models.incidence import hazard_ratios
from plurisk.core.models.pipeline import Pipeline, predict_together
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.values import Floats, Ints

_TINY = 1e-300


@dataclass(frozen=True)
class Hazard:
    """Of one cause. Its log ratio in a period is the mean of an additive model's and of boosted trees'.

    Period k has the model `additive[window[k]]`. The `trees` read the encoder's inputs and then the period.
    `baseline` has the hazard of each step of time.
    """

    additive: tuple[Pipeline, ...]
    window: Ints
    encoder: Encoder
    trees: Trees
    baseline: Floats

    def scores(self, matrix: Floats) -> Floats:
        """(rows, periods)."""
        inputs = np.pad(self.encoder.encode(matrix), ((0, 0), (0, 1)))
        scores = predict_together(self.additive, matrix)[self.window, :, 0].T
        for period in range(len(self.window)):
            inputs[:, -1] = period
            scores[:, period] += self.trees.scores(inputs)[:, 0]
        return scores / 2


@dataclass(frozen=True)
class Timing:
    """Hazards whose ratios change from period to period: the event's, and then that of all that compete.

    Step i of time ends at `times[i]`, and lies in `period[i]`. It reads the matrix's columns `features`.
    Each of the `refits` was fitted without one of so many `folds`. It is `partial` if it leaves out the
    features that something is expected of, which then act through the risk at the horizon alone.
    """

    horizon: float
    times: Floats
    period: Ints
    features: Ints
    hazards: tuple[Hazard, ...]
    refits: tuple["Timing", ...] = ()
    folds: int = 0
    partial: bool = False

    @property
    def end(self) -> float:
        return float(self.times[-1])

    def incidence(self, matrix: Floats, times: Floats) -> Floats:
        """Of the event and of those that compete, (rows, 2, times + 1): at the `times`, then the horizon."""
        own, steps = matrix[:, self.features], np.zeros((len(matrix), 2, len(self.times)))
        for k, hazard in enumerate(self.hazards):
            steps[:, k] = hazard_ratios(hazard.scores(own))[:, self.period] * hazard.baseline
        total = steps.sum(axis=1, keepdims=True)
        steps *= np.exp(total - total.cumsum(axis=2)) * -np.expm1(-total) / np.maximum(total, _TINY)
        reached = np.pad(steps.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
        # A time of 0 may hold events, and then stands twice.
        knots, at = np.append(0, self.times), np.append(times, self.horizon).clip(max=self.end)
        step = np.searchsorted(knots, at, side="right").clip(max=len(self.times))
        left = (knots[step] - at) / np.maximum(knots[step] - knots[step - 1], _TINY)
        return reached[..., step] - left * (reached[..., step] - reached[..., step - 1])

    def anchored(self, incidence: Floats, risks: Floats) -> Floats:
        """Either way, a higher risk at the horizon is a higher one at every time."""
        return (_proportional if self.partial else anchored)(incidence, risks)

    def reach(self, gaps: Floats) -> Floats:
        """Half a 95% interval, by the jackknife, from how far each refit is from this fit: (refits, ...)."""
        variance = (self.folds - 1) * np.square(gaps).mean(axis=0)
        return scipy.special.stdtrit(len(gaps), 0.975) * np.sqrt(variance)


def anchored(incidence: Floats, risks: Floats) -> Floats:
    """The risk and the event-free survival (rows, 2, times), with these `risks` (rows,) at the horizon.

    Those who have the event by the horizon, and those who don't, each keep the course that the `incidence`
    gives them. Only their shares change.
    """
    event, competing = incidence[:, 0, :-1], incidence[:, 1, :-1]
    own, wanted = incidence[:, 0, -1:], risks[:, None]
    rest = (1 - wanted) / np.maximum(1 - own, 1e-12)
    risk = wanted * (event / np.maximum(own, _TINY)).clip(max=1) + rest * (event - own).clip(0)
    return np.stack([risk, 1 - risk - rest * competing], axis=1).clip(0, 1)


def _proportional(incidence: Floats, risks: Floats) -> Floats:
    """The same by one hazard ratio, which carries what the `incidence` doesn't know of to all times."""
    hazards = -np.log1p(-incidence[:, 0].clip(_TINY, 1 - 1e-12))
    wanted = -np.log1p(-risks.clip(max=1 - 1e-12))
    free = np.exp(-wanted[:, None] * (hazards[:, :-1] / hazards[:, -1:]))
    spared = 1 - incidence[:, 1, :-1] * np.exp(hazards[:, :-1])
    return np.stack([1 - free, free * spared], axis=1).clip(0, 1)
