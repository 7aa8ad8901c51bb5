"""A random-effects meta-analysis, as R's `metafor::rma(method = "REML", test = "knha")`."""

from dataclasses import dataclass

import numpy as np

from plurisk.core.values import Floats


@dataclass(frozen=True)
class Pooling:
    """95% intervals: `confidence` for the mean, and `prediction` for the true value at one more site."""

    mean: float
    confidence: tuple[float, float]
    prediction: tuple[float, float]
    tau_squared: float
    i_squared: float


def pool(estimates: Floats, errors: Floats) -> Pooling:
    """Of two or more estimates with positive standard errors. The interval is Knapp and Hartung's."""
    from scipy.special import stdtrit

    variances, freedom = errors**2, len(estimates) - 1
    tau_squared = _between_variance(estimates, variances)
    weights = 1 / (variances + tau_squared)
    mean = float(np.average(estimates, weights=weights))
    variance = np.average((estimates - mean) ** 2, weights=weights) / freedom
    near, far = (stdtrit(freedom, 0.975) * np.sqrt([variance, variance + tau_squared])).tolist()
    precision = 1 / variances
    typical = freedom * precision.sum() / (precision.sum() ** 2 - precision @ precision)
    share = float(tau_squared / (tau_squared + typical))
    return Pooling(mean, (mean - near, mean + near), (mean - far, mean + far), tau_squared, share)


def _between_variance(estimates: Floats, variances: Floats) -> float:
    """By restricted maximum likelihood, which may have several peaks, so a grid finds the highest."""
    from scipy.optimize import brentq

    def parts(tau_squared: float) -> tuple[Floats, Floats]:
        weights = 1 / (variances + tau_squared)
        return weights, estimates - np.average(estimates, weights=weights)

    def deviance(tau_squared: float) -> float:
        weights, residuals = parts(tau_squared)
        return float(weights @ residuals**2 - np.log(weights).sum() + np.log(weights.sum()))

    def score(tau_squared: float) -> float:
        weights, residuals = parts(tau_squared)
        return float(weights**2 @ residuals**2 - weights.sum() + weights @ weights / weights.sum())

    most = 4 * (np.ptp(estimates) ** 2 + variances.max())
    grid = [0.0, *np.geomspace(variances.min() / 100, most, 60).tolist()]
    scores = [score(point) for point in grid]
    peaks = [
        brentq(score, grid[k], grid[k + 1], xtol=1e-12 * variances.min())
        for k in range(len(grid) - 1)
        if scores[k] > 0 >= scores[k + 1]
    ]
    return float(min([0.0, *peaks], key=deviance))
