"""Whether predictions are right in size: the calibration slope, intercept and observed/expected ratio.

The slope and the intercept are fitted to the cohort. In a bootstrap sample each takes one Newton step from
that fit (Hu and Kalbfleisch's estimating function bootstrap), which can't run off in a sample that happens
to be separable, and costs one matrix product.
"""

from typing import NamedTuple

import numpy as np

from plurisk.core.metrics.amounts import deviance_slopes, deviances, log_amounts
from plurisk.core.metrics.resampling import Samples, Statistic, ratio
from plurisk.core.metrics.target import Target
from plurisk.core.values import Floats


class Tolerance(NamedTuple):
    """An estimate is good enough if it lies in `close`, and is known to be if its interval lies in `safe`."""

    close: tuple[float, float]
    safe: tuple[float, float]


SLOPE_TOLERANCE = Tolerance((0.8, 1.25), (0.7, 1.4))
OBSERVED_OVER_EXPECTED_TOLERANCE = Tolerance((0.85, 1 / 0.85), (0.75, 1 / 0.75))

_SMALLEST_RISK = 1e-9
# What 0 stands for among risks that are given in tenths.
_COARSEST = 0.025


def certainties(risks: Floats) -> tuple[float | None, float | None]:
    """What a risk of exactly 0, and one of exactly 1, stand for. None if there is no such risk.

    No one is that sure: it was rounded. In whole percents, 0 is anything below 0.5%, and so about a quarter
    of the smallest risk that is given. Taken at its word, one such patient's event would settle any fit.
    """
    graded = ((risks > 0) & (risks < 1)).any()
    zero, one = (
        float(np.clip(own[own > 0].min() / 4, _SMALLEST_RISK, _COARSEST))
        if graded and (own <= 0).any()
        else None
        for own in (risks, 1 - risks)
    )
    return zero, one and 1 - one


def unrounded(risks: Floats, zero: float | None, one: float | None) -> Floats:
    risks = risks if zero is None else np.where(risks <= 0, zero, risks)
    return risks if one is None else np.where(risks >= 1, one, risks)


def log_odds(risks: Floats, least: float = _SMALLEST_RISK) -> Floats:
    risks = risks.clip(least, 1 - least)
    return np.log(risks / (1 - risks))


def mean_prediction(target: Target, predicted: Floats) -> Statistic:
    """Late entrants were picked for having lasted, so they are weighted as their outcomes are."""
    late = target.follow_up is not None and target.follow_up.enters_late

    def mean(samples: Samples) -> Floats:
        plain = ratio(predicted @ samples.counts, samples.counts.sum(axis=0))
        return np.where(samples.weights.any(axis=0), samples.mean(predicted), plain) if late else plain

    return mean


def calibration_statistics(target: Target, predicted: Floats) -> dict[str, Statistic]:
    """For a risk or a number. The intercept is calibration in the large, with the slope held at 1."""
    expected = mean_prediction(target, predicted)

    def observed_expected(samples: Samples) -> Floats:
        return ratio(samples.mean(target.y), expected(samples))

    if target.kind == "continuous":
        statistics = {
            "calibration_slope": _linear_slope(target.y, predicted),
            "calibration_intercept": lambda samples: samples.mean(target.y - predicted),
        }
        if not target.skewed:
            return statistics
        logs = log_amounts(target.y, predicted)
        design, level = np.array([np.ones(len(logs)), logs - logs.mean()]), np.full(len(logs), logs.mean())
        slope = _last_coefficient(target, design, level) if np.ptp(logs) and target.y.any() else _undefined
        return statistics | {"calibration_slope": slope, "observed_expected": observed_expected}
    logit, ones = log_odds(predicted), np.ones(len(predicted))
    cases, others = (logit[(target.y == y) & (target.weights > 0)] for y in (1, 0))
    both = len(cases) > 0 and len(others) > 0
    overlap = both and cases.min() < others.max() and others.min() < cases.max()
    return {
        "calibration_slope": (
            _last_coefficient(target, np.array([ones, logit - logit.mean()]), 0 * ones)
            if overlap
            else _undefined
        ),
        "calibration_intercept": _last_coefficient(target, ones[None], logit) if both else _undefined,
        "observed_expected": observed_expected,
    }


def _undefined(samples: Samples) -> Floats:
    return np.full(samples.counts.shape[1], np.nan)


def _linear_slope(y: Floats, predicted: Floats) -> Statistic:
    if np.ptp(predicted) == 0:
        return _undefined
    x, y = predicted - predicted.mean(), y - y.mean()
    terms = np.array([x, y, x * y, x * x])

    def slope(samples: Samples) -> Floats:
        mean_x, mean_y, product, square = samples.mean(terms)
        return ratio(product - mean_x * mean_y, square - mean_x**2)

    return slope


def row_deviances(target: Target, scores: Floats) -> Floats:
    """From log odds or, for a skewed number, logarithms."""
    return deviances(target.y, scores) if target.skewed else 2 * np.logaddexp(0, (1 - 2 * target.y) * scores)


def row_slopes(target: Target, scores: Floats) -> tuple[Floats, Floats]:
    """Of half of those: minus the slope, and the curvature."""
    if target.skewed:
        return deviance_slopes(target.y, scores)
    fitted = np.exp(-np.logaddexp(0, -scores))
    return target.y - fitted, fitted * (1 - fitted)


def _last_coefficient(target: Target, design: Floats, offset: Floats) -> Statistic:
    """Of a weighted logistic or log-linear regression of the outcome on `design`, (terms, rows)."""
    weights = target.weights / target.weights.sum()

    def loss(coefficients: Floats) -> float:
        return weights @ row_deviances(target, coefficients @ design + offset) / 2

    coefficients = np.zeros(len(design))
    current = loss(coefficients)
    for _ in range(100):
        pulls, curvatures = row_slopes(target, coefficients @ design + offset)
        information = (design * (weights * curvatures)) @ design.T
        influence = np.linalg.pinv(information, rcond=0, hermitian=True) @ design * pulls
        step = influence @ weights
        if not np.isfinite(step).all():
            break
        if np.abs(step).max() < 1e-8 * (1 + np.abs(coefficients).max()):
            return lambda samples: coefficients[-1] + samples.mean(influence[-1])
        while (after := loss(coefficients + step)) > current + 1e-12 * max(current, 1):
            step /= 2
        coefficients, current = coefficients + step, after
    return _undefined
