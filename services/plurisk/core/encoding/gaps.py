"""Which gaps are drawn from what they could be, and the rows that those draws complete."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from plurisk.core.encoding.copula import MOST_JOINED, Copula, positions
from plurisk.core.matrix import Cohort, Feature
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import count_distinct, taken
from plurisk.core.tables.table import label
from plurisk.core.values import Bools, Floats, Ints
from plurisk.core.wording import listed

DRAWS = 16
# A gap is common in so many rows that are such a share of all, or else in very many.
_COMMON_ROWS, _COMMON_SHARE, _MANY_ROWS = 10, 0.05, 200
# A gap that tells nothing passes this z score about once in two hundred times.
_INFORMATIVE = 2.8
_BY_CHANCE = 1e-6
_FEW_VALUES, _MOST_GROUPS = 12, 500
_LEARNED_CELLS, _LEARNED_ROWS = 2**20, 4_000
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Groups:
    """Group k is the rows that hold `values[k]` in the feature `features[k]`."""

    features: Ints
    values: Floats

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        """The levels of each category, and the values of each number that has few."""
        found: list[tuple[int, float]] = []
        rising = np.sort(cohort.matrix[:: 1 + len(cohort) // _LEARNED_ROWS], axis=0)
        few = np.count_nonzero(rising[1:] > rising[:-1], axis=0) < _FEW_VALUES
        for j, feature in enumerate(cohort.features):
            if few[j] or feature.levels:
                found += [(j, value) for value in np.unique(rising[:, j]).tolist() if value == value]
        pairs = np.array(found[:_MOST_GROUPS]).reshape(-1, 2)
        return cls(pairs[:, 0].astype(np.int64), pairs[:, 1].copy())

    @classmethod
    def none(cls) -> Self:
        return cls(np.arange(0), np.empty(0))

    def take(self, which: Ints | Bools) -> "Groups":
        return Groups(self.features[which], self.values[which])

    def named(self, features: Sequence[Feature]) -> str:
        pairs = zip((features[j] for j in self.features), self.values.tolist(), strict=True)
        return listed((f"{one.name} = {label(one.shown(value))}" for one, value in pairs), word="or")

    def members(self, matrix: Floats) -> Bools:
        """(..., groups)."""
        return matrix[..., self.features] == self.values


@dataclass(frozen=True)
class Filling:
    """Variants of some `rows`.

    `positions` (rows, variants, W) are among the quantiles of `features` (rows, W), of which -1 is none.
    """

    rows: Ints
    features: Ints
    positions: np.ndarray

    def take(self, which: np.ndarray | np.bool_ | slice) -> "Filling":
        return Filling(self.rows[which], self.features[which], self.positions[which])


@dataclass(frozen=True)
class Unknowns:
    """Up to W missing `features` of each of some `rows`, or -1, with the normal variables behind them.

    Those that are `drawn` come first. `chances` are those of the copula's levels.
    """

    copula: Copula
    rows: Ints
    features: Ints
    drawn: Bools
    mean: Floats
    covariance: Floats
    chances: Floats

    def draws(self, count: int = DRAWS) -> Floats:
        """(rows, count, W)."""
        return self.mean[:, None] + _design(count)[:, : self.mean.shape[1]] @ self._roots

    def filling(self, scores: Floats) -> Filling:
        """With the drawn gaps at these `scores`, (rows, variants, W)."""
        return Filling(
            self.rows, np.where(self.drawn, self.features, -1), self.positions(np.arange(len(scores)), scores)
        )

    def positions(self, rows: Ints, scores: Floats) -> np.ndarray:
        """Among the quantiles, for scores (rows, variants, W) of some of these rows."""
        found, features = positions(scores), self.features[rows]
        for j in self.copula.indicated.intersection(features.ravel().tolist()):
            k, place = np.nonzero(features == j)
            own = rows[k], place
            deviates = (scores[k, :, place] - self.mean[own][:, None]) / self.deviations[own][:, None]
            found[k, :, place] = self.copula.drawn_levels(j, deviates, self.chances[rows[k]])
        return found

    @cached_property
    def deviations(self) -> Floats:
        return np.sqrt(np.diagonal(self.covariance, axis1=1, axis2=2))

    @cached_property
    def _roots(self) -> np.ndarray:
        return np.linalg.cholesky(self.covariance).swapaxes(1, 2)


@dataclass(frozen=True)
class Gaps:
    """A gap is drawn, unless the model's own reading of it stays.

    It stays in the features that are `kept`, and in `structural[k]` for the rows of group k of `lacking`, all
    of whom lacked it in training. It was learned from so many `patients`.
    """

    copula: Copula
    kept: Bools
    structural: Ints
    lacking: Groups
    patients: int

    @classmethod
    def of(cls, cohort: Cohort, kept: Bools | None = None, effort: int = 1) -> Self:
        """By default, those gaps are kept that are common here and tell of the outcome.

        A feature that something is expected of has no say in how other gaps are filled, or moving it could
        move the prediction the wrong way through them.
        """
        step = -(-len(cohort) // max(_LEARNED_ROWS, _LEARNED_CELLS // len(cohort.features)))
        outcome, gaps = centred_outcome(cohort.target), np.isnan(cohort.matrix)
        structural, lacking = _structural(cohort.take(slice(None, None, step)))
        expected = _cells(gaps.shape, structural, lacking.members(cohort.matrix))
        telling = _informative(gaps & ~expected, ~expected, outcome, cohort)
        kept = telling if kept is None else kept
        categories = np.flatnonzero([feature.levels is not None for feature in cohort.features])
        weights = taken(cohort.target.sampling_weights, slice(None, None, step))
        copula = Copula.of(
            cohort.matrix[::step], categories, outcome[::step], kept & telling, effort, weights
        )
        copula = replace(copula, unheeded=np.array(cohort.constrained, dtype=np.int64))
        patients, heeded = (
            count_distinct(cohort.patients[::step]),
            ~np.isin(lacking.features, copula.unheeded),
        )
        kept = kept | np.isnan(copula.quantiles[:, 0]) | np.isin(np.arange(len(kept)), structural[~heeded])
        return cls(copula, kept, structural[heeded], lacking.take(heeded), patients)

    def unstructured(self) -> Self:
        """For a model that never saw a group's gaps as such."""
        return replace(self, structural=np.arange(0), lacking=Groups.none())

    def applicable(self, matrix: Floats) -> Bools:
        """The gaps that could have held a value."""
        gaps = np.isnan(matrix)
        if len(self.structural):
            gaps &= ~_cells(gaps.shape, self.structural, self.lacking.members(matrix))
        return gaps

    def drawn(self, matrix: Floats) -> Bools:
        return self.applicable(matrix) & ~self.kept

    def unknowns(self, matrix: Floats, also: Bools | None = None) -> Iterator[Unknowns]:
        """Of the rows with a drawn gap, or with one among the cells `also`, a block at a time."""
        gaps, joined = self.applicable(matrix), self.copula.joined
        drawn = gaps & ~self.kept
        wanted = drawn if also is None else drawn | (gaps & also)
        rows = np.flatnonzero(wanted.any(axis=1))
        counts = wanted[rows][:, joined].sum(axis=1)
        order = np.argsort(counts, kind="stable")
        # Rows with about as many gaps go together, since a block is as wide as its widest.
        cells = np.cumsum(DRAWS * matrix.shape[1] + 8 * np.square(counts[order]))
        for part in np.split(order, np.flatnonzero(np.diff(cells // _BLOCK_CELLS)) + 1) if len(rows) else ():
            own, width = rows[part], counts[part].max()
            priority = 1 * wanted[own][:, joined] + drawn[own][:, joined]
            places = np.argsort(-priority, axis=1, kind="stable")[:, :width]
            priority = priority[np.arange(len(own))[:, None], places]
            normals = self.copula.given(matrix[own], np.where(priority > 0, places, -1))
            yield Unknowns(
                self.copula, own, np.where(priority > 0, joined[places], -1), priority > 1, *normals
            )

    def fillings(self, matrix: Floats, count: int = DRAWS) -> list[Filling]:
        return [one.filling(one.draws(count)) for one in self.unknowns(matrix)]

    def completed(self, matrix: Floats, filling: Filling) -> Floats:
        """(rows, variants, features). A drawn feature that the copula doesn't join gets its median."""
        own, quantiles = matrix[filling.rows], self.copula.quantiles
        gaps = np.isnan(own)
        own = np.where(gaps & ~self.kept, self.copula.medians, own)
        completed = np.repeat(own[:, None], filling.positions.shape[1], axis=1)
        row, place = np.nonzero(filling.features >= 0)
        feature = filling.features[row, place]
        completed[row, :, feature] = quantiles[feature[:, None], filling.positions[row, :, place]]
        if len(self.structural):
            expected = _cells(completed.shape, self.structural, self.lacking.members(completed))
            completed[expected & gaps[:, None]] = np.nan
        return completed


def is_common(count: Ints, rows: int | Ints) -> Bools:
    return (count >= _MANY_ROWS) | (count >= np.maximum(_COMMON_ROWS, _COMMON_SHARE * rows))


def centred_outcome(target: Target) -> Floats:
    """The outcome (rows, C), times the rows' weights."""
    y = 1.0 * (target.y[:, None] == np.arange(target.outputs)) if target.classes else target.y[:, None]
    weights = target.weights
    return weights[:, None] * (y - weights @ y / (weights.sum() or 1))


def _informative(gaps: Bools, able: Bools, outcome: Floats, cohort: Cohort) -> Bools:
    """Among the rows that are `able` to have a value, by the more cautious of two score tests.

    One takes rows to be exchangeable. The other allows for repeated patients and unequal variances.
    """
    found, patient = np.zeros(gaps.shape[1], dtype=bool), np.unique(cohort.patients, return_inverse=True)[1]
    for j in np.flatnonzero(is_common(gaps.sum(axis=0), able.sum(axis=0))).tolist():
        rows = slice(None) if able[:, j].all() else able[:, j]
        counts = cohort.target.counts[rows]
        lever = gaps[rows, j] - np.average(gaps[rows, j], weights=counts)
        for y in outcome[rows].T:
            parts = np.bincount(patient[rows], lever * (y - counts * y.sum() / counts.sum()))
            found[j] |= parts.sum() ** 2 > _INFORMATIVE**2 * max(parts @ parts, lever @ lever * y.var())
    return found


def _structural(cohort: Cohort) -> tuple[Ints, Groups]:
    """Features, each with a group that always lacks it, though others have it too often for chance."""
    groups, gaps = Groups.of(cohort), np.isnan(cohort.matrix)
    members, gappy = groups.members(cohort.matrix), np.flatnonzero(gaps.any(axis=0))
    sizes, lacking = members.sum(axis=0), gaps[:, gappy].T.astype(np.float32) @ members.astype(np.float32)
    elsewhere = (gaps[:, gappy].sum(axis=0)[:, None] - lacking + 1) / (len(cohort) - sizes + 1)
    feature, group = np.nonzero(
        (lacking == sizes) & (elsewhere**sizes < _BY_CHANCE) & (sizes >= _COMMON_ROWS)
    )
    return gappy[feature], groups.take(group)


def _cells(shape: tuple[int, ...], features: Ints, members: Bools) -> Bools:
    cells = np.zeros(shape, dtype=bool)
    for k, j in enumerate(features.tolist()):
        cells[..., j] |= members[..., k]
    return cells


@cache
def _design(count: int) -> Floats:
    """Standard normal draws (count, MOST_JOINED): a Latin hypercube in opposite pairs.

    Each column is the least like those before it among a few. numpy promises never to change this generator.
    """
    random, half = np.random.RandomState(0), count // 2
    sizes = np.array([NormalDist().inv_cdf(0.5 + (k + 0.5) / count) for k in range(half)])
    shape = MOST_JOINED, 32, half
    tries = sizes[random.rand(*shape).argsort()] * random.choice([-1, 1], shape)
    columns = tries[:, 0].copy()
    for k in range(1, len(columns)):
        nearness = 0.8 ** np.arange(k)[::-1]
        columns[k] = tries[k, (np.square(tries[k] @ columns[:k].T) @ nearness).argmin()]
    return np.vstack([columns.T, -columns.T])
