"""What a model is asked to predict, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plurisk.core.values import Bools, Floats, Ints
from plurisk.core.values import OutcomeKind as OutcomeKind


@dataclass(frozen=True)
class FollowUp:
    """`cause` is 0 if censored, 1 for the event of interest, and 2, 3, ... for competing events."""

    time: Floats
    cause: Ints
    horizon: float

    def take(self, rows: Ints | Bools | slice) -> "FollowUp":
        return FollowUp(self.time[rows], self.cause[rows], self.horizon)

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
        which makes the weighted share of events the Aalen-Johansen estimate. `counts` says how often each
        row stands in a bootstrap sample, and multiplies the result.
        """
        counts = np.ones(len(self.time)) if counts is None else counts
        times, position = self._distinct_times
        lost = (self.cause == 0) & (self.time < self.horizon)
        censored = np.bincount(position, counts * lost, len(times))
        later = counts.sum() - np.cumsum(np.bincount(position, counts, len(times)))
        staying = np.cumprod(np.divide(later, later + censored, out=np.ones(len(times)), where=censored > 0))
        before = np.concatenate([[1.0], staying[:-1]])[position]
        return np.divide(counts, before, out=np.zeros(len(before)), where=~lost & (before > 0))


@dataclass(frozen=True)
class Target:
    """`y` is 0 or 1, a position in `classes`, a number, or 1 for the event of interest by the horizon."""

    kind: OutcomeKind
    y: Floats
    classes: tuple[str, ...] = ()
    follow_up: FollowUp | None = None

    @classmethod
    def of_follow_up(cls, follow_up: FollowUp) -> Self:
        return cls("time_to_event", follow_up.event_by_horizon.astype(np.float64), follow_up=follow_up)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, y=self.y[rows], follow_up=self.follow_up and self.follow_up.take(rows))

    @property
    def outputs(self) -> int:
        """The columns of a prediction: one for each class, or else just one."""
        return len(self.classes) if self.kind == "multiclass" else 1

    @cached_property
    def censoring_weights(self) -> Floats:
        """What each row weighs when `y` is fitted or scored: 1, unless there is censoring."""
        return np.ones(len(self)) if self.follow_up is None else self.follow_up.censoring_weights()

    @property
    def strata(self) -> Ints:
        """Groups of rows that each fold should have its share of."""
        if self.kind == "continuous":
            return np.searchsorted(np.quantile(self.y, [0.2, 0.4, 0.6, 0.8]), self.y)
        if self.kind == "time_to_event":
            return np.where(self.censoring_weights > 0, self.y, 2).astype(np.int64)
        return self.y.astype(np.int64)
