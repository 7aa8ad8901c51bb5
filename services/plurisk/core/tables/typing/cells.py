"""A column as its distinct cells, so that each spelling is judged once however often it occurs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plurisk.core.tables import spelling
from plurisk.core.tables.raw import RawColumn, as_text
from plurisk.core.values import Bools, Floats, Ints

_EARLY = 1_000


def flags(mask: pa.Array) -> Bools:
    return mask.to_numpy(zero_copy_only=False, writable=True)


@dataclass
class Cells:
    """Row i holds `values[codes[i]]`, and is row `rows[i]` of the file. Masks are over `values`.

    The last `len(stored)` values are those that the file stored as numbers. `source` says what else the
    file or the upload states about the column.
    """

    name: str
    values: pa.Array
    stored: Floats
    codes: NDArray[np.int32]
    rows: Ints
    source: RawColumn = field(default_factory=lambda: RawColumn(""))

    @classmethod
    def of(cls, column: RawColumn, kept: Bools, rows: Ints) -> Self:
        text, numbers = (
            part if part is None or len(rows) == len(kept) else part.filter(kept)
            for part in (column.text, column.numbers)
        )
        if text is None:
            values, codes = pa.array([""]), np.zeros(len(rows), dtype=np.int32)
        else:
            values, codes = values_and_codes(text)
            values = _tidied(values.fill_null(""))
        stored = np.empty(0)
        if numbers is not None and numbers.null_count < len(rows):
            distinct, positions = values_and_codes(numbers)
            codes = np.where(numbers.is_valid().to_numpy(), positions + len(values), codes)
            stored = distinct.to_numpy(zero_copy_only=False)
            values = pa.concat_arrays([values, pa.array(map(as_text, distinct.to_pylist()), pa.string())])
        return cls(column.name, values, stored, codes, rows, column)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.values))

    def count(self, mask: Bools) -> int:
        return int(self.counts[mask].sum()) if mask.any() else 0

    def most(self, mask: Bools, among: Bools) -> bool:
        return 2 * self.count(mask & among) > self.count(among)

    def mostly_match(self, pattern: str, among: Bools) -> bool:
        """What most rows hold turns up among the first distinct cells, which spares free text the search."""
        early = pc.any(pc.match_substring_regex(self.values[:_EARLY], pattern)).as_py()
        return bool(early) and self.most(self.matching(pattern), among)

    def matching(self, pattern: str) -> Bools:
        return flags(pc.match_substring_regex(self.values, pattern))

    def texts(self, mask: Bools) -> list[str]:
        return self.values.filter(mask).to_pylist() if mask.any() else []

    def first(self, mask: Bools) -> tuple[str, int]:
        """The first cell among some values, and its row."""
        position = int(mask[self.codes].argmax())
        return self.values[int(self.codes[position])].as_py()[:80], int(self.rows[position])

    def where(self, mask: Bools) -> str:
        return "'{}' in row {}".format(*self.first(mask))

    def sample(self, mask: Bools) -> str:
        """`'x' in row 5`, or `3 cells, first 'x' in row 5`."""
        count = self.count(mask)
        return self.where(mask) if count == 1 else f"{count:,} cells, first {self.where(mask)}"


def values_and_codes(cells: pa.ChunkedArray) -> tuple[pa.Array, NDArray[np.int32]]:
    """The distinct cells, with null as one of them, and each row's position among them."""
    if pa.types.is_dictionary(cells.type):
        whole = cells.combine_chunks()
        null = pa.nulls(int(whole.null_count > 0), whole.dictionary.type)
        codes = whole.indices.fill_null(len(whole.dictionary)) if len(null) else whole.indices
        return pa.concat_arrays([whole.dictionary, null]), codes.to_numpy()
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    return encoded.chunks[-1].dictionary, np.concatenate([part.indices.to_numpy() for part in encoded.chunks])


def _tidied(values: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(values)).as_py():
        values = pc.ascii_trim(values, spelling.PADDING.encode("ascii", "ignore").decode())
    else:
        values = pa.array(map(spelling.tidy, values.to_pylist()), pa.string())
    if pc.any(pc.starts_with(values, '="')).as_py():
        # How exports keep Excel from dropping leading zeros.
        values = pc.replace_substring_regex(values, '^="([^"]*)"$', r"\1")
    return values
