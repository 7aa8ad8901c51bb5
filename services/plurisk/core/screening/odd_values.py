"""Values at the ends of a column that are likely no measurements, or are in another unit.

Each rule takes the column's distinct values, sorted, and how many rows hold each.
"""

import numpy as np

from plurisk.core.tables.spelling import NINES, is_code
from plurisk.core.tables.table import label
from plurisk.core.values import Floats, Ints

_MOST_CODES = 4
_FEWEST_VALUES = 10
# Up to this share of rows, values beyond a decisive gap are slips. More may mean something.
_MOST_STRAYS = 0.03
# How many of their summed standard deviations lie between the logarithms in two units.
_UNITS_APART = 2.6


def missing_codes(values: Floats, counts: Ints, *, doubtful: bool = False) -> tuple[float, ...]:
    """The values at either end that are spelled as codes are, and stand clearly apart from the rest.

    With `doubtful`, also those that only stand somewhat apart.
    """
    low = _negative_codes(values, counts, doubtful) or _nines(-values[::-1], counts[::-1], doubtful)
    high = _nines(values[low:], counts[low:], doubtful)
    return (*values[:low].tolist(), *values[len(values) - high :].tolist())


def _negative_codes(values: Floats, counts: Ints, doubtful: bool) -> int:
    """How many of the lowest values are codes such as -1 and -9, where no other is negative."""
    size = int(np.searchsorted(values, 0))
    codes, rest = values[:size], values[size:]
    if not 0 < size <= _MOST_CODES or len(rest) < 2 or (codes % 1).any():
        return 0
    if -codes[0] == rest[-1]:
        # A scale around 0, unless it is yes and no with a rare -1.
        return int(doubtful and values.tolist() == [-1, 0, 1] and 2 * counts[0] < counts[1:].min())
    usual = np.array([is_code(code) for code in codes.tolist()])
    if not usual.any() or (codes[~usual] < -9).any():
        return 0
    # On a scale of whole numbers, -1 may just be the step below 0, unless far more rows have it.
    piled = (rest % 1).any() or (
        doubtful and counts[0] > 3 * counts[1:4].max() and len(rest) >= _FEWEST_VALUES
    )
    apart = rest[0] - codes[-1] > 1 or (size == 1 and piled and 100 * counts[0] >= counts.sum())
    return size if apart and (counts[:size].sum() > 1 or codes[0] <= -9 or rest[0] > 0) else 0


def _nines(values: Floats, counts: Ints, doubtful: bool) -> int:
    """How many of the highest values are codes such as 9, 98 and 999."""
    found = 0
    for size in range(1, min(_MOST_CODES, len(values) - 2) + 1):
        code, rest, rows = float(values[-size]), values[:-size], counts[-size:].sum()
        if not NINES.fullmatch(label(code)):
            break
        gap, width = code - rest[-1], rest[-1] - rest[0]
        categories = len(rest) < _FEWEST_VALUES and not (rest % 1).any()
        if code < 10:
            apart = values[-1] == 9 and categories and gap >= (max(width, 3) if rows > 1 else 7)
            apart &= doubtful or len(rest) <= 3
        else:
            apart = gap > width and (rows > 1 or "999" in label(code) or (categories and code == 99))
            piled = rows >= max(5, 4 * counts[-size - 5 : -size].mean()) and gap > width / 10
            repeated = rows >= 3 and "99" in label(code) and gap > width / 4
            apart |= doubtful and len(rest) >= _FEWEST_VALUES and (piled or repeated)
        found = size if apart else found
    return found


def strays(values: Floats, counts: Ints) -> tuple[int, int]:
    """How many of the lowest and of the highest values lie beyond a gap wider than all the others' range.

    Laboratory results and costs have long right tails, so there the gap must be twice that, and wide among
    the logarithms too.
    """
    below, most = np.cumsum(counts), max(_MOST_STRAYS * counts.sum(), 1)
    first, last = int(np.searchsorted(below, most, "right")), int(np.searchsorted(below, below[-1] - most))
    if last - first < _FEWEST_VALUES or counts.sum() < 2 / _MOST_STRAYS:
        return 0, 0
    gaps, bottom = np.diff(values), values[first]
    high = gaps[last:] > 2 * (values[last:-1] - bottom)
    if bottom >= 0 and len(high):
        least = values[first:][values[first:] > 0][0]
        high &= np.log(values[last + 1 :] / values[last:-1]) > 0.65 * np.log(values[last:-1] / least)
    end = last + int(high.argmax()) if high.any() else len(values) - 1
    width = values[end] - values[1 : first + 1]
    low = gaps[:first] > 2 * width
    if bottom >= 0 and first:
        # Below a narrow scale, as of temperatures, a few true lows mustn't bridge the gap or be lost to it.
        usual = values[first : end + 1]
        middle = np.quantile(usual, 0.5, weights=counts[first : end + 1], method="inverted_cdf")
        low = (gaps[:first] > np.minimum(width, 2.5 * np.ptp(usual))) & (values[:first] < 0.6 * middle)
    return int(np.flatnonzero(low)[-1]) + 1 if low.any() else 0, len(values) - 1 - end


def odd_zero(values: Floats, counts: Ints) -> bool:
    """Whether many rows hold 0, where hardly a measurement comes near 0."""
    if (
        values[0]
        or len(values) <= 2 * _FEWEST_VALUES
        or not max(5, counts.sum() / 100) <= counts[0] < counts.sum() / 2
    ):
        return False
    least, lower, middle, upper = np.quantile(values[1:].repeat(counts[1:]), [0.001, 0.25, 0.5, 0.75])
    return bool(middle > 2.6 * (upper - lower) and least > middle / 4)


def far_pile(values: Floats, counts: Ints) -> Floats:
    """The values beyond the widest gap, if a fair number of rows have them and the gap dwarfs the rest."""
    cut = int(np.diff(values).argmax()) + 1
    low = 2 * counts[:cut].sum() < counts.sum()
    few, rest = (slice(cut), slice(cut, None)) if low else (slice(cut, None), slice(cut))
    rows, usual = counts[few].sum(), values[rest]
    if len(usual) < _FEWEST_VALUES or not max(4, counts.sum() / 50) <= rows <= counts.sum() / 3:
        return values[:0]
    below, above = values[cut - 1 : cut + 1]
    # One value below the rest is more telling than a ceiling above it.
    reach = np.ptp(usual) * (0.6 if low and cut == 1 else 1.5)
    return values[few] if above - below > reach and above > 2 * below else values[:0]


def two_units(values: Floats, counts: Ints) -> tuple[Floats, Floats] | None:
    """The rarer and the commoner rows' values, if their logarithms are two alike heaps far apart."""
    rows = values[values > 0].repeat(counts[values > 0])
    if values[0] < 0 or len(values) < 1.5 * _FEWEST_VALUES or len(rows) < 0.9 * counts.sum():
        return None
    logs, size = np.log(rows), np.arange(1, len(rows))
    sums = np.cumsum(logs - logs.mean())[:-1]
    # Otsu's cut leans towards the larger heap, so it moves to the widest gap between the heaps' medians.
    cut = int((sums**2 / (size * (len(rows) - size))).argmax()) + 1
    first, last = cut // 2, (cut + len(rows)) // 2
    cut = first + int(np.diff(logs[first : last + 1]).argmax()) + 1
    few, most = sorted((rows[:cut], rows[cut:]), key=len)
    if len(few) < max(5, len(rows) / 100) or len(np.unique(few)) < 4 or len(np.unique(most)) < _FEWEST_VALUES:
        return None
    (own, spread), (usual, other) = ((np.median(np.log(one)), np.log(one).std()) for one in (few, most))
    apart, between = abs(own - usual), np.abs(logs - (logs[cut - 1] + logs[cut]) / 2)
    alike, void = other / 3 < spread < 3 * other, (between < apart / 12).sum() <= len(few) / 30
    # Rounding leaves gaps between the logarithms of small numbers.
    void &= rows[cut] - rows[cut - 1] > 2 * np.diff(values).min()
    return (few, most) if alike and void and apart > max(_UNITS_APART * (spread + other), np.log(2)) else None


def is_top_coded(values: Floats, counts: Ints) -> bool:
    usual = counts[-6:-1].max(initial=0)
    return len(values) > 10 and values[-1] in (80, 85, 89, 90, 91) and counts[-1] >= max(8, 3 * usual)
