"""What each column looks like on its own, before the file's decimal mark and date order are known."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.tables import spelling
from plurisk.core.tables.table import ColumnType, Conventions
from plurisk.core.tables.typing.cells import Cells, flags
from plurisk.core.tables.typing.compounds import ticked_lists
from plurisk.core.tables.typing.dates import Dates
from plurisk.core.tables.typing.numerals import MARKS, Numerals, may_be_zero
from plurisk.core.tables.typing.units import durations
from plurisk.core.values import Bools

# Leading zeros, or more digits than a float is sure to keep.
CODE = r"^(?:0[0-9]+(?:\.[0-9]+)?|[0-9]{16,})$"

FEW_CODES = 10

_CONTACT = re.compile(
    r"(?i)phone|telefo|post.?(code|al(?![a-z]))|zip.?code|postleitzahl|(?<![a-z])(tel|fax|mobile|zip|plz)(?![a-z])"
)


@dataclass
class Survey:
    """`absent` marks the cells that are missing under `look`. `asked` is the type that the user gave."""

    cells: Cells
    asked: ColumnType | None
    look: Literal["numbers", "dates", "durations", "codes", "contacts", "lists", "words"]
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

    absent, declared = spelled(among_numbers=True), cells.source.declared
    present = ~absent
    free = asked is None and not cells.source.order
    if (free or asked == "numeric") and (
        found := durations(cells, present, declared == "duration" or not free)
    ):
        numerals = Numerals(dict.fromkeys(MARKS, found[0]), set(), np.zeros_like(absent), found[1])
        return Survey(cells, asked, "durations", absent, numerals)
    numerals = Numerals.of(cells, present, sure=asked == "numeric")
    valid = numerals.valid
    if asked == "numeric":
        return Survey(cells, asked, "numbers", absent, numerals)
    sure = asked == "date" or (free and declared == "date")
    if (sure or (free and not valid.all(where=present))) and (dates := Dates.of(cells, present, sure)):
        return Survey(cells, asked, "dates", absent, numerals, dates)

    no_word = _without_levels(cells, spelled(among_numbers=False), conventions)
    if not free:
        return Survey(cells, asked, "words", no_word, numerals)
    if ticked_lists(cells, present) is not None and not (
        conventions.decimal == "," and valid.all(where=present)
    ):
        return Survey(cells, asked, "lists", no_word, numerals)
    contacts = names_a_contact(cells.name) and _long_whole_numbers(cells, numerals, present)
    if contacts or _codes(cells, numerals):
        look: Literal["contacts", "codes"] = "contacts" if contacts else "codes"
        return Survey(cells, asked, look, absent if valid.all(where=present) else no_word, numerals)
    if conventions.not_missing and may_be_zero(numerals.numbers, []):
        present = present & ~cells.matching(spelling.NOTHING)
    if (
        no_word.all()
        or (valid.any() and valid.all(where=present))
        or _mostly_numbers(cells, numerals, present)
    ):
        return Survey(cells, asked, "numbers", absent, numerals)
    return Survey(cells, asked, "words", no_word, numerals)


def names_a_contact(name: str) -> bool:
    """Whether a column's name speaks of phone numbers or postcodes."""
    return bool(_CONTACT.search(name))


def _long_whole_numbers(cells: Cells, numerals: Numerals, present: Bools) -> bool:
    values = numerals.under["."]
    return cells.most((values >= 1000) & (values % 1 == 0), present)


def padded(cells: Cells, valid: Bools) -> Bools:
    """The numbers that are written as codes are."""
    return valid & (np.arange(len(valid)) < len(valid) - len(cells.stored)) & cells.matching(CODE)


def _codes(cells: Cells, numerals: Numerals) -> bool:
    """One `072` among ages is a slip, while one among postcodes or ids shows what they are."""
    valid = numerals.valid
    if not valid.any() or not (count := cells.count(padded(cells, valid))):
        return False
    rows = cells.count(valid)
    values = np.fmax(*numerals.under.values())[valid]
    measured = values.max() < 1000 and (len(values) < rows or (values % 1).any())
    return not (measured and rows >= 20 and count <= max(1, rows // 50))


def _mostly_numbers(cells: Cells, numerals: Numerals, present: Bools) -> bool:
    """Whether the other entries are strays among measurements, and not levels as in 1, 2, 3a, 3b."""
    valid, bounds = numerals.valid, numerals.bounds
    values = np.fmax(*numerals.under.values())[valid]
    if not len(values) or numerals.unit:
        return bool(len(values))
    if len(values) <= FEW_CODES and np.isin(values, np.arange(FEW_CODES + 1)).all():
        return False
    others = present & ~valid & ~bounds
    many = len(values) > FEW_CODES and len(values) > others.sum()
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
