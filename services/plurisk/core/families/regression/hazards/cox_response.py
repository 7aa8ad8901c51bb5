"""Follow-up as a penalised fit reads it: Cox's partial likelihood, with one score for each cause."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plurisk.core.families.regression.hazards.risk_sets import RiskSets, causes_of, incidence_link
from plurisk.core.metrics.target import FollowUp
from plurisk.core.models.incidence import CumulativeIncidence
from plurisk.core.values import Bools, Floats


@dataclass(frozen=True)
class CoxResponse:
    """It answers what a `Response` does, so that ridge and lasso fit either. Ties are Efron's."""

    follow_up: FollowUp
    causes: list[int]
    shift: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, follow_up: FollowUp) -> Self:
        return cls(follow_up, causes_of(follow_up))

    def take(self, rows: Bools) -> Self:
        return replace(self, follow_up=self.follow_up.take(rows))

    @cached_property
    def _sets(self) -> list[RiskSets]:
        return [RiskSets.of(self.follow_up, cause, "efron") for cause in self.causes]

    @property
    def counted(self) -> Bools:
        return np.ones(len(self.follow_up.time), dtype=bool)

    @property
    def has_every_class(self) -> bool:
        return bool((self.follow_up.cause == 1).any())

    @property
    def null_scores(self) -> Floats:
        return np.zeros(len(self.causes))

    def loss(self, scores: Floats) -> float:
        total = 0.0
        for sets, own in zip(self._sets, scores.T, strict=True):
            ratios = _ratios(own[sets.order])
            logs, weights = np.log(sets.totals(sets.weights * ratios)), sets.weights[sets.events]
            total += float(sets.mass @ logs - weights @ np.log(ratios[sets.events]))
        return total

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """The martingale residuals, and each row's expected events, which bound its curvature."""
        expected = np.zeros_like(scores)
        for k, sets in enumerate(self._sets):
            ratios = sets.weights * _ratios(scores[sets.order, k])
            expected[sets.order, k] = ratios * sets.spread(sets.mass / sets.totals(ratios))
        observed = self.follow_up.counts[:, None] * (self.follow_up.cause[:, None] == self.causes)
        return observed - expected, np.maximum(expected, 1e-8)

    def link_for(self, scores: Floats) -> CumulativeIncidence:
        return incidence_link(self.follow_up, self._sets, scores)


def _ratios(scores: Floats) -> Floats:
    return np.exp(np.maximum(scores - scores.max(initial=-np.inf), -600))
