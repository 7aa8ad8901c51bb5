"""Rows that look like a design that the question doesn't declare, or that don't fit the one that it does."""

from collections.abc import Iterator, Sequence

import numpy as np

from plurisk.core.cohort.decisions import Decisions, as_sent
from plurisk.core.cohort.intervals import Succession
from plurisk.core.cohort.outcome.kinds import TimeToEvent
from plurisk.core.cohort.selection import patient_numbers
from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.target import FollowUp
from plurisk.core.records.for_models import runs_from_the_moment
from plurisk.core.screening.names import NAMES_A_START, NAMES_AN_AGE, NAMES_AN_ENTRY, name_words
from plurisk.core.screening.repeats import comparable
from plurisk.core.tables.table import Column, Table
from plurisk.core.values import Bools, Floats, Ints, Remedy
from plurisk.core.wording import by_count, counted

_NEIGHBOURS, _MOST_COLUMNS = 2, 500
_FEWEST_ROWS, _MOSTLY, _NEARLY_ALL = 5, 0.8, 0.95
# A column lies within follow-up if by chance so many values would be past its end, and twice that for each
# one that is.
_PAST_BY_CHANCE = 10


def check_design(table: Table, outcome: TimeToEvent, features: Sequence[str], decisions: Decisions) -> None:
    if runs_from_the_moment(table, outcome.time):
        return _refuse_a_second_start(outcome)
    if (
        not outcome.entry
        and not _check_intervals(table, outcome, features, decisions)
        and not outcome.landmark
    ):
        _check_late_entry(table, outcome, decisions)
    if outcome.entry:
        _check_patients(table, outcome, outcome.entry, decisions)
    if name := outcome.landmark or outcome.entry:
        _check_order(table, outcome, name, decisions)
    elif not decisions.asked.first_visit:
        _check_immortal_time(table, outcome, features, decisions)
    return None


def _refuse_a_second_start(outcome: TimeToEvent) -> None:
    if said := [field for field in ("landmark", "entry") if getattr(outcome, field)]:
        raise InputError(
            f"The recipe counts '{outcome.time}' from each row's own moment, so the rows are landmarks "
            f"already, and take no {said[0]}.",
            f"/outcome/{said[0]}",
            [Remedy.question("Follow each row from its moment", outcome=dict.fromkeys(said))],
        )


def _clock(table: Table, outcome: TimeToEvent, name: str) -> Floats | None:
    try:
        return outcome.clock(table, name, "entry")
    except InputError:
        return None


def _timelike(table: Table, outcome: TimeToEvent, decisions: Decisions) -> Iterator[Column]:
    kind, taken = "date" if outcome.start else "numeric", {*outcome.columns, *decisions.asked.as_sent}
    return (one for one in table.columns if one.type == kind and one.name not in taken and not one.is_label)


def _check_intervals(
    table: Table, outcome: TimeToEvent, features: Sequence[str], decisions: Decisions
) -> bool:
    """Whether a column takes up where the patient's last row ended. It is sought by its name or its place."""
    place, stated = table.columns.index(table.find(outcome.time)), decisions.now.patient_id
    near = table.columns[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]
    names = [
        one.name
        for one in _timelike(table, outcome, decisions)
        if one in near or NAMES_A_START.fullmatch(name_words(one.name))
    ]
    own = [name for name in (outcome.landmark, outcome.start) if name and name not in decisions.asked.as_sent]
    for name in own[:1] if outcome.landmark else [*own, *names]:
        start, stop = (comparable(table, table.find(one)) for one in (name, outcome.time))
        if (start < stop).sum() < _MOSTLY * len(stop) or (start > stop).any():
            continue
        if (links := _links(start, stop, patient_numbers(table, stated) if stated else None)) is not None:
            _offer_intervals(table, outcome, name, links, features, decisions)
            return True
    return False


def _offer_intervals(
    table: Table,
    outcome: TimeToEvent,
    name: str,
    links: tuple[Ints, Ints],
    features: Sequence[str],
    decisions: Decisions,
) -> None:
    message = (
        f"The rows are intervals of follow-up: in {len(links[0]):,} of them, '{name}' takes up where the "
        f"patient's last '{outcome.time}' ended."
    )
    patient_id = decisions.now.patient_id or _patient_column(table, links)
    more: dict[str, object] = {"patient_id": patient_id} if patient_id else {}
    if name == outcome.landmark and patient_id:
        message += (
            " So each is followed to its patient's event or last contact, and not just to the next visit."
        )
        undo = as_sent(name, label="Each row's follow-up ends at its own time")
        return decisions.decide("rows_followed_on", message, [name], undo, outcome={"entry": name}, **more)
    remedies = []
    if name == outcome.start:
        message += (
            " Name the date on which the patient's follow-up began in outcome.start, and this one in "
            "outcome.entry."
        )
    elif name != outcome.landmark:
        more |= {"exclude": [name]} if name in (decisions.asked.features or ()) else {}
        label = f"Each row runs from '{name}' to '{outcome.time}', for Cox's likelihood"
        remedies = [Remedy.question(label, outcome={"entry": name}, **more)]
        label = "Predict from the start of each row, to the patient's event or last contact"
        onward = [Remedy.question(label, outcome={"entry": name, "landmark": name}, **more)] * bool(
            patient_id
        )
        steady = all(_alike(table, one, links).all() for one in features if one not in (name, patient_id))
        by_cox = decisions.sent.takes_changing_features or (steady and not hasattr(decisions.sent, "model"))
        remedies = remedies + onward if by_cox or not onward else onward + remedies * steady
        message += (
            f" They would be fitted as if each began at 0. Name '{name}' in outcome.entry, or give one row "
            "for each patient."
        )
    remedies.append(as_sent(name, label="It is as I sent it: each row's follow-up is its own"))
    return decisions.doubt("interval_rows", message, [name, outcome.time], *remedies)


def _links(start: Floats, stop: Floats, patients: Ints | None) -> tuple[Ints, Ints] | None:
    """Rows, and the next ones that start where they stopped. None unless most of those that could do so."""
    if patients is None:
        order, later = np.arange(len(start)), start[1:] > np.nanmin(start)
    else:
        order = np.lexsort((start, patients))
        later = np.diff(patients[order]) == 0
    linked = np.flatnonzero(later & (start[order][1:] == stop[order][:-1]))
    enough = len(linked) >= max(_FEWEST_ROWS, _MOSTLY * later.sum())
    return (order[linked], order[linked + 1]) if enough else None


def _alike(table: Table, name: str, links: tuple[Ints, Ints]) -> Bools:
    one, other = comparable(table, table.find(name))[list(links)]
    return (one == other) | (np.isnan(one) & np.isnan(other))


def _patient_column(table: Table, links: tuple[Ints, Ints]) -> str | None:
    """One that is the same along each chain of rows, and has a value for about each chain."""
    chains = table.row_count - len(links[0])
    able = [
        one
        for one in table.columns
        if not one.missing and _NEARLY_ALL * chains <= one.distinct <= chains / _NEARLY_ALL
    ]
    able.sort(key=lambda one: not one.is_label)
    return next((one.name for one in able if _alike(table, one.name, links).mean() >= _NEARLY_ALL), None)


def _is_within(moment: Floats, time: Floats) -> bool:
    known = ~np.isnan(moment) & ~np.isnan(time)
    by_chance = np.searchsorted(np.sort(time[~np.isnan(time)]), moment[known]).sum() / len(time)
    return by_chance >= _PAST_BY_CHANCE * (1 + 2 * (moment > time).sum())


def _check_late_entry(table: Table, outcome: TimeToEvent, decisions: Decisions) -> None:
    """By a name that says so, or as an age where the time is one too."""
    time, ages = outcome.times(table), NAMES_AN_AGE.fullmatch(name_words(outcome.time))
    for column in _timelike(table, outcome, decisions):
        words = name_words(column.name)
        if column.missing > (1 - _NEARLY_ALL) * len(time) or not (
            NAMES_AN_ENTRY.fullmatch(words) or (ages and NAMES_AN_AGE.fullmatch(words))
        ):
            continue
        if (entry := _clock(table, outcome, column.name)) is not None and _is_within(entry, time):
            message = (
                f"'{column.name}' comes before '{outcome.time}' throughout, as when patients enter follow-up "
                "late. Whoever had the event before entering is then missing, and counting the others from 0 "
                "would make every risk too low. Name it in outcome.entry."
            )
            more = {"exclude": [column.name]} if column.name in (decisions.asked.features or ()) else {}
            late = Remedy.question(
                f"Patients enter at '{column.name}'", outcome={"entry": column.name}, **more
            )
            own = as_sent(column.name, label="It is as I sent it: all were observed from 0")
            return decisions.doubt("late_entry", message, [column.name, outcome.time], late, own)
    return None


def _check_patients(table: Table, outcome: TimeToEvent, name: str, decisions: Decisions) -> None:
    """Intervals need their patient, and one patient can't be at risk twice at once."""
    start, stop = outcome.clock(table, name, "entry"), outcome.clock(table, outcome.time, "time")
    if (patient_id := decisions.now.patient_id) is None:
        if (links := _links(start, stop, None)) is not None and name not in decisions.asked.as_sent:
            message = (
                f"In {counted(len(links[0]), 'row')}, '{name}' takes up where the row before ended, but "
                "nothing says whose the rows are. A patient would be judged by a fit to their own rows. Name "
                "patient_id."
            )
            found = filter(None, [_patient_column(table, links)])
            remedies = [Remedy.question(f"'{one}' names the patient", patient_id=one) for one in found]
            own = as_sent(name, label="It is as I sent it: each row is another patient")
            decisions.doubt("intervals_without_patient", message, [name], *remedies, own)
        return
    used = np.flatnonzero(start < stop)
    spans = FollowUp(stop[used], 0 * used, outcome.horizon, entry=start[used])
    rows = Succession.of(spans, patient_numbers(table, patient_id)[used])
    assert rows
    if rows.overlapping.any() and not outcome.landmark and name not in decisions.asked.as_sent:
        twice = used[rows.later[rows.overlapping]]
        message = (
            f"In {counted(len(twice), 'row')}, '{name}' comes before another row of the same '{patient_id}' "
            f"has ended, so that time would count twice. The first is row {table.row_number(twice.min())}."
        )
        own = as_sent(name, label="It is as I sent it: they are at risk side by side, as two eyes are")
        visits = Remedy.question(
            f"They are visits: count follow-up from '{name}'", outcome={"entry": None, "landmark": name}
        )
        shared = (stop[used][rows.earlier] == stop[used][rows.later]).mean() >= _NEARLY_ALL
        decisions.doubt("overlapping_intervals", message, [name, patient_id], *[visits] * bool(shared), own)


def _check_order(table: Table, outcome: TimeToEvent, name: str, decisions: Decisions) -> None:
    """Visits may go on after an event. Any other row that begins after its end is in doubt."""
    late = outcome.clock(table, name, "landmark" if outcome.landmark else "entry") > outcome.clock(
        table, outcome.time, "time"
    )
    wrong = np.flatnonzero(late & (outcome.causes(table)[0] == 0) if outcome.landmark else late)
    if len(wrong) and name not in decisions.asked.as_sent:
        message = (
            f"In {counted(len(wrong), 'row')}, '{name}' comes after follow-up ends in '{outcome.time}'. The "
            f"first is row {table.row_number(wrong[0])}. Both must count from the same moment, in the "
            "same unit."
        )
        own = as_sent(name, label="It is as I sent it: leave those rows out")
        decisions.doubt("begins_after_its_end", message, [name, outcome.time], own)


def _check_immortal_time(
    table: Table, outcome: TimeToEvent, features: Sequence[str], decisions: Decisions
) -> None:
    """A time within follow-up that some patients have, and features that say just whether they have it."""
    time, stated = outcome.times(table), decisions.asked.outcome
    settled = {*decisions.asked.as_sent, *(getattr(stated, "changes_at", None) or ())}
    for column in list(_timelike(table, outcome, decisions))[:_MOST_COLUMNS]:
        if (
            column.name in getattr(stated, "moments", ())
            or (moment := _clock(table, outcome, column.name)) is None
        ):
            continue
        came, never = moment < time, np.isnan(moment) | (moment == time)
        if min((came & (moment > 0)).sum(), never.sum()) < 2 * _FEWEST_ROWS or not _is_within(moment, time):
            continue
        others = (one for one in features[:_MOST_COLUMNS] if one != column.name and one not in settled)
        names = [one for one in others if _marks(comparable(table, table.find(one)), came, never)]
        if names or column.name in features:
            _doubt_timing(names, column.name, features, decisions)
            settled |= set(names)


def _doubt_timing(names: list[str], when: str, features: Sequence[str], decisions: Decisions) -> None:
    message, remedies = f"'{when}' is a time during follow-up, which only some patients reach.", []
    if names:
        message = f"{quoted(names)} {by_count(len(names), 'is', 'are')} known only from the time in '{when}'."
    if names and decisions.sent.takes_changing_features:
        changes = {"changes_at": dict.fromkeys(names, when)}
        remedies.append(Remedy.question(f"Count {quoted(names)} from '{when}' on", outcome=changes))
    if set(features) - {*names, when}:
        remedies.append(Remedy.question(f"Leave out {quoted([*names, when])}", exclude=[*names, when]))
    message += (
        " Whoever has it had to stay free of the event until then, which alone would make it look "
        "protective. A Cox model can take a feature as changing at that time, with outcome.changes_at."
    )
    own = as_sent(when, label="It is as I sent it: that is known from the start")
    decisions.doubt("immortal_time", message, [*names, when], *remedies, own)


def _marks(values: Floats, came: Bools, never: Bools) -> bool:
    """Whether those who `never` had it share one value, or a gap, that most of the others lack."""
    values = np.nan_to_num(values, nan=np.inf)
    levels, counts = np.unique(values[never], return_counts=True)
    return (
        counts.max() >= _NEARLY_ALL * never.sum()
        and (values[came] != levels[counts.argmax()]).mean() >= _MOSTLY
    )
