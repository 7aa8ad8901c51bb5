"""A Table 1: each column's distribution and gaps, in all rows and in each group."""

from collections.abc import Sequence

import numpy as np

from plurisk.core.cohort.outcome.kinds import occurring
from plurisk.core.cohort.results import ColumnSummary, Distribution, Group, TableOne
from plurisk.core.cohort.weighting import weights_in
from plurisk.core.errors import InputError, LimitError
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.weighted import quantile, taken, variance
from plurisk.core.screening.corrections import without_clear_doubts
from plurisk.core.tables.table import Column, ColumnType, Table, label
from plurisk.core.values import Floats, Ints, finite

MAX_GROUPS = 50
MAX_LISTED_LEVELS = 50
MAX_SUMMARY_COLUMNS = 2_000
MAX_SUMMARY_CELLS = 50_000_000
FEATURES_DESCRIBED = 50


class _Groups:
    """`codes` gives each row's position in `levels`, or -1. Sampling `weights` leave the counts alone."""

    def __init__(self, codes: Ints, levels: Sequence[str], weights: Floats | None) -> None:
        self.weights = weights
        codes, named = occurring(codes, levels)
        self.compared = len(named)
        self.levels = [*named, None] if named and (codes < 0).any() else [*named]
        self.rows = [np.flatnonzero(codes == k) for k in (*range(len(named)), -1)][: len(self.levels)]

    def table(self, rows: int, by: str | None, columns: list[ColumnSummary]) -> TableOne:
        groups = [
            Group(level=level, rows=len(own)) for level, own in zip(self.levels, self.rows, strict=True)
        ]
        return TableOne(rows=rows, by=by, groups=groups, columns=columns, weighted=self.weights is not None)

    def describe(
        self,
        name: str,
        kind: ColumnType,
        values: Floats,
        levels: Sequence[str] | None,
        only_counts: bool = False,
    ) -> ColumnSummary:
        """`values` are numbers, or positions in `levels`, with NaN for missing."""
        is_number = levels is None and not only_counts
        points = None
        if is_number and len(pair := _two_values(values)):
            points = {label(value): value for value in pair.tolist()}
        elif levels is not None and len(levels) <= MAX_LISTED_LEVELS and not only_counts:
            points = {level: k for k, level in enumerate(levels)}
        overall = _distribution(values, self.weights, is_number, points)
        groups = [
            _distribution(values[rows], taken(self.weights, rows), is_number, points) for rows in self.rows
        ]
        pairs = _differences(groups[: self.compared])
        difference = finite(np.nanmean(pairs)) if not np.isnan(pairs).all() else None
        return ColumnSummary(
            name=name, type=kind, overall=overall, groups=groups, standardized_difference=difference
        )


def describe_table(
    table: Table, by: str | None = None, names: Sequence[str] = (), weighed_by: str | None = None
) -> TableOne:
    """Of the named columns, or else of all."""
    weights, apart = None, None
    if weighed_by is not None:
        weights, apart = weights_in(table, weighed_by), table.find(weighed_by).name
        table, weights = table.take(weights > 0), weights[weights > 0]
    by, groups = None if by is None else table.find(by, "/by").name, _Groups(np.full(1, -1), (), weights)
    if by is not None:
        if not 1 <= (distinct := table.find(by).distinct) <= MAX_GROUPS:
            detail = f"Column '{by}' has {distinct:,} values, and a summary takes 1 to {MAX_GROUPS} groups."
            raise InputError(detail, "/by")
        groups = _Groups(*table.codes(by), weights)
    asked = {column.name: column for column in (table.find(name, "/columns") for name in names)}
    columns = [*asked.values()] or [column for column in table.columns if column.name not in (by, apart)]
    if len(columns) > (most := min(MAX_SUMMARY_COLUMNS, max(1, MAX_SUMMARY_CELLS // table.row_count))):
        raise LimitError(
            f"A summary of {table.row_count:,} rows takes up to {most:,} columns at a time, and this has "
            f"{len(columns):,}. Name some in `columns`.",
            "/columns",
        )
    table = without_clear_doubts(table, {column.name for column in columns})
    described = [_described(table, table.find(column.name), groups) for column in columns]
    return groups.table(table.row_count, by, described)


def describe_cohort(cohort: Cohort) -> TableOne:
    """The first features in the rows that are used, before any imputation, by outcome."""
    target, weights = cohort.target, cohort.target.sampling_weights
    if target.follow_up is not None:
        groups = _Groups(
            target.follow_up.cause.clip(max=2), ("censored", "event", "competing event"), weights
        )
    elif target.kind == "continuous":
        groups = _Groups(np.full(1, -1), (), weights)
    else:
        groups = _Groups(target.strata, target.classes or ("no event", "event"), weights)
    columns = [
        groups.describe(one.name, "categorical" if one.levels else "numeric", cohort.matrix[:, j], one.levels)
        for j, one in enumerate(cohort.features[:FEATURES_DESCRIBED])
    ]
    return groups.table(len(cohort), None, columns)


def _described(table: Table, column: Column, groups: _Groups) -> ColumnSummary:
    many = column.type == "categorical" and column.distinct > MAX_LISTED_LEVELS
    if many or column.type in ("date", "text") or column.is_label:
        present = np.where(table.complete([column.name]), 0, np.nan)
        return groups.describe(column.name, column.type, present, None, only_counts=True)
    if column.type == "numeric":
        return groups.describe(column.name, column.type, table.numbers(column.name), None)
    codes, levels = table.codes(column.name)
    return groups.describe(column.name, column.type, np.where(codes >= 0, codes, np.nan), levels)


def _two_values(values: Floats) -> Floats:
    """Empty unless there are just two."""
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    return ends if ends[0] < ends[1] and not ((values > ends[0]) & (values < ends[1])).any() else ends[:0]


def _distribution(
    values: Floats, weights: Floats | None, is_number: bool, points: dict[str, float] | None
) -> Distribution:
    seen, weights = values[known := ~np.isnan(values)], taken(weights, known)
    count, levels, statistics = len(seen), None, {}
    if points is not None:
        position = np.searchsorted([*points.values()], seen)
        counts, sizes = (np.bincount(position, own, len(points)) for own in (None, weights))
        shares = (sizes / sizes.sum()).tolist() if count else [None] * len(points)
        levels = [
            {"level": level, "count": own, "share": share}
            for level, own, share in zip(points, counts.tolist(), shares, strict=True)
        ]
    if is_number and count:
        names = ("lower_quartile", "median", "upper_quartile")
        statistics = dict(zip(names, quantile(seen, [0.25, 0.5, 0.75], weights).tolist(), strict=True))
        statistics["mean"] = np.average(seen, weights=weights)
        if count > 1:
            statistics["sd"] = np.sqrt(variance(seen, weights) * count / (count - 1))
    return Distribution.model_validate(
        {"count": count, "missing": len(values) - count, "levels": levels} | statistics
    )


def _differences(groups: Sequence[Distribution]) -> Floats:
    """For each pair: of means over the pooled standard deviation, or Yang and Dalton's. NaN if undefined."""
    groups = [one for one in groups if one.count]
    a, b = np.triu_indices(len(groups), 1)
    if not len(a) or not (groups[0].levels or groups[0].mean is not None):
        return np.empty(0)
    with np.errstate(divide="ignore", invalid="ignore"):
        if groups[0].mean is not None:
            mean, sd = np.array([(one.mean, one.sd) for one in groups], dtype=np.float64).T
            gap, spread = np.abs(mean[a] - mean[b]), np.hypot(sd[a], sd[b]) / np.sqrt(2)
            return np.where((gap == 0) & (spread == 0), 0, gap / spread)
        shares = np.array([[level.share for level in one.levels or ()] for one in groups])
        # Their covariance is diagonal but for a part of rank two, so its inverse has a closed form.
        p, q = shares[a], shares[b]
        overlap = np.nansum(2 * p * q / (p + q), axis=1)
        return np.asarray(2 * np.sqrt(np.maximum(1 - overlap, 0) / overlap) * (p != q).any(axis=1))
