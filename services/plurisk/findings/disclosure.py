"""Hiding small counts of patients, with whatever would give them back.

`veiled` walks any result, and applies the rule for each type of part that it meets.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from plurisk.core.cohort.description.distributions import ColumnDistribution, Histogram
from plurisk.core.cohort.results import ColumnSummary, Distribution, LevelCount, TableOne
from plurisk.core.evaluate.cost_results import CalibrationChange
from plurisk.core.evaluate.results import Calibration, Period, Site, Subgroup
from plurisk.core.explain.results import FeatureCurve
from plurisk.core.models.equations.form import TotalRisk
from plurisk.core.monitoring.results import ShadowTrial, WatchedPeriod
from plurisk.core.studies.results import MissingFeature
from plurisk.core.values import Estimate, Ints
from plurisk.findings.shapes import usual_ends
from plurisk.schemas.datasets import Dataset

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
Group = TypeVar("Group", bound=Subgroup | Site | Period)

_QUOTE = "The message may quote a cell, so only a key that may see rows is shown it."
_UNDEFINED = Estimate(value=None)
# These say how a group's patients are ranked, and not how many had the outcome.
_RANKINGS = ("roc_auc", "concordance", "calibration_slope")
_STATISTICS = ("mean", "sd", "median", "lower_quartile", "upper_quartile")


def note_on_small_counts(fewest: int) -> str:
    return (
        f"Counts under {fewest} within a group of patients are hidden, and so are the figures that would "
        "give them back. A level or a group of so few is left out. Where its size would show by subtraction, "
        "as among bars or subgroups, it is counted with a neighbour."
    )


def veiled(value: T, fewest: int) -> T:
    """The very same object if it has nothing to hide."""
    found: Any = value
    if isinstance(value, BaseModel):
        for name, part in value:
            if (new := veiled(part, fewest)) is not part:
                found = _with(found, **{name: new})
        rule = next((_RULES[one] for one in type(value).__mro__ if one in _RULES), None)
        return rule(found, fewest) if rule else found
    if isinstance(value, list) and value and isinstance(value[0], BaseModel):
        parts = [veiled(one, fewest) for one in value]
        parts = rule(parts, fewest) if (rule := _LIST_RULES.get(type(value[0]))) else parts
        if list(map(id, parts)) != list(map(id, value)):
            found = parts
    return found


def _with(model: M, **changes: Any) -> M:
    return model.model_copy(update=changes)


def _small(counts: Any, fewest: int) -> Any:
    return (counts > 0) & (counts < fewest)


def concealed(table: Ints, fewest: int, also: Iterable[int] = (), spare: Collection[int] = ()) -> set[int]:
    """The rows to hide of a table whose columns' totals are known.

    They are those with a small count, and then the smallest others, until there are two, and they hold
    `fewest` together in each column that has as many. A `spare` row may be known elsewhere, so is no
    cover. If only that one is small, the first others hide it, since of two levels the second is printed.
    """
    hidden = {*np.flatnonzero(_small(table, fewest).any(axis=1)).tolist(), *also}
    covering = hidden.difference(spare) or hidden
    needed = np.minimum(table.sum(axis=0), fewest)
    by_size = np.argsort(table.sum(axis=1), kind="stable").tolist()
    for row in by_size if hidden.difference(spare) else range(len(table)):
        if not covering or (len(covering) > 1 and (table[[*covering]].sum(axis=0) >= needed).all()):
            break
        if table[row].any() and row not in spare:
            covering = covering | {row}
    return hidden | covering


def pooled(counts: Sequence[int], fewest: int, anchors: Collection[int] = ()) -> list[int]:
    """Neighbouring bars are added up until they hold enough, at an anchor or else at their tallest."""
    pools: list[list[int]] = [[]]
    for k in np.flatnonzero(counts).tolist():
        if sum(counts[one] for one in pools[-1]) >= fewest:
            pools.append([])
        pools[-1].append(k)
    if len(pools) > 1 and sum(counts[one] for one in pools[-1]) < fewest:
        pools[-2:] = [pools[-2] + pools[-1]]
    shown = [0] * len(counts)
    for pool in filter(None, pools):
        shown[max(pool, key=lambda k: (k in anchors, counts[k]))] = sum(counts[k] for k in pool)
    return shown


def _table_one(table: TableOne, fewest: int) -> TableOne:
    sizes = np.array([[group.rows or 0] for group in table.groups], dtype=np.int64).reshape(-1, 1)
    blind, kept = concealed(sizes, fewest), np.flatnonzero(~_small(sizes[:, 0], fewest)).tolist()
    columns = [_column(one, blind, fewest) for one in table.columns]
    return _with(
        table,
        groups=[_with(table.groups[g], rows=None) if g in blind else table.groups[g] for g in kept],
        columns=[_with(one, groups=[one.groups[g] for g in kept]) for one in columns],
    )


def _column(column: ColumnSummary, blind: set[int], fewest: int) -> ColumnSummary:
    """Its cells are by level, or for a number all that are known, and then the missing ones."""
    parts = [column.overall, *column.groups]
    cells = np.array(
        [
            [*([one.count for one in part.levels] if part.levels else [part.count]), part.missing]
            for part in parts
        ]
    ).T
    gaps = [len(cells) - 1]
    overall = concealed(cells[:, :1], fewest, spare=gaps)
    grouped = concealed(cells[:, 1:], fewest, overall, gaps) if column.groups else set()
    # The overall mean, less the other groups', would give the mean of a few.
    thin = concealed(cells[:-1, 1:].sum(axis=0)[:, None], fewest) | blind
    rare = np.flatnonzero(_small(cells[:-1, 0], fewest)).tolist()
    everything = {*range(len(cells))}
    return _with(
        column,
        overall=_part(column.overall, overall, rare, 0 < cells[:-1, 0].sum() < fewest),
        groups=[
            _part(part, everything if g in blind else grouped, rare, g in thin)
            for g, part in enumerate(column.groups)
        ],
        standardized_difference=None
        if thin or (grouped and column.overall.levels)
        else column.standardized_difference,
    )


def _part(part: Distribution, hidden: set[int], rare: Sequence[int], thin: bool) -> Distribution:
    changes: dict[str, Any] = dict.fromkeys(_STATISTICS) if thin or (hidden and part.levels) else {}
    unsaid = len(part.levels or [None]) in hidden
    if unsaid or thin:
        changes |= {"count": None, "missing": None}
    if part.levels:
        known, rows = part.count or 0, (part.count or 0) + (part.missing or 0)
        # A share of the known cells would say how many those are.
        scale = known / rows if "count" in changes and rows else 1
        changes["levels"] = [
            _unsaid(one) if k in hidden else _with(one, share=one.share and one.share * scale)
            for k, one in enumerate(part.levels)
            if k not in rare
        ]
    return _with(part, **changes)


def _unsaid(level: LevelCount) -> LevelCount:
    return _with(level, count=None, share=None)


def _distribution(column: ColumnDistribution, fewest: int) -> ColumnDistribution:
    """The lowest and the highest value, and the first and the last day, are single patients' own."""
    numbers, levels, hidden = column.numbers, column.levels, set[int]()
    if levels:
        hidden = concealed(np.array([[one.count] for one in levels]), fewest)
        levels = [
            _unsaid(one) if k in hidden else one for k, one in enumerate(levels) if (one.count or 0) >= fewest
        ]
    if numbers:
        histogram = numbers.histogram and _histogram(numbers.histogram, fewest)
        numbers = (
            _with(numbers, lowest=None, highest=None, histogram=histogram) if histogram or levels else None
        )
    return _with(
        column, numbers=numbers, levels=levels, dates=column.dates and tuple(day[:7] for day in column.dates)
    )


def _histogram(histogram: Histogram, fewest: int) -> Histogram | None:
    """It is cut back until enough patients lie beyond each end."""
    counts = histogram.counts
    below = histogram.below + np.cumsum([0, *counts])
    above = below[-1] + histogram.above - below
    if len(inner := np.flatnonzero((below >= fewest) & (above >= fewest))) < 2:
        return None
    first, last, edges = inner[0], inner[-1], np.linspace(histogram.start, histogram.end, len(counts) + 1)
    if sum(counts[first:last]) < fewest:
        return None
    return Histogram(
        start=edges[first],
        end=edges[last],
        counts=pooled(counts[first:last], fewest),
        below=below[first],
        above=above[last],
    )


def _partition(groups: list[Group], fewest: int) -> list[Group]:
    """Groups that together are the cohort."""
    sizes = np.array([[one.patients] for one in groups])
    outcomes = np.array(
        [[0, 0] if one.events is None else [one.events, one.rows - one.events] for one in groups]
    )
    tiny: list[int] = np.flatnonzero(sizes[:, 0] < fewest).tolist()
    # Where nearly all or none had the outcome, each patient's is known.
    alike: list[int] = [
        k for k, one in enumerate(groups) if one.events is not None and outcomes[k].min() < fewest
    ]
    hidden = concealed(outcomes if outcomes.any() else sizes, fewest, [*tiny, *alike])
    shown: dict[int, Group] = {
        k: _blurred(one) if k in hidden else one for k, one in enumerate(groups) if k not in tiny
    }
    if tiny and shown:
        host = min(hidden.intersection(shown) or shown, key=lambda k: sizes[k, 0])
        more = {name: sum(getattr(groups[k], name) for k in (host, *tiny)) for name in ("rows", "patients")}
        shown[host] = _with(_blurred(groups[host]), **more)
    return [*shown.values()]


def _blurred(group: Group) -> Group:
    """What is left tells nothing of its outcomes' number."""

    def undefined(model: M, *kept: str) -> M:
        estimates = [name for name, part in model if isinstance(part, Estimate) and name not in kept]
        return _with(model, **dict.fromkeys(estimates, _UNDEFINED))

    def rough(one: Estimate) -> Estimate:
        return Estimate(**{name: part and round(part, 3) for name, part in one})

    ranked = group.events is not None and min(group.events, group.rows - group.events) > 1
    metrics = {
        name: rough(one) if ranked and name in _RANKINGS else _UNDEFINED
        for name, one in group.metrics.items()
    }
    changes: dict[str, Any] = {"events": None, "metrics": metrics}
    if isinstance(group, Site):
        changes["std_errors"] = {name: one for name, one in group.std_errors.items() if metrics[name].value}
    else:
        changes["thresholds"] = [undefined(one, "alert_rate") for one in group.thresholds]
    if isinstance(group, Subgroup):
        changes["gap"] = None
    return _with(undefined(group, "predicted"), **changes)


def _subgroups(groups: list[Subgroup], fewest: int) -> list[Subgroup]:
    """A gap is the difference from its column's largest group, so goes with that one's figures."""
    shown = []
    for column in dict.fromkeys(one.column for one in groups):
        own = _partition([one for one in groups if one.column == column], fewest)
        whole = {one.level for one in own if any(one is group for group in groups)}
        shown += [_with(one, gap=None) if one.gap and one.gap.reference not in whole else one for one in own]
    return shown


def _changes(groups: list[CalibrationChange], fewest: int) -> list[CalibrationChange]:
    """An observed risk, times the group's size, is a count."""
    shown = []
    for column in dict.fromkeys(one.column for one in groups):
        own = [one for one in groups if one.column == column]
        shares = np.array([[one.observed, 1 - one.observed] for one in own])
        counts = np.array([[one.patients] for one in own]) * (shares if (shares >= 0).all() else 1)
        table = counts.round().astype(np.int64)
        hidden = concealed(table, fewest, np.flatnonzero(table.min(axis=1) < fewest).tolist())
        shown += [one for k, one in enumerate(own) if k not in hidden]
    return shown


def _totals(totals: list[TotalRisk], fewest: int) -> list[TotalRisk]:
    hidden = concealed(np.array([[one.patients] for one in totals]), fewest)
    return [_with(one, patients=None) if k in hidden else one for k, one in enumerate(totals)]


def _calibration(calibration: Calibration, fewest: int) -> Calibration:
    counts = pooled([bar.rows for bar in calibration.spread], fewest)
    bars = [_with(bar, rows=count) for bar, count in zip(calibration.spread, counts, strict=True)]
    return _with(calibration, spread=bars)


def _curve(curve: FeatureCurve, fewest: int) -> FeatureCurve:
    """The findings describe a curve between its usual ends, so those stay where they are."""
    return _with(curve, support=pooled(curve.support, fewest, usual_ends(curve.support)))


def _missing_feature(feature: MissingFeature, fewest: int) -> MissingFeature:
    mean = feature.outcome_when_missing
    few = feature.rows * (min(mean, 1 - mean) if mean is not None and 0 <= mean <= 1 else 1)
    present = feature.rows * (1 / feature.share - 1) if feature.share else fewest
    hidden = min(few, present) < fewest - 1e-6
    return _with(feature, outcome_when_missing=None, outcome_when_present=None) if hidden else feature


def _watched_periods(periods: list[WatchedPeriod], fewest: int) -> list[WatchedPeriod]:
    """No total of their events is given, so none needs another hidden with it."""

    def shown(one: WatchedPeriod) -> WatchedPeriod:
        if (one.judged if one.events is None else min(one.events, one.judged - one.events)) >= fewest:
            return one
        metrics = dict.fromkeys(one.metrics, _UNDEFINED)
        return _with(one, events=None, observed=_UNDEFINED, predicted=None, metrics=metrics)

    return [shown(one) for one in periods if one.volume >= fewest]


def _trial(trial: ShadowTrial, fewest: int) -> ShadowTrial:
    return _with(trial, target_loss=None, difference=_UNDEFINED) if trial.patients < fewest else trial


def _dataset(dataset: Dataset, _fewest: int) -> Dataset:
    unquoted = {"message": _QUOTE}
    decisions = [_with(one, **unquoted) for one in dataset.read_as.columns]
    return _with(
        dataset,
        warnings=[_with(one, **unquoted, remedies=[]) for one in dataset.warnings],
        read_as=_with(dataset.read_as, columns=decisions, missing=[]),
        columns=[
            _with(column, doubts=[_with(one, **unquoted, values=[], conversions=[]) for one in column.doubts])
            for column in dataset.columns
        ],
    )


_RULES: dict[type, Callable[[Any, int], Any]] = {
    TableOne: _table_one,
    ColumnDistribution: _distribution,
    Calibration: _calibration,
    FeatureCurve: _curve,
    MissingFeature: _missing_feature,
    ShadowTrial: _trial,
    Dataset: _dataset,
}
_LIST_RULES: dict[type, Callable[[Any, int], Any]] = {
    Subgroup: _subgroups,
    Site: _partition,
    Period: _partition,
    TotalRisk: _totals,
    WatchedPeriod: _watched_periods,
    CalibrationChange: _changes,
}
