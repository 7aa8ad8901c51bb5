"""One model's metrics, calibration and net benefit, from its predictions and the outcomes alone."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.evaluate.estimates import average_prediction, metric_estimates, metric_statistics
from plurisk.core.evaluate.results import Appraisal, Baseline, Calibration, CalibrationPoint, Counted
from plurisk.core.evaluate.smooth_calibration import Smoother, spread
from plurisk.core.metrics.calibration import calibration_statistics
from plurisk.core.metrics.decisions import (
    DECISION_CURVE,
    at_thresholds,
    decision_curve,
    flagged_shares,
    roc_curve,
)
from plurisk.core.metrics.resampling import (
    Samples,
    Statistic,
    bootstrap,
    ratio,
    share_estimate,
    symmetric_estimate,
)
from plurisk.core.metrics.target import Target
from plurisk.core.values import Bools, Estimate, Floats, Ints

DEFAULT_THRESHOLDS = (0.05, 0.1, 0.2, 0.5)

_OF_CALIBRATION = ("calibration_slope", "calibration_intercept", "observed_expected")
_MOST_BINS = 10
_ROWS_PER_BIN = 20


def rarest_class(target: Target) -> int:
    """The position of the rarest class that has any rows, or 0 unless the outcome is multiclass."""
    if target.kind != "multiclass":
        return 0
    sizes = np.bincount(target.strata)
    return int(np.where(sizes > 0, sizes, np.inf).argmin())


def single_outcome(target: Target, predictions: Floats, output: int) -> tuple[Target, Floats]:
    """One column of the predictions with its own outcome: for a class, that class against the rest."""
    if target.kind == "multiclass":
        target = Target("binary", 1.0 * (target.y == output))
    return target, np.ascontiguousarray(predictions[:, output], dtype=np.float64)


def count(single: Target, patients: Ints) -> Counted:
    events = None if single.kind == "continuous" else int(single.y.sum())
    return Counted(rows=len(single), patients=len(np.unique(patients)), events=events)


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
    output = rarest_class(target) if output is None else output
    single, predicted = single_outcome(target, predictions, output)
    counted, asked = count(single, patients), risk_thresholds(target, thresholds)
    is_risk, curve = target.kind != "continuous", sorted({*DECISION_CURVE, *asked})
    bins = _bins(predicted)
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
            predicted=predicted[bins == k].mean(),
            observed=observed_estimate(in_bin, single, patients, bins == k),
            rows=(bins == k).sum(),
        )
        for k, in_bin in enumerate(observed)
    ]
    chosen = [0, *(1 + curve.index(threshold) for threshold in asked)]
    effective = min(counted.patients, target.weights.sum() ** 2 / max(target.weights @ target.weights, 1))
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
            spread=spread(predicted),
        ),
        net_benefit=decision_curve(flagged, curve, effective) if is_risk else [],
        thresholds=at_thresholds(flagged[:, chosen], asked, counted.patients) if is_risk else [],
        roc_curve=roc_curve(single, predicted) if is_risk else [],
    )


def _baseline(target: Target, output: int) -> Baseline | None:
    average, whole = average_prediction(target), Samples.whole(target)
    if not np.isfinite(average).all():
        return None
    statistics = metric_statistics(target, np.tile(average, (len(target), 1)))
    scores = {name: statistics[name](whole)[0] for name in statistics if name not in _OF_CALIBRATION}
    defined = {
        name: score if abs(score) > 1e-12 else 0 for name, score in scores.items() if np.isfinite(score)
    }
    return Baseline(prediction=average[output], metrics=defined)


def _bins(predicted: Floats) -> Ints:
    """Groups of about equal size, by prediction. Equal predictions share a group."""
    wanted = int(np.clip(len(predicted) // _ROWS_PER_BIN, 2, _MOST_BINS))
    edges = np.quantile(predicted, np.arange(1, wanted) / wanted, method="lower")
    return np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]


def observed_estimate(draws: Floats, single: Target, patients: Ints, rows: Bools) -> Estimate:
    """The risk or the mean in these `rows`, from its draws."""
    if single.kind == "continuous":
        return symmetric_estimate(draws)
    return share_estimate(draws, len(np.unique(patients[rows & (single.weights > 0)])))


def observed_by_bin(single: Target, bins: Ints) -> Statistic:
    from plurisk.core.metrics.kernels import group_sums

    size, ones = int(bins.max()) + 1, np.ones(len(bins))

    def observed(samples: Samples) -> Floats:
        total, weight = (group_sums(bins, size, values, samples.weights) for values in (single.y, ones))
        return ratio(total, weight)

    return observed
