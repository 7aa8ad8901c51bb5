"""Parquet, whose footer gives the size before anything is unpacked."""

from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plurisk.core.tables.raw import Context, RawColumn, RawTable, as_text


def read_parquet(source: BinaryIO, context: Context) -> RawTable:
    footer = pq.read_metadata(source)
    context.check_size(footer.num_rows, footer.num_columns)
    groups = [footer.row_group(group) for group in range(footer.num_row_groups)]
    context.check_bytes(sum(group.total_byte_size for group in groups))
    values = sum(group.column(j).num_values for group in groups for j in range(group.num_columns))
    context.limits.enforce("max_cells", values, "cells in a dataset")
    # Text stays in its dictionaries until the size of its repeats is known.
    leaves = [footer.schema.column(j) for j in range(footer.num_columns)]
    text = [
        leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY" and not leaf.max_repetition_level
    ]
    file = pq.ParquetFile(source, metadata=footer, read_dictionary=text, page_checksum_verification=True)
    data = file.read(use_threads=False)
    data.validate(full=True)
    data = data.flatten()
    context.check_bytes(sum(_text_bytes(chunk) for cells in data.columns for chunk in cells.chunks))
    columns = [_column(name, cells) for name, cells in zip(data.column_names, data.columns, strict=True)]
    return RawTable(columns, np.arange(1, data.num_rows + 1))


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
    if pa.types.is_timestamp(kind):
        cells = cells.cast(pa.timestamp("us"), safe=False)
    elif pa.types.is_duration(kind) or pa.types.is_time(kind) or not _casts_to_text(cells):
        cells = pa.chunked_array([[as_text(cell) for cell in cells.to_pylist()]], pa.string())
    return RawColumn(name, cells.cast(pa.string()))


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
