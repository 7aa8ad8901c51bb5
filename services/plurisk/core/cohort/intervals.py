"""Rows that are intervals of a patient's follow-up: how they follow each other, and what that allows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plurisk.core.cohort.outcome.kinds import TimeToEvent
from plurisk.core.cohort.question import Question
from plurisk.core.cohort.titles import Phrases
from plurisk.core.errors import InputError, quoted
from plurisk.core.matrix import Cohort
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.metrics.weighted import count_distinct
from plurisk.core.screening.repeats import comparable
from plurisk.core.tables.table import Table
from plurisk.core.values import Bools, Floats, Ints, Notice, Remedy
from plurisk.core.wording import by_count, counted

# What every prediction of such a model says, and what keeps it from serving.
MEANINGS, REPEATED_EVENTS = ("late_entry", "changing_features", "few_at_risk"), "repeated_events"
CHANGING = ("changing_features", REPEATED_EVENTS)
_FEW_AT_RISK = 5


@dataclass(frozen=True)
class Succession:
    """Row `later[k]` is the same patient's next after row `earlier[k]`."""

    follow_up: FollowUp
    entry: Floats
    order: Ints
    earlier: Ints
    later: Ints

    @classmethod
    def of(cls, follow_up: FollowUp | None, patients: Ints) -> Self | None:
        """None unless the rows have an entry."""
        if follow_up is None or follow_up.entry is None:
            return None
        order = np.lexsort((follow_up.entry, patients))
        again = np.flatnonzero(np.diff(patients[order]) == 0)
        return cls(follow_up, follow_up.entry, order, order[again], order[again + 1])

    @property
    def overlapping(self) -> Bools:
        return self.entry[self.later] < self.follow_up.time[self.earlier]

    @property
    def after_an_event(self) -> Bools:
        return (self.follow_up.cause[self.earlier] > 0) & ~self.overlapping

    def differ(self, values: Floats) -> Bools:
        """Of the rows' `values`, (rows,). Two gaps are alike."""
        one, other = values[self.earlier], values[self.later]
        return (one != other) & ((one == one) | (other == other))

    def runs(self, linked: Bools) -> tuple[Ints, FollowUp]:
        """Of each run of rows, in which each is `linked` to the next: its first, and its whole follow-up."""
        first, last = (self.order[~np.isin(self.order, own[linked])] for own in (self.later, self.earlier))
        return first, replace(self.follow_up.take(last), entry=self.entry[first])

    def to_first_events(self) -> tuple[Ints, FollowUp]:
        first, own = self.runs(~self.overlapping & ~self.after_an_event)
        kept = ~np.isin(first, self.later[self.after_an_event])
        return first[kept], replace(own.take(kept), changing=False)


def has_dependent_rows(cohort: Cohort) -> bool:
    """Intervals that follow each other up to one event are a single patient's likelihood, cut into parts."""
    if rows := Succession.of(cohort.target.follow_up, cohort.patients):
        return bool((rows.overlapping | rows.after_an_event).any())
    return count_distinct(cohort.patients) < len(cohort)


def joined(cohort: Cohort) -> Cohort:
    """Intervals between which nothing changes become one, so that no fit depends on where they were cut."""
    if not (rows := Succession.of(follow_up := cohort.target.follow_up, cohort.patients)):
        return cohort
    assert follow_up

    def build() -> Cohort:
        linked = (rows.entry[rows.later] == follow_up.time[rows.earlier]) & ~rows.after_an_event
        for values in (follow_up.counts, *cohort.matrix.T):
            linked &= ~rows.differ(values)
        first, own = rows.runs(linked)
        return replace(cohort.take(first), target=Target.of_follow_up(own))

    return cohort.once("joined", build)


def at_entry(cohort: Cohort) -> Cohort:
    """For descriptions: each patient's first features, with the follow-up to the first event or the end."""
    if not (rows := Succession.of(cohort.target.follow_up, cohort.patients)):
        return cohort
    first, follow_up = rows.to_first_events()
    return replace(cohort.take(first), target=Target.of_follow_up(follow_up))


def added_rows(table: Table) -> int:
    return int(np.isfinite(table.spans.stop).sum()) if table.spans else 0


def changing_features(table: Table, question: Question, used: Ints, rows: Succession) -> list[str]:
    each = ((name, comparable(table, table.find(name))[used]) for name in question.features or ())
    apart = ~rows.overlapping
    return [name for name, values in each if (rows.differ(values) & apart).any()] if apart.any() else []


def with_intervals(
    table: Table, question: Question, used: Ints, target: Target, patients: Ints
) -> tuple[Target, list[Notice]]:
    """The `target` of the rows `used`, which knows whether they are changing, and what a prediction means."""
    if not (rows := Succession.of(follow_up := target.follow_up, patients)):
        return target, []
    assert follow_up
    phrases, names = Phrases.of(question), changing_features(table, question, used, rows)
    repeated, start = int(rows.after_an_event.sum()), phrases.duration(max(float(rows.entry.min()), 0))
    span = f"from {start} to {phrases.duration(follow_up.horizon)} on the scale of follow-up"
    notices = []
    if cuts := added_rows(table):
        message = (
            f"Follow-up was cut in {counted(cuts, 'place')}, where a feature changes. Each part is a row."
        )
        notices.append(Notice(code="rows_cut", message=message))
    if repeated:
        message = (
            f"Follow-up goes on after {counted(repeated, 'event')}, so the ratios are of the rate of "
            "repeated events, with robust errors. That rate gives no risk of a first event. For one, end "
            "each patient's rows there."
        )
        notices.append(Notice(code=REPEATED_EVENTS, message=message, columns=question.outcome.columns))
    if names:
        message = (
            f"{quoted(names)} {by_count(len(names), 'changes', 'change')} during follow-up. A prediction is "
            f"the risk {span} of a patient who kept these values throughout. It is no forecast for one whose "
            "values may change, which outcome.landmark gives, so only its ranking was judged."
        )
        notices.append(Notice(code="changing_features", message=message, columns=names))
    elif (rows.entry[rows.runs(~rows.overlapping)[0]] > 0).any():
        message = (
            f"Patients entered follow-up late. A prediction is the risk {span}, whenever the patient "
            "entered. For one who is still free of events at a later time, it is the rise of the curve's "
            "risk after that time, over its survival then."
        )
        notices.append(Notice(code="late_entry", message=message))
    notices += _few_at_risk(follow_up, phrases)
    return Target.of_follow_up(replace(follow_up, changing=bool(names or repeated))), notices


def _few_at_risk(follow_up: FollowUp, phrases: Phrases) -> list[Notice]:
    times = np.unique(follow_up.time[(follow_up.cause > 0) & (follow_up.time <= follow_up.horizon)])
    sizes = follow_up.at_risk(times, np.ones(len(follow_up.time)))
    if (
        not len(sizes)
        or not (thin := (sizes < _FEW_AT_RISK) & (np.arange(len(sizes)) < sizes.argmax())).any()
    ):
        return []
    message = (
        f"As late as {phrases.duration(float(times[thin].max()))}, an event came when fewer than "
        f"{_FEW_AT_RISK} patients had entered. Each such event raises every risk by much, though the ratios "
        "hardly depend on it. To start later, raise the earlier entries to that time."
    )
    return [Notice(code="few_at_risk", message=message)]


def refuse_changing(target: Target, wanted: str, pointer: str, remedies: list[Remedy] | None = None) -> None:
    """`wanted` names what needs a forecast to judge, such as "A search"."""
    if target.follow_up and target.follow_up.changing:
        raise InputError(
            f"{wanted} judges risks by the horizon, and a row whose features or events change during "
            "follow-up foretells none. Fit one Cox model for the ratios, or predict from each visit with "
            "outcome.landmark.",
            pointer,
            remedies or [],
        )


def from_each_row(question: Question, patients: Ints) -> list[Remedy]:
    """The design that any family and a study can fit, if start-stop rows allow it."""
    outcome = question.outcome
    if not (isinstance(outcome, TimeToEvent) and outcome.entry and question.patient_id) or outcome.changes_at:
        return []
    label = "Predict from the start of each row, to the patient's event or last contact"
    return [Remedy.question(label, outcome={"landmark": outcome.entry})] * (
        count_distinct(patients) < len(patients)
    )
