"""The two designs that rewrite a table's follow-up before it is read. A second time changes nothing."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.cohort.outcome.kinds import TimeToEvent
from plurisk.core.errors import InputError, pointer_to
from plurisk.core.tables.table import Spans, Table

_INSTANT = 1e-6


def carried_forward(table: Table, outcome: TimeToEvent, patient_id: str | None) -> Table:
    """For landmarks, each start-stop row gets the time and code of its patient's next event, or last row."""
    if not (outcome.landmark and outcome.entry and patient_id and table.has(patient_id)):
        return table
    chosen, table = table.chosen, table.choosing(None)  # a row that isn't chosen may still end the others
    patients = table.unlabelled_codes(table.find(patient_id).name)[0]
    order = np.lexsort((outcome.clock(table, outcome.entry, "entry"), patients))
    last = (np.diff(patients[order], append=-2) != 0) | (patients[order] < 0)
    ends = np.flatnonzero(last | (outcome.causes(table)[0][order] > 0))
    source = np.empty_like(order)
    source[order] = order[ends[np.searchsorted(ends, np.arange(len(order)))]]
    for name in (table.find(outcome.time).name, table.find(outcome.event).name):
        table = table.with_cells(name, table.cells(name).take(source).combine_chunks())
    return table.choosing(None if chosen.all() else chosen)


def cut_at_changes(table: Table, outcome: TimeToEvent) -> Table:
    """A row's last part keeps its place, and those before a change come after all the uploaded rows."""
    if not (changes := outcome.changes_at) or table.spans:
        return table
    end, entry = outcome.times(table), outcome.entries(table)
    moments, before = {one: outcome.clock(table, one, "changes_at") for one in changes.values()}, {}
    for key, when in changes.items():
        name = table.find(key, pointer := pointer_to("/outcome/changes_at", key)).name
        if not (never := table.chosen & ~(moments[when] < end)).any():
            raise InputError(
                f"Every row has a time in '{when}', so none shows what '{name}' was before.", pointer
            )
        counts = pc.value_counts(table.cells(name).filter(never))
        before[name] = when, counts.field("values")[int(counts.field("counts").to_numpy().argmax())]
    for name, (when, value) in before.items():
        # A change on the day of the event came before it.
        changed = ~pc.is_in(table.cells(name), pa.array([value], value.type)).to_numpy()
        moments[when] = np.where(changed & (moments[when] == end), end - _INSTANT, moments[when])
    # An event at 0 counts, as it does in rows that aren't cut.
    origin, stop = np.arange(len(end)), np.full(len(end), np.inf)
    start = np.full(len(end), -_INSTANT) if entry is None else entry
    for moment in moments.values():
        at = moment[origin]
        cut = (start.clip(0) < at) & (at < np.minimum(stop, end[origin]))
        origin, stop = np.append(origin, origin[cut]), np.append(stop, at[cut])
        start = np.append(np.where(cut, at, start), start[cut])
    parts = table.cut_into(Spans(origin, start, stop))
    for name, (when, value) in ({table.find(one).name: (one, None) for one in moments} | before).items():
        ahead, cells = moments[when][origin] >= np.minimum(stop, end[origin]), parts.cells(name)
        parts = parts.with_cells(
            name, pc.if_else(ahead, pa.scalar(value, cells.type), cells).combine_chunks()
        )
    return parts
