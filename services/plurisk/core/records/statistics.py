"""The statistics of events over windows, by DuckDB. Its queries hold nothing that a user wrote."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from plurisk.core.records.durations import HOUR
from plurisk.core.values import Floats, Ints

_AGGREGATES = {
    "count": "count(*)",
    "min": "min(value)",
    "max": "max(value)",
    "sum": "fsum(value)",
    "std": "stddev_samp(value)",
    "slope": f"regr_slope(value, (time - high) / {HOUR})",
    "earliest": "min(place)",
    "latest": "max(place)",
}
_NEEDS = {
    **{"mean": ("sum", "count", "min", "max"), "sum": ("sum", "min", "max"), "any": ("count",)},
    **{"first": ("earliest",), "last": ("latest",), "hours_since": ("latest",)},
    **{"change": ("earliest", "latest"), "slope": ("slope", "min", "max", "earliest", "latest")},
}
_EVENTS = pa.schema(
    {
        "owner": pa.int32(),
        "time": pa.float64(),
        "variable": pa.int32(),
        "value": pa.float64(),
        "place": pa.decimal128(38, 0),
    }
)
_FEW_WINDOWS = 8
_POWERS = 10.0 ** np.arange(23)


@dataclass(frozen=True)
class Measurements:
    """Events with a value, in the order of their files. Times are whole numbers.

    Event i has the variable and the value of its `entry[i]`.
    """

    owner: NDArray[np.int32]
    time: Floats
    entry: Ints
    variables: Ints
    values: Floats


@dataclass(frozen=True)
class Windows:
    """Each holds its owner's events from `low` to `high`. Hours are counted back from `moment`."""

    owner: NDArray[np.int32]
    low: Floats
    high: Floats
    moment: Floats


@dataclass(frozen=True)
class Summaries:
    """The `aggregates` of each window and variable that has any event. `values` are all the entries'."""

    values: Floats
    windows: Windows
    window: Ints
    variable: Ints
    aggregates: dict[str, Any]

    def spread(self, statistics: Collection[str], variables: int, windows: range) -> dict[str, Floats]:
        """Each as (variables, windows). Where there is no event, a count is 0 and the rest are missing."""
        inside = (windows.start <= self.window) & (self.window < windows.stop)
        own = slice(None) if inside.all() else np.flatnonzero(inside)
        window, parts = (
            self.window[own],
            {name: self.aggregates[name][own] for name in _needed(statistics) if self.aggregates},
        )
        places, spread = self.variable[own] * np.int64(len(windows)) + (window - windows.start), {}
        for name in statistics:
            every = np.full(variables * len(windows), 0.0 if name in ("count", "any") else np.nan)
            if len(places):
                every[places] = _statistic(name, parts, self.values, self.windows.moment, window)
            spread[name] = every.reshape(variables, len(windows))
        return spread


def _needed(statistics: Collection[str]) -> list[str]:
    return [name for name in _AGGREGATES if any(name in _NEEDS.get(one, (one,)) for one in statistics)]


@cache
def _engine() -> duckdb.DuckDBPyConnection:
    """On its caller's thread, since steps are what runs side by side. It touches no file."""
    # Events stream past the windows. It can't know that they are the more.
    settings = {
        "threads": "1",
        "temp_directory": "",
        "disabled_optimizers": "join_order,build_side_probe_side",
    }
    return duckdb.connect(config={**settings}).execute("SET enable_external_access = false")


def summarise(events: Iterable[Measurements], windows: Windows, statistics: Collection[str]) -> Summaries:
    """Events stream through, so only summaries are held. Those at one time keep the order given."""
    rest, needed = (one for one in events if len(one.time)), _needed(statistics)
    if not (len(windows.owner) and needed and (first := next(rest, None))):
        return Summaries(np.empty(0), windows, np.empty(0, np.int64), np.empty(0, np.int64), {})
    (spans, width), stream = _in_stretches(windows), _Stream(chain([first], rest))
    query = (
        f"SELECT id, variable, {', '.join(_AGGREGATES[name] for name in needed)} FROM events JOIN windows "
        "ON events.owner = windows.owner AND time BETWEEN low AND high "
        + f"AND floor(time / {width!r}::DOUBLE) = stretch " * bool(width)
        + "GROUP BY id, variable"
    )
    with _engine().cursor() as cursor:
        cursor.register("events", pa.RecordBatchReader.from_batches(_EVENTS, stream.batches()))
        cursor.register("windows", pa.table(spans))
        window, variable, *found = map(_array, cursor.sql(query).to_arrow_table().columns)
    if stream.error:
        raise stream.error
    return Summaries(
        np.concatenate(stream.values), windows, window, variable, dict(zip(needed, found, strict=True))
    )


@dataclass
class _Stream:
    """It keeps an `error` for its caller, since the engine would turn it into text."""

    events: Iterable[Measurements]
    values: list[Floats] = field(default_factory=list)
    error: Exception | None = None

    def batches(self) -> Iterator[pa.RecordBatch]:
        rows = entries = 0
        try:
            for one in self.events:
                # A 128-bit integer that orders events by time and then row, and ends in their entry.
                place, count = np.empty((len(one.time), 2), np.int64), len(one.time)
                np.add(
                    np.arange((rows << 32) + entries, (rows + count) << 32, 1 << 32),
                    one.entry,
                    out=place[:, 0],
                )
                place[:, 1] = one.time
                places = pa.Array.from_buffers(pa.decimal128(38, 0), count, [None, pa.py_buffer(place)])
                own = [one.variables.astype(np.int32).take(one.entry), one.values.take(one.entry)]
                self.values.append(one.values)
                rows, entries = rows + count, entries + len(one.values)
                yield pa.record_batch([one.owner, one.time, *own, places], schema=_EVENTS)
        except Exception as error:
            self.error = error


def _in_stretches(windows: Windows) -> tuple[dict[str, Any], float]:
    """A patient's many windows are also matched by stretches of time, or each would meet every event."""
    spans = {"id": np.arange(len(windows.owner), dtype=np.int32), **vars(windows)}
    width = float((windows.high - windows.low).max()) + 1
    if width == np.inf or np.unique_counts(windows.owner).counts.max() <= _FEW_WINDOWS:
        return spans, 0
    first, last = np.floor(windows.low / width), np.floor(windows.high / width)
    two = last > first
    doubled = {name: np.concatenate([values, values[two]]) for name, values in spans.items()}
    return doubled | {"stretch": np.concatenate([first, last[two]])}, width


def _array(cells: pa.ChunkedArray) -> Any:
    if not pa.types.is_decimal(cells.type):
        return cells.to_numpy()
    halves = (np.frombuffer(one.buffers()[1], "2i8")[one.offset :][: len(one)] for one in cells.chunks)
    return np.concatenate([np.empty((0, 2), np.int64), *halves])


def _statistic(name: str, parts: dict[str, Any], values: Floats, moments: Floats, window: Ints) -> Floats:
    """Sums are rounded, so that the rows' order can't move a patient across a model's cut at 37 or at 0."""

    def value(end: str) -> Floats:
        return values.take(parts[end][:, 0] & 0xFFFFFFFF)

    match name:
        case "first" | "last":
            return value("earliest" if name == "first" else "latest")
        case "change":
            return value("latest") - value("earliest")
        case "hours_since":
            return (moments[window] - parts["latest"][:, 1]) / HOUR
        case "any":
            return np.ones(len(window))
        case "mean" | "sum" | "slope":
            size = np.maximum(-parts["min"], parts["max"])
        case _:
            return np.asarray(parts[name], np.float64)
    if name == "sum":
        return _rounded(parts["sum"], np.maximum(size, np.abs(parts["sum"])))
    if name == "mean":
        return np.clip(_rounded(parts["sum"] / parts["count"], size), parts["min"], parts["max"])
    hours = (parts["latest"][:, 1] - parts["earliest"][:, 1]) / HOUR
    slope = np.where(hours > 0, parts["slope"], np.nan)
    return np.where(np.abs(slope) * hours <= 1e-13 * size, 0, slope)


def _rounded(values: Floats, size: Floats) -> Floats:
    """To 14 or 15 digits of `size`."""
    scale = _POWERS.take(14 - (np.frexp(size)[1] * 1233 >> 12), mode="clip")
    return np.rint(values * scale) / scale + 0.0
