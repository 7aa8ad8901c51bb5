"""One cell of a new patient as an entry of the feature matrix, by the rules of the training data."""

import math
import re
import unicodedata
from collections.abc import Iterable

from plurisk.core.matrix import Feature
from plurisk.core.tables import spelling
from plurisk.core.tables.table import Column, Conventions, label
from plurisk.core.values import Cell

NEW_LEVEL = -1.0
_SEPARATORS = re.compile(r"(?<=[^\W\d_])[-\s_./]+(?=[^\W_])|(?<=\d)[-\s_./]+(?=[^\W\d_])")


class Unreadable(Exception):
    """Says what is wrong with a cell, in words that follow "which"."""


def entry(cell: Cell, feature: Feature, conventions: Conventions) -> float:
    """The number or the level's position, with NaN for missing and `NEW_LEVEL` for an unknown level."""
    if cell is None or cell != cell:
        return math.nan
    conventions = conventions.of_column(feature.name)
    if feature.levels is not None:
        return _position(spelling.tidy(label(cell)), feature, conventions)
    value = _number(spelling.tidy(cell), feature, conventions) if isinstance(cell, str) else cell
    if isinstance(cell, bool) and not _is_indicator(feature):
        raise Unreadable("is no number")
    if abs(value) > spelling.LARGEST:
        raise Unreadable(f"is infinite or beyond {spelling.LARGEST:g}")
    return math.nan if _is_declared(value, feature, conventions) else float(value)


def level_of_gaps(column: Column, levels: Iterable[str]) -> str | None:
    """The level, such as 'missing', that every gap of an uploaded column was in its file."""
    return next((level for level in levels if column.missing_as == [level.lower()]), None)


def _is_declared(value: float | None, feature: Feature, conventions: Conventions) -> bool:
    return value is not None and (
        value in spelling.declared_numbers(conventions.missing, conventions.decimal)
        or any(low <= value <= high for low, high in conventions.missing_codes.get(feature.name, ()))
    )


def _is_indicator(feature: Feature) -> bool:
    return {feature.low, feature.high} <= {0, 1, None}


def _number(text: str, feature: Feature, conventions: Conventions) -> float:
    if text.lower() in spelling.missing_spellings(conventions, among_numbers=True):
        return math.nan
    if feature.low == 0 and re.match(spelling.NOTHING, text):
        return 0.0
    if unit := conventions.units.get(feature.name):
        if unit in spelling.SECONDS and (value := spelling.elapsed(text, unit)) is not None:
            return value
        text = spelling.tidy(text.removesuffix(unit).removeprefix(unit))
    text = spelling.narrow(text)
    if (value := spelling.number(text, conventions.decimal)) is not None:
        fraction = spelling.number(text, spelling.OTHER_MARK[conventions.decimal])
        # Whoever types 1,234 for a feature that never passed 20 may not mean thousands.
        if fraction and abs(fraction) < abs(value) and _is_far(value, feature):
            raise Unreadable(f"could be {label(value)} or {label(fraction)}. Send it as a JSON number")
        return value
    if (value := spelling.bounded(text, conventions)) is not None and conventions.detection_limits:
        return value
    if _is_indicator(feature) and text.lower() in spelling.YES | spelling.NO:
        return float(text.lower() in spelling.YES)
    if feature.name in conventions.lenient:
        return math.nan
    if value is not None:
        raise Unreadable("is a bound, and the training data was read without detection_limits")
    raise Unreadable("is no number")


def _is_far(value: float, feature: Feature) -> bool:
    return feature.low is None or feature.high is None or abs(value) > 2 * max(-feature.low, feature.high)


def _position(text: str, feature: Feature, conventions: Conventions) -> float:
    levels = feature.levels or ()
    if text in levels:
        return float(levels.index(text))
    value = spelling.number(text, conventions.decimal)
    if _is_declared(value, feature, conventions):
        return math.nan
    labels = conventions.labels.get(feature.name, {})
    key = spelling.level_key(labels.get(text) or labels.get(label(value)) or text)
    keys = [spelling.level_key(level) for level in levels]
    # A date serves as a level under its full timestamp.
    found = [j for j, other in enumerate(keys) if other in (key, f"{key} 00:00:00", key.replace("t", " "))]
    if not found and value is not None and abs(value) < 1e15:
        found = [j for j, level in enumerate(levels) if spelling.number(level, conventions.decimal) == value]
    if not found and set(keys) & (spelling.YES | spelling.NO) == set(keys):
        key = key if value is None else label(value)
        for same in (spelling.YES, spelling.NO):
            found += [j for j, other in enumerate(keys) if key in same and other in same]
    if len(found) == 1:
        return float(found[0])
    coded = all(spelling.number(level, ".") is not None for level in levels)
    if text.lower() in spelling.missing_spellings(conventions, coded):
        return math.nan
    bare = _bare(key)
    found = found or [j for j, other in enumerate(keys) if _bare(other) == bare]
    return float(found[0]) if len(found) == 1 else NEW_LEVEL


def _bare(key: str) -> str:
    """Without accents and what separates words. A sign that tells levels apart stays, as in A- and 1-2."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", key))
    return _SEPARATORS.sub("", plain)
