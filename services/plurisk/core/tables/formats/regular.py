"""Splitting CSV in which each line is one whole row. Such a file can be cut into blocks for threads."""

import re
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv

from plurisk.core.parallel import map_blocks
from plurisk.core.tables.raw import Context, RawColumn, RawTable
from plurisk.core.tables.spelling import NULLS

_BLOCK_BYTES = 2**23
# Arrow passes over a slice once for each column, which takes half as long if the slice fits in the cache.
_SLICE_BYTES, _SLICE_BYTES_FOR_A_COLUMN = 2**20, 2**11
_LINE_END = re.compile(rb"\r\n?|\n")


def split_regular(
    data: bytes, body: range, names: list[str], first_rows: list[list[str]], context: Context
) -> RawTable | None:
    """None if a row spans lines, has the wrong length, or has padding before a quote."""
    delimiter, first_row = context.facts["delimiter"], context.facts["header_row"] + 1
    kept = {text.strip().lower() for text in context.options.not_missing}
    nulls = {cell for row in first_rows for cell in NULLS.intersection(row) if cell.lower() not in kept}
    keys = [str(j) for j in range(len(names))]
    parse = pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False)
    convert = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(keys, pa.string()),
        null_values=["", *nulls],
        strings_can_be_null=True,
        check_utf8=False,
    )
    read = pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=2**31 - 1)
    spans = _whole_lines(data, body.start, body.stop, _BLOCK_BYTES)
    slice_bytes = max(_SLICE_BYTES, _SLICE_BYTES_FOR_A_COLUMN * len(names))
    count, stopped = 0, False

    def split_slice(start: int, end: int) -> pa.Table | None:
        if stopped or start >= end:
            return None
        try:
            part = pyarrow.csv.read_csv(pa.BufferReader(pa.py_buffer(data)[start:end]), read, parse, convert)
        except pa.ArrowInvalid:
            return None
        quoted = data.find(b'"', start, end) >= 0
        return None if quoted and not _quotes_are_plain(data[start:end], part.num_rows, delimiter) else part

    def split(block: slice) -> pa.Table | None:
        start, end = spans[block.start]
        slices = [split_slice(*span) for span in _whole_lines(data, start, end, slice_bytes)]
        return None if any(one is None for one in slices) else pa.concat_tables(slices).combine_chunks()

    parts = []
    blocks = map_blocks(split, len(spans), 1)
    try:
        for part in blocks:
            if part is None:
                return None
            parts.append(part)
            count += part.num_rows
            context.check_size(count, len(names))
    finally:
        stopped = True
    context.missing |= nulls
    columns = [
        RawColumn(name, text) for name, text in zip(names, pa.concat_tables(parts).columns, strict=True)
    ]
    return RawTable(columns, np.arange(first_row, first_row + count))


def _whole_lines(data: bytes, start: int, end: int, size: int) -> list[tuple[int, int]]:
    """Spans of about `size` bytes."""
    cuts = [start]
    while (found := _LINE_END.search(data, cuts[-1] + size, end)) and found.end() < end:
        cuts.append(found.end())
    return list(pairwise([*cuts, end]))


def _quotes_are_plain(block: bytes, rows: int, delimiter: str) -> bool:
    characters = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    if len(quotes) % 2 or (delimiter != " " and (characters[quotes[::2] - 1] == ord(" ")).any()):
        return False
    ends = block.count(b"\n") + (block.count(b"\r") - block.count(b"\r\n") if b"\r" in block else 0)
    return ends + (block[-1] not in b"\r\n") == rows
