"""From a target's tallies to its status and its periods."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from plurisk.core.monitoring import figures
from plurisk.core.monitoring.alarms import input_alarms, months_of, outcome_alarms
from plurisk.core.monitoring.results import Alarm, ShadowTrial, Span, Status, WatchedPeriod
from plurisk.core.monitoring.tallies import (
    ANSWERED,
    EXPECTED,
    KNOWN,
    OBSERVED,
    PREDICTED,
    REPEATS,
    REPORTED,
    UNSHADOWED,
    VOLUME,
    Tally,
)
from plurisk.core.values import Bools, Ints

# Days are judged in runs of so many patients: with nearly all their outcomes, or after some days with half.
_RUN, NEARLY_ALL, _HALF, WAITING_DAYS = 30, 0.9, 0.5, 90
_FOLLOWED = 0.25
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


@dataclass(frozen=True)
class Course:
    """A target's `tally` for each of its `days`, which count from 1970 and are in order.

    A day comes again for each of its `shadow_ids`.
    """

    target_id: str
    days: Ints
    shadow_ids: list[str]
    tally: Tally
    today: int

    @cached_property
    def judged(self) -> Bools:
        """Deaths are often known before survivals, or the other way round, so the first outcomes mislead."""
        distinct, which = np.unique(self.days, return_inverse=True)
        answered = np.bincount(which, self.tally.count(ANSWERED))
        run = (
            ((answered.cumsum() - answered) // _RUN)
            .clip(max=max(answered.sum() // _RUN - 1, 0))
            .astype(np.int64)
        )
        reported = self.tally.totals[:, REPORTED]
        size, told = (
            np.bincount(run[which], one)[run[which]] for one in (self.tally.count(ANSWERED), reported)
        )
        last = distinct[np.searchsorted(run, run, side="right") - 1][which]
        enough = (told > 0) & (told >= size * np.where(last < self.today - WAITING_DAYS, _HALF, NEARLY_ALL))
        # Censoring is allowed for month by month, which takes some patients who were followed to the horizon.
        month, endings = (
            np.unique(months_of(self.days), return_inverse=True)[1],
            self.tally.endings.sum(axis=2),
        )
        counts = endings[:, 0], reported - endings.sum(axis=1)
        censored, followed = (np.bincount(month, enough * one)[month] for one in counts)
        return enough & (followed >= _FOLLOWED * censored)

    def alarms(self, latest_days: Ints, latest: Tally) -> list[Alarm]:
        """`latest` tallies the last requests one by one, so that a broken feed shows within its first day."""
        earlier = Tally(self.tally.flat.copy(), self.tally.baseline)
        np.subtract.at(earlier.flat, np.searchsorted(self.days, latest_days), latest.flat)
        order = np.argsort(days := np.r_[self.days, latest_days], kind="stable")
        steps = Tally(np.r_[earlier.flat, latest.flat][order], latest.baseline)
        found = [
            *outcome_alarms(self.days[self.judged], self.tally[self.judged]),
            *input_alarms(days[order], steps),
        ]
        return sorted(found, key=lambda one: (one.until is not None, one.shown))

    def status(self, alarms: list[Alarm]) -> Status:
        if any(one.until is None for one in alarms):
            return "drifting"
        judged, scale = self.tally[self.judged].summed(), self.tally.baseline.scale
        known = self.tally.count(ANSWERED).sum() if scale == "points" else judged.count(KNOWN)
        events = min(judged.count(EXPECTED), known - judged.count(EXPECTED)) if scale == "risk" else np.inf
        return (
            "steady" if known >= figures.FEWEST_OUTCOMES and events >= figures.FEWEST_EVENTS else "too_early"
        )

    def trial(self, shadow_id: str) -> ShadowTrial:
        own = np.array([one == shadow_id for one in self.shadow_ids], dtype=bool)
        unanswered = round(self.tally.totals[own, UNSHADOWED].sum())
        return figures.shadow_trial(shadow_id, self.tally[own & self.judged].summed(), unanswered)

    def periods(self, span: Span, threshold: float | None) -> Iterator[WatchedPeriod]:
        firsts = months_of(self.days) // _MONTHS[span] * _MONTHS[span]
        for first in np.unique(firsts).tolist():
            every, judged = (
                self.tally[rows].summed() for rows in (firsts == first, (firsts == first) & self.judged)
            )
            volume, answered, known = every.totals[VOLUME], every.count(ANSWERED), judged.count(KNOWN)
            start = date(1970 + first // 12, first % 12 + 1, 1)
            names = {"month": f"{start:%Y-%m}", "quarter": f"{start.year}-Q{(start.month + 2) // 3}"}
            yield WatchedPeriod(
                period=names.get(span, str(start.year)),
                start=start,
                target_id=self.target_id,
                volume=volume,
                repeats=every.totals[REPEATS],
                withheld=1 - answered / volume if volume else 0,
                mean_prediction=every.totals[PREDICTED] / answered if answered else None,
                alert_rate=figures.alert_rate(every, threshold),
                outcomes=every.totals[REPORTED],
                judged=judged.totals[REPORTED],
                events=judged.count(OBSERVED) if known and every.baseline.scale != "number" else None,
                observed=figures.observed_estimate(judged),
                predicted=judged.count(EXPECTED) / known if known else None,
                metrics=figures.metrics_of(judged),
                shifts=figures.shifts_of(every) if volume else [],
            )
