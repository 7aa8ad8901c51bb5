"""What each column looks like on its own, before the file's decimal mark and date order are known."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.tables import spelling
from plurisk.core.tables.cells import Cells, flags
from plurisk.core.tables.dates import Dates
from plurisk.core.tables.numerals import Numerals
from plurisk.core.tables.table import ColumnType, Conventions
from plurisk.core.values import Bools

# Leading zeros, or more digits than a float is sure to keep.
CODE = r"^(?:0[0-9]+(?:\.[0-9]+)?|[0-9]{16,})$"

_FEW_CODES = 10


@dataclass
class Survey:
    """`absent` marks the cells that are missing under `look`. `asked` is the type that the user gave."""

    cells: Cells
    asked: ColumnType | None
    look: Literal["numbers", "dates", "codes", "words"]
    absent: Bools
    numerals: Numerals
    dates: Dates | None = None


def survey(cells: Cells, asked: ColumnType | None, conventions: Conventions) -> Survey:
    lower = pc.ascii_lower(cells.values)
    if not all(text.isascii() for text in conventions.missing):
        lower = pc.utf8_lower(cells.values)

    def spelled(among_numbers: bool) -> Bools:
        spellings = pa.array(spelling.missing_spellings(conventions, among_numbers), pa.string())
        return flags(pc.is_in(lower, spellings))

    absent = spelled(among_numbers=True)
    numerals = Numerals.of(cells, ~absent)
    valid = numerals.valid
    if asked == "numeric":
        return Survey(cells, asked, "numbers", absent, numerals)
    if asked is None and not valid.all(where=~absent):
        if dates := Dates.of(cells, ~absent):
            return Survey(cells, asked, "dates", absent, numerals, dates)
    elif asked is None and valid.any() and not _codes(cells, valid):
        return Survey(cells, asked, "numbers", absent, numerals)

    no_word = _without_levels(cells, spelled(among_numbers=False), conventions)
    if asked is None and valid.any() and _codes(cells, valid):
        return Survey(cells, asked, "codes", absent if valid.all(where=~absent) else no_word, numerals)
    if asked is None and (no_word.all() or _mostly_numbers(cells, numerals, ~absent)):
        return Survey(cells, asked, "numbers", absent, numerals)
    return Survey(cells, asked, "words", no_word, numerals)


def _codes(cells: Cells, valid: Bools) -> bool:
    written = valid & (np.arange(len(valid)) < len(valid) - len(cells.stored))
    return bool((written & cells.matching(CODE)).any())


def _mostly_numbers(cells: Cells, numerals: Numerals, present: Bools) -> bool:
    """Whether the other entries are strays among measurements, and not levels as in 1, 2, 3a, 3b."""
    valid, bounds = numerals.valid, numerals.bounds
    values = np.fmax(*numerals.under.values())[valid]
    if not len(values):
        return False
    if len(values) <= _FEW_CODES and np.isin(values, np.arange(_FEW_CODES + 1)).all():
        return False
    others = present & ~valid & ~bounds
    many = len(values) > _FEW_CODES and len(values) > others.sum()
    return many or cells.count(valid | bounds) > cells.count(others)


def _without_levels(cells: Cells, absent: Bools, conventions: Conventions) -> Bools:
    """A minus beside a plus is a test result, and Na is sodium."""
    if absent.any() and len(absent) <= 10_000:
        texts = cells.values.to_pylist()
        levels = {"Na"} | ({"na"} if "k" in texts else set())
        if any(text and not text.strip("+") for text in texts):
            levels |= {"-", "--", "---", "–"}
        levels -= set(conventions.missing)
        return absent & np.array([text not in levels for text in texts])
    return absent
