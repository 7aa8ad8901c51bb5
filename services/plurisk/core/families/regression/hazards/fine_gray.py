"""Fine and Gray's (1999) proportional subdistribution hazards, as R's cmprsk fits them.

A patient who had a competing event stays in every later risk set, weighted by the chance of not having been
censored since. Sums over risk sets are then one running sum backwards in time and another forwards.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
import scipy

from plurisk.core.families.base import TIME_TO_EVENT
from plurisk.core.families.inference import RatioName
from plurisk.core.families.regression.estimates import FittedParameters
from plurisk.core.families.regression.hazards.baselines import BaselineError, Robust, score_spread
from plurisk.core.families.regression.hazards.horizon import HazardRegression
from plurisk.core.families.regression.hazards.risk_sets import causes_of
from plurisk.core.families.regression.likelihood import (
    Derivatives,
    aliased_warnings,
    maximise,
    separation_warnings,
)
from plurisk.core.families.regression.solution import Solution, Summary
from plurisk.core.families.regression.terms import Terms
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.models.compound_incidence import Subdistribution
from plurisk.core.models.incidence import CumulativeIncidence, hazard_ratios
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Bools, Floats, Ints, OutcomeKind


class FineGray(HazardRegression):
    """Its ratios say how a feature moves the risk of the event itself, given that other events compete."""

    outcomes: ClassVar[frozenset[OutcomeKind]] = TIME_TO_EVENT

    family: Literal["fine_gray"] = "fine_gray"

    def _ratio_name(self, target: Target) -> RatioName:
        return "subdistribution hazard ratio"

    def _solve(self, terms: Terms, inputs: Floats) -> Solution:
        cohort, follow_up = terms.cohort, terms.cohort.target.follow_up
        assert follow_up is not None
        # The competing events together get a regression too, for the chance of no event at all.
        events = [follow_up.cause == 1, follow_up.cause > 1][: len(causes_of(follow_up))]
        models = [_Likelihood(follow_up, own, inputs) for own in events]
        column = np.arange(inputs.shape[1])
        null, groups = np.zeros(len(column)), terms.groups(len(column))
        maxima = [maximise(model, null, inputs, column, groups) for model in models]
        best = maxima[0]

        def summarise() -> Summary:
            residuals, baseline = models[0].influence(best.parameters)
            exact, whole = best.polished(models[0]), np.eye(1, len(column) + 1)
            rows = Robust.of(exact, residuals, inputs, cohort)
            return Summary(
                FittedParameters(
                    best.parameters, rows.covariance, best.free, best.penalised, intercept=False
                ),
                lambda: [score_spread(best.parameters, exact.covariance, [baseline], whole, rows)],
                True,
                best.statistics(0, True, events=int(events[0].sum())),
            )

        parts = tuple(model.link(own.parameters) for model, own in zip(models, maxima, strict=True))
        return Solution(
            Linear(np.column_stack([own.parameters for own in maxima]), np.zeros(len(maxima))),
            Subdistribution(parts, follow_up.horizon, parts[0].end),
            aliased_warnings(terms, column[~best.free]) + separation_warnings(terms, column[best.penalised]),
            summarise,
        )


@dataclass(frozen=True)
class _Likelihood:
    """The weighted partial likelihood of the rows that had the `event`, with Breslow's ties."""

    follow_up: FollowUp
    event: Bools
    inputs: Floats

    @cached_property
    def _times(self) -> tuple[Floats, Ints]:
        return np.unique(self.follow_up.time, return_inverse=True)

    def _by_time(self, values: Floats) -> Floats:
        """The rows' values (rows, n), weighted and summed for each distinct time."""
        position = self._times[1]
        return scipy.sparse.csr_array((self.follow_up.counts, (position, np.arange(len(position))))) @ values

    @cached_property
    def _counts(self) -> Floats:
        """At each time: the events, the censored, and all still followed. (3, times, 1)."""
        marks = np.column_stack([self.event, self.follow_up.cause == 0, np.ones(len(self.event))])
        events, censored, leaving = self._by_time(marks).T[..., None]
        return np.array([events, censored, _from_here_on(leaving)])

    @cached_property
    def _followed(self) -> Floats:
        """The Kaplan-Meier chance of not being censored before each time, (times, 1)."""
        return np.append(1, np.cumprod(1 - self._counts[1] / self._counts[2]))[:-1, None]

    @cached_property
    def _lingering(self) -> Floats:
        """For a row with another event, one over that chance at its time, and otherwise 0. (rows, 1)."""
        return ((self.follow_up.cause > 0) & ~self.event)[:, None] / self._followed[self._times[1]]

    def _totals(self, values: Floats) -> Floats:
        """For each time, the weighted sum of the rows' values over its risk set."""
        gone = _before(self._by_time(self._lingering * values))
        return _from_here_on(self._by_time(values)) + self._followed * gone

    def _spread(self, values: Floats) -> Floats:
        """The transpose of `_totals`: for each row, the weighted sum of the times' values."""
        position, weighted = self._times[1], self._followed * values
        return (
            values.cumsum(axis=0)[position] + self._lingering * (_from_here_on(weighted) - weighted)[position]
        )

    def _at(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """The rows' ratios, and at each time the risk set's total and its mean inputs."""
        ratios = hazard_ratios(scores)[:, None]
        totals = self._totals(ratios)
        return ratios, totals, self._totals(ratios * self.inputs) / totals

    def __call__(self, parameters: Floats) -> Derivatives:
        scores, events = self.inputs @ parameters, self._counts[0]
        scores -= scores.max()
        ratios, totals, means = self._at(scores)
        counts = self.follow_up.counts
        expected = counts[:, None] * ratios * self._spread(events / totals)
        information = self.inputs.T @ (expected * self.inputs) - means.T @ (events * means)
        value = float((counts * scores)[self.event].sum() - (events * np.log(totals)).sum())
        gradient = (counts * self.event - expected[:, 0]) @ self.inputs
        return value if np.isfinite(information).all() else -np.inf, gradient, information

    def link(self, parameters: Floats) -> CumulativeIncidence:
        times, events = self._times[0], self._counts[0]
        hazards, jumps = (
            events / self._totals(hazard_ratios(self.inputs @ parameters)[:, None]),
            events[:, 0] > 0,
        )
        return CumulativeIncidence(times[jumps], hazards[jumps], self.follow_up.horizon, float(times[-1]))

    def influence(self, parameters: Floats) -> tuple[Floats, BaselineError]:
        """Each row's part in the gradient and in the baseline, with its part in the censoring weights."""
        (times, position), (events, censored, followed) = self._times, self._counts
        ratios, totals, means = self._at(self.inputs @ parameters)
        jumps, counted = events / totals, (times <= self.follow_up.horizon)[:, None]
        total = float((jumps * counted).sum()) or 1.0
        # Each column is a sum over time of (a row's value - a time's value) × the row's martingale.
        own = np.column_stack([self.inputs, np.zeros(len(position))])
        centres = np.column_stack([means, -(counted / totals / total)])
        residuals = self.event[:, None] * (own - centres[position])
        residuals -= ratios * (own * self._spread(jumps) - self._spread(jumps * centres))
        gone, ahead = ratios * self._lingering, jumps * self._followed
        pull = _before(self._by_time(gone * own)) * _from_here_on(ahead)
        pull = (pull - _before(self._by_time(gone)) * _from_here_on(ahead * centres)) / followed
        residuals += (self.follow_up.cause == 0)[:, None] * pull[position]
        residuals -= (pull * censored / followed).cumsum(axis=0)[position]
        residuals *= self.follow_up.counts[:, None]
        slopes = (jumps * counted * means).sum(axis=0) / total
        return residuals[:, :-1], BaselineError(
            np.log(total), np.nan, slopes, np.arange(len(own)), residuals[:, -1]
        )


def _from_here_on(values: Floats) -> Floats:
    return values[::-1].cumsum(axis=0)[::-1]


def _before(values: Floats) -> Floats:
    return np.vstack([np.zeros(values.shape[1]), values[:-1].cumsum(axis=0)])
