"""A smooth calibration curve with its band, and the spread of the predictions beneath it.

The curve regresses the outcome on a restricted cubic spline of the prediction: for a risk, logistic on its
logit, with the rows' weights. In a bootstrap sample it takes one Newton step from the cohort's fit, as
the calibration slope does, so the band costs one matrix product.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plurisk.core.cohort.outcome.event_codes import limiting_count
from plurisk.core.encoding.bases import Spline
from plurisk.core.evaluate.results import SmoothPoint, SpreadBar
from plurisk.core.metrics.resampling import Z_95, Samples
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import apportioned, quantile
from plurisk.core.values import Estimate, Floats, Ints

_POINTS = 40
_BARS = 40
_SHOWN = (0.01, 0.99)
_SMALLEST_RISK = 1e-6
# The knots' quantiles, by the least number of patients with the rarer outcome that can carry them.
_KNOTS = {400: (0.05, 0.275, 0.5, 0.725, 0.95), 100: (0.05, 0.35, 0.65, 0.95), 20: (0.1, 0.5, 0.9)}
_DISTINCT_FOR_A_KNOT = 3


@dataclass(frozen=True)
class Smoother:
    """`terms` are the spline's at the predictions `grid`, and `influence` is (terms, rows)."""

    is_risk: bool
    grid: Floats
    terms: Floats
    coefficients: Floats
    influence: Floats
    least_covariance: Floats

    @classmethod
    def fit(cls, single: Target, predicted: Floats, patients: Ints) -> Self:
        """A curve that can't be fitted loses knots. With too few patients or values, it has no points."""
        is_risk, count = single.kind != "continuous", limiting_count(single, patients)
        low, high = quantile(predicted, _SHOWN, single.sampling_weights)
        grid = np.linspace(low, high, _POINTS)
        x, at = (_logit(values) if is_risk else values for values in (predicted, grid))
        distinct = len(np.unique(x[single.weights > 0]))
        for least, quantiles in _KNOTS.items():
            if count < least or distinct < _DISTINCT_FOR_A_KNOT * len(quantiles):
                continue
            knots = quantile(x, quantiles, single.sampling_weights)
            if np.diff(knots).min() <= 1e-6 * max(np.ptp(knots), 1e-3 * np.abs(knots).max()):
                continue
            design, terms = (_terms(values, knots) for values in (x, at))
            if fitted := _regress(single, design):
                return cls(is_risk, grid, terms, *fitted)
        none = np.empty((0, 0))
        return cls(is_risk, np.empty(0), none, np.empty(0), np.empty((0, len(single))), none)

    def shift(self, samples: Samples) -> Floats:
        """The statistic to bootstrap: how far the coefficients move in each sample."""
        return samples.mean(self.influence)

    def points(self, shifts: Floats) -> list[SmoothPoint]:
        moves = (self.terms @ shifts)[:, 1:]
        moves = moves[:, np.isfinite(moves).all(axis=0)]
        # Where a stretch has no event, every sample agrees with the cohort. The model's variance doesn't.
        variance = np.einsum("ij,jk,ik->i", self.terms, self.least_covariance, self.terms)
        known = 2 * moves.shape[1] >= shifts.shape[1]
        reach = Z_95 * np.sqrt(np.maximum(moves.var(axis=1, ddof=1), variance)) if known else np.nan
        middle = self.terms @ self.coefficients
        band = np.column_stack([middle, middle - reach, middle + reach])
        return [
            SmoothPoint(predicted=predicted, observed=Estimate.of(*observed))
            for predicted, observed in zip(self.grid, _risk(band) if self.is_risk else band, strict=True)
        ]


def spread(predicted: Floats, weights: Floats | None = None) -> list[SpreadBar]:
    """Bars of equal width, from the lowest prediction to the highest, which share the rows by weight."""
    low, high = predicted.min(), predicted.max()
    if high - low <= 1e-9 * max(abs(low), abs(high)):
        return [SpreadBar(low=low, high=high, rows=len(predicted))]
    amounts, edges = np.histogram(predicted, _BARS, weights=weights)
    rows = apportioned(amounts, len(predicted))
    return [SpreadBar(low=edges[k], high=edges[k + 1], rows=rows[k]) for k in range(_BARS)]


def _logit(risk: Floats) -> Floats:
    risk = np.clip(risk, _SMALLEST_RISK, 1 - _SMALLEST_RISK)
    return np.log(risk / (1 - risk))


def _risk(logit: Floats) -> Floats:
    return (1 + np.tanh(logit / 2)) / 2


def _terms(values: Floats, knots: Floats) -> Floats:
    values, knots = ((one - knots.mean()) / np.ptp(knots) for one in (values, knots))
    return np.column_stack([np.ones(len(values)), Spline("", 0, None, tuple(knots)).expand(values)])


def _regress(single: Target, design: Floats) -> tuple[Floats, Floats, Floats] | None:
    """The coefficients, each row's influence on them, and the covariance that the model itself implies."""
    y, weights = single.y, single.weights / single.weights.sum()
    if single.kind == "continuous":
        inverse = np.linalg.pinv((design.T * weights) @ design, hermitian=True)
        coefficients = inverse @ (design.T @ (weights * y))
        # A row at either end pulls the curve to itself, so its residual is that of a fit without it.
        leverage = np.einsum("ij,ij->i", design @ inverse, design) * weights
        residuals = (y - design @ coefficients) / np.maximum(1 - leverage, 0.05)
        return coefficients, inverse @ design.T * residuals, 0 * inverse

    def loss(coefficients: Floats) -> float:
        return weights @ np.logaddexp(0, (1 - 2 * y) * (design @ coefficients))

    coefficients = np.zeros(design.shape[1])
    coefficients[0] = _logit(weights @ y)
    current = loss(coefficients)
    for _ in range(30):
        fitted = _risk(design @ coefficients)
        information = (design.T * (weights * fitted * (1 - fitted))) @ design
        if not np.linalg.cond(information) < 1e12:
            break
        inverse = np.linalg.inv(information)
        step = inverse @ (design.T @ (weights * (y - fitted)))
        if np.abs(step).max() < 1e-8 * (1 + np.abs(coefficients).max()):
            return coefficients, inverse @ design.T * (y - fitted), inverse / single.counts.sum()
        while (after := loss(coefficients + step)) > current + 1e-12:
            step /= 2
        coefficients, current = coefficients + step, after
    return None
