"""Cox's partial likelihood and what follows from it, in time linear in the rows.

Rows are sorted by falling time, so every risk set is a prefix and its sums are running sums. Of d tied
events, Efron's method lets the j-th see the risk set less j/d of each of them; Breslow's, the whole set.
Sampling weights multiply the rows' hazard ratios, and tied events share theirs equally, as in R's coxph.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import scipy

from plurisk.core.errors import FitError
from plurisk.core.families.regression.likelihood import Derivatives
from plurisk.core.metrics.target import FollowUp
from plurisk.core.models.incidence import CumulativeIncidence, hazard_ratios
from plurisk.core.parallel import blocks, map_blocks
from plurisk.core.values import Floats, Ints

Ties = Literal["efron", "breslow"]

_BLOCK_ROWS = 1024
_THREAD_ROWS = 16 * _BLOCK_ROWS


@dataclass(frozen=True)
class RiskSets:
    """For one cause. `order` sorts the rows, with a time's events last, and drops those never at risk.

    Event e is sorted row `events[e]`, at distinct time number `tie[e]`. That time's events are rows
    `first[e]` to `last[e]`, which also ends the risk set, and `fraction[e]` of their weight has left it.
    `weights` are the sorted rows' sampling weights, and `mass[e]` is their mean over that time's events.
    With late entry, sorted row i hasn't come yet at the distinct times from number `absent[i]` on, so it is
    taken out of those sums again.
    """

    order: Ints
    time: Floats
    events: Ints
    tie: Ints
    first: Ints
    last: Ints
    fraction: Floats
    weights: Floats
    mass: Floats
    absent: Ints | None = None

    @classmethod
    def of(cls, follow_up: FollowUp, cause: int, ties: Ties) -> Self:
        happened = follow_up.cause == cause
        order = np.lexsort((happened, -follow_up.time))
        events = np.flatnonzero(happened[order])
        order = order[: events.max(initial=-1) + 1]
        time = follow_up.time[order]
        falling, starts, tie, counts = np.unique(
            -time[events], return_index=True, return_inverse=True, return_counts=True
        )
        first, size = events[starts][tie], counts[tie]
        fraction = (events - first) / size if ties == "efron" else np.zeros(len(events))
        weights = follow_up.counts[order]
        mass = np.bincount(tie, weights[events])[tie] / size
        absent = None if follow_up.entry is None else falling.searchsorted(-follow_up.entry[order])
        return cls(order, time, events, tie, first, first + size - 1, fraction, weights, mass, absent)

    def totals(self, ratios: Floats) -> Floats:
        """For each event, the sum of the sorted rows' `ratios` over its risk set."""
        running = np.append(0, ratios.cumsum())
        totals = self.fraction * running[self.first] + (1 - self.fraction) * running[self.last + 1]
        if self.absent is None:
            return totals
        totals -= np.bincount(self.absent, ratios, len(self.starts)).cumsum()[self.tie]
        # What rounding leaves of a difference can't be less than the event's own part.
        return totals.clip((1 - self.fraction) * ratios[self.events]) if (ratios >= 0).all() else totals

    def spread(self, values: Floats) -> Floats:
        """The transpose of `totals`: for each sorted row, the events' `values` that it was at risk for."""
        size = len(self.order) + 1
        ending = np.bincount(self.first, self.fraction * values, size)
        ending += np.bincount(self.last + 1, (1 - self.fraction) * values, size)
        sums = ending[:0:-1].cumsum()[::-1]
        if self.absent is None:
            return sums
        return sums - np.bincount(self.tie, values, len(self.starts) + 1)[::-1].cumsum()[::-1][self.absent]

    def time_sums(self, values: Floats) -> Floats:
        """The events' `values`, summed for each distinct time."""
        return np.add.reduceat(values, self.starts)

    def by_time(self, inputs: Floats, ratios: Floats) -> tuple[Floats, Floats]:
        """Sums of ratios × inputs: over each time's risk set, and over the events of each `shared` time."""
        ends, rows, bounds = self._segments
        arriving = scipy.sparse.csr_array((ratios, np.arange(len(ratios)), ends)) @ inputs
        tied = (
            scipy.sparse.csr_array((ratios[rows], rows, bounds), shape=(len(bounds) - 1, len(ratios)))
            @ inputs
        )
        if self.absent is not None:
            cells = ratios, (self.absent, np.arange(len(ratios)))
            arriving -= (scipy.sparse.csr_array(cells, shape=(len(arriving) + 1, len(ratios))) @ inputs)[:-1]
        return np.cumsum(arriving, axis=0, out=arriving), tied

    @cached_property
    def starts(self) -> Ints:
        """Each time's first event."""
        return np.flatnonzero(self.events == self.first)

    @cached_property
    def shared(self) -> Ints:
        """The times at which Efron's method has anything to take away."""
        return np.flatnonzero(np.bincount(self.tie, self.fraction))

    @cached_property
    def _segments(self) -> tuple[Ints, Ints, Ints]:
        bounds = np.append(0, np.bincount(self.tie)[self.shared].cumsum())
        return np.append(0, self.last[self.starts] + 1), self.events[np.isin(self.tie, self.shared)], bounds


@dataclass(frozen=True)
class PartialLikelihood:
    """`inputs` are in the order of `sets`."""

    sets: RiskSets
    inputs: Floats

    def __call__(self, parameters: Floats) -> Derivatives:
        scores, ratios, totals = self._at(parameters)
        ((gradient, information),) = self._weighted(ratios, totals, [np.ones(len(totals))])
        sets = self.sets
        value = float((sets.weights * scores)[sets.events].sum() - (sets.mass * np.log(totals)).sum())
        return value if np.isfinite(information).all() else -np.inf, gradient, information

    def drift(self, parameters: Floats, clock: Floats) -> tuple[Floats, Floats, Floats]:
        """Were each coefficient β + θ `clock[event]`: θ's gradient, and the information of βθ and θθ."""
        (gradient, mixed), (_, squared) = self._weighted(*self._at(parameters)[1:], [clock, clock**2])
        return gradient, mixed, squared

    def score_residuals(self, parameters: Floats, clock: Floats | float = 1) -> Floats:
        """Each sorted row's part in the gradient (Lin and Wei 1989), or with a `clock`, in that of θ."""
        sets, (_, ratios, totals) = self.sets, self._at(parameters)
        mass, own = clock * sets.mass, clock * sets.weights[sets.events]
        hazard, residuals = sets.spread(mass / totals), np.empty_like(self.inputs)
        for j, values in enumerate(self.inputs.T):
            means = sets.totals(ratios * values) / totals
            residuals[:, j] = ratios * (sets.spread(mass * means / totals) - values * hazard)
            tied_means = sets.time_sums(means) / np.bincount(sets.tie)
            residuals[sets.events, j] += own * (values[sets.events] - tied_means[sets.tie])
        return residuals

    def _at(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """The rows' scores and weighted hazard ratios, and each risk set's total ratio."""
        scores = self.inputs @ parameters
        scores -= scores.max()
        ratios = self.sets.weights * np.exp(scores)
        return scores, ratios, self.sets.totals(ratios)

    def _weighted(
        self, ratios: Floats, totals: Floats, weightings: list[Floats]
    ) -> Iterator[tuple[Floats, Floats]]:
        """The gradient and the information, with each event counted by its weight, which isn't negative.

        An event's mean inputs are (whole - fraction × tied) / total, so the sum of their squares over a
        time's events needs only those two vectors, however many the events are.
        """
        sets, shared = self.sets, self.sets.shared
        whole, tied = sets.by_time(self.inputs, ratios)
        largest = totals[sets.starts]
        whole /= largest[:, None]
        tied /= largest[shared, None]
        for weighting in weightings:
            weights = weighting * sets.mass
            expected = ratios * sets.spread(weights / totals).clip(0)
            residuals = sets.weights * np.bincount(sets.events, weighting, len(ratios)) - expected
            relative = weights * np.square(largest[sets.tie] / totals)
            plain, once, twice = (sets.time_sums(relative * sets.fraction**k) for k in range(3))
            crossed = (whole[shared].T * once[shared]) @ tied
            means = _gram(whole, plain) - crossed - crossed.T + _gram(tied, twice[shared])
            yield residuals @ self.inputs, _gram(self.inputs, expected) - means


def _gram(vectors: Floats, weights: Floats) -> Floats:
    """Σ weight × vector × vectorᵀ, in blocks that stay in the processor's cache."""
    nothing = np.zeros((vectors.shape[1],) * 2)

    def summed(part: slice) -> Floats:
        own, roots = vectors[part], np.sqrt(weights[part, None])
        scaled = (own[rows] * roots[rows] for rows in blocks(len(own), _BLOCK_ROWS))
        return sum((block.T @ block for block in scaled), nothing)

    # Threads don't inherit the error state, and a step that overflows is refused by its caller.
    return sum(map_blocks(np.errstate(all="ignore")(summed), len(vectors), _THREAD_ROWS), nothing)


def incidence_link(follow_up: FollowUp, sets: list[RiskSets], scores: Floats) -> CumulativeIncidence:
    """The baseline hazards that go with the training rows' scores (rows, causes), as R's survfit has them."""
    times = np.unique(follow_up.time[follow_up.cause > 0])
    hazards = np.zeros((len(times), len(sets)))
    for k, own in enumerate(sets):
        jumps = own.mass / own.totals(own.weights * hazard_ratios(scores[own.order, k]))
        hazards[:, k] = np.bincount(np.searchsorted(times, own.time[own.events]), jumps, len(times))
    return CumulativeIncidence(times, hazards, follow_up.horizon, float(follow_up.time.max()))


def causes_of(follow_up: FollowUp) -> list[int]:
    """The event of interest, then the competing events that these rows have."""
    causes = np.unique(follow_up.cause[follow_up.cause > 0]).tolist()
    if 1 not in causes:
        raise FitError("No training row has the event of interest. Use fewer folds or more data.")
    return causes
