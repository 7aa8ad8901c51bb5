"""The unit that a column's cells carry, and durations as numbers in a unit."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from plurisk.core.errors import InputError
from plurisk.core.tables import spelling
from plurisk.core.tables.conversions import Change, conversion
from plurisk.core.tables.typing.cells import Cells
from plurisk.core.values import Bools, Floats, Ints, Remedy
from plurisk.core.wording import joined

_WITH_UNIT = re.compile(
    r"([$€£¥]?) ?((?:[<≤>≥]=? *)?[-+−]?[0-9.,]*[0-9](?:[ \u00a0][0-9.,]*[0-9])*\+?)"
    r"(\s*[%€$£°]\w?|\s+[^\s\d-]\S*|[kcm]?[gml]|\s*mm ?Hg|yrs?|lbs?|bpm"
    r"|(?:\s*[^\W\d]+|\s+[x×]? ?10\S*)/[^\W\d]\S*(?: m[2²])?|)"
)
_PROBE = 100
_FEW_DOSES = 10


def split_unit(text: str) -> tuple[str, str | None]:
    """`45 %` as its number and its unit, which is empty for a bare number and None for any other text."""
    found = _WITH_UNIT.fullmatch(text)
    return (found[2], found[1] + found[3].strip()) if found and not (found[1] and found[3]) else (text, None)


def without_unit(
    name: str, text: pa.Array, counts: Ints, stored: int, stated: str | None, sure: bool
) -> tuple[str | None, pa.Array, list[Change | None]]:
    """The column's unit, its distinct cells without it, and the changes from other units to a `stated` one.

    Any other cell in another unit, or none, is emptied. `stored` rows hold bare numbers besides. `sure` means
    that the cells are known to be no levels.
    """
    if not any(split_unit(cell)[1] for cell in text[:_PROBE].to_pylist()) and not stated:
        return None, text, []
    numbers, units = zip(*map(split_unit, text.to_pylist()), strict=True) if len(text) else ((), ())
    key_of = {unit: unit and spelling.unit_key(unit) for unit in set(units)}
    keys = [key_of[unit] for unit in units]
    rows: Counter[str | None] = Counter({"": stored})
    spellings: Counter[str | None] = Counter()
    for unit, key, count in zip(units, keys, counts.tolist(), strict=True):
        rows[key] += count
        spellings[unit] += count
    changes: dict[str | None, Change | None] = {}
    if stated:
        own = {"", spelling.unit_key(stated)}
        changes = {
            key: conversion(name, unit, stated) for unit, key in key_of.items() if unit and key not in own
        }
        own |= {key for key, change in changes.items() if key and change}
    else:
        usual = max((key for key in rows if key is not None), key=rows.__getitem__)
        values, others = keys.count(usual), rows.total() - rows[usual]
        # A few doses beside other text are levels, as are `1 none` and `2 mild`.
        many = values > _FEW_DOSES and 4 * rows[usual] > rows.total() > 2 * rows[None]
        if not usual or not (sure or many or (others <= 1 and values > 1 + others)):
            return None, text, []
        own, stated = {usual}, next(unit for unit, _ in spellings.most_common() if key_of[unit] == usual)
    kept = pa.array([n if key in own else "" for n, key in zip(numbers, keys, strict=True)], pa.string())
    return stated, kept, list(map(changes.get, keys)) if any(changes.values()) else []


def durations(cells: Cells, present: Bools, sure: bool) -> tuple[Floats, str] | None:
    """Each distinct cell's length of time and its unit, if that is what the column holds.

    Unless it is `sure`, only a count of days shows that, since 26:30 may be minutes and 08:30 a time of day.
    """
    if not sure and not any(" day" in text for text in cells.values[:_PROBE].to_pylist()):
        return None
    clocks = present & cells.matching(spelling.CLOCK)
    if not cells.most(clocks, present):
        return None
    seconds = np.full(len(present), np.nan)
    seconds[clocks] = [spelling.elapsed(text, "seconds") for text in cells.texts(clocks)]
    unit = "hours" if (seconds[clocks] % spelling.SECONDS["days"]).any() else "days"
    if stated := cells.source.unit:
        unit = f"{spelling.unit_key(stated)}s"
    if unit not in spelling.SECONDS:
        raise InputError(
            f"Column '{cells.name}' holds durations, so its unit is {joined([*spelling.SECONDS], 'or')}.",
            "/unit",
            [Remedy.upload(f"Read it in {one}", unit=[f"{cells.name}:{one}"]) for one in spelling.SECONDS],
        )
    return seconds / spelling.SECONDS[unit], unit
