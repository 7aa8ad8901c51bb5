"""Whether later periods differ from earlier ones, with 5% false alarms over the whole series.

Each measure is the mean of some value for each row, or to first order moves as one does, so one test serves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from plurisk.core.errors import FitError
from plurisk.core.evaluate.appraisal import metric_statistics
from plurisk.core.evaluate.results import Change, DriftKind
from plurisk.core.evaluate.shifts import LEAST_SHIFT
from plurisk.core.families.recalibration import recalibrate
from plurisk.core.matrix import Feature
from plurisk.core.metrics.calibration import log_odds
from plurisk.core.metrics.change_points import change_point
from plurisk.core.metrics.resampling import Samples
from plurisk.core.metrics.target import Target
from plurisk.core.models.links import Sigmoid
from plurisk.core.values import Bools, Floats, Ints, finite

FALSE_ALARMS = 0.05

# Each test's part of the false alarms. The level of risk drifts most often, and matters most.
_PARTS = {"level": 0.6, "slope": 0.08, "observed": 0.08, "ranking": 0.12, "inputs": 0.12}
_MOST_LEVELS, _MOST_INPUTS = 20, 5


@dataclass(frozen=True)
class Series:
    """One outcome and one prediction for each row, whose `period` is a position in `names`.

    `weights` allow for sampling, and for censoring within each period. They are 0 where a period's outcomes
    aren't all in.
    """

    target: Target
    predicted: Floats
    patients: Ints
    period: Ints
    names: Sequence[str]
    weights: Floats
    points: bool = False


@dataclass(frozen=True)
class Inputs:
    """Of every dated row. Those whose outcome is known so far may be the sicker ones."""

    features: Sequence[Feature]
    matrix: Floats
    patients: Ints
    period: Ints
    sampling_weights: Floats | None = None


def _repeated(patients: Ints) -> Ints | None:
    distinct, patient = np.unique(patients, return_inverse=True)
    return patient if len(distinct) < len(patient) else None


def detect_drift(series: Series, rows: Inputs) -> tuple[list[Change], list[DriftKind]]:
    """The changes, the clearest first, and the kinds that could be tested."""
    found = list(_tests(series, FALSE_ALARMS))
    changes, tested = [change for _, change in found if change], dict.fromkeys(kind for kind, _ in found)
    inputs = list(_of_inputs(rows, series.names))
    tested |= {"inputs": None} if inputs else {}
    by_feature: dict[str | None, Change] = {}
    for size, change in sorted(inputs, key=lambda one: (one[1].p_value, -one[0])):
        p_value = change.p_value * len(inputs) / _PARTS["inputs"]
        if p_value < FALSE_ALARMS and size >= LEAST_SHIFT and len(by_feature) < _MOST_INPUTS:
            by_feature.setdefault(change.feature, change.model_copy(update={"p_value": p_value}))
    return sorted([*changes, *by_feature.values()], key=lambda one: one.p_value), list(tested)


def calibration_change(series: Series, level: float) -> Change | None:
    """The clearest, if its p-value is below `level`."""
    changes = [change for kind, change in _tests(series, level) if change and kind == "calibration"]
    return min(changes, key=lambda one: one.p_value, default=None)


def _tests(series: Series, level: float) -> Iterator[tuple[DriftKind, Change | None]]:
    """Each test of the outcomes that the rows allow, with any change that it shows."""
    judged = np.isin(series.period, series.period[series.weights > 0])
    repeated = _repeated(series.patients)
    for kind, measure, part, values in _of_outcomes(series) if judged.any() else ():
        point = change_point(values, series.period, series.weights, repeated, series.target.sampling_weights)
        if point is None:
            continue
        if (p_value := point.p_value / _PARTS[part]) >= level:
            yield kind, None
            continue
        late, since = series.period >= point.first, series.names[point.first]
        before, after = (_figure(series, measure, judged & side) for side in (~late, late))
        yield (
            kind,
            Change(kind=kind, measure=measure, since=since, before=before, after=after, p_value=p_value),
        )


def _of_outcomes(series: Series) -> Iterator[tuple[DriftKind, str, str, Floats]]:
    y, weights, predicted = series.target.y, series.weights, series.predicted
    is_risk = series.target.kind != "continuous"
    yield "outcome_rate", "observed", "observed", y
    if is_risk:
        yield "discrimination", "roc_auc", "ranking", _area_influence(y, predicted, weights)
    else:
        a, b = (_standardised(one, weights) for one in (y, predicted))
        influence = a * b - np.average(a * b, weights=weights) * (a * a + b * b) / 2
        yield "discrimination", "correlation", "ranking", influence
    if series.points:
        return
    # Against one recalibration for the whole series, so that a fault which was always there is no drift.
    known = np.isin(series.period, series.period[weights > 0])
    x = log_odds(predicted) if is_risk else predicted
    try:
        fit = recalibrate("slope", x[known], series.target.take(known), series.patients[known], points=True)
    except FitError:
        return
    fitted = Sigmoid()(fit.intercept + fit.slope * x) if is_risk else fit.intercept + fit.slope * x
    information = weights * fitted * (1 - fitted) if is_risk else weights
    yield "calibration", "observed_expected" if is_risk else "calibration_intercept", "level", y - fitted
    yield "calibration", "calibration_slope", "slope", (y - fitted) * (x - np.average(x, weights=information))


def _standardised(values: Floats, weights: Floats) -> Floats:
    centred = values - np.average(values, weights=weights)
    return centred / (np.sqrt(np.average(centred**2, weights=weights)) or 1)


def _area_influence(y: Floats, predicted: Floats, weights: Floats) -> Floats:
    """How each row moves the ROC AUC: DeLong's placements, less their mean."""
    position = np.unique(predicted, return_inverse=True)[1]
    cases, others = np.bincount(position, weights * y), np.bincount(position, weights * (1 - y))
    if not (cases.sum() > 0 and others.sum() > 0):
        return 0 * y
    below = (others.cumsum() - others / 2) / others.sum()
    above = 1 - (cases.cumsum() - cases / 2) / cases.sum()
    area, share = cases @ below / cases.sum(), cases.sum() / weights.sum()
    return np.where(y == 1, (below[position] - area) / share, (above[position] - area) / (1 - share))


def _figure(series: Series, measure: str, rows: Bools) -> float | None:
    target, predicted = series.target.take(rows), series.predicted[rows]
    if measure == "observed":
        return finite(Samples.whole(target).mean(target.y)[0])
    if measure == "correlation":
        a, b = (_standardised(one, target.counts) for one in (target.y, predicted))
        return finite(np.average(a * b, weights=target.counts))
    return finite(metric_statistics(target, predicted[:, None])[measure](Samples.whole(target))[0])


def _of_inputs(rows: Inputs, names: Sequence[str]) -> Iterator[tuple[float, Change]]:
    """Each test's size and likeliest change. Numbers are tested by their ranks."""
    repeated = _repeated(rows.patients)
    for feature, values in zip(rows.features, rows.matrix.T, strict=True):
        for measure, level, shown in _input_measures(feature, values):
            known, tested = ~np.isnan(shown), shown
            if measure == "mean":
                _, position, counts = np.unique(shown, return_inverse=True, return_counts=True)
                tested = (counts.cumsum() - counts / 2)[position] / len(shown)
            weights = known * (1.0 if rows.sampling_weights is None else rows.sampling_weights)
            tested = np.where(known, tested, 0)
            point = change_point(tested, rows.period, weights, repeated, rows.sampling_weights)
            if point is None:
                continue
            late = rows.period >= point.first
            before, after = (
                finite(np.average(shown[side], weights=weights[side]))
                for side in (known & ~late, known & late)
            )
            change = Change(
                kind="inputs",
                measure=measure,
                feature=feature.name,
                level=level,
                since=names[point.first],
                before=before,
                after=after,
                p_value=point.p_value,
            )
            yield abs(point.size), change


def _input_measures(feature: Feature, values: Floats) -> Iterator[tuple[str, str | None, Floats]]:
    gaps = np.isnan(values)
    if gaps.any():
        yield "missing", None, gaps.astype(np.float64)
    if feature.levels is None:
        yield "mean", None, values
        return
    counts = np.bincount(values[~gaps].astype(np.int64), minlength=len(feature.levels))
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_LEVELS)]
    for k in commonest[1:] if len(commonest) == 2 else commonest:
        yield "share", feature.levels[k], np.where(gaps, np.nan, values == k)
