"""Which columns may hold the date of a prediction, and which are told by the outcome instead."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from plurisk.core.cohort.outcome.kinds import Observed, TimeToEvent
from plurisk.core.errors import InputError
from plurisk.core.evaluate.groups.periods import OverTime
from plurisk.core.metrics.discrimination import rank_association
from plurisk.core.screening.names import name_words
from plurisk.core.tables.table import Column, Table, match
from plurisk.core.values import Floats, Notice, Remedy

_NAMES_A_BIRTH = re.compile(r".*(birth|born|\bdob\b|\byob\b|geb|naissance|nacimiento|nascita).*")
_YEARS = (1950, 2100)
_MOST_YEARS, _FEWEST_DATED = 40, 0.8
_NEARLY_ALL, _CLEAR_Z = 0.95, 5


def dated_columns(table: Table) -> dict[str, Floats]:
    """The days since 1970 of each column of dates or years."""
    found = {}
    for column in table.columns:
        few = column.distinct <= _YEARS[1] - _YEARS[0]
        if column.distinct > 1 and (column.type == "date" or (few and _lies_within(table, column, *_YEARS))):
            with suppress(InputError):
                found[column.name] = OverTime(column=column.name, period="year").days(table)
    return found


def _lies_within(table: Table, column: Column, low: int, high: int) -> bool:
    if column.type != "numeric" or not column.distinct:
        return False
    values = table.numbers(column.name)
    return bool(low <= np.nanmin(values) and np.nanmax(values) <= high)


def prediction_dates(table: Table, observed: Observed) -> dict[str, Floats]:
    """Those that most rows have, and that are no birth, no end of follow-up and not after another such."""
    outcome, every = observed.outcome, dated_columns(table)
    if isinstance(outcome, TimeToEvent) and outcome.start in every:
        return {outcome.start: every[outcome.start]}
    usable = {
        name: days
        for name, days in every.items()
        if np.isfinite(days[observed.known]).mean() >= _FEWEST_DATED
        and name not in outcome.columns
        and not _is_birth(table, name, days)
    }
    # A year is no more than the start of one, so where there are dates it says nothing that they don't.
    usable = {name: own for name, own in usable.items() if table.find(name).type == "date"} or usable
    return {
        name: days
        for name, days in usable.items()
        if not any(_follows(days, other) for other in usable.values())
    }


def _is_birth(table: Table, name: str, days: Floats) -> bool:
    """Births span a lifetime, or run against an age."""
    low, high = np.nanquantile(days, [0.01, 0.99])
    if _NAMES_A_BIRTH.fullmatch(name_words(name)) or high - low > 365 * _MOST_YEARS:
        return True
    ages = (one.name for one in table.columns if _lies_within(table, one, 0, 120))
    return any(_correlation(days, table.numbers(age)) < -0.7 for age in ages)


def _follows(days: Floats, other: Floats) -> bool:
    gaps = (days - other)[np.isfinite(days - other)]
    return bool(len(gaps) and gaps.mean() > 0 and (gaps >= 0).mean() >= _NEARLY_ALL)


def _correlation(first: Floats, second: Floats) -> float:
    pair = np.array([first, second])[:, np.isfinite(first + second)]
    return float(np.corrcoef(pair)[0, 1]) if pair.shape[1] > 2 and np.ptp(pair, axis=1).all() else 0


def told_by_outcome(table: Table, observed: Observed, name: str, days: Floats) -> bool:
    """Whether this is the date of the event or of the last contact, which sorts patients by their outcome."""
    outcome, target, own = observed.outcome, observed.target, days[observed.known]
    others = [one[observed.known] for other, one in dated_columns(table).items() if other != name]
    earlier = [one for one in others if _follows(own, one) and _correlation(own, one) > 0]
    if isinstance(outcome, TimeToEvent) and target.follow_up:
        time = target.follow_up.time
        return name == outcome.time or any(_correlation(own - one, time) > 0.99 for one in earlier)
    if target.kind != "binary":
        return False

    def sorting(values: Floats) -> float:
        found = rank_association(values[known := np.isfinite(values)], target.take(known))
        return abs(found.roc_auc - 0.5) if abs(found.z) > _CLEAR_Z else 0

    # Drift sorts patients a little, and by the earlier date just as well.
    by_date = sorting(own)
    if sorting(1.0 * np.isnan(own)) > 0.4 or by_date > 0.35:
        return True
    return any(by_date > 0.1 and sorting(one) < by_date / 3 and sorting(own - one) > 0.25 for one in earlier)


def check_dates(asked: OverTime, table: Table, observed: Observed, as_sent: Sequence[str]) -> list[Notice]:
    """Refuse a date that the outcome tells. One that is taken `as_sent` gets a warning."""
    asked.periods(table)
    name = table.find(asked.column).name
    if not told_by_outcome(table, observed, name, asked.days(table)):
        return []
    message = (
        f"'{name}' looks like the date of the event or of the last contact. Its periods sort patients by "
        "their outcome, so any model would seem to drift. Use the date on which the prediction was made."
    )
    if any(match(one, [name]) for one in as_sent):
        return [Notice(code="periods_by_outcome", message=message, columns=[name])]
    remedies = [
        Remedy.question(f"Go by '{other}'", over_time={"column": other})
        for other in prediction_dates(table, observed)
        if other != name and table.find(other).type == "date"
    ]
    remedies.append(Remedy.question("Don't look over time", over_time=None))
    remedies.append(Remedy.question(f"'{name}' is as I sent it", as_sent=[*as_sent, name]))
    raise InputError(message, "/over_time/column", remedies)
