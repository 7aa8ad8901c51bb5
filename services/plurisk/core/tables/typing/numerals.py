"""Reading a column's cells as numbers, under either decimal mark until the file shows which it uses."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.errors import InputError
from plurisk.core.tables import spelling
from plurisk.core.tables.options import Mark
from plurisk.core.tables.typing.cells import Cells, flags
from plurisk.core.tables.typing.units import without_unit
from plurisk.core.values import Bools, Floats, Remedy

MARKS: tuple[Mark, Mark] = (".", ",")

_PROBE = 100


@dataclass
class Numerals:
    """Each distinct cell's value under each mark, with NaN where it spells no number that way.

    `clues` holds the marks that some cell proves. `bounds` marks results like `<0.01`, valued at their limit.
    `converted` marks the cells that were in another unit than the one that the upload states.
    """

    under: dict[Mark, Floats]
    clues: set[Mark]
    bounds: Bools
    unit: str | None = None
    converted: Bools | None = None

    @classmethod
    def of(cls, cells: Cells, present: Bools, sure: bool = False) -> Self:
        """`sure` means that the user said that the column holds numbers."""
        size, typed = len(cells.values), len(cells.values) - len(cells.stored)
        written = present & (np.arange(size) < typed)
        text = cells.values.filter(written)
        unit, is_bound, stored = cells.source.unit, np.zeros(len(text), dtype=bool), cells.stored
        converted = np.zeros(size, dtype=bool)
        if (found := _plain(text)) is None:
            unit, text, changes = without_unit(
                cells.name, text, cells.counts[written], cells.count(present & ~written), unit, sure
            )
            if unit != cells.source.unit:
                stored = stored * np.nan  # they lack the unit that the other cells have
            if not pc.all(pc.string_is_ascii(text)).as_py():
                text = pa.array(map(spelling.narrow, text.to_pylist()), pa.string())
            if pc.any(pc.match_substring_regex(text, "|".join(spelling.BOUNDS_IN_WORDS))).as_py():
                for words, sign in spelling.BOUNDS_IN_WORDS.items():
                    text = pc.replace_substring_regex(text, words, sign)
            is_bound = flags(pc.match_substring_regex(text, spelling.BOUND))
            text = pc.replace_substring_regex(text, spelling.BOUND, "") if is_bound.any() else text
            point, comma = (_parsed(text, mark) for mark in MARKS)
            if changes:
                factors, offsets = np.array([change or (1, 0) for change in changes], dtype=float).T
                point, comma = (point + offsets) * factors, (comma + offsets) * factors
                converted[written] = [change is not None for change in changes]
            found = point, comma, _clues(point, comma)
        under = {mark: np.full(size, np.nan) for mark in MARKS}
        for values, parsed in zip(under.values(), found[:2], strict=True):
            values[written], values[typed:] = parsed, stored
            values[~present | ~(np.abs(values) <= spelling.LARGEST)] = np.nan
        bounds = np.zeros(size, dtype=bool)
        bounds[written] = is_bound
        return cls(under, found[2], bounds & ~np.isnan(np.fmax(*under.values())), unit, converted)

    @property
    def valid(self) -> Bools:
        return ~np.isnan(np.fmax(*self.under.values())) & ~self.bounds

    @property
    def numbers(self) -> Floats:
        """The distinct numbers, before their mark is settled."""
        return np.fmax(*self.under.values())[self.valid]

    def values(self, cells: Cells, mark: Mark | None, stated: bool, points_suspect: bool) -> Floats:
        """A cell like `1,234` follows the other cells of its column, or else `mark`, the file's."""
        point, comma = self.under.values()
        if len(self.clues) == 1:
            (mark,) = self.clues
        elif (mark is None or (self.clues and not stated)) and (unsure := np.abs(point - comma) > 0).any():
            # Nearly every file that has only `1.234` means a fraction, unless semicolons separate its cells.
            doubtful = unsure if points_suspect or self.clues else unsure & (np.abs(point) > np.abs(comma))
            if doubtful.any():
                text, row = cells.first(doubtful)
                raise InputError(
                    f"Column '{cells.name}' holds '{text}' in row {row}, and nothing shows whether that mark "
                    "is for decimals or thousands. Give the file's decimal mark: decimal=. or decimal=,",
                    "/decimal",
                    [
                        Remedy.upload("The decimal mark is a point", decimal="."),
                        Remedy.upload("The decimal mark is a comma", decimal=","),
                    ],
                )
        first, second = (comma, point) if mark == "," else (point, comma)
        return np.where(np.isnan(first), second, first)


def may_be_zero(numbers: Floats, words: list[str]) -> bool:
    """Whether `none` may mean 0 among these distinct numbers. Beside a 0, `None` is Python's null."""
    if not len(numbers) or numbers.min() < 0 or (numbers.min() == 0 and words == ["None"]):
        return False
    return bool(numbers.min() <= max(np.median(numbers) / 5, not (numbers % 1).any()))


def shows_point(numbers: pa.Array | pa.ChunkedArray) -> bool:
    """Whether one of some bare numbers has a point that can't mark thousands."""
    cells = (cell for part in (numbers[:8], numbers[8:]) for cell in part.to_pylist())
    return any(cell and "." in cell and not re.match(spelling.NUMBER[","], cell) for cell in cells)


def _plain(text: pa.Array) -> tuple[Floats, Floats, set[Mark]] | None:
    """The quick way, for bare numbers that are whole or show their decimal point early."""
    probe = text[:_PROBE]
    with suppress(pa.ArrowInvalid):
        probe.cast(pa.float64())
        values = text.cast(pa.float64()).to_numpy()
        if shows_point(probe):
            return values, values, {"."}
        if not pc.any(pc.match_substring(text, ".")).as_py():
            return values, values, set()
    return None


def _parsed(text: pa.Array, mark: Mark) -> Floats:
    valid = flags(pc.match_substring_regex(text, spelling.NUMBER[mark]))
    values = np.full(len(text), np.nan)
    if valid.any():
        digits = pc.replace_substring_regex(text.filter(valid), f"{spelling.GROUPING[mark]}|^[+]", "")
        for written, plain in ((",", "."), ("−", "-"), ("–", "-")):
            digits = pc.replace_substring(digits, written, plain)
        values[valid] = digits.cast(pa.float64()).to_numpy()
    return values


def _clues(point: Floats, comma: Floats) -> set[Mark]:
    pairs = zip(MARKS, (point, comma), (comma, point), strict=True)
    return {mark for mark, own, other in pairs if (~np.isnan(own) & np.isnan(other)).any()}
