"""Cox's partial likelihood and what follows from it, in time linear in the rows.

Rows are sorted by falling time, so every risk set is a prefix and its sums are running sums. Of d tied
events, Efron's method lets the j-th see the risk set less j/d of each of them; Breslow's, the whole set.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from plurisk.core.cohort.target import FollowUp
from plurisk.core.errors import FitError
from plurisk.core.families.likelihood import Derivatives
from plurisk.core.predictors.incidence import CumulativeIncidence, hazard_ratios
from plurisk.core.values import Floats, Ints

Ties = Literal["efron", "breslow"]


@dataclass(frozen=True)
class RiskSets:
    """For one cause. `order` sorts the rows, with a time's events last, and drops those never at risk.

    Event e is sorted row `events[e]`. Its ties are rows `first[e]` to `last[e]`, which also ends its risk
    set, and `fraction[e]` of their weight has left.
    """

    order: Ints
    time: Floats
    events: Ints
    first: Ints
    last: Ints
    fraction: Floats

    @classmethod
    def of(cls, follow_up: FollowUp, cause: int, ties: Ties) -> Self:
        happened = follow_up.cause == cause
        order = np.lexsort((happened, -follow_up.time))
        events = np.flatnonzero(happened[order])
        order = order[: events.max(initial=-1) + 1]
        time = follow_up.time[order]
        _, starts, tie, counts = np.unique(
            -time[events], return_index=True, return_inverse=True, return_counts=True
        )
        first, size = events[starts][tie], counts[tie]
        fraction = (events - first) / size if ties == "efron" else np.zeros(len(events))
        return cls(order, time, events, first, first + size - 1, fraction)

    def sums(self, values: Floats) -> Floats:
        """For each event, the sum of the sorted rows' `values` over its risk set."""
        running = values.cumsum(axis=0)
        sums = running[self.last]
        if len(tied := np.flatnonzero(self.fraction)):
            first = self.first[tied]
            among = sums[tied] - running[first] + values[first]
            sums[tied] -= (among.T * self.fraction[tied]).T
        return sums

    def spread(self, values: Floats) -> Floats:
        """The transpose of `sums`: for each sorted row, the events' `values` that it was at risk for."""
        gone = (values.T * self.fraction).T
        ending = np.zeros((len(self.order) + 1, *values.shape[1:]))
        np.add.at(ending, self.last + 1, values - gone)
        np.add.at(ending, self.first, gone)
        return ending[:0:-1].cumsum(axis=0)[::-1]


@dataclass(frozen=True)
class PartialLikelihood:
    """`inputs` are in the order of `sets`."""

    sets: RiskSets
    inputs: Floats

    def __call__(self, parameters: Floats) -> Derivatives:
        scores, ratios, totals, means = self._at(parameters)
        expected = ratios * self.sets.spread(1 / totals)
        residuals = -expected
        residuals[self.sets.events] += 1
        scaled = self.inputs * np.sqrt(expected)[:, None]
        value = float(scores[self.sets.events].sum() - np.log(totals).sum())
        information = scaled.T @ scaled - means.T @ means
        return value if np.isfinite(information).all() else -np.inf, residuals @ self.inputs, information

    def score_residuals(self, parameters: Floats) -> Floats:
        """Each sorted row's part in the gradient (Lin and Wei 1989)."""
        sets = self.sets
        _, ratios, totals, means = self._at(parameters)
        residuals = sets.spread(means / totals[:, None]) - self.inputs * sets.spread(1 / totals)[:, None]
        residuals *= ratios[:, None]
        _, starts, tie, counts = np.unique(
            sets.first, return_index=True, return_inverse=True, return_counts=True
        )
        tied_means = np.add.reduceat(means, starts) / counts[:, None]
        residuals[sets.events] += self.inputs[sets.events] - tied_means[tie]
        return residuals

    def drift(self, parameters: Floats, clock: Floats) -> tuple[Floats, Floats]:
        """The gradient and the information, were each coefficient β + θ `clock[event]`: β first, then θ."""
        _, ratios, totals, means = self._at(parameters)

        def information(weights: Floats) -> Floats:
            expected = ratios * self.sets.spread(weights / totals)
            return (self.inputs.T * expected) @ self.inputs - (means.T * weights) @ means

        plain, mixed, squared = (information(clock**power) for power in range(3))
        gradient = np.append(np.zeros(len(parameters)), clock @ (self.inputs[self.sets.events] - means))
        return gradient, np.block([[plain, mixed], [mixed, squared]])

    def _at(self, parameters: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The rows' scores and hazard ratios, and each risk set's total ratio and weighted mean inputs."""
        scores = self.inputs @ parameters
        scores -= scores.max()
        ratios = np.exp(scores)
        totals = self.sets.sums(ratios)
        means = self.sets.sums(self.inputs * ratios[:, None])
        means /= totals[:, None]
        return scores, ratios, totals, means


def incidence_link(follow_up: FollowUp, sets: list[RiskSets], scores: Floats) -> CumulativeIncidence:
    """The baseline hazards that go with the training rows' scores (rows, causes), as R's survfit has them."""
    times = np.unique(follow_up.time[follow_up.cause > 0])
    hazards = np.zeros((len(times), len(sets)))
    for k, own in enumerate(sets):
        totals = own.sums(hazard_ratios(scores[own.order, k]))
        hazards[:, k] = np.bincount(np.searchsorted(times, own.time[own.events]), 1 / totals, len(times))
    return CumulativeIncidence(times, hazards, follow_up.horizon, float(follow_up.time.max()))


def causes_of(follow_up: FollowUp) -> list[int]:
    """The event of interest, then the competing events that these rows have."""
    causes = np.unique(follow_up.cause[follow_up.cause > 0]).tolist()
    if 1 not in causes:
        raise FitError("No training row has the event of interest. Use fewer folds or more data.")
    return causes
