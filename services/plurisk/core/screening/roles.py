"""What each column is: a measurement, a category, an identifier, a code, a date or text.

Dropping a real measurement is worse than keeping an identifier, so being all different is never enough for
a number. A column's name and counts decide whether its cells are read at all.
"""

import numpy as np

from plurisk.core.screening.names import (
    MAY_NAME_A_ROW,
    NAMES_A_CODE_LIST,
    NAMES_A_DATE,
    NAMES_A_PATIENT,
    NAMES_A_ROW,
    name_words,
)
from plurisk.core.tables.table import Column, Role, Table, label
from plurisk.core.tables.typing.dates import SERIALS
from plurisk.core.values import Floats

_EDGE_COLUMNS = 3
_FEWEST_VALUES = 10
_TIES_EXPECTED = 15
# A few codes such as 01 and 02 are levels. Postcodes are too many to learn from.
_MOST_SITES = 20


def _is_label(table: Table, column: Column) -> bool:
    present = table.row_count - column.missing
    if (
        column.type == "date"
        or column.written_as in ("clock", "pairs")
        or column.distinct < min(_FEWEST_VALUES, max(present, 2))
    ):
        return False
    name = name_words(column.name)
    nearly_unique = column.distinct >= 0.9 * present
    named = bool(NAMES_A_PATIENT.fullmatch(name) or (nearly_unique and NAMES_A_ROW.fullmatch(name)))
    if column.written_as == "codes" and (
        column.type == "text" or column.distinct > max(_MOST_SITES, present / 10)
    ):
        return True
    if column.type != "numeric":
        return named or (nearly_unique and present >= max(_FEWEST_VALUES, table.row_count / 2))
    if named:
        return _whole_numbers(table, column) is not None
    at_an_edge = column in (*table.columns[:_EDGE_COLUMNS], *table.columns[-_EDGE_COLUMNS:])
    if column.distinct < table.row_count or not (at_an_edge or MAY_NAME_A_ROW.fullmatch(name)):
        return False
    # Measurements that are whole numbers tie by chance, as birthdays do. Numbers handed out never tie.
    values = _whole_numbers(table, column)
    return values is not None and present * (present - 1) / 2 >= _TIES_EXPECTED * float(np.ptp(values) + 1)


def role_of(table: Table, column: Column, values: Floats, stated: bool = False) -> Role:
    """`values` are a sample's distinct numbers. A column that the user `stated` to be numeric is no code."""
    name = name_words(column.name)
    own = values if column.type == "numeric" and not stated else values[:0]
    if len(own) and not NAMES_A_ROW.fullmatch(name) and not NAMES_A_PATIENT.fullmatch(name):
        if _are_dates(name, own):
            return "date"
        if _are_codes(name, own):
            return "code"
    if _is_label(table, column):
        # Postcodes and phone numbers are shared between patients.
        return "identifier" if column.written_as is None or NAMES_A_PATIENT.fullmatch(name) else "code"
    if column.type != "numeric":
        return "category" if column.type == "categorical" else column.type
    return "measurement"


def _are_dates(name: str, values: Floats) -> bool:
    """Excel's day numbers, or digits such as 20240131."""
    low, high, named = values[0], values[-1], bool(NAMES_A_DATE.fullmatch(name))
    if 19e6 < low <= high < 21e6 and not (values % 1).any():
        return bool(((values // 100 % 100 <= 12) & (values % 100 <= 31)).all()) and (len(values) > 3 or named)
    return named and SERIALS[0] <= low <= high <= SERIALS[1]


def _are_codes(name: str, values: Floats) -> bool:
    """Long whole numbers of one length, or those of a list such as ICD's."""
    low, high = float(values[0]), float(values[-1])
    if len(values) < _FEWEST_VALUES:
        return False
    one_length = low >= 1e8 and not (values % 1).any() and len(label(low)) == len(label(high))
    return one_length or bool(NAMES_A_CODE_LIST.fullmatch(name) and low >= 1 and high >= 100)


def _whole_numbers(table: Table, column: Column) -> Floats | None:
    values = table.numbers(column.name)
    values = values[~np.isnan(values)]
    return values if (values == np.floor(values)).all() else None
