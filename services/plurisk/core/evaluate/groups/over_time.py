"""A model's figures in each period, and whether they drift."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from plurisk.core.cohort.selection import patients_of
from plurisk.core.evaluate.appraisal import count, metric_estimates, metric_statistics, single_outcome
from plurisk.core.evaluate.groups.drift import Inputs, Series, detect_drift
from plurisk.core.evaluate.groups.periods import OverTime, reaches_horizon
from plurisk.core.evaluate.results import Drift, Period, PeriodAlerts
from plurisk.core.evaluate.rows import EvaluatedRows, observe, read_features
from plurisk.core.metrics.calibration import mean_prediction
from plurisk.core.metrics.decisions import at_thresholds, flagged_shares
from plurisk.core.metrics.resampling import bootstrap, share_estimate, symmetric_estimate
from plurisk.core.metrics.target import Target
from plurisk.core.models.imported_parts import gives_points
from plurisk.core.models.model import Model
from plurisk.core.tables.table import Table
from plurisk.core.values import Estimate, Floats, Ints, Notice
from plurisk.core.wording import by_count, counted

_UNDEFINED = Estimate(value=None)


def evaluate_over_time(
    asked: OverTime,
    model: Model,
    table: Table,
    judged: EvaluatedRows,
    predictions: Floats,
    thresholds: Sequence[float],
    seed: int,
    output: int,
) -> tuple[list[Period], Drift, list[Notice]]:
    """Among several classes, all is of the class `output` against the rest."""
    every, starts = asked.periods(table)
    known = observe(model, table).known
    awaited, period = asked.awaited(table, every, known), every[judged.rows]
    target, predicted = single_outcome(judged.target, predictions, output)
    points, names = gives_points(model.pipeline), [asked.name(start) for start in starts]
    periods, weights = [], np.zeros(len(target))
    for k, start in enumerate(starts):
        if len(rows := np.flatnonzero(period == k)):
            own = target.take(rows)
            if complete := not awaited[k] and reaches_horizon(own):
                weights[rows] = own.weights
            arrays = own, predicted[rows], judged.patients[rows]
            periods.append(_period(names[k], start, complete, *arrays, thresholds, seed))
            if awaited[k] and not known[every == k].all():
                periods[-1] = _without_predictions(periods[-1])
    dated = period >= 0
    series = Series(
        target.take(dated),
        predicted[dated],
        judged.patients[dated],
        period[dated],
        names,
        weights[dated],
        points,
    )
    rows, counts = np.flatnonzero(every >= 0), None
    if target.is_weighted:  # only rows with an outcome have a weight
        settled = dated & ~awaited[period]
        rows, counts = judged.rows[settled], target.counts[settled]
    patients = patients_of(table, model.question)[rows]
    inputs = Inputs(model.features, read_features(model, table, rows).matrix, patients, every[rows], counts)
    changes, tested = detect_drift(series, inputs)
    column = table.find(asked.column).name
    drift = Drift(
        column=column,
        period=asked.period,
        detected=bool(changes),
        since=changes[0].since if changes else None,
        kinds=list(dict.fromkeys(change.kind for change in changes)),
        changes=changes,
        tested=tested,
    )
    return periods, drift, _undated(column, int((~dated).sum()))


def _period(
    name: str,
    start: date,
    complete: bool,
    target: Target,
    predicted: Floats,
    patients: Ints,
    thresholds: Sequence[float],
    seed: int,
) -> Period:
    """The arrays hold the period's rows alone, so censoring is estimated within it."""
    target = target.by_risk(predicted)
    counts, statistics = count(target, patients), metric_statistics(target, predicted[:, None])
    statistics["observed"] = lambda samples: samples.mean(target.y)
    statistics["predicted"] = mean_prediction(target, predicted)
    if thresholds:
        statistics["flagged"] = flagged_shares(target, predicted, thresholds)
    draws = bootstrap(statistics, target, patients, seed)
    observed, mean = draws.pop("observed"), symmetric_estimate(draws.pop("predicted"))
    alerts = (
        at_thresholds(draws.pop("flagged"), thresholds, target.worth(counts.patients)) if thresholds else []
    )

    def once_known(estimate: Estimate) -> Estimate:
        return estimate if complete else _UNDEFINED

    is_risk = target.kind != "continuous"
    return Period(
        **dict(counts),
        period=name,
        start=start,
        complete=complete,
        observed=once_known(
            share_estimate(observed, target.worth(counts.patients)[int(observed[0] > 0.5)])
            if is_risk
            else symmetric_estimate(observed)
        ),
        predicted=mean,
        metrics={name: once_known(own) for name, own in metric_estimates(draws, target, patients).items()},
        thresholds=[
            PeriodAlerts(
                threshold=one.threshold,
                alert_rate=one.alert_rate,
                sensitivity=once_known(one.sensitivity),
                positive_predictive_value=once_known(one.positive_predictive_value),
            )
            for one in alerts
        ],
    )


def _without_predictions(period: Period) -> Period:
    """Rows that lack an outcome are left out, and while outcomes are awaited the others aren't typical."""
    alerts = [one.model_copy(update={"alert_rate": _UNDEFINED}) for one in period.thresholds]
    return period.model_copy(update={"predicted": _UNDEFINED, "thresholds": alerts})


def _undated(column: str, count: int) -> list[Notice]:
    message = (
        f"{counted(count, 'row')} {by_count(count, 'has', 'have')} no '{column}', so "
        f"{by_count(count, 'is', 'are')} in the overall figures but in no period."
    )
    return [Notice(code="missing_date", message=message, columns=[column])] if count else []
