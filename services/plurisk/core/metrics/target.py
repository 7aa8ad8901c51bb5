"""What a model is asked to predict, as arrays."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from plurisk.core.metrics.weighted import taken
from plurisk.core.values import Bools, Floats, Ints
from plurisk.core.values import OutcomeKind as OutcomeKind

_MOST_GROUPS, _EVENTS_IN_A_GROUP, _FEW_AT_RISK = 10, 30, 10


@dataclass(frozen=True)
class FollowUp:
    """`cause` is 0 if censored, 1 for the event of interest, and 2, 3, ... for competing events.

    With an `entry`, a row is at risk after that time and up to its own. If the rows are `changing`, a
    patient's features or repeated events differ between them, so no row foretells a status at the horizon.
    Entry and censoring are allowed for within any `groups`, which `by_risk` sets.
    """

    time: Floats
    cause: Ints
    horizon: float
    sampling_weights: Floats | None = field(default=None, kw_only=True)
    entry: Floats | None = field(default=None, kw_only=True)
    changing: bool = field(default=False, kw_only=True)
    groups: Ints | None = field(default=None, kw_only=True)

    def take(self, rows: Ints | Bools | slice) -> "FollowUp":
        weights, entry = taken(self.sampling_weights, rows), taken(self.entry, rows)
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self,
            time=self.time[rows],
            cause=self.cause[rows],
            sampling_weights=weights,
            entry=entry,
            groups=groups,
        )

    @property
    def enters_late(self) -> bool:
        """Some rows are seen only for having lasted, and a status at the horizon can still be told."""
        return (
            self.entry is not None
            and not self.changing
            and bool((self.entry > self.time.min(initial=np.inf)).any())
        )

    def by_risk(self, risk: Floats) -> "FollowUp":
        """With as many groups of alike `risk` as can each be followed from the start to the horizon.

        Who enters when often goes with the features, as with age or the year of diagnosis. Weights that
        ignore that would make true risks look miscalibrated.
        """
        whole = replace(self, groups=None)
        events = self.time[ended := (self.cause > 0) & (self.time <= self.horizon)]
        if not (self.enters_late and ended.any()):
            return whole
        # By this time, a twentieth of those who will have an event have had it.
        shares = whole.censoring_weights()[ended][order := np.argsort(events)].cumsum()
        early = events[order][[np.searchsorted(shares, shares[-1] / 20)]]
        for count in range(min(len(events) // _EVENTS_IN_A_GROUP, _MOST_GROUPS), 1, -1):
            edges = np.quantile(risk, np.arange(1, count) / count, method="lower")
            grouped = replace(self, groups=np.searchsorted(edges, risk))
            if all(part._is_followed_from(early) for _, part in grouped._parts):
                return grouped
        return whole

    def _is_followed_from(self, early: Floats) -> bool:
        """Enough are at risk then, and at the horizon too unless nearly all have had an event."""
        first, last = self.at_risk(np.append(early, self.horizon), np.ones(len(self.time)))
        weights, ended = self.censoring_weights(), (self.cause > 0) & (self.time <= self.horizon)
        return first >= _FEW_AT_RISK and (last >= _FEW_AT_RISK or weights @ ended > 0.98 * self.counts.sum())

    @cached_property
    def _parts(self) -> list[tuple[Ints, "FollowUp"]]:
        groups = np.zeros(len(self.time)) if self.groups is None else self.groups
        each = (np.flatnonzero(groups == k) for k in np.unique(groups))
        return [(rows, replace(self, groups=None).take(rows)) for rows in each]

    def until(self, end: float) -> "FollowUp":
        """Censored at a time. A row that enters later is left with no time at risk."""
        return replace(
            self,
            time=np.minimum(self.time, end),
            cause=self.cause * (self.time <= end),
            entry=None if self.entry is None else np.minimum(self.entry, end),
        )

    def at_risk(self, times: Floats, values: Floats) -> Floats:
        """For each of the sorted `times`, the sum of the rows' values over those then at risk."""

        def from_here_on(own: Floats) -> Floats:
            return np.bincount(np.searchsorted(times, own, "right"), values, len(times) + 1)[:0:-1].cumsum()[
                ::-1
            ]

        return from_here_on(self.time) - (0 if self.entry is None else from_here_on(self.entry))

    def accrued(self, times: Floats, jumps: Floats) -> Floats:
        """For each row, the sum of the `jumps` at those of the sorted `times` at which it was at risk."""
        running = np.append(0, jumps.cumsum())
        before = 0 if self.entry is None else running[np.searchsorted(times, self.entry, "right")]
        return running[np.searchsorted(times, self.time, "right")] - before

    @property
    def counts(self) -> Floats:
        """As `Target.counts`."""
        return np.ones(len(self.time)) if self.sampling_weights is None else self.sampling_weights

    @property
    def event_by_horizon(self) -> Bools:
        return (self.cause == 1) & (self.time <= self.horizon)

    @cached_property
    def _distinct_times(self) -> tuple[Floats, Ints]:
        return np.unique(np.minimum(self.time, self.horizon), return_inverse=True)

    def censoring_weights(self, counts: Floats | None = None) -> Floats:
        """Inverse probabilities of being followed until the status at the horizon is known.

        A row censored before the horizon weighs 0, and any other 1 / G(min(time, horizon)-), where G is
        the Kaplan-Meier estimate of staying uncensored. Events come before censorings at a tied time,
        which makes the weighted share of events the Aalen-Johansen estimate. `counts` says what each row
        counts for, by default its sampling weight, and multiplies the result.
        """
        counts = self.counts if counts is None else counts
        if self.entry is not None:
            return self.weights_of_samples(counts[None])[0]
        times, position = self._distinct_times
        lost = (self.cause == 0) & (self.time < self.horizon)
        censored = np.bincount(position, counts * lost, len(times))
        later = np.append(np.bincount(position, counts, len(times))[:0:-1].cumsum()[::-1], 0)
        staying = np.cumprod(np.divide(later, later + censored, out=np.ones(len(times)), where=censored > 0))
        before = np.concatenate([[1.0], staying[:-1]])[position]
        return np.divide(counts, before, out=np.zeros(len(before)), where=~lost & (before > 0))

    def weights_of_samples(self, counts: Floats) -> Floats:
        """The same for each of several `counts`, (samples, rows)."""
        if self.entry is None:
            return np.array([self.censoring_weights(own) for own in counts])
        weights = np.zeros(counts.shape)
        for rows, part in () if self.changing else self._parts:
            weights[:, rows] = part._entry_weights(counts[:, rows])
        return weights

    def _entry_weights(self, counts: Floats) -> Floats:
        """Where rows also come late, each known status gets its share of Aalen and Johansen's estimate."""
        assert self.entry is not None
        ended = (self.cause > 0) & (self.time <= self.horizon)
        times = np.unique(self.time[ended])

        def since(own: Floats, values: Floats) -> Floats:
            """Column k sums the rows whose `own` time has just k of the `times` up to it."""
            cells = np.searchsorted(times, own, "right") + (len(times) + 1) * np.arange(len(values))[:, None]
            sums = np.bincount(cells.ravel(), values.ravel(), len(values) * (len(times) + 1))
            return sums.astype(np.float64).reshape(len(values), -1)

        spared = counts * (~ended & (self.entry < self.horizon) & (self.time >= self.horizon))
        left, events = spared.sum(axis=1, keepdims=True), since(self.time[ended], counts[:, ended])[:, 1:]
        at_risk = (since(self.entry, counts) - since(self.time, counts)).cumsum(axis=1)[:, :-1]
        # An early event that empties a small risk set would leave nothing for all who come later.
        at_risk = np.where(at_risk > events * (1 + 1e-9), at_risk, events * (1 + (left > 0)))
        shares = np.divide(1, at_risk, out=np.zeros(events.shape), where=events > 0)
        free = np.pad(1 - events * shares, ((0, 0), (1, 0)), constant_values=1).cumprod(axis=1)
        known = spared * free[:, -1:] / np.where(left, left, 1)
        known[:, ended] = (
            counts[:, ended] * (free[:, :-1] * shares)[:, np.searchsorted(times, self.time[ended])]
        )
        return counts.sum(axis=1, keepdims=True) * known


@dataclass(frozen=True)
class Target:
    """`y` is 0 or 1, a position in `classes`, a number, or 1 for the event of interest by the horizon.

    `sampling_weights` are above 0, and None in a simple random sample. `weighted` sets them. With a
    `prevalence`, the study's design fixed how many cases there are, and the weights give them that share.
    A `skewed` number is never negative, and is fitted and judged on the log scale.
    """

    kind: OutcomeKind
    y: Floats
    classes: tuple[str, ...] = ()
    follow_up: FollowUp | None = None
    sampling_weights: Floats | None = field(default=None, kw_only=True)
    prevalence: float | None = field(default=None, kw_only=True)
    skewed: bool = field(default=False, kw_only=True)

    @classmethod
    def of_follow_up(cls, follow_up: FollowUp) -> Self:
        y = follow_up.event_by_horizon.astype(np.float64)
        return cls("time_to_event", y, follow_up=follow_up, sampling_weights=follow_up.sampling_weights)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints | Bools | slice) -> Self:
        follow_up, weights = self.follow_up and self.follow_up.take(rows), taken(self.sampling_weights, rows)
        return replace(self, y=self.y[rows], follow_up=follow_up, sampling_weights=weights)

    def at(self, horizon: float) -> Self:
        """The same follow-up, judged at another time."""
        assert self.follow_up is not None
        return self.of_follow_up(replace(self.follow_up, horizon=horizon))

    def by_risk(self, predictions: Floats) -> Self:
        """As it is to be set against these predictions, (rows, ...). Only late entry makes a difference."""
        if self.follow_up is None or self.follow_up.entry is None:
            return self
        return replace(
            self, follow_up=self.follow_up.by_risk(predictions.reshape(len(self), -1).mean(axis=1))
        )

    def weighted(self, weights: Floats, prevalence: float | None = None) -> Self:
        """With sampling weights in any unit, which a `prevalence` first rescales within each outcome.

        A weight adds no information. So they are scaled to add up to the size of a simple random sample
        that would know the outcome's mean as well, and a penalty or a leaf's size means what it would there.
        """
        # Without the last bits, which differ with the unit, and could tip a tree's split.
        digits, power = np.frexp(weights / weights.min())
        weights = np.ldexp(np.round(digits * 2**32), power - 32)
        if prevalence is not None:
            cases, others = weights @ self.y, weights @ (1 - self.y)
            weights = weights * np.where(self.y == 1, prevalence / cases, (1 - prevalence) / others)
        known = self._with(weights).weights
        y = self.y[:, None] == np.arange(self.outputs) if self.kind == "multiclass" else self.y[:, None]
        spread = known * np.square(y - known @ y / (known.sum() or 1)).sum(axis=1)
        scale = 1 / np.average(weights, weights=spread if spread.any() else weights)
        return replace(self._with(weights * scale), prevalence=prevalence)

    def _with(self, weights: Floats) -> Self:
        follow_up = self.follow_up and replace(self.follow_up, sampling_weights=weights)
        return replace(self, follow_up=follow_up, sampling_weights=weights)

    @property
    def has_fixed_share(self) -> bool:
        """The design fixed the cases' share of these rows, as it didn't that of a subgroup."""
        return self.prevalence is not None and bool(
            np.isclose(self.counts @ self.y, self.prevalence * self.counts.sum(), rtol=1e-9, atol=0)
        )

    def fixed_part(self, parts: Floats) -> Floats:
        """Of the rows' weighted `parts` in a sum, (rows, ...): their shares of their own outcome's total."""
        own = np.column_stack([self.y, 1 - self.y])
        shares = own * self.counts[:, None]
        return shares / shares.sum(axis=0) @ (own.T @ parts)

    def worth(self, patients: float, rows: Bools | slice = slice(None)) -> Floats:
        """How many equal `patients` these rows are worth: to find an event among them, and to find none.

        Where one control stands for a hundred, a hundred controls without a case show a very low risk.
        """
        if not self.is_weighted:
            return np.full(2, float(patients))
        counts, sides = self.counts, (self.y == 1, self.y != 1)
        typical = [np.average(own, weights=own) for own in (counts[s] if s.any() else counts for s in sides)]
        return patients * counts[rows].mean() / np.array(typical)

    @property
    def is_weighted(self) -> bool:
        return self.sampling_weights is not None

    @property
    def outputs(self) -> int:
        """The columns of a prediction: one for each class, or else just one."""
        return len(self.classes) if self.kind == "multiclass" else 1

    @cached_property
    def counts(self) -> Floats:
        """What each row counts for in the population, whatever its outcome: its sampling weight, or 1."""
        return np.ones(len(self)) if self.sampling_weights is None else self.sampling_weights

    @cached_property
    def weights(self) -> Floats:
        """What each row weighs when `y` is fitted or scored: its count, times its weight for censoring."""
        return self.counts if self.follow_up is None else self.follow_up.censoring_weights()

    @cached_property
    def censoring_weights(self) -> Floats:
        return self.weights / self.counts

    @property
    def strata(self) -> Ints:
        """Groups of rows that each fold should have its share of."""
        if self.kind == "continuous":
            return np.searchsorted(np.quantile(self.y, [0.2, 0.4, 0.6, 0.8]), self.y)
        if self.follow_up and self.follow_up.changing:
            return 1 * (self.follow_up.cause == 1)
        if self.kind == "time_to_event":
            return np.where(self.censoring_weights > 0, self.y, 2).astype(np.int64)
        return self.y.astype(np.int64)
