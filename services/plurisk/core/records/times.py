"""The times of a long table, as numbers."""

from datetime import UTC, date, datetime, time
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from plurisk.core.errors import InputError
from plurisk.core.tables import spelling
from plurisk.core.tables.table import Column, Table
from plurisk.core.values import Bools, Floats, Spec

_FORMS = "a number, HH:MM or an ISO 8601 date"


class Window(Spec):
    """Either end may be left open. Beside times in HH:MM, a number means hours."""

    start: float | str | None = Field(None, description=f"In the form of the time column: {_FORMS}.")
    end: float | str | None = Field(None, description="A date without a time includes its whole day.")

    @model_validator(mode="after")
    def _readable(self) -> Self:
        for end in (self.start, self.end):
            if end is not None and _elapsed(end) is None and _instant(end, time.min) is None:
                raise ValueError(f"Give each end of the window as {_FORMS}.")
        return self

    def ends(self, column: Column) -> tuple[float, float]:
        """On the scale of `times_within`."""
        ends = []
        for name, unbounded, of_day in (("start", -np.inf, time.min), ("end", np.inf, time.max)):
            if (end := getattr(self, name)) is None:
                ends.append(unbounded)
                continue
            found = _instant(end, of_day) if column.type == "date" else _elapsed(end)
            if column.type == "numeric" and ":" in str(end):
                found = (
                    spelling.elapsed(end.strip(), column.unit) if column.unit in spelling.SECONDS else None
                )
            if found is None:
                form = {"date": "an ISO 8601 date", "numeric": "a number in its units"}.get(column.type)
                raise InputError(
                    f"Column '{column.name}' was read as {column.type}, so give window.{name} as "
                    f"{form or 'HH:MM'}.",
                    f"/window/{name}",
                )
            ends.append(found)
        if ends[0] > ends[1]:
            raise InputError("The window starts after it ends.", "/window")
        return ends[0], ends[1]


def _elapsed(end: float | str) -> float | None:
    if not isinstance(end, str):
        return end
    return spelling.hours(end.strip()) if ":" in end else spelling.number(end.strip(), ".")


def _instant(end: float | str, of_day: time) -> float | None:
    """Microseconds since 1970."""
    try:
        text = end.strip() if isinstance(end, str) else ""
        found = datetime.fromisoformat(text)
        if len(text) <= len("2024-01-31"):
            found = datetime.combine(date.fromisoformat(text), of_day)
        return float(round(found.replace(tzinfo=found.tzinfo or UTC).timestamp() * 1e6))
    except (ValueError, OverflowError):
        return None


def times_within(table: Table, column: Column, window: Window | None) -> tuple[Floats, Bools]:
    """Each row's time, with NaN for none, and whether it lies in the window."""
    if column.type == "numeric":
        times = table.numbers(column.name)
    elif column.type == "date":
        ticks = table.cells(column.name).cast(pa.timestamp("us")).cast(pa.int64())
        times = ticks.cast(pa.float64(), safe=False).to_numpy()
    else:
        codes, levels = table.codes(column.name)
        found = [_elapsed(level) for level in levels]
        if None in found:
            row = int(np.argmax(codes == found.index(None)))
            raise InputError(
                f"Column '{column.name}' holds '{levels[codes[row]]}' in row {table.row_number(row)}, "
                f"but a time is {_FORMS}.",
                "/time",
            )
        times = np.array([*found, np.nan])[codes]
    if window is None:
        return times, np.ones(len(times), dtype=bool)
    start, end = window.ends(column)
    return times, (times >= start) & (times <= end)
