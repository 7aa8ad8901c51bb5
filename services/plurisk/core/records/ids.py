"""Matching the ids of one table to those of another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plurisk.core.tables.table import label
from plurisk.core.tables.typing.cells import values_and_codes

# A dash between digits is kept, since 1-23 is not 12-3.
_NEEDLESS = {
    r"\.0$": "",
    r"(^|[^0-9])0+([0-9])": r"\1\2",
    r"([^0-9])[\s_-]+": r"\1",
    r"[\s_-]+([^0-9]|$)": r"\1",
}


def as_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Each cell's `label`."""
    if pa.types.is_string(cells.type):
        return cells
    try:
        return (cells.cast(pa.int64()) if pa.types.is_floating(cells.type) else cells).cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array([None if one is None else label(one) for one in cells.to_pylist()], pa.string())


@dataclass(frozen=True)
class Ids:
    """Sorted, so that a file in the order of its patients has each part's together."""

    values: pa.Array

    @classmethod
    def of(cls, parts: Sequence[pa.Array | pa.ChunkedArray]) -> Self:
        distinct = [pc.unique(one).drop_null() for one in parts if one.null_count < len(one)]
        if not distinct or len({one.type for one in distinct}) > 1:
            distinct = [pa.array([], pa.string()), *map(as_text, distinct)]
        return cls(pc.unique(pa.concat_arrays(distinct)).sort())

    def __len__(self) -> int:
        return len(self.values)

    def positions(self, cells: pa.Array | pa.ChunkedArray) -> NDArray[np.int32]:
        """Each cell's among the ids, or -1.

        Exports differ in case, punctuation and leading zeros. Look past those, unless that merges patients.
        """
        if not len(cells):
            return np.empty(0, np.int32)
        if pa.types.is_floating(cells.type) and pa.types.is_floating(self.values.type):
            # A patient's rows often lie together, and are then looked up once.
            numbers = np.asarray(cells)
            if 4 * np.count_nonzero(changes := numbers[1:] != numbers[:-1]) > len(numbers):
                return _among(cells, self.values)
            starts = np.append(0, np.flatnonzero(changes) + 1)
            return _among(pa.array(numbers[starts]), self.values).repeat(np.diff(starts, append=len(numbers)))
        distinct, codes = values_and_codes(
            pa.chunked_array([cells]) if isinstance(cells, pa.Array) else cells
        )
        texts = as_text(distinct)
        found = _among(texts, self._texts)
        if (
            (found < 0).sum() > texts.null_count
            and self._bare is not None
            and (bare := _bare(texts)) is not None
        ):
            found = _among(bare, self._bare)
        return found[codes]

    @cached_property
    def _texts(self) -> pa.Array:
        return as_text(self.values)

    @cached_property
    def _bare(self) -> pa.Array | None:
        return _bare(self._texts)


def _among(cells: pa.Array | pa.ChunkedArray, values: pa.Array) -> NDArray[np.int32]:
    return np.asarray(pc.index_in(cells, values).fill_null(-1))


def _bare(texts: pa.Array) -> pa.Array | None:
    """None if two would become one."""
    texts = pc.utf8_lower(texts)
    for needless, kept in _NEEDLESS.items():
        texts = pc.replace_substring_regex(texts, needless, kept)
    return texts if len(pc.unique(texts)) == len(texts) else None
