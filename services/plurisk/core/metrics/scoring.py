"""The metrics that a search may rank by."""

from typing import cast

import numpy as np

from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.amounts import deviances, log_amounts
from plurisk.core.metrics.discrimination import concordance, roc_auc
from plurisk.core.metrics.resampling import Samples, Statistic, ratio
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.values import Floats, Metric, OutcomeKind

METRICS: dict[OutcomeKind, tuple[Metric, ...]] = {
    "binary": ("roc_auc", "brier", "log_loss", "accuracy"),
    "time_to_event": ("roc_auc", "concordance", "brier", "log_loss"),
    "multiclass": ("roc_auc", "brier", "log_loss", "accuracy"),
    "continuous": ("rmse",),
}


def metrics_of(target: Target) -> tuple[Metric, ...]:
    """The first is the default."""
    return ("deviance", "concordance", "rmse") if target.skewed else METRICS[target.kind]


def proper_loss(target: Target, metric: Metric | None = None) -> Metric:
    """A loss that only the true risks or means minimise: the `metric`, if it is one."""
    proper = [one for one in ("log_loss", "brier", "deviance", "rmse") if one in metrics_of(target)]
    return metric if metric and metric in proper else cast(Metric, proper[0])


def check_metric(metric: Metric, target: Target) -> None:
    if metric not in metrics_of(target):
        raise InputError(
            f"The metric '{metric}' doesn't fit a {target.kind} outcome. These do: "
            f"{quoted(metrics_of(target))}.",
            "/metric",
        )


def higher_is_better(metric: Metric) -> bool:
    return metric in ("roc_auc", "concordance", "accuracy")


def score(metric: Metric, target: Target, predictions: Floats) -> float:
    """The metric's own value for predictions (rows, C), or NaN where these rows don't define it."""
    return float(scorer(metric, target, predictions)(Samples.whole(target))[0])


def scorer(metric: Metric, target: Target, predictions: Floats) -> Statistic:
    """The metric as a statistic, with whatever doesn't depend on the sample already worked out."""
    predictions = np.asarray(predictions, dtype=np.float64)
    if metric == "roc_auc":
        if target.kind == "multiclass":
            return _mean_over_classes(target, predictions)
        return roc_auc(target.y == 1, predictions[:, 0])
    if metric == "concordance" and target.kind == "continuous":
        return concordance(FollowUp(target.y, np.ones(len(target), np.int64), np.inf), -predictions[:, 0])
    if metric == "concordance":
        assert target.follow_up is not None
        return concordance(target.follow_up, predictions[:, 0])
    terms = row_terms(metric, target, predictions)
    if metric == "rmse":
        return lambda samples: np.sqrt(samples.mean(terms))
    return lambda samples: samples.mean(terms)


def mean_where_defined(values: Floats) -> Floats:
    """The mean over the first axis of the values that aren't NaN."""
    return ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))


def _mean_over_classes(target: Target, predictions: Floats) -> Statistic:
    areas = [roc_auc(target.y == k, predictions[:, k]) for k in range(target.outputs)]
    return lambda samples: mean_where_defined(np.array([area(samples) for area in areas]))


def row_terms(metric: Metric, target: Target, predictions: Floats) -> Floats:
    multiclass = target.kind == "multiclass"
    observed = target.y[:, None] == np.arange(target.outputs) if multiclass else target.y[:, None]
    if metric in ("brier", "rmse"):
        return ((predictions - observed) ** 2).sum(axis=1)
    if metric == "deviance":
        return deviances(target.y, log_amounts(target.y, predictions[:, 0]))
    risk = predictions[:, 0]
    if metric == "accuracy":
        return 1.0 * ((predictions.argmax(axis=1) if multiclass else risk >= 0.5) == target.y)
    given_to_outcome = predictions[observed == 1] if multiclass else np.where(target.y == 1, risk, 1 - risk)
    return log_losses(given_to_outcome)


def log_losses(given_to_outcome: Floats) -> Floats:
    """From the probability that each row's own outcome was given. One certain miss costs 36, not infinity."""
    return -np.log(np.maximum(given_to_outcome, np.finfo(np.float64).eps))


def merit_sign(metric: Metric) -> int:
    return 1 if higher_is_better(metric) else -1
