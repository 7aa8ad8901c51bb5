"""Bands and whole points for some features, chosen together and as integers.

Each feature in turn gets the bands and points that are exactly best beside the others', and then the risk of
each total is fitted again. That is done for several worths of a point, and the coarsest that loses nothing
worth having is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plurisk.core.expectations import Stretches
from plurisk.core.families.response import Response
from plurisk.core.families.sparse.band_kernels import best_bands
from plurisk.core.families.sparse.binning import Bins
from plurisk.core.families.sparse.teacher import Lesson
from plurisk.core.models.links import Sigmoid
from plurisk.core.values import Bools, Floats, Ints

MOST_BANDS, MOST_POINTS = 5, 9

_TOP_POINTS = (2, 3, 4, 5, 6, 7.5, 9)
# Changing one feature's points moves the mean total, so the intercept is let move by these points with it.
_SHIFTS = np.array([0, -0.25, 0.25, -0.5, 0.5, -1, 1])
_SWEEPS = 8
# What one more band must gain, and what smaller points may lose, as shares of all that the features gain.
_BAND_SHARE, _SCALE_SHARE = 0.0005, 0.001
_LEAST_TOLL = 0.05
# What a missing value must gain by having other points than the usual value.
_GAP_TOLL = 1.5
# The log likelihood of the outcomes themselves by which a turn must beat the best monotone bands.
_CLEAR_TURN = 5.0
_LEAST_SLOPE = 1e-6


class Banding(NamedTuple):
    rising: bool
    turns: int = 0


@dataclass(frozen=True)
class Item:
    """A feature on the card. `effects` are its part of each row's score in a smooth fit.

    Its points move only as its `stretches` allow. If it is `wanted`, it gets some in any case.
    """

    bins: Bins
    effects: Floats
    stretches: Stretches
    wanted: bool

    @cached_property
    def allowed(self) -> Bools:
        """Whether its points may go down, and up, at each cut."""
        own = self.stretches
        cuts = np.zeros(self.bins.count - 1) if self.bins.levels else self.bins.cuts
        return np.column_stack([own.may_fall, own.may_rise])[own.leading_to(cuts)]


class Scored(NamedTuple):
    """Each item's points by bin, and the log odds of a total. `loss` includes the bands' tolls."""

    points: list[Ints]
    intercept: float
    slope: float
    loss: float


def whole_points(items: Sequence[Item], scores: Floats, lesson: Lesson) -> Scored:
    """`scores` are the smooth fit's log odds."""
    blended = lesson.blended
    gain = blended.loss(np.tile(blended.null_scores, (len(scores), 1))) - blended.loss(scores[:, None])
    toll = max(_LEAST_TOLL, _BAND_SHARE * gain)
    means = [item.bins.sums(item.effects) / np.maximum(item.bins.sums(), 1) for item in items]
    means = [np.append(own[:-1], own[item.bins.usual]) for item, own in zip(items, means, strict=True)]
    shapes = [_shape(item, own, scores, lesson) for item, own in zip(items, means, strict=True)]
    widest = max(
        0.01, *(np.ptp(np.quantile(one.effects, [0, 1] if one.bins.apart else [0.03, 0.97])) for one in items)
    )
    tried = []
    for top in _TOP_POINTS:
        start = [np.rint((own - own.min()) * top / widest).astype(np.int64) for own in means]
        tried.append(_descend(items, shapes, start, blended, toll))
    enough = min(one.loss for one in tried) + _SCALE_SHARE * max(gain, 0)
    return next(one for one in tried if one.loss <= enough)


def _shape(item: Item, means: Floats, scores: Floats, lesson: Lesson) -> Banding:
    if item.stretches.is_whole:
        return Banding(bool(item.stretches.may_rise[0]))
    offsets, observed = scores - item.effects, lesson.observed
    grid = np.linspace(means.min() - 1, means.max() + 1, 21)

    def least(response: Response, shapes: Sequence[Banding]) -> tuple[float, Banding]:
        own = (offsets + value for value in grid)
        rows = (response.weights * (np.logaddexp(0, one) - response.y[:, 0] * one) for one in own)
        losses = np.column_stack([item.bins.sums(one)[:-1] for one in rows])
        limits = item.bins.sizes(), item.bins.smallest_band(), np.array([1, MOST_BANDS]), 0.5
        return min((best_bands(losses, *limits, *shape, item.allowed)[0], shape) for shape in shapes)

    straight, turning = [Banding(True), Banding(False)], [Banding(True, 1), Banding(False, 1)]
    if len(item.stretches.edges):
        return least(lesson.blended, turning)[1]
    if item.bins.count > 2:
        # Censoring weights make the likelihood look surer than it is, by about this much.
        counts = 1 if lesson.sampling_weights is None else lesson.sampling_weights
        inflation = observed.weights @ (observed.weights / counts) / observed.weights.sum()
        bent, shape = least(observed, turning)
        if least(observed, straight)[0] - bent > _CLEAR_TURN * inflation:
            return shape
    sizes, places = item.bins.sums()[:-1], np.arange(item.bins.count)
    return Banding(bool((sizes * (places - sizes @ places / sizes.sum())) @ means[:-1] >= 0))


def _descend(
    items: Sequence[Item], shapes: Sequence[Banding], points: list[Ints], response: Response, toll: float
) -> Scored:
    weights, events = response.weights, response.weights * response.y[:, 0]
    totals = np.sum([own[item.bins.codes] for item, own in zip(items, points, strict=True)], axis=0)
    intercept, slope, loss = fit_totals(totals, weights, events)
    values = np.arange(MOST_POINTS + 1)
    limits = [(item.bins.sizes(), item.bins.smallest_band()) for item in items]
    for _ in range(_SWEEPS):
        settled = True
        for k, (item, shape) in enumerate(zip(items, shapes, strict=True)):
            bins = item.bins
            others = totals - points[k][bins.codes]
            span = int(others.max()) + 1
            cells = bins.codes * span + others
            seen, had = (
                np.bincount(cells, one, (bins.count + 1) * span).reshape(-1, span)
                for one in (weights, events)
            )
            # With room on both sides, a band can go below the lowest as well as above the highest.
            room = max(MOST_POINTS - int(points[k].max()), 0) // 2
            # Where an expectation rules out some cuts, there may be no way to make two bands.
            two = item.wanted and bins.count > 1 and bins.fill is not None and not len(item.stretches.edges)
            bands = np.array([1 + two, MOST_BANDS])
            best = np.inf, points[k], 0.0
            for shift in _SHIFTS - room:
                odds = intercept + slope * (np.arange(span)[:, None] + values + shift)
                losses = seen @ np.logaddexp(0, odds) - had @ odds
                least, own = best_bands(losses[:-1], *limits[k], bands, toll, *shape, item.allowed)
                gap = losses[-1] + _GAP_TOLL * (values != own[bins.usual])
                if item.wanted and not np.ptp(own) and not len(item.stretches.edges):
                    gap[own[0]] = np.inf
                missing = gap.argmin() if bins.fill is None else own[bins.usual]
                if least + gap[missing] < best[0] - 1e-9:
                    best = least + gap[missing], np.append(own, missing), shift
            chosen = best[1] - best[1].min()
            intercept += slope * (best[2] + best[1].min())
            settled &= np.array_equal(chosen, points[k])
            points[k], totals = chosen, others + chosen[bins.codes]
        intercept, slope, loss = fit_totals(totals, weights, events)
        if settled:
            break
    for item, own in zip(items, points, strict=True):
        loss += toll * np.count_nonzero(np.diff(own[:-1])) + _GAP_TOLL * (own[-1] != own[item.bins.usual])
    return Scored(points, intercept, slope, loss)


def fit_totals(totals: Ints, weights: Floats, events: Floats) -> tuple[float, float, float]:
    """The intercept, the slope and the loss of a logistic regression on the total. More is never safer."""
    seen, had = np.bincount(totals, weights), np.bincount(totals, events)
    centre = seen @ np.arange(len(seen)) / seen.sum()
    inputs = np.column_stack([np.ones(len(seen)), np.arange(len(seen)) - centre])
    flat = np.log(had.sum() / (seen.sum() - had.sum()))
    line = np.array([flat, 0.0])
    for _ in range(50):
        risks = Sigmoid()(inputs @ line)
        curvature = inputs.T * (seen * risks * (1 - risks)) @ inputs + 1e-9 * np.eye(2)
        step = np.linalg.solve(curvature, inputs.T @ (had - seen * risks))
        line += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-7:
            break
    line = line if line[1] > _LEAST_SLOPE else np.array([flat, _LEAST_SLOPE])
    odds = inputs @ line
    return float(odds[0]), float(line[1]), float(seen @ np.logaddexp(0, odds) - had @ odds)
