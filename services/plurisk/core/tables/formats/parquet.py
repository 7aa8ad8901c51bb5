"""Parquet, whose footer gives the size before anything is unpacked."""

import json
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plurisk.core.limits import Limit
from plurisk.core.tables import spelling
from plurisk.core.tables.raw import Context, RawColumn, RawTable, as_text, respelled

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def read_parquet(source: BinaryIO, context: Context) -> RawTable:
    footer = pq.read_metadata(source)
    context.check_size(footer.num_rows, footer.num_columns)
    groups = [footer.row_group(group) for group in range(footer.num_row_groups)]
    context.check_bytes(sum(group.total_byte_size for group in groups))
    values = sum(group.column(j).num_values for group in groups for j in range(group.num_columns))
    context.limits.enforce(Limit.CELLS, values, "cells in a dataset")
    # Text stays in its dictionaries until the size of its repeats is known.
    leaves = [footer.schema.column(j) for j in range(footer.num_columns)]
    text = [
        leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY" and not leaf.max_repetition_level
    ]
    file = pq.ParquetFile(
        source,
        metadata=footer,
        read_dictionary=text,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",
    )
    data = file.read(use_threads=False)
    data.validate(full=True)
    stated = footer.schema.to_arrow_schema()
    while any(map(pa.types.is_struct, data.schema.types)):
        data = data.flatten()
    context.check_bytes(sum(_text_bytes(chunk) for cells in data.columns for chunk in cells.chunks))
    about = stated.pandas_metadata or {}
    factors = {
        column["field_name"] for column in about.get("columns", []) if column["pandas_type"] == "categorical"
    }
    ordered = {field.name for field in stated if pa.types.is_dictionary(field.type) and field.type.ordered}
    columns = []
    for field, cells in zip(data.schema, data.columns, strict=True):
        if _unknown_type(field) == "pandas.period":
            columns.append(_periods(field, cells, context))
            continue
        columns.append(column := _column(field.name, cells))
        if pa.types.is_dictionary(cells.type) and field.name in ordered | factors:
            levels = pa.chunked_array([chunk.dictionary for chunk in cells.chunks], cells.type.value_type)
            order = [as_text(level) for level in levels.unique().to_pylist()]
            # pandas sorts the categories that it isn't given.
            column.order = order if field.name in ordered or order != sorted(order) else []
        if kind := _unknown_type(field):
            message = f"Its type, {kind}, is no number, date or level. It is read as its stored values."
            context.decide(field.name, "unknown_type", message, warn=True)
    return RawTable(columns, np.arange(1, data.num_rows + 1))


def _periods(field: pa.Field, cells: pa.ChunkedArray, context: Context) -> RawColumn:
    """They are stored as a count since 1970, which would pass for a measurement."""
    if isinstance(field.type, pa.ExtensionType):
        about, cells = field.type.__arrow_ext_serialize__(), cells.cast(field.type.storage_type)
    else:
        about = field.metadata[b"ARROW:extension:metadata"]
    periods = pd.PeriodIndex.from_ordinals(
        cells.fill_null(pd.NaT.value).to_numpy(), freq=json.loads(about)["freq"]
    )
    context.decide(field.name, "periods", "Each date is the start of its period.")
    return _column(field.name, pa.chunked_array([pa.array(periods.start_time)]))


def _unknown_type(field: pa.Field) -> str | None:
    name = getattr(
        field.type, "extension_name", (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    )
    if name in ("arrow.uuid", "arrow.bool8"):
        return None
    return name or (
        str(field.type)
        if pa.types.is_nested(field.type) or pa.types.is_fixed_size_binary(field.type)
        else None
    )


def _text_bytes(chunk: pa.Array) -> int:
    if not pa.types.is_dictionary(chunk.type) or pa.types.is_primitive(chunk.type.value_type):
        return 0
    return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0


def _column(name: str, cells: pa.ChunkedArray) -> RawColumn:
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    if pa.types.is_floating(kind):
        return RawColumn(name, numbers=widened(cells))
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        numbers = (cells.cast(pa.string()) if pa.types.is_decimal(kind) else cells).cast(
            pa.float64(), safe=False
        )
        if (pc.max(pc.abs(numbers)).as_py() or 0) < 1e15:
            return RawColumn(name, numbers=numbers)
    if pa.types.is_duration(kind):
        ticks = cells.cast(pa.int64())
        column, distinct = RawColumn(name, numbers=ticks, declared="duration"), ticks.unique().drop_null()
        respelled(
            column, distinct, [spelling.clock(n / _PER_SECOND[kind.unit]) for n in distinct.to_pylist()]
        )
        return column
    if pa.types.is_timestamp(kind):
        cells = cells.cast(pa.timestamp("us"), safe=False)
    elif pa.types.is_time(kind) or not _casts_to_text(cells):
        cells = cells.cast(pa.time64("us"), safe=False) if pa.types.is_time(kind) else cells
        cells = pa.chunked_array([[as_text(cell) for cell in cells.to_pylist()]], pa.string())
    dated = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    return RawColumn(name, cells.cast(pa.string()), declared="date" if dated else None)


def _casts_to_text(cells: pa.ChunkedArray) -> bool:
    """Lists, UUIDs and bytes that aren't UTF-8 don't."""
    try:
        cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False
    return not isinstance(cells.type, pa.BaseExtensionType)


def widened(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """By way of its shortest spelling, the float32 for 1.1 becomes 1.1 and not 1.10000002."""
    return cells if cells.type == pa.float64() else cells.cast(pa.string()).cast(pa.float64())
