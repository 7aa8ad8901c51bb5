"""Ways of laying out times to an event that would give a wrong fit without a word."""

import numpy as np
import scipy

from plurisk.core.cohort.outcome.event_codes import censoring_flag
from plurisk.core.cohort.outcome.kinds import Observed, TimeToEvent
from plurisk.core.cohort.selection import optional_column, patient_numbers
from plurisk.core.errors import InputError
from plurisk.core.screening.names import NAMES_A_START, name_words
from plurisk.core.tables.table import Table, label
from plurisk.core.values import Bools, Floats, Ints, Notice
from plurisk.core.wording import share_of

_NEIGHBOURS = 2
_FEWEST_ROWS = 5
_MOSTLY = 0.8
_FALSE_ALARMS = 0.01


def check_layout(table: Table, observed: Observed, patient_id: str | None) -> list[Notice]:
    """Refuse what is surely wrong, and warn of what may be."""
    if not isinstance(outcome := observed.outcome, TimeToEvent):
        return []
    _refuse_intervals(table, outcome, patient_id)
    codes, levels = table.codes(outcome.event)
    censored = np.isin(codes, [k for k, level in enumerate(levels) if level in (outcome.censored or ())])
    return [
        *censoring_flag(outcome.event, levels, label(outcome.positive)),
        *_times_missing(outcome, outcome.times(table), censored, (codes >= 0) & ~censored),
    ]


def _times_missing(outcome: TimeToEvent, time: Floats, censored: Bools, ended: Bools) -> list[Notice]:
    """Rows without a time are left out, which moves the risks if they are mostly of one kind."""
    untimed = np.isnan(time)
    if censored.sum() >= _FEWEST_ROWS and (time[censored] == 0).all():
        untimed |= censored
    lacking = [int((untimed & rows).sum()) for rows in (censored, ended)]
    totals = [int(censored.sum()), int(ended.sum())]
    if not any(lacking) or not all(totals):
        return []
    shares = np.divide(lacking, totals)
    counts = [share_of(lacking[0], totals[0], "censored row"), share_of(lacking[1], totals[1], "event")]
    if lacking[0] >= _FEWEST_ROWS and shares[0] >= 0.9 > shares[1]:
        raise InputError(
            f"'{outcome.time}' gives no time for {counts[0]}. Hardly any but the events would remain, and "
            "the risks would be far too high. For those rows, fill in the time of the last contact.",
            "/outcome/time",
        )
    if (
        scipy.stats.fisher_exact([lacking, np.subtract(totals, lacking)]).pvalue >= _FALSE_ALARMS
        or np.ptp(shares) < 0.05
    ):
        return []
    message = (
        f"'{outcome.time}' gives no time for {counts[0]} and {counts[1]}. Those rows are left out, so the "
        f"risks are too {'high' if shares[0] > shares[1] else 'low'}. Fill in the time of each event or last "
        "contact."
    )
    return [Notice(code="missing_times", message=message, columns=[outcome.time])]


def _refuse_intervals(table: Table, outcome: TimeToEvent, patient_id: str | None) -> None:
    read = table.days if outcome.start else table.numbers
    stop = read(outcome.time)
    for name in [outcome.start] if outcome.start else _possible_starts(table, outcome):
        start = read(name)
        if (start < stop).sum() < _MOSTLY * len(stop) or (start > stop).any():
            continue
        if links := _links(start, stop, _patients(table, patient_id)):
            raise InputError(
                f"The rows are intervals of follow-up: in {links:,} of them, '{name}' takes up where the "
                f"patient's last '{outcome.time}' ended. They would be fitted as if each began at 0. Give "
                "one row for each patient, with the whole time and the values known at its start.",
                "/outcome/time",
            )


def _possible_starts(table: Table, outcome: TimeToEvent) -> list[str]:
    """By name or by place, so that a wide table isn't read whole."""
    place = table.columns.index(table.find(outcome.time))
    return [
        column.name
        for j, column in enumerate(table.columns)
        if column.type == "numeric"
        and column.name not in outcome.columns
        and (abs(j - place) <= _NEIGHBOURS or NAMES_A_START.fullmatch(name_words(column.name)))
    ]


def _patients(table: Table, patient_id: str | None) -> Ints | None:
    """By the stated id, or else by a column that looks like one and repeats."""
    repeated = (
        one.name for one in table.columns if one.distinct < table.row_count - one.missing and one.is_label
    )
    name = optional_column(table, patient_id) or next(repeated, None)
    return None if name is None else patient_numbers(table, name)


def _links(start: Floats, stop: Floats, patients: Ints | None) -> int:
    """The rows that start where the one before stopped, or 0 unless most of those that could do so."""
    if patients is None:
        order, later = np.arange(len(start)), start[1:] > np.nanmin(start)
    else:
        order = np.lexsort((start, patients))
        later = np.diff(patients[order]) == 0
    links = int((later & (start[order][1:] == stop[order][:-1])).sum())
    return links if links >= max(_FEWEST_ROWS, _MOSTLY * later.sum()) else 0
