"""A random-effects meta-analysis, as R's `metafor::rma(method = "REML", test = "knha")`."""

from dataclasses import dataclass

import numpy as np
import scipy

from plurisk.core.values import Floats

_TOLERANCE = 1e-5
_FULL_STEPS, _MOST_STEPS = 100, 1_000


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
    variances, freedom = errors**2, len(estimates) - 1
    tau_squared = _between_variance(estimates, variances)
    weights = 1 / (variances + tau_squared)
    mean = float(np.average(estimates, weights=weights))
    variance = np.average((estimates - mean) ** 2, weights=weights) / freedom
    near, far = (scipy.special.stdtrit(freedom, 0.975) * np.sqrt([variance, variance + tau_squared])).tolist()
    precision = 1 / variances
    typical = freedom * precision.sum() / (precision.sum() ** 2 - precision @ precision)
    share = float(tau_squared / (tau_squared + typical))
    return Pooling(mean, (mean - near, mean + near), (mean - far, mean + far), tau_squared, share)


def _between_variance(estimates: Floats, variances: Floats) -> float:
    """By restricted maximum likelihood: Fisher scoring from Hedges's estimate, to metafor's tolerance."""

    def deviance(tau_squared: float) -> float:
        weights = 1 / (variances + tau_squared)
        residuals = estimates - np.average(estimates, weights=weights)
        return float(weights @ residuals**2 - np.log(weights).sum() + np.log(weights.sum()))

    tau_squared = max(0.0, float(estimates.var(ddof=1) - variances.mean()))
    for turn in range(_MOST_STEPS):
        weights = 1 / (variances + tau_squared)
        projection = np.diag(weights) - np.outer(weights, weights) / weights.sum()
        step = (np.sum((projection @ estimates) ** 2) - np.trace(projection)) / np.sum(projection**2)
        # Steps that haven't settled by now swing about the answer, and shorter ones reach it.
        step *= 1 if turn < _FULL_STEPS else 0.2
        while tau_squared + step < 0:
            step = step / 2 if tau_squared else 0
        tau_squared += float(step)
        if abs(step) < min(_TOLERANCE, variances.min() / 100):
            break
    return min(0.0, tau_squared, key=deviance)
