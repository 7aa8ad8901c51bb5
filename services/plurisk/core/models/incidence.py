"""The link of the Cox families: from one log hazard ratio for each cause to the risk by the horizon.

With competing causes the risk is a sum over every event time, too slow for the millions of predictions
in an explanation. But that sum is the integral of r_1 exp(-r·Λ) dΛ_1 along the path that joins the
baseline hazards Λ(t) by straight lines, for hazard ratios r. On a short stretch of the path the
exponential equals its Taylor series, whose terms split into powers of r and moments of the path. The
moments are taken once, so a risk costs one small polynomial for each stretch, however many event times
there are, and differs from the sum by less than 1e-9.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plurisk.core.models.links import Link
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats, Ints

_DEGREE = 11
_STRETCHES = (1, 3, 12, 48)
_BLOCK_CELLS = 2**16
_LARGEST_SCORE = 300


class CurveSpan(NamedTuple):
    """Survival curves run from 0, through the `horizon`, to the `end` of follow-up."""

    horizon: float
    end: float


class SurvivalLink(Link):
    """Gives the risk by the `horizon`, and curves up to the `end` of follow-up."""

    horizon: float
    end: float

    @abstractmethod
    def at(self, horizon: float) -> Self:
        """The link to the risk by another time."""

    @abstractmethod
    def curve(self, scores: Floats, times: Floats) -> tuple[Floats, Floats]:
        """For one patient's scores, the cumulative incidence and the event-free survival at `times`."""


@dataclass(frozen=True)
class CumulativeIncidence(SurvivalLink):
    """`hazards` (times, causes) are the jumps of the baseline hazards, and follow-up stops at `end`.

    The risk of the first cause is Σ_t S(t-) (1 - exp(-ΔΛ)) ΔΛ_1 / ΔΛ, with ΔΛ summed over causes.
    """

    times: Floats
    hazards: Floats
    horizon: float
    end: float
    _series: dict[int, "_Series"] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __call__(self, scores: Floats) -> Floats:
        jumps, causes = self._by_horizon
        if not len(causes) or causes[0] != 0:
            return np.zeros((*scores.shape[:-1], 1))
        totals = jumps.sum(axis=0)
        if len(causes) == 1:
            return -np.expm1(-totals * hazard_ratios(scores[..., :1]))
        flat = scores.reshape(-1, scores.shape[-1])
        risks = np.empty(len(flat))
        for rows in blocks(len(flat), _BLOCK_CELLS // 8):
            risks[rows] = self._competing(hazard_ratios(flat[rows].T[causes]) * totals[:, None])
        return risks.clip(0, 1).reshape(*scores.shape[:-1], 1)

    def at(self, horizon: float) -> Self:
        return replace(self, horizon=horizon)

    def curve(self, scores: Floats, times: Floats) -> tuple[Floats, Floats]:
        risks, survival = _step_sums(self.hazards, hazard_ratios(scores)[:, None])
        passed = np.searchsorted(self.times, times, side="right")
        return np.append(0, risks.cumsum()).clip(0, 1)[passed], np.append(1, survival)[passed]

    @cached_property
    def _by_horizon(self) -> tuple[Floats, Ints]:
        """The jumps up to the horizon, of the causes that have any, and which causes those are."""
        jumps = self.hazards[self.times <= self.horizon]
        causes = np.flatnonzero(jumps.sum(axis=0))
        return jumps[:, causes], causes

    @cached_property
    def _shares(self) -> Floats:
        return self._by_horizon[0] / self._by_horizon[0].sum(axis=0)

    def _competing(self, rates: Floats) -> Floats:
        """Risks from `rates` (causes, n): each patient's cumulative hazards at the horizon."""
        risks, left = np.empty(rates.shape[1]), np.arange(rates.shape[1])
        terms = math.comb(_DEGREE + len(rates) - 1, _DEGREE)
        for count in _STRETCHES:
            if not len(left) or count * terms > 4 * len(self._shares):
                break
            if count not in self._series:
                self._series[count] = _Series.of(self._shares, count)
            series = self._series[count]
            near = (series.reach[:, None] * rates).sum(axis=0) <= 1
            risks[left[near]] = series.risks(rates.compress(near, axis=1))
            left, rates = left[~near], rates.compress(~near, axis=1)
        for part in blocks(len(left), 1 + _BLOCK_CELLS // len(self._shares)):
            risks[left[part]] = _step_sums(self._shares, rates[:, part])[0].sum(axis=0)
        return risks


def hazard_ratios(scores: Floats) -> Floats:
    """exp, kept away from 0 and infinity."""
    return np.exp(scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE))


def _step_sums(jumps: Floats, ratios: Floats) -> tuple[Floats, Floats]:
    """By the definition: the risk added at each time, and the survival after it, both (times, n)."""
    total = jumps @ ratios
    survival = np.exp(-total.cumsum(axis=0))
    risks = -np.expm1(-total) * (jumps[:, :1] * ratios[0] / np.maximum(total, np.finfo(float).tiny))
    risks[1:] *= survival[:-1]
    return risks, survival


@dataclass(frozen=True)
class _Series:
    """The path in stretches, each with its centre and its moments about that centre.

    `moments` is (powers of the first cause's rate, stretches, monomials of the others'). No point lies
    further than `reach` from its stretch's centre, so the series converges fast while rates · reach <= 1.
    """

    centres: Floats
    reach: Floats
    moments: Floats

    @classmethod
    def of(cls, jumps: Floats, count: int) -> "_Series":
        path = np.vstack([np.zeros(jumps.shape[1]), jumps.cumsum(axis=0)])
        length = path.sum(axis=1)

        def at(distance: Floats) -> Floats:
            return np.array([np.interp(distance, length, coordinate) for coordinate in path.T])

        edges = np.linspace(0, length[-1], count + 1)
        corners = at(edges)
        centres = (corners[:, 1:] + corners[:, :-1]) / 2
        nodes, weights = np.polynomial.legendre.leggauss(_DEGREE // 2 + 1)
        moments = np.zeros((_DEGREE + 1, count, math.comb(_DEGREE + len(centres) - 1, _DEGREE)))
        for stretch in range(count):
            bends = np.unique(length.clip(edges[stretch], edges[stretch + 1]))
            starts, widths, rises = bends[:-1], np.diff(bends), np.diff(at(bends)[0])
            for part in blocks(len(starts), 1 + _BLOCK_CELLS // moments.shape[2]):
                points = starts[part, None] + widths[part, None] * (nodes + 1) / 2
                offsets = centres[:, stretch, None] - at(points.ravel())
                mass = np.outer(rises[part], weights / 2).ravel()
                first, others = _monomials(offsets[:1], scaled=True), _monomials(offsets[1:], scaled=True)
                moments[:, stretch] += (first * mass) @ others.T
        return cls(centres.T, np.diff(corners).max(axis=1) / 2, moments)

    def risks(self, rates: Floats) -> Floats:
        risks = np.empty(rates.shape[1])
        powers, stretches, terms = self.moments.shape
        for part in blocks(len(risks), 16 + _BLOCK_CELLS // max(powers * stretches, terms)):
            own = rates[:, part]
            sums = (self.moments.reshape(-1, terms) @ _monomials(own[1:])).reshape(powers, stretches, -1)
            total = sums[-1]
            for lower in sums[-2::-1]:
                total *= own[0]
                total += lower
            risks[part] = own[0] * (total * np.exp(-self.centres @ own)).sum(axis=0)
        return risks


def _monomials(variables: Floats, *, scaled: bool = False) -> Floats:
    """Every product of powers up to the total degree, (terms, n). If `scaled`, x^p comes as x^p / p!."""
    terms = np.empty((math.comb(_DEGREE + len(variables), _DEGREE), variables.shape[1]))
    terms[0], degrees = 1, [0]
    for variable in variables:
        for start, degree in enumerate(degrees.copy()):
            previous = terms[start]
            for power in range(1, _DEGREE - degree + 1):
                factor = variable / power if scaled else variable
                previous = np.multiply(previous, factor, out=terms[len(degrees)])
                degrees.append(degree + power)
    return terms
