"""What a missing value could be, given a patient's other values: a Gaussian copula (Zhao and Udell 2020).

Each feature becomes a normal score, and the scores are taken to be jointly normal. So it holds quantiles and
a covariance, and no patient's row. A category's score ranks its levels by their outcomes. That alone would
miss how else they differ, so each level of several has an indicator too, which gives its chance.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from plurisk.core.metrics.weighted import effective_size, gram, taken
from plurisk.core.parallel import blocks
from plurisk.core.values import Bools, Floats, Ints

# A feature's quantiles stand at these normal scores.
_STEP, _END = 1 / 16, 3
SCORES = np.arange(-_END, _END + _STEP, _STEP)
# The lowest and the highest few values are single patients' own.
_HIDDEN_AT_EACH_END = 2
MOST_JOINED, _MOST_LEVELS, _MOST_FLAGS, _SAME_PATTERN = 256, 96, 48, 0.9
_MOST_ITERATIONS, _ITERATION_CELLS, _ROWS_FOR_EACH_COLUMN = 15, 2_000_000, 10
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Copula:
    """`quantiles` (features, scores) hold entries of the matrix, or NaN for a feature that was never known.

    The `joined` features, which tell most of the outcome, inform each other. So do some `levels`, each a
    feature and the position of its first quantile, and the gaps of the features that are `flagged`. Those
    columns have the `mean` and the `precision`. Ties make a score a blurred view of the normal variable
    behind it, and `clarity` is the share of that variable's variance which it keeps. The values of the
    `unheeded` features inform no draw.
    """

    quantiles: Floats
    ranked: Ints
    joined: Ints
    levels: Ints
    flagged: Ints
    clarity: Floats
    mean: Floats
    precision: Floats
    unheeded: Ints = field(default_factory=lambda: np.arange(0))

    @classmethod
    def of(
        cls,
        matrix: Floats,
        categories: Ints,
        outcome: Floats,
        telling: Bools,
        effort: int,
        weights: Floats | None,
    ) -> Self:
        """`outcome` is (rows, C) and centred. `telling` marks the features whose gaps tell of others."""
        quantiles = np.concatenate(
            [_quantiles(matrix[:, part], weights) for part in blocks(matrix.shape[1], 512)]
        )
        for j in categories.tolist():
            quantiles[j] = _ranked_levels(matrix[:, j], outcome, weights)
        scores = _scores(matrix, quantiles, np.isin(np.arange(len(quantiles)), categories))
        varied = np.flatnonzero(np.abs(quantiles[:, 0] - quantiles[:, -1]) > 0)
        joined = varied[np.argsort(-_association(scores[:, varied], outcome), kind="stable")[:MOST_JOINED]]
        flagged = _distinct_patterns(np.isnan(matrix), joined[telling[joined]])
        clarity = _known_moments(scores[:, joined], weights)[1].clip(1e-3, 1)
        levels = _indicated(quantiles, joined[np.isin(joined, categories)])
        others = _indicators(matrix, quantiles, levels), np.isnan(matrix[:, flagged])
        normal = _normal(np.hstack([scores[:, joined] / clarity, *others]), effort, weights)
        return cls(quantiles, categories, joined, levels, flagged, clarity, *normal)

    def columns(self, matrix: Floats) -> Floats:
        """The jointly normal columns, less their means."""
        scores = _scores(matrix[:, self.joined], *self._own) / self.clarity
        if len(self.unheeded):
            scores[:, np.isin(self.joined, self.unheeded)] = np.nan
        others = _indicators(matrix, self.quantiles, self.levels), np.isnan(matrix[:, self.flagged])
        return np.hstack([scores, *others]) - self.mean

    def given(self, matrix: Floats, wanted: Ints) -> tuple[Floats, Floats, Floats]:
        """The means (rows, W) and covariances of the variables behind some gaps, and the `levels`' chances.

        `wanted` (rows, W) holds places among `joined`. Where it is -1, the answer is a standard normal.
        """
        columns, width = self.columns(matrix), wanted.shape[1]
        mean, covariance = np.empty(wanted.shape), np.empty((*wanted.shape, width))
        place = np.take_along_axis(np.isnan(columns).cumsum(axis=1) - 1, wanted, axis=1) * (wanted >= 0)
        expected = columns.copy()
        for rows, missing, means, covariances in _conditionals(columns, self.precision):
            expected[rows[:, None], missing] = means
            own, each = place[rows], np.arange(len(rows))[:, None]
            mean[rows] = means[each, own]
            covariance[rows] = covariances[each[..., None], own[..., None], own[:, None]]
        variance = np.diagonal(covariance, axis1=1, axis2=2)
        sharp = np.maximum(variance - (1 / self.clarity[wanted] - 1), np.minimum(variance, 1) / 10)
        shrink = np.sqrt(sharp / variance) * (wanted >= 0)
        covariance *= shrink[:, None] * shrink[..., None]
        covariance[:, range(width), range(width)] += wanted < 0
        indicators = slice(len(self.joined), len(self.joined) + len(self.levels))
        return mean + self.mean[wanted], covariance, (expected + self.mean)[:, indicators].clip(1e-6)

    def drawn_levels(self, feature: int, deviates: Floats, chances: Floats) -> np.ndarray:
        """The positions of a category's levels, for standard normal `deviates` (rows, variants)."""
        own = self.levels[:, 0] == feature
        below = chances[:, own].cumsum(axis=1)
        cuts = scipy.special.ndtri(below[:, None, :-1] / below[:, None, -1:])
        return self.levels[own, 1][(deviates[..., None] > cuts).sum(axis=2)]

    def pulls(self, row: Floats, features: Ints) -> Floats:
        """(features, all features): how far each of a row's values moves the means of these missing ones."""
        columns, place = self.columns(row[None])[0], {j: k for k, j in enumerate(self.joined.tolist())}
        missing = np.flatnonzero(np.isnan(columns))
        moves = -np.linalg.solve(self.precision[np.ix_(missing, missing)], self.precision[missing])
        moves = (moves * np.nan_to_num(columns))[missing.searchsorted([place[j] for j in features.tolist()])]
        pulls = np.zeros((len(features), len(row)))
        owners = np.append(self.joined, self.levels[:, 0])
        np.add.at(pulls.T, owners, moves.T[: len(owners)])
        return pulls

    @property
    def medians(self) -> Floats:
        return self.quantiles[:, len(SCORES) // 2]

    @cached_property
    def indicated(self) -> frozenset[int]:
        return frozenset(self.levels[:, 0].tolist())

    @cached_property
    def _own(self) -> tuple[Floats, Bools]:
        return self.quantiles[self.joined], np.isin(self.joined, self.ranked)


def positions(scores: Floats) -> np.ndarray:
    """Of the nearest quantiles."""
    return ((scores.clip(-_END, _END) + _END) / _STEP + 0.5).astype(np.uint8)


def _ranks(matrix: Floats, weights: Floats | None) -> Ints:
    """Of each column's quantiles, among its values."""
    counts = np.count_nonzero(matrix == matrix, axis=0)
    hidden = np.minimum(_HIDDEN_AT_EACH_END, counts // 20)[:, None]
    ranks = (scipy.special.ndtr(SCORES) * counts[:, None]).astype(np.int64)
    for j, values in enumerate(() if weights is None else matrix.T):
        ends = (weights * (values == values))[np.argsort(values)].cumsum()
        ranks[j] = np.searchsorted(ends, scipy.special.ndtr(SCORES) * ends[-1], "right")
    return ranks.clip(hidden, counts[:, None] - 1 - hidden)


def _quantiles(matrix: Floats, weights: Floats | None) -> Floats:
    """A value that one patient alone has is rounded, to well within the feature's spread."""
    rising = np.sort(matrix.T)
    ranks = _ranks(matrix, weights)
    found, before, after = (
        np.take_along_axis(rising, (ranks + step) % len(matrix), axis=1) for step in (0, -1, 1)
    )
    quartiles = found[:, positions(np.array([-0.67, 0.67]))]
    with np.errstate(all="ignore"):
        unit = 10 ** np.floor(np.log10(np.minimum(np.abs(found), np.diff(quartiles)) / 20))
        rounded = np.round(found / unit) * unit
    found = np.where((found == before) | (found == after) | ~np.isfinite(rounded), found, rounded)
    # Within the values seen, since beyond them a transform may have none.
    return np.sort(found.clip(rising[:, :1], np.fmax.reduce(rising, axis=1)[:, None]))


def _ranked_levels(codes: Floats, outcome: Floats, weights: Floats | None) -> Floats:
    known = ~np.isnan(codes)
    if not known.any():
        return np.full(len(SCORES), np.nan)
    own = codes[known].astype(np.int64)
    counts = np.bincount(own, taken(weights, known))
    order = np.argsort(np.bincount(own, outcome[known, -1]) / np.where(counts, counts, 1), kind="stable")
    return order[np.searchsorted(counts[order].cumsum(), scipy.special.ndtr(SCORES) * counts.sum())].astype(
        float
    )


def _indicated(quantiles: Floats, categories: Ints) -> Ints:
    found: list[tuple[int, int]] = []
    for j in categories.tolist():
        firsts = np.flatnonzero(np.diff(quantiles[j], prepend=-1)).tolist()
        if 2 < len(firsts) <= _MOST_LEVELS - len(found):
            found += [(j, first) for first in firsts]
    return np.array(found, dtype=np.int64).reshape(-1, 2)


def _indicators(matrix: Floats, quantiles: Floats, levels: Ints) -> Floats:
    codes = matrix[:, levels[:, 0]]
    return np.where(np.isnan(codes), np.nan, codes == quantiles[levels[:, 0], levels[:, 1]])


def _tied_scores() -> Floats:
    """At [a, b], the mean score of the values that have `a` quantiles below them and `b` up to them."""
    edges = np.concatenate([[-np.inf], SCORES[1:] - _STEP / 2, [np.inf]])
    density = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi)
    mass = np.array([0.5 * math.erfc(-edge / np.sqrt(2)) for edge in edges])
    with np.errstate(invalid="ignore"):
        means = (density[:, None] - density) / (mass - mass[:, None])
    np.fill_diagonal(means, edges.clip(-_END, _END))
    return means


_TIED_SCORES = _tied_scores()


def _scores(matrix: Floats, quantiles: Floats, ranked: Bools) -> Floats:
    """A level too rare to have a quantile gets 0."""
    if len(matrix) > 64:
        pairs = list(zip(quantiles, np.ascontiguousarray(matrix.T), strict=True))
        below, up_to = (np.array([a.searchsorted(b, side) for a, b in pairs]).T for side in ("left", "right"))
    else:
        below, up_to = ((test(quantiles, matrix[..., None])).sum(axis=2) for test in (np.less, np.less_equal))
    if ranked.any():
        same = quantiles[ranked] == matrix[:, ranked, None]
        below[:, ranked], count = same.argmax(axis=2), same.sum(axis=2)
        up_to[:, ranked] = below[:, ranked] + np.where(count, count, len(SCORES))
    return np.where(np.isnan(matrix), np.nan, _TIED_SCORES[below, up_to])


def _association(scores: Floats, outcome: Floats) -> Floats:
    """Of each feature with the outcome, along a line or a parabola."""
    lines = np.nan_to_num(scores)
    bends = np.nan_to_num(scores**2 - np.nanmean(scores**2, axis=0))
    return np.sum(
        [
            np.square(outcome.T @ terms).sum(axis=0) / np.maximum(np.square(terms).sum(axis=0), 1e-9)
            for terms in (lines, bends)
        ],
        axis=0,
    )


def _distinct_patterns(gaps: Bools, candidates: Ints) -> Ints:
    """Of features that are nearly always missing together, the first."""
    flags = gaps[:, candidates] - gaps[:, candidates].mean(axis=0)
    flags /= np.linalg.norm(flags, axis=0)
    alike = np.triu(np.abs(flags.T @ flags) > _SAME_PATTERN, 1)
    return candidates[~alike.any(axis=0)][:_MOST_FLAGS]


def _known_moments(columns: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The means and the variances of the values that aren't missing."""
    if weights is None:
        return np.nanmean(columns, axis=0), np.nanvar(columns, axis=0)
    totals = weights @ (columns == columns)
    mean = weights @ np.nan_to_num(columns) / totals
    return mean, weights @ np.nan_to_num(columns - mean) ** 2 / totals


def _normal(columns: Floats, effort: int, weights: Floats | None) -> tuple[Floats, Floats]:
    """The mean and the precision: from pairs of known values, and then by as much EM as is cheap.

    Pairs alone mislead where one feature's gaps depend on another's values, and EM mends that.
    """
    (rows, width), gaps = columns.shape, np.isnan(columns)
    size = rows if weights is None else effective_size(weights)
    weights = None if weights is None else weights * size / weights.sum()
    mean, variances = _known_moments(columns, weights)
    spread = np.sqrt(variances).clip(1e-6)
    columns, known = (columns - mean) / spread, 1.0 - gaps
    filled, pairs = np.nan_to_num(columns), gram(known, weights)
    correlation = gram(filled, weights) / (pairs + width / 10)
    np.fill_diagonal(correlation, 1)
    values, axes = np.linalg.eigh(correlation)
    covariance = (axes * values.clip(0)) @ axes.T
    covariance /= np.sqrt(np.outer(*[covariance.diagonal()] * 2))
    doubt = max(width / (width + size), 1e-3)
    covariance += doubt * (np.eye(width) - covariance)

    shift, iterations = np.zeros(width), 0
    if gaps.any() and rows >= _ROWS_FOR_EACH_COLUMN * width:
        cells = np.square(gaps.sum(axis=1)).sum() + rows * width
        iterations = min(effort * _ITERATION_CELLS // cells, _MOST_ITERATIONS)
    for _ in range(iterations):
        filled, unsure = columns - shift, np.zeros(width * width)
        for own, missing, means, covariances in _conditionals(filled.copy(), np.linalg.inv(covariance)):
            filled[own[:, None], missing] = means
            places = missing[..., None] * width + missing[:, None]
            covariances *= 1 if weights is None else weights[own, None, None]
            unsure += np.bincount(places.ravel(), covariances.ravel(), len(unsure))
        shift += (moved := np.average(filled, axis=0, weights=weights))
        covariance = (gram(filled, weights) + unsure.reshape(width, width)) / size - np.outer(moved, moved)
        covariance += doubt / 4 * (np.eye(width) - covariance)
    return mean + shift * spread, np.linalg.inv(covariance) / np.outer(spread, spread)


def _conditionals(columns: Floats, precision: Floats) -> Iterator[tuple[np.ndarray, ...]]:
    """Rows with equally many gaps, those gaps' columns, and their means and covariances given the rest."""
    gaps = np.isnan(columns)
    counts, pulls = gaps.sum(axis=1), np.where(gaps, 0, columns) @ precision
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for part in blocks(len(alike), 1 + _BLOCK_CELLS // count**2):
            rows = alike[part]
            missing = np.nonzero(gaps[rows])[1].reshape(-1, count)
            covariances = np.linalg.inv(
                precision.take(missing[..., None] * len(precision) + missing[:, None])
            )
            yield rows, missing, -(covariances @ pulls[rows[:, None], missing, None])[..., 0], covariances
