"""Survival links that are made of several sets of baseline hazards."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plurisk.core.models.incidence import CumulativeIncidence, SurvivalLink, hazard_ratios
from plurisk.core.values import Floats, Ints


@dataclass(frozen=True)
class _Compound(SurvivalLink):
    parts: tuple[CumulativeIncidence, ...]
    horizon: float
    end: float

    def at(self, horizon: float) -> Self:
        return replace(self, parts=tuple(part.at(horizon) for part in self.parts), horizon=horizon)


@dataclass(frozen=True)
class StratifiedIncidence(_Compound):
    """One of the `parts` for each stratum. The last score is the stratum's number.

    That number is a weighted sum of the stratum's dummies, so whatever is fast for a weighted sum stays so.
    """

    def __call__(self, scores: Floats) -> Floats:
        strata = self._strata(scores)
        if scores.shape[-1] == 2:
            return -np.expm1(-self._totals[strata, None] * hazard_ratios(scores[..., :1]))
        risks = np.empty((*strata.shape, 1))
        for k in np.flatnonzero(np.bincount(strata.ravel())):
            own = strata == k
            risks[own] = self.parts[k](scores[own][:, :-1])
        return risks

    def curve(self, scores: Floats, times: Floats) -> tuple[Floats, Floats]:
        return self.parts[int(self._strata(scores))].curve(scores[:-1], times)

    def _strata(self, scores: Floats) -> Ints:
        return np.rint(scores[..., -1]).astype(np.int64)

    @cached_property
    def _totals(self) -> Floats:
        return np.array([part.hazards[part.times <= self.horizon, 0].sum() for part in self.parts])


@dataclass(frozen=True)
class Subdistribution(_Compound):
    """Fine and Gray's: a score and one of the `parts` for the event, and another for all that compete.

    Each gives a cumulative incidence by itself. Nothing keeps their sum below 1, so survival stops at 0.
    """

    def __call__(self, scores: Floats) -> Floats:
        return self.parts[0](scores[..., :1])

    def curve(self, scores: Floats, times: Floats) -> tuple[Floats, Floats]:
        risks = np.array([part.curve(scores[k : k + 1], times)[0] for k, part in enumerate(self.parts)])
        return risks[0], np.maximum(1 - risks.sum(axis=0), 0)
