"""Nested results, laid out as DataFrames."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from plurisk.client.errors import ClientError
from plurisk.core.errors import quoted

Record = dict[str, Any]

# The fields that say what a nested record is about, and so are repeated on each of its rows.
_LABELS = ("model_id", "name", "feature", "column", "level", "quantile", "horizon", "threshold", "grid")
_ALONG_GRID = ("grid", "values", "support", "slopes", "low", "high")


def frame_of(records: Iterable[Record], whole: Sequence[str] = ()) -> pd.DataFrame:
    """The objects that are named as `whole` stay in one column each."""
    return pd.DataFrame([_flat(record, whole=whole) for record in records])


def table_at(result: Record, path: str, along_grid: bool = False) -> pd.DataFrame:
    """One row for each record at a dotted path, or with `along_grid`, for each point of its curve."""
    found = _walk(result, path.split("."), {})
    return frame_of((point for record in found for point in _points(record)) if along_grid else found)


def _walk(record: Record, steps: Sequence[str], labels: Record) -> Iterator[Record]:
    step, *rest = steps
    inner = record.get(step, "")
    if not isinstance(inner, list | dict | None):
        tables = [name for name, value in record.items() if isinstance(value, list | dict)]
        raise ClientError(f"There is no table '{step}' here. There are {quoted(tables, 30)}.")
    if step == "metrics" and isinstance(inner, dict):
        inner = [{"metric": name, **estimate} for name, estimate in inner.items()]
    for position, item in enumerate([inner] if isinstance(inner, dict) else inner or []):
        own = labels | ({"row": position} if step == "rows" else {})
        if not isinstance(item, dict):
            yield own | {step: item}
        elif rest:
            yield from _walk(item, rest, own | {name: item[name] for name in _LABELS if name in item})
        else:
            yield own | item


def _points(curve: Record) -> Iterator[Record]:
    series = {name: curve[name] for name in _ALONG_GRID if isinstance(curve.get(name), list)}
    labels = {name: curve[name] for name in ("row", *_LABELS) if name in curve}
    for point in zip(*series.values(), strict=True):
        yield labels | dict(zip(series, point, strict=True))


def _flat(record: Record, prefix: str = "", whole: Sequence[str] = ()) -> Record:
    """An estimate `ratio` becomes `ratio`, `ratio_low` and `ratio_high`."""
    flat: Record = {}
    for name, value in record.items():
        estimate = name == "value" and prefix and "low" in record
        key = prefix if estimate else f"{prefix}_{name}" if prefix else name
        if isinstance(value, dict) and name not in whole:
            flat |= _flat(value, "probability" if key == "probabilities" else key)
        else:
            flat[key] = value
    return flat
