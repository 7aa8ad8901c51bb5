"""Joining outcomes to the logged rows. Sending one again changes nothing, and another corrects it."""

from collections import Counter
from collections.abc import Sequence

from plurisk.core.cohort.outcome.kinds import Outcome, TimeToEvent
from plurisk.core.cohort.outcome.times import elapsed
from plurisk.core.errors import InputError
from plurisk.core.monitoring.baseline import Baseline
from plurisk.core.tables.table import Table
from plurisk.core.values import Code
from plurisk.schemas.monitoring import OutcomesRequest, OutcomesTaken, ReportedOutcome
from plurisk.serving.monitoring.tallying import in_parts, opened, retally
from plurisk.store import prediction_log
from plurisk.store.loader import Loader
from plurisk.store.prediction_log import Log
from plurisk.store.tables import LogRow

# By reference, the outcome and its time.
Reported = dict[str, tuple[str | None, float | None]]

_MOST_NAMED = 100


def from_items(baseline: Baseline, items: Sequence[ReportedOutcome]) -> Reported:
    found: Reported = {}
    for k, one in enumerate(items):
        try:
            found[one.reference] = _checked(baseline, one.outcome, one.time)
        except InputError as error:
            raise InputError(
                f"{error.detail} Nothing was kept.", f"/items/{k}/{error.pointer or 'outcome'}"
            ) from None
    return found


def from_table(
    baseline: Baseline, outcome: Outcome, table: Table, request: OutcomesRequest
) -> tuple[Reported, int]:
    """Also how many rows had nothing to report."""

    def cells(name: str, field: str) -> list[str | None]:
        codes, levels = table.codes(table.find(name, f"/{field}").name)
        return [levels[code] if code >= 0 else None for code in codes.tolist()]

    own = outcome.event if isinstance(outcome, TimeToEvent) else outcome.column
    references = cells(request.reference_column, "reference_column")
    outcomes = cells(request.outcome_column or ("outcome" if table.has("outcome") else own), "outcome_column")
    times = [None] * table.row_count
    if isinstance(outcome, TimeToEvent):
        name = request.time_column or ("time" if table.has("time") else None)
        times = (
            elapsed(table, name, outcome.unit, "/time_column") if name else outcome.times(table)
        ).tolist()
    found: Reported = {}
    rows = [
        (k, *one)
        for k, one in enumerate(zip(references, outcomes, times, strict=True), 1)
        if one[0] and one[1]
    ]
    for k, reference, cell, time in rows:
        try:
            found[str(reference)] = _checked(baseline, cell, time)
        except InputError as error:
            raise InputError(f"Row {k:,}: {error.detail} Nothing was kept.", "/dataset_id") from None
    return found, table.row_count - len(rows)


def _checked(baseline: Baseline, cell: Code | None, time: float | None) -> tuple[str | None, float | None]:
    if cell is None:
        return None, None
    if baseline.horizon is None and time is not None:
        raise InputError("This outcome is no time to an event, so it takes no time.", "time")
    if baseline.horizon is not None and (time is None or not time >= 0):
        raise InputError("It needs the time from the prediction to the event or to the last contact.", "time")
    return baseline.spelled(cell), time


def record(loader: Loader, log: Log, reported: Reported, empty_rows: int) -> OutcomesTaken:
    counts, unknown = Counter[str](), list[str]()
    for references in in_parts([*reported]):
        with loader.database.write() as session:
            log.lock(session)
            rows = opened(log.entries(session, LogRow.reference.in_(references)))
            stale = [one for one in rows if (one["outcome"], one["time"]) != reported[one["reference"]]]
            fresh = [
                one | dict(zip(("outcome", "time"), reported[one["reference"]], strict=True)) for one in stale
            ]
            changes = ({"row_id": one["id"], "outcome": one["outcome"], "time": one["time"]} for one in fresh)
            prediction_log.change(session, changes)
            retally(loader, session, log, fresh, stale, outcomes_only=True)
        before = {one["reference"]: (one["outcome"], one["time"]) for one in rows}
        before |= {one["reference"]: (one["outcome"], one["time"]) for one in rows if one["outcome"]}
        unknown += [one for one in references if one not in before]
        for reference, was in before.items():
            counts["unchanged" if was == reported[reference] else "corrected" if was[0] else "recorded"] += 1
    return OutcomesTaken(
        **{name: counts[name] for name in ("recorded", "corrected", "unchanged")},
        unknown=len(unknown),
        unknown_references=unknown[:_MOST_NAMED],
        empty_rows=empty_rows,
    )
