"""Values at the ends of a column that are likely no measurements.

Each rule takes the column's distinct values, sorted, and how many rows hold each.
"""

import numpy as np

from plurisk.core.tables.spelling import NINES, is_code
from plurisk.core.tables.table import label
from plurisk.core.values import Floats, Ints

_MOST_CODES = 4


def missing_codes(values: Floats, counts: Ints) -> tuple[float, ...]:
    """The values at either end that are spelled as codes are, and stand apart from the rest."""
    low = _negative_codes(values, counts) or _nines(-values[::-1], counts[::-1])
    high = _nines(values[low:], counts[low:])
    return (*values[:low].tolist(), *values[len(values) - high :].tolist())


def _negative_codes(values: Floats, counts: Ints) -> int:
    """How many of the lowest values are codes such as -1 and -9, where no other is negative."""
    size = int(np.searchsorted(values, 0))
    codes, rest = values[:size], values[size:]
    if not 0 < size <= _MOST_CODES or len(rest) < 2 or (codes % 1).any():
        return 0
    if -codes[0] == rest[-1]:
        # A scale around 0, unless it is yes and no with a rare -1.
        return int(values.tolist() == [-1, 0, 1] and 2 * counts[0] < counts[1:].min())
    usual = np.array([is_code(code) for code in codes.tolist()])
    if not usual.any() or (codes[~usual] < -9).any():
        return 0
    # On a scale of whole numbers, -1 may just be the step below 0.
    apart = rest[0] - codes[-1] > 1 or (size == 1 and (rest % 1).any() and 100 * counts[0] >= counts.sum())
    return size if apart and (counts[:size].sum() > 1 or codes[0] <= -9 or rest[0] > 0) else 0


def _nines(values: Floats, counts: Ints) -> int:
    """How many of the highest values are codes such as 9, 98 and 999."""
    found = 0
    for size in range(1, min(_MOST_CODES, len(values) - 2) + 1):
        code, rest, rows = float(values[-size]), values[:-size], counts[-size:].sum()
        if not NINES.fullmatch(label(code)):
            break
        gap, width = code - rest[-1], rest[-1] - rest[0]
        categories = len(rest) < 10 and not (rest % 1).any()
        if code < 10:
            apart = values[-1] == 9 and categories and gap >= (max(width, 3) if rows > 1 else 7)
        else:
            far = gap > width and (rows > 1 or "999" in label(code) or (categories and code == 99))
            piled = rows >= max(5, 4 * counts[-size - 5 : -size].mean()) and gap > width / 10
            repeated = rows >= 3 and "99" in label(code) and gap > width / 4
            apart = far or (len(rest) >= 10 and (piled or repeated))
        found = size if apart else found
    return found


def far_pile(values: Floats, counts: Ints) -> Floats:
    """The values beyond the widest gap, if a fair number of rows have them and the gap dwarfs the rest."""
    cut = int(np.diff(values).argmax()) + 1
    low = 2 * counts[:cut].sum() < counts.sum()
    few, rest = (slice(cut), slice(cut, None)) if low else (slice(cut, None), slice(cut))
    rows, usual = counts[few].sum(), values[rest]
    if len(usual) < 10 or not max(4, counts.sum() / 50) <= rows <= counts.sum() / 3:
        return values[:0]
    below, above = values[cut - 1 : cut + 1]
    # One value below the rest, such as a 0, is more telling than a ceiling above it.
    reach = np.ptp(usual) * (0.6 if low and cut == 1 else 1.5)
    return values[few] if above - below > reach and above > 2 * below else values[:0]


def is_top_coded(values: Floats, counts: Ints) -> bool:
    usual = counts[-6:-1].max(initial=0)
    return len(values) > 10 and values[-1] in (80, 85, 89, 90, 91) and counts[-1] >= max(8, 3 * usual)
