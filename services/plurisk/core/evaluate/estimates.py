"""A model's metrics, as fit the outcome, with intervals from resampling patients."""

from collections.abc import Mapping

import numpy as np

from plurisk.core.cohort.classes import limiting_count
from plurisk.core.metrics.calibration import calibration_statistics
from plurisk.core.metrics.discrimination import concordance
from plurisk.core.metrics.resampling import (
    Samples,
    Statistic,
    bootstrap,
    positive_estimate,
    ratio,
    share_estimate,
    symmetric_estimate,
)
from plurisk.core.metrics.scoring import METRICS, scorer
from plurisk.core.metrics.target import Target
from plurisk.core.values import Estimate, Floats, Ints

_RANKINGS = ("roc_auc", "concordance", "concordance_at_horizon")
_POSITIVE = ("brier", "log_loss", "rmse", "mae", "observed_expected")


def estimate_metrics(target: Target, predictions: Floats, patients: Ints, seed: int) -> dict[str, Estimate]:
    """`predictions` are (rows, C), and rows that share a number in `patients` are resampled together."""
    draws = bootstrap(metric_statistics(target, predictions), target, patients, seed)
    return metric_estimates(draws, target, patients)


def metric_statistics(target: Target, predictions: Floats) -> dict[str, Statistic]:
    predictions = np.asarray(predictions, dtype=np.float64)
    statistics: dict[str, Statistic] = {m: scorer(m, target, predictions) for m in METRICS[target.kind]}
    if target.kind != "continuous":
        statistics["scaled_brier"] = _scaled_brier(target, statistics["brier"])
    if target.kind == "multiclass":
        return statistics
    predicted = np.ascontiguousarray(predictions[:, 0])
    if target.follow_up is not None:
        statistics["concordance_at_horizon"] = concordance(target.follow_up, predicted, to_horizon=True)
    if target.kind == "continuous":
        error, centred = np.abs(target.y - predicted), target.y - target.y[0]

        def r_squared(samples: Samples) -> Floats:
            return 1 - ratio(samples.mean(error**2), samples.mean(centred**2) - samples.mean(centred) ** 2)

        statistics |= {"mae": lambda samples: samples.mean(error), "r_squared": r_squared}
    return statistics | calibration_statistics(target, predicted)


def _scaled_brier(target: Target, brier: Statistic) -> Statistic:
    """The share of the average risk's Brier score that the model removes."""
    observed = _indicators(target)

    def scaled(samples: Samples) -> Floats:
        average = samples.mean(observed)
        return 1 - ratio(brier(samples), (average * (1 - average)).sum(axis=0))

    return scaled


def average_prediction(target: Target) -> Floats:
    """The same for every patient, (C,): the observed risk, the mean, or the classes' shares."""
    return Samples.whole(target).mean(_indicators(target))[:, 0]


def _indicators(target: Target) -> Floats:
    """(C, rows)."""
    return (
        1.0 * (target.y == np.arange(target.outputs)[:, None])
        if target.kind == "multiclass"
        else target.y[None]
    )


def metric_estimates(draws: Mapping[str, Floats], target: Target, patients: Ints) -> dict[str, Estimate]:
    everyone, fewest = len(np.unique(patients)), limiting_count(target, patients)

    def estimate(name: str) -> Estimate:
        size = fewest if name in _RANKINGS else everyone
        if size == 1:  # resampling can't show how one patient differs from others
            return Estimate.of(draws[name][0])
        if name in (*_RANKINGS, "accuracy"):
            return share_estimate(draws[name], size)
        return (positive_estimate if name in _POSITIVE else symmetric_estimate)(draws[name])

    return {name: estimate(name) for name in draws}
