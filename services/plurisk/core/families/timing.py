"""Fitting a `Timing`: follow-up is cut into periods, and each has hazard ratios of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from plurisk.core.cohort.intervals import joined
from plurisk.core.cohort.sampling import enough_rows, sampled_rows
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.families.base import contained
from plurisk.core.families.inner_folds import held_out_fifths
from plurisk.core.families.regression.gam import GeneralisedAdditive
from plurisk.core.families.regression.hazards.cox_response import CoxResponse
from plurisk.core.families.trees.tree_export import TreeColumns
from plurisk.core.families.trees.xgboost import export_booster
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.models.links import Identity
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.models.timing import Hazard, Timing
from plurisk.core.parallel import thread_count
from plurisk.core.values import Bools, Floats, Ints

_MOST_PERIODS, _EVENTS_IN_A_PERIOD, _STEPS = 8, 40, 100
# An additive model also learns from the periods next to its own, until it has this many patients' events.
_EVENTS_IN_A_WINDOW = 100
_EVENTS_FOR_A_FEATURE, _FEWEST_FEATURES, _MOST_FEATURES = 20, 10, 80
_MOST_ROUNDS, _PATIENCE, _HELD_OUT_ROWS = 500, 25, 2_000
_BOOSTING = {
    "objective": "count:poisson",
    "max_delta_step": 0.3,
    "eta": 0.1,
    "max_depth": 4,
    "min_child_weight": 5,
    "reg_lambda": 10,
    "subsample": 0.7,
    "max_bin": 64,
    "verbosity": 0,
}


@contained()
def fit_timing(
    cohort: Cohort, seed: int, horizons: Sequence[float] = (), like: Timing | None = None
) -> Timing:
    """A period ends at each horizon. A fit that it is `like` spares it choosing the number of trees."""
    cohort = joined(cohort)
    if size := enough_rows(cohort.target, cohort.patients, 0):
        cohort = cohort.take(sampled_rows(cohort.target, cohort.patients, 0 * cohort.patients, size, seed))
    follow_up = cohort.target.follow_up
    assert follow_up is not None
    events, horizon, end = follow_up.time[follow_up.cause == 1], follow_up.horizon, follow_up.time.max()
    count = count_distinct(cohort.patients[follow_up.cause == 1])
    ends = _ends(
        events,
        np.union1d([horizon, end], np.minimum(horizons, end)),
        min(count // _EVENTS_IN_A_PERIOD, _MOST_PERIODS),
    )
    times = np.union1d(_quantiles(follow_up.time[follow_up.cause > 0], _STEPS), [*ends, events.min()])
    causes = [
        _Periods(replace(follow_up, cause=1 * own), ends)
        for own in (follow_up.cause == 1, follow_up.cause > 1)
        if own.any()
    ]
    most = min(max(count // _EVENTS_FOR_A_FEATURE, _FEWEST_FEATURES), _MOST_FEATURES)
    kept = _telling_features(cohort, causes, most)
    free = np.setdiff1d(kept, cohort.constrained)
    kept = free if len(free) else kept
    features = tuple(cohort.features[j] for j in kept)
    narrow = Cohort(features, cohort.matrix[:, kept], cohort.target, cohort.patients)
    rounds = [len(one.trees.roots) for one in like.hazards] if like else []
    hazards = tuple(
        _hazard(narrow, one, times, seed, *rounds[k : k + 1]) if len(free) else _common(narrow, one, times)
        for k, one in enumerate(causes)
    )
    return Timing(
        horizon, times, np.searchsorted(ends, times), kept, hazards, partial=bool(cohort.constrained)
    )


def _ends(events: Floats, fixed: Floats, periods: int) -> Floats:
    """The `fixed` ones, and between them as many as give each period about its share of the events."""
    stretch = np.searchsorted(fixed, events)
    each = (
        _quantiles(own, round(periods * len(own) / len(events)))
        for own in (events[stretch == k] for k in np.unique(stretch))
    )
    return np.unique(np.concatenate([fixed, *each]))


def _quantiles(times: Floats, parts: int) -> Floats:
    return np.quantile(times, np.arange(1, parts) / parts, method="inverted_cdf")


@dataclass(frozen=True)
class _Period:
    """The `rows` that were at risk in it, and their follow-up up to its end."""

    rows: Bools
    follow_up: FollowUp

    @classmethod
    def of(cls, whole: FollowUp, start: float, end: float) -> Self:
        rows = (whole.time > start) & (True if whole.entry is None else whole.entry < end)
        return cls(rows, whole.take(rows).until(end))

    @cached_property
    def response(self) -> CoxResponse:
        return CoxResponse(self.follow_up, [1])

    @cached_property
    def expected(self) -> Floats:
        """Each row's events, were all rows alike."""
        curvature = self.response.derivatives(np.zeros((self.rows.sum(), 1)))[1]
        return curvature[:, 0] / self.follow_up.counts


@dataclass(frozen=True)
class _Periods:
    """Of one cause, which is the `follow_up`'s first."""

    follow_up: FollowUp
    ends: Floats

    def span(self, first: int, last: int) -> _Period:
        return _Period.of(self.follow_up, self.ends[first - 1] if first else -np.inf, self.ends[last])

    @cached_property
    def eventful(self) -> dict[int, _Period]:
        each = (self.span(k, k) for k in range(len(self.ends)))
        return {k: one for k, one in enumerate(each) if one.follow_up.cause.any()}

    def window(self, period: int, patients: Ints) -> tuple[int, int]:
        """The first and the last of the periods around one that hold events enough."""
        event, last = self.follow_up.cause == 1, len(self.ends) - 1
        apart = np.abs(np.searchsorted(self.ends, self.follow_up.time[event]) - period)
        enough = (
            k for k in range(last) if count_distinct(patients[event][apart <= k]) >= _EVENTS_IN_A_WINDOW
        )
        reach = next(enough, last)
        return max(period - reach, 0), min(period + reach, last)


def _telling_features(cohort: Cohort, causes: list[_Periods], most: int) -> Ints:
    """Those with the largest score tests, over the periods one by one and together."""
    if len(cohort.features) <= most:
        return np.arange(len(cohort.features))
    encoder = Encoder.standardising(cohort)
    inputs, strength = encoder.encode(cohort.matrix), np.zeros(len(cohort.features))
    for periods in causes:
        z = []
        for one in periods.eventful.values():
            residuals, own = (one.follow_up.cause - one.expected) * one.follow_up.counts, inputs[one.rows]
            own -= own.mean(axis=0)
            z.append(residuals @ own / np.sqrt(residuals**2 @ own**2 + 1e-12))
        excess = np.square(z).sum(axis=0) + np.square(np.sum(z, axis=0)) / len(z) - len(z) - 1
        np.add.at(strength, encoder.source, excess)
    return np.sort(np.argsort(-strength, kind="stable")[:most])


def _hazard(cohort: Cohort, periods: _Periods, times: Floats, seed: int, rounds: int | None = None) -> Hazard:
    windows = [periods.window(k, cohort.patients) for k in range(len(periods.ends))]
    distinct = list(dict.fromkeys(windows))
    additive = tuple(_additive(cohort, periods.span(*one), seed) for one in distinct)
    window, encoder = np.array([distinct.index(one) for one in windows]), Encoder.passing(cohort)
    trees = _boosted(cohort, encoder, periods, seed, rounds)
    return _with_baseline(
        Hazard(additive, window, encoder, trees, np.zeros(len(times))), cohort, periods, times
    )


def _common(cohort: Cohort, periods: _Periods, times: Floats) -> Hazard:
    """The same for every patient."""
    encoder, window = Encoder.passing(cohort), np.zeros(len(periods.ends), dtype=np.int64)
    trees = _boosted(cohort, encoder, periods, 0, 1)
    hazard = Hazard((_level(cohort),), window, encoder, replace(trees, value=0 * trees.value), 0 * times)
    return _with_baseline(hazard, cohort, periods, times)


def _level(cohort: Cohort) -> Pipeline:
    encoder = Encoder.standardising(cohort)
    return Pipeline(encoder, Linear(np.zeros((len(encoder.source), 1)), np.zeros(1)), Identity())


def _with_baseline(hazard: Hazard, cohort: Cohort, periods: _Periods, times: Floats) -> Hazard:
    scores = hazard.scores(cohort.matrix)
    for k, one in periods.eventful.items():
        link = one.response.link_for(scores[one.rows, k, None])
        np.add.at(hazard.baseline, np.searchsorted(times, link.times), link.hazards[:, 0])
    return hazard


def _additive(cohort: Cohort, period: _Period, seed: int) -> Pipeline:
    """Its output is the log hazard ratio."""
    own = replace(cohort.take(period.rows), target=Target.of_follow_up(period.follow_up))
    if (own.matrix == own.matrix[0]).all():  # those who are left are all alike
        return _level(cohort)
    fitted = GeneralisedAdditive(flexibility=0.5, adaptive=True).refit(own, seed, "cpu")
    return replace(fitted, link=Identity())


def _boosted(cohort: Cohort, encoder: Encoder, periods: _Periods, seed: int, rounds: int | None) -> Trees:
    """A Poisson regression with a row for each patient and period, which is Cox's likelihood but for ties."""
    import xgboost

    width, each = len(encoder.source), periods.eventful
    columns = TreeColumns.of(encoder, width)
    rows = np.concatenate([np.flatnonzero(one.rows) for one in each.values()])
    period = np.repeat(np.array(list(each), np.float32), [one.rows.sum() for one in each.values()])
    stacked = xgboost.DMatrix(
        np.column_stack([columns.matrix(cohort.matrix)[rows], period]),
        label=np.concatenate([one.follow_up.cause for one in each.values()]),
        weight=cohort.target.counts[rows],
        base_margin=np.log(np.concatenate([one.expected for one in each.values()])),
        # Every tree may split on the period.
        feature_weights=np.append(np.ones(len(columns.source)), 1e6),
        nthread=thread_count(),
    )
    share = min(max(0.3, 6 / stacked.num_col()), 1)
    settings: dict[str, Any] = _BOOSTING | {
        "colsample_bytree": share,
        "seed": seed,
        "nthread": thread_count(),
    }
    if rounds is None:
        fifths = held_out_fifths(cohort, lambda held: bool(held.any()), seed, _HELD_OUT_ROWS)
        folds = [(np.flatnonzero(~held[rows]), np.flatnonzero(held[rows])) for held in fifths]
        losses = xgboost.cv(settings, stacked, _MOST_ROUNDS, folds=folds, early_stopping_rounds=_PATIENCE)
        rounds = len(losses)
    with_period = replace(
        columns, source=np.append(columns.source, width), level=np.append(columns.level, -1)
    )
    trees = export_booster(xgboost.train(settings, stacked, rounds), with_period, Identity())
    return replace(trees, base=np.zeros(1))
