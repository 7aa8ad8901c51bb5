"""How uncertain a hazard model's score is, once its baseline at the horizon is counted in."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plurisk.core.families.regression.hazards.risk_sets import RiskSets
from plurisk.core.families.regression.likelihood import Maximum, sandwich, sandwich_shortfall
from plurisk.core.families.regression.solution import ScoreSpread
from plurisk.core.matrix import Cohort
from plurisk.core.models.incidence import SurvivalLink, hazard_ratios
from plurisk.core.values import Floats, Ints


@dataclass(frozen=True)
class BaselineError:
    """The log of a weighted sum of one stratum's hazard jumps.

    It has the `variance` it would have if the coefficients were known, to which `rows` add their `influence`.
    It falls by `means` for each unit of the coefficients.
    """

    level: float
    variance: float
    means: Floats
    rows: Ints
    influence: Floats

    @classmethod
    def of(cls, sets: RiskSets, inputs: Floats, scores: Floats, weights: Floats) -> Self:
        """`weights` say how much each event's jump counts."""
        ratios = sets.weights * hazard_ratios(scores[sets.order])
        totals = sets.totals(ratios)
        jumps = weights * sets.mass / totals
        if (total := jumps.sum()) <= 0:
            return cls(0, 0, np.zeros(inputs.shape[1]), np.arange(0), np.zeros(0))
        shares = jumps / total
        expected = ratios * sets.spread(shares / totals)
        observed = sets.weights * np.bincount(sets.events, shares / sets.mass, len(ratios))
        means = np.bincount(sets.order, expected, len(inputs)) @ inputs
        return cls(np.log(total), shares @ shares, means, sets.order, observed - expected)


@dataclass(frozen=True)
class Robust:
    """The rows' score `residuals`, and the coefficients' sandwich `covariance`, with its `shortfall`."""

    residuals: Floats
    patients: Ints
    covariance: Floats
    shortfall: Floats

    @classmethod
    def of(cls, best: Maximum, residuals: Floats, inputs: Floats, cohort: Cohort) -> Self:
        plain = sandwich(best.covariance, residuals, cohort.patients)
        shortfall = sandwich_shortfall(plain, best.covariance, inputs, cohort, best.separated)
        return cls(residuals, cohort.patients, plain + shortfall, shortfall)


def jump_weights(link: SurvivalLink, scores: Floats, times: Floats, own: bool) -> Floats:
    """How far a jump in a cause's hazard at each time moves the risk of a patient with these scores.

    It is level if no causes compete. A jump after the horizon moves nothing.
    """
    risks, survival = link.curve(scores, np.append(times, link.horizon))
    ahead = risks[-1] - risks[:-1]
    return np.where(times <= link.horizon, (survival[:-1] - ahead if own else ahead).clip(1e-12), 0)


def score_spread(
    parameters: Floats,
    covariance: Floats,
    baselines: list[BaselineError],
    indicators: Floats,
    robust: Robust | None,
) -> ScoreSpread:
    """By the delta method, as R's survfit."""
    moves = np.eye(len(parameters) + 1)[:, 1:] - indicators.T @ np.array([one.means for one in baselines])
    centre = np.append(0, parameters) + np.array([one.level for one in baselines]) @ indicators
    if robust is None:
        own = (indicators.T * [one.variance for one in baselines]) @ indicators
        return ScoreSpread(centre, moves @ covariance @ moves.T + own)
    influence = robust.residuals @ (covariance @ moves.T)
    for one, indicator in zip(baselines, indicators, strict=True):
        influence[one.rows] += one.influence[:, None] * indicator
    own = sandwich(np.eye(len(centre)), influence, robust.patients)
    return ScoreSpread(centre, own + moves @ robust.shortfall @ moves.T)
