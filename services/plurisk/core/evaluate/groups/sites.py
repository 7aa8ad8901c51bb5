"""How a model does at each site, and what to expect at a new one (Debray et al., BMJ 2017;356:i6460)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from plurisk.core.cohort.folds import MAX_SITES
from plurisk.core.cohort.outcome.event_codes import limiting_count
from plurisk.core.cohort.selection import optional_column
from plurisk.core.evaluate.appraisal import count, metric_estimates, metric_statistics, single_outcome
from plurisk.core.evaluate.results import PooledMetric, Site, Sites
from plurisk.core.evaluate.rows import EvaluatedRows
from plurisk.core.metrics.pooling import pool
from plurisk.core.metrics.resampling import bootstrap
from plurisk.core.metrics.target import Target
from plurisk.core.models.links import Sigmoid
from plurisk.core.models.model import Model
from plurisk.core.tables.table import Table
from plurisk.core.values import Estimate, Floats, Interval, Ints

# With fewer of either outcome, resampling understates a site's error, and it would weigh too much.
FEWEST_TO_POOL = 3


@dataclass(frozen=True)
class _Scale:
    """One on which a metric is about normal across sites. `slope` is the derivative of `to`."""

    to: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]


_PLAIN = _Scale(lambda x: x, np.ones_like, lambda x: x)
_LOG = _Scale(np.log, lambda x: 1 / x, lambda x: np.exp(x.clip(max=700)))
_LOG_ODDS = _Scale(lambda x: np.log(x / (1 - x)), lambda x: 1 / (x * (1 - x)), Sigmoid())
_SCALES = {
    "roc_auc": _LOG_ODDS,
    "rmse": _LOG,
    "calibration_slope": _PLAIN,
    "calibration_intercept": _PLAIN,
    "observed_expected": _LOG,
}
_OF_A_RISK = ("roc_auc", "calibration_slope", "observed_expected")
_OF_A_NUMBER = ("rmse", "calibration_slope", "calibration_intercept")


def evaluate_sites(
    model: Model, table: Table, judged: EvaluatedRows, predictions: Floats, seed: int, output: int
) -> Sites | None:
    """For a model with `fold_by`, wherever the table has that column. A class is set against the rest."""
    column = optional_column(table, model.question.fold_by)
    if column is None:
        return None
    codes, levels = table.codes(column)
    codes = codes[judged.rows]
    if not 2 <= len(present := np.unique(codes[codes >= 0])) <= MAX_SITES:
        return None
    single, predicted = single_outcome(judged.target, predictions, output)
    names, sites = _OF_A_NUMBER if single.kind == "continuous" else _OF_A_RISK, []
    for code in present:
        rows = codes == code
        sites.append(
            _site(levels[code], single.take(rows), predicted[rows], judged.patients[rows], names, seed)
        )
    pooled = {name: found for name in names if (found := _pooled(sites, name))}
    return Sites(column=column, sites=sites, pooled=pooled)


def _site(
    level: str, target: Target, predicted: Floats, patients: Ints, names: Sequence[str], seed: int
) -> Site:
    """Censoring is estimated within the site."""
    statistics = metric_statistics(target := target.by_risk(predicted), predicted[:, None])
    draws = bootstrap({name: statistics[name] for name in names}, target, patients, seed)
    metrics, errors = metric_estimates(draws, target, patients), {}
    for name, own in draws.items():
        if metrics[name].low is None or limiting_count(target, patients) < FEWEST_TO_POOL:
            continue
        with np.errstate(divide="ignore", invalid="ignore"):
            error = float(np.nanstd(own[1:], ddof=1) * _SCALES[name].slope(own[:1])[0])
        if 1e-9 < error < np.inf:
            errors[name] = error
    return Site(**dict(count(target, patients)), site=level, metrics=metrics, std_errors=errors)


def _pooled(sites: Sequence[Site], name: str) -> PooledMetric | None:
    usable = [(site.metrics[name].value, site.std_errors[name]) for site in sites if name in site.std_errors]
    if len(usable) < 2:
        return None
    (values, errors), scale = np.array(usable).T, _SCALES[name]
    found = pool(scale.to(values), errors)
    mean, low, high, least, most = scale.back(np.array([found.mean, *found.confidence, *found.prediction]))
    return PooledMetric(
        estimate=Estimate.of(mean, low, high),
        prediction_interval=Interval(low=least, high=most) if len(usable) > 2 else None,
        tau_squared=found.tau_squared,
        i_squared=found.i_squared,
        sites=len(usable),
    )
