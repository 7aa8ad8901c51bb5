"""The length of follow-up: a column of numbers, or the time between two dates."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from plurisk.core.errors import InputError
from plurisk.core.metrics.target import FollowUp
from plurisk.core.tables.table import Column, Table, folded
from plurisk.core.values import Floats, Remedy
from plurisk.core.wording import by_count, counted, plain

TimeUnit = Literal["seconds", "minutes", "hours", "days", "weeks", "months", "years"]

# UCUM's lengths, in which a year is 365.25 days and a month a twelfth of that.
DAYS = {"seconds": 1 / 86_400, "minutes": 1 / 1440, "hours": 1 / 24, "days": 1}
DAYS |= {"weeks": 7, "months": 365.25 / 12, "years": 365.25}
_MOST_STARTS = 5


def numeric_column(table: Table, name: str, pointer: str) -> Column:
    column = filled_column(table, name, pointer)
    if column.type != "numeric":
        detail = f"Column '{column.name}' must hold numbers, and was read as {column.type}."
        if column.written_as != "clock":
            raise InputError(detail, pointer)
        remedy = Remedy.upload("Read the times as durations", numeric=[column.name])
        raise InputError(
            f"{detail} If its times are durations, list it in numeric at upload.", pointer, [remedy]
        )
    return column


def filled_column(table: Table, name: str, pointer: str) -> Column:
    column = table.find(name, pointer)
    if not column.distinct:
        raise InputError(f"Column '{column.name}' is empty.", pointer)
    return column


def time_unit(written: str | None) -> str | None:
    """The unit of time that a word names, in the plural."""
    unit = f"{folded(written or '').removesuffix('s')}s"
    return unit if unit in DAYS else None


def duration(time: float, unit: str | None) -> str:
    """`365 days`, `1 year`, or just `365`."""
    return f"{plain(time)} {unit.removesuffix('s') if time == 1 and unit in DAYS else unit or ''}".strip()


def elapsed(table: Table, name: str, unit: TimeUnit | None, pointer: str) -> Floats:
    """A column of numbers. If the file gave their unit too, they are converted to this one."""
    column = filled_column(table, name, pointer)
    if column.type == "date":
        raise InputError(
            f"Column '{column.name}' holds dates, and a time is a length of follow-up. Name the date on "
            "which follow-up starts in outcome.start, or add a column with the time between the two.",
            pointer,
            _possible_starts(table, column.name),
        )
    time = table.numbers(numeric_column(table, name, pointer).name)
    if len(negative := np.flatnonzero(time < 0)):
        raise InputError(
            f"Column '{column.name}' has {counted(len(negative), 'negative time')}, the first in row "
            f"{negative[0] + 1}. Follow-up starts at 0.",
            pointer,
        )
    own = time_unit(table.conventions.units.get(column.name))
    return converted(time, own, unit) if own and unit else time


def between_dates(table: Table, start: str, end: str, unit: TimeUnit, pointer: str) -> Floats:
    first, last = filled_column(table, start, "/outcome/start"), filled_column(table, end, pointer)
    if first.type == last.type == "numeric":
        raise InputError(
            f"outcome.start names a date, and '{first.name}' holds numbers. If they are the times at which "
            "the rows come under observation, name the column in outcome.entry.",
            "/outcome/start",
            [Remedy.question(f"Rows enter at '{first.name}'", outcome={"start": None, "entry": first.name})],
        )
    for column, place in ((first, "/outcome/start"), (last, pointer)):
        if column.type != "date":
            raise InputError(
                f"With outcome.start, the outcome's times are dates, but '{column.name}' was read as "
                f"{column.type}.",
                place,
                [Remedy.question("Use the time as it is", outcome={"start": None})]
                * (last.type == "numeric" and pointer == "/outcome/time"),
            )
    days = table.days(last.name) - table.days(first.name)
    days = days.clip(0) if pointer == "/outcome/entry" else days  # observed since before follow-up began
    if len(early := np.flatnonzero(days < 0)):
        swapped = Remedy.question("Swap the two dates", outcome={"start": last.name, "time": first.name})
        raise InputError(
            f"In {counted(len(early), 'row')}, '{last.name}' comes before '{first.name}'. "
            f"{by_count(len(early), 'It is', 'The first is')} row {table.row_number(early[0])}.",
            "/outcome/start",
            [] if (days > 0).any() else [swapped],
        )
    return converted(days, "days", unit)


def check_horizon(follow_up: FollowUp, unit: str | None) -> None:
    events = follow_up.time[follow_up.cause == 1]
    if not len(events):
        raise InputError("No row with a time has the event of interest.", "/outcome/event")
    first, last = events.min(), follow_up.time.max()
    if not first <= follow_up.horizon <= last:
        middle = float(f"{np.median(events):.2g}")
        label = f"Predict to {duration(middle, unit)}, by when about half of the events had happened"
        raise InputError(
            f"The horizon {plain(follow_up.horizon, 10)} lies outside follow-up. Choose one from "
            f"{plain(first)}, the first event, to {duration(last, unit)}, the longest follow-up.",
            "/outcome/horizon",
            [Remedy.question(label, outcome={"horizon": middle})]
            if middle > 0 and first <= middle < last
            else [],
        )


def check_horizons(follow_up: FollowUp, horizons: Sequence[float], unit: str | None) -> None:
    """Only a fit needs them all. A second cohort is judged at those that it reaches."""
    first, last = follow_up.time[follow_up.cause == 1].min(), follow_up.time.max()
    if outside := [one for one in horizons if not first <= one <= last]:
        kept = [one for one in horizons if one not in outside]
        raise InputError(
            f"The horizon {plain(outside[0], 10)} lies outside follow-up. Choose from {plain(first)}, the "
            f"first event, to {duration(last, unit)}, the longest follow-up.",
            f"/outcome/horizons/{horizons.index(outside[0])}",
            [Remedy.question("Leave out the horizons outside follow-up", outcome={"horizons": kept or None})],
        )


def converted(time: Floats, own: str, wanted: str) -> Floats:
    """Rounded, so that 72 hours are exactly the 3 days of a horizon."""
    return time if own == wanted else np.round(time * DAYS[own] / DAYS[wanted], 10)


def _possible_starts(table: Table, end: str) -> list[Remedy]:
    """Dates that never come after the end. The latest goes first, since an earlier one may be of birth."""
    last, gaps = table.days(end), {}
    for column in [one for one in table.columns if one.type == "date" and one.name != end][
        : 4 * _MOST_STARTS
    ]:
        days = last - table.days(column.name)
        if (days > 0).any() and not (days < 0).any():
            gaps[column.name] = (column.missing, np.nanmedian(days))
    return [
        Remedy.question(f"Count follow-up from '{name}'", outcome={"start": name})
        for name in sorted(gaps, key=gaps.__getitem__)[:_MOST_STARTS]
    ]
