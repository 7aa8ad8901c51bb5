"""One model's metrics, calibration and net benefit, from its predictions and the outcomes alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from plurisk.core.cohort.outcome.event_codes import limiting_count
from plurisk.core.evaluate.results import Appraisal, AverageModel, Calibration, CalibrationPoint, Counted
from plurisk.core.evaluate.smooth_calibration import Smoother, spread
from plurisk.core.metrics.calibration import calibration_statistics
from plurisk.core.metrics.decisions import (
    DECISION_CURVE,
    at_thresholds,
    decision_curve,
    flagged_shares,
    roc_curve,
)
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
from plurisk.core.metrics.scoring import metrics_of, scorer
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import count_distinct, effective_size, population
from plurisk.core.values import Bools, Estimate, Floats, Ints

_RANKINGS = ("roc_auc", "concordance", "concordance_at_horizon")
_POSITIVE = ("brier", "log_loss", "rmse", "mae", "deviance", "observed_expected")
_SHARES_REMOVED = ("scaled_brier", "scaled_deviance", "r_squared")
DEFAULT_THRESHOLDS = (0.05, 0.1, 0.2, 0.5)
_OF_CALIBRATION = ("calibration_slope", "calibration_intercept", "observed_expected")
_MOST_BINS = 10
_ROWS_PER_BIN = 20


def metric_statistics(target: Target, predictions: Floats) -> dict[str, Statistic]:
    predictions = np.asarray(predictions, dtype=np.float64)
    statistics: dict[str, Statistic] = {m: scorer(m, target, predictions) for m in metrics_of(target)}
    if target.kind != "continuous":
        statistics["scaled_brier"] = _scaled_brier(target, statistics["brier"])
    if target.kind == "multiclass":
        return statistics
    if target.skewed:
        statistics["scaled_deviance"] = _scaled_deviance(target, statistics["deviance"])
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


def _scaled_deviance(target: Target, deviance: Statistic) -> Statistic:
    """The share of the mean's deviance that the model removes."""
    terms = np.array([target.y, np.sqrt(target.y)])

    def scaled(samples: Samples) -> Floats:
        mean, mean_root = samples.mean(terms)
        return 1 - ratio(deviance(samples), 8 * (np.sqrt(mean) - mean_root))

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
    everyone, fewest = count_distinct(patients), limiting_count(target, patients)

    def estimate(name: str) -> Estimate:
        size = fewest if name in _RANKINGS else everyone
        if size == 1:  # resampling can't show how one patient differs from others
            return Estimate.of(draws[name][0])
        if name == "accuracy" and target.is_weighted:
            return _widened(share_estimate(draws[name], size), 3 / target.worth(size))
        if name in (*_RANKINGS, "accuracy"):
            return share_estimate(draws[name], size)
        if name in _SHARES_REMOVED:
            left = positive_estimate(1 - draws[name])
            return Estimate.of(draws[name][0], 1 - (left.high or np.nan), 1 - (left.low or np.nan))
        return (positive_estimate if name in _POSITIVE else symmetric_estimate)(draws[name])

    return {name: estimate(name) for name in draws}


def _widened(share: Estimate, unseen: Floats) -> Estimate:
    """Resampling can't show the rows with a high risk that a sample just missed: heavy ones, or light."""
    if share.value is None or share.low is None or share.high is None:
        return share
    low, high = min(share.low, share.value - unseen.max()), max(share.high, share.value + unseen.min())
    return Estimate.of(share.value, max(low, 0), min(high, 1))


def rarest_class(target: Target) -> int:
    """The position of the rarest class that has any rows, or 0 unless the outcome is multiclass."""
    if target.kind != "multiclass":
        return 0
    sizes = np.bincount(target.strata)
    return int(np.where(sizes > 0, sizes, np.inf).argmin())


def single_outcome(target: Target, predictions: Floats, output: int) -> tuple[Target, Floats]:
    """One column of the predictions with its own outcome: for a class, that class against the rest."""
    if target.kind == "multiclass":
        target = replace(target, kind="binary", y=1.0 * (target.y == output), classes=())
    return target, np.ascontiguousarray(predictions[:, output], dtype=np.float64)


def count(single: Target, patients: Ints) -> Counted:
    events = None if single.kind == "continuous" else int(single.y.sum())
    return Counted(rows=len(single), patients=count_distinct(patients), events=events)


def risk_thresholds(target: Target, thresholds: Sequence[float] | None) -> list[float]:
    """The thresholds in order, and none where predictions aren't risks."""
    if target.kind == "continuous":
        return []
    return sorted(set(DEFAULT_THRESHOLDS if thresholds is None else thresholds))


def appraise(
    target: Target,
    predictions: Floats,
    patients: Ints,
    thresholds: Sequence[float] | None,
    seed: int,
    output: int | None = None,
) -> Appraisal:
    """`output` is the class to calibrate and to act on, by default the rarest."""
    target, output = target.by_risk(predictions), rarest_class(target) if output is None else output
    single, predicted = single_outcome(target, predictions, output)
    counted, asked = count(single, patients), risk_thresholds(target, thresholds)
    is_risk, curve = target.kind != "continuous", sorted({*DECISION_CURVE, *asked})
    bins = _bins(predicted, target.sampling_weights)
    metrics = metric_statistics(target, predictions)
    smoother = Smoother.fit(single, predicted, patients)
    statistics = metrics | {"bins": observed_by_bin(single, bins), "smooth": smoother.shift}
    if target.kind == "multiclass":
        statistics |= calibration_statistics(single, predicted)
    if is_risk:
        statistics["flagged"] = flagged_shares(single, predicted, curve)

    draws = bootstrap(statistics, target, patients, seed)
    observed, flagged = draws.pop("bins"), draws.pop("flagged", np.empty(0))
    smooth = smoother.points(draws.pop("smooth"))
    estimates = metric_estimates(draws, target, patients)
    points = [
        CalibrationPoint(
            predicted=np.average(predicted[bins == k], weights=target.counts[bins == k]),
            observed=observed_estimate(in_bin, single, patients, bins == k),
            rows=(bins == k).sum(),
        )
        for k, in_bin in enumerate(observed)
    ]
    chosen = [0, *(1 + curve.index(threshold) for threshold in asked)]
    effective = single.worth(min(counted.patients, effective_size(target.censoring_weights)))
    is_risk &= bool(target.weights.any())
    return Appraisal(
        **dict(counted),
        class_=target.classes[output] if target.kind == "multiclass" else None,
        metrics={name: estimates[name] for name in metrics},
        baseline=_baseline(target, output),
        calibration=Calibration(
            slope=estimates["calibration_slope"],
            intercept=estimates["calibration_intercept"],
            observed_expected=estimates.get("observed_expected"),
            curve=points,
            smooth=smooth,
            spread=spread(predicted, target.sampling_weights),
        ),
        net_benefit=decision_curve(flagged, curve, effective) if is_risk else [],
        thresholds=at_thresholds(flagged[:, chosen], asked, single.worth(counted.patients))
        if is_risk
        else [],
        roc_curve=roc_curve(single, predicted) if is_risk else [],
    )


def _baseline(target: Target, output: int) -> AverageModel | None:
    average, whole = average_prediction(target), Samples.whole(target)
    if not np.isfinite(average).all():
        return None
    statistics = metric_statistics(target, np.tile(average, (len(target), 1)))
    scores = {name: statistics[name](whole)[0] for name in statistics if name not in _OF_CALIBRATION}
    defined = {
        name: score if abs(score) > 1e-12 else 0 for name, score in scores.items() if np.isfinite(score)
    }
    return AverageModel(prediction=average[output], metrics=defined)


def _bins(predicted: Floats, weights: Floats | None) -> Ints:
    """Groups of about equal size, by prediction. Equal predictions share a group."""
    wanted = int(np.clip(len(predicted) // _ROWS_PER_BIN, 2, _MOST_BINS))
    edges = np.quantile(population(predicted, weights), np.arange(1, wanted) / wanted, method="lower")
    return np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]


def observed_estimate(draws: Floats, single: Target, patients: Ints, rows: Bools) -> Estimate:
    """The risk or the mean in these `rows`, from its draws."""
    if single.kind == "continuous":
        return symmetric_estimate(draws)
    known = count_distinct(patients[rows & (single.weights > 0)])
    return share_estimate(draws, single.worth(known, rows)[int(draws[0] > 0.5)])


def observed_by_bin(single: Target, bins: Ints) -> Statistic:
    from plurisk.core.metrics.kernels import group_sums

    size, ones = int(bins.max()) + 1, np.ones(len(bins))

    def observed(samples: Samples) -> Floats:
        total, weight = (group_sums(bins, size, values, samples.weights) for values in (single.y, ones))
        return ratio(total, weight)

    return observed
