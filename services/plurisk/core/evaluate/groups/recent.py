"""The patients whom a recalibration should learn from: those since calibration last changed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plurisk.core.cohort.preparation import CohortDesign, PreparedCohort
from plurisk.core.errors import InputError, quoted
from plurisk.core.evaluate.groups.dates import prediction_dates, told_by_outcome
from plurisk.core.evaluate.groups.drift import FALSE_ALARMS, Series, calibration_change
from plurisk.core.evaluate.groups.periods import MAX_PERIODS, OverTime, reaches_horizon
from plurisk.core.evaluate.results import Change
from plurisk.core.families.inference import Since
from plurisk.core.tables.table import Table
from plurisk.core.values import Bools, Floats, Remedy

POOL = Remedy.question("It is as I sent it: pool all patients", pool=True, over_time=None)

# A date that wasn't asked about, and a second change, each need more than an evaluation's first one does.
_CLEAR = 0.01
_OUTCOMES_AWAITED_DAYS = 92


@dataclass(frozen=True)
class Recent:
    """`rows` are among the cohort's."""

    rows: Bools
    since: Since
    change: Change | None

    def cohort(self, prepared: PreparedCohort) -> PreparedCohort:
        before = prepared.design.exclusions
        exclusions = before.model_copy(
            update={"other_periods": before.other_periods + int((~self.rows).sum())}
        )
        return prepared.take(self.rows, exclusions=exclusions)


def recent_patients(
    asked: OverTime | None, table: Table, design: CohortDesign, predicted: Floats, as_sent: Sequence[str]
) -> Recent | None:
    """None if all of them serve. `predicted` are risks or numbers, for the design's rows."""
    if asked:
        return _since_change(asked, table, design, predicted, FALSE_ALARMS)
    observed = design.question.outcome.read(table)
    dates = prediction_dates(table, observed)
    found = [
        (over_time, recent)
        for name, days in dates.items()
        if (over_time := _finest(table, name, days))
        and (recent := _since_change(over_time, table, design, predicted, _CLEAR))
        and recent.change
    ]
    if not found:
        return None
    (over_time, recent), names = found[0], [one.column for one, _ in found]
    along = [
        Remedy.question(f"'{one.column}' is the date of each prediction", over_time=one.model_dump())
        for one, _ in found
    ]
    opening, days = f"Calibration changed along {quoted(names)}", dates[over_time.column]
    if any((other.rows != recent.rows).mean() > 0.1 for _, other in found):
        raise InputError(
            f"{opening}, which don't agree on who is recent. Name one.", "/over_time", [*along, POOL]
        )
    if told_by_outcome(table, observed, over_time.column, days):
        raise InputError(
            f"{opening}, but that looks like the date of the event or of the last contact, along which any "
            "model seems to drift.",
            "/over_time",
            [
                POOL,
                *(Remedy.question(one.label, **one.options, as_sent=[*as_sent, *names]) for one in along),
            ],
        )
    span, change = float(np.ptp(days[design.rows][recent.rows])), recent.change
    assert change is not None
    fell = change.measure == "observed_expected" and (change.after or 0) < (change.before or 0)
    if (
        fell
        and design.target.kind == "binary"
        and span < _OUTCOMES_AWAITED_DAYS
        and table.find(over_time.column).type == "date"
    ):
        waiting = over_time.model_dump() | {"delay_days": span + 1}
        raise InputError(
            f"By '{over_time.column}', the patients since {change.since} have far fewer events than the "
            "earlier ones. Either their outcomes aren't all in yet, or the risk has fallen.",
            "/over_time",
            [
                Remedy.question("Their outcomes aren't in: leave them out", over_time=waiting),
                Remedy.question("The risk has fallen: use them alone", over_time=over_time.model_dump()),
                POOL,
            ],
        )
    return recent


def _finest(table: Table, name: str, days: Floats) -> OverTime | None:
    months = (np.nanmax(days) - np.nanmin(days)) / 30
    period = "month" if months < MAX_PERIODS - 1 else "quarter"
    over_time = OverTime(column=name, period=period if table.find(name).type == "date" else "year")
    try:
        over_time.periods(table)
    except InputError:
        return None
    return over_time


def _since_change(
    asked: OverTime, table: Table, design: CohortDesign, predicted: Floats, level: float
) -> Recent | None:
    """The later side is tested again until it is steady, so a gradual drift gives its last stretch."""
    (every, starts), target = asked.periods(table), design.target
    awaited = asked.awaited(table, every, design.question.outcome.read(table).known)
    period, names, weights = every[design.rows], [asked.name(one) for one in starts], np.zeros(len(target))
    for k in np.unique(period[period >= 0]).tolist():
        if not awaited[k] and reaches_horizon(own := target.take(period == k)):
            weights[period == k] = own.weights
    waiting = awaited[period] & (period >= 0)
    kept, last = ~waiting, None
    if not kept.any():
        raise InputError(
            "No period's outcomes are all in. Lower delay_days.", "/over_time/delay_days", [POOL]
        )
    rows = kept & (period >= 0)
    while change := calibration_change(
        Series(target.take(rows), predicted[rows], design.patients[rows], period[rows], names, weights[rows]),
        _CLEAR if last else level,
    ):
        kept = rows = rows & (period >= names.index(change.since))
        last = change
    if kept.all():
        return None
    since = Since(
        column=table.find(asked.column).name,
        period=last and last.since,
        rows=kept.sum(),
        earlier=(~kept & ~waiting).sum(),
        awaited=waiting.sum(),
    )
    return Recent(kept, since, last)
