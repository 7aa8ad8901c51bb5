"""The short way for columns of plain numbers, which are most of a large file."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.tables import spelling
from plurisk.core.tables.raw import Context, RawColumn
from plurisk.core.tables.table import Column, Typed
from plurisk.core.tables.typing.cells import values_and_codes
from plurisk.core.tables.typing.numerals import shows_point
from plurisk.core.values import Bools, Floats

_PROBE = 200
_SAMPLE = 4096


def bare_numbers(column: RawColumn, kept: Bools, context: Context) -> tuple[Typed, bool] | None:
    """The column, and whether it proves the decimal mark a point. None if any cell needs a closer look."""
    if (column.text is None) == (column.numbers is None) or column.declared or column.order:
        return None
    cells = column.text if column.numbers is None else column.numbers
    assert cells is not None
    cells, point = cells if kept.all() else cells.filter(kept), False
    if column.numbers is not None:
        distinct = _distinct(cells)
    elif context.options.decimal != "," and (found := _parsed(cells)):
        cells, distinct, point = found
    else:
        return None
    if not (np.abs(distinct) < 1e15).all():
        return None
    if np.signbit(distinct[distinct == 0]).any():
        cells, distinct = pc.add(cells, 0.0), np.unique(distinct + 0.0)  # which makes -0 and 0 one value
    for code in context.options.missing:
        value = spelling.number(code.strip(), context.options.decimal or ".")
        if value is not None and value in distinct:
            cells, distinct = pc.if_else(pc.equal(cells, value), None, cells), distinct[distinct != value]
            context.missing.add(code.strip())
            if not len(distinct):
                return None
    if any(((low <= distinct) & (distinct <= high)).any() for low, high in column.missing_codes):
        return None
    about = Column(
        name=column.name, type="numeric", missing=cells.null_count, distinct=len(distinct), unit=column.unit
    )
    return (about, cells), point


def _repeats(cells: pa.ChunkedArray) -> bool:
    return len(cells[:_SAMPLE].unique()) < 0.75 * _SAMPLE


def _distinct(cells: pa.ChunkedArray) -> Floats:
    """Hashing is the quicker way for few values, and sorting for many."""
    if _repeats(cells):
        return np.asarray(cells.unique().drop_null())
    bits = np.sort(np.asarray(cells.drop_null()).view(np.int64))
    return bits[np.append(True, bits[1:] != bits[:-1])].view(np.float64)


def _parsed(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Floats, bool] | None:
    """The numbers, the distinct ones, and whether a point shows. Cells that repeat are parsed once."""
    try:
        # A cast that fails is slow to do so, hence the trial on a few cells.
        (probe := text[:_PROBE]).cast(pa.float64())
        point, codes = shows_point(probe), None
        if text.null_count < len(text) and _repeats(text):
            values, codes = values_and_codes(text)
            text = pa.chunked_array([values])
        if any(_is_suspect(chunk, point) for chunk in text.chunks):
            return None
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers if codes is None else numbers.take(codes), _distinct(numbers), point


def _is_suspect(chunk: pa.Array, point: bool) -> bool:
    """Whether a cell has a leading zero, or a point that may yet turn out to mark thousands."""
    _, offsets, content = chunk.buffers()
    if not len(chunk) or not content.size:
        return False
    bounds = np.frombuffer(offsets, np.int32, len(chunk) + 1, chunk.offset * 4)
    characters = np.frombuffer(content, np.uint8)
    zeros = np.flatnonzero(characters.take(bounds[:-1], mode="clip") == ord("0"))
    starts = bounds[zeros]
    seconds = characters[starts[bounds[zeros + 1] - starts > 1] + 1]
    return bool((seconds != ord(".")).any() or (not point and (characters == ord(".")).any()))
