"""Round numbers at which a band might begin."""

from decimal import Decimal

import numpy as np

from plurisk.core.values import Floats

_PLACES = np.array([0.02, 0.04, *np.arange(0.07, 0.94, 0.043), 0.96, 0.98])
# A cut may move past this share of the patients to be rounder, and past fewer in the tails.
_REACH = 0.07
_FEW_VALUES = 12


def round_cuts(known: Floats) -> Floats:
    """Rising numbers, each of which splits these values in a way of its own."""
    known = np.sort(known)
    distinct = np.unique(known)
    if len(distinct) <= _FEW_VALUES:
        lows, highs = distinct[:-1], distinct[1:]
    else:
        reach = np.minimum(_REACH, 0.6 * np.minimum(_PLACES, 1 - _PLACES))
        lows, highs = np.quantile(known, [_PLACES - reach, _PLACES + reach], method="inverted_cdf")
        # Where nearly all share one value, it is the few others that a cut must set apart.
        above, below = known[known > known[0]], known[known < known[-1]]
        lows = np.append(lows, [known[0], below[-1 - len(below) // 10]])
        highs = np.append(highs, [above[len(above) // 10], known[-1]])
    by_split: dict[int, float] = {}
    found = (_roundest(float(low), float(high)) for low, high in zip(lows, highs, strict=True) if low < high)
    for _, cut in sorted(found):
        by_split[int(np.searchsorted(known, cut))] = cut
    return np.array(sorted(by_split.values()))


def _roundest(low: float, high: float) -> tuple[Decimal, float]:
    """The largest step of 5, 2 or 1 times a power of ten with a multiple above `low` and up to `high`."""
    start, end = Decimal(repr(low)), Decimal(repr(high))
    power = max(abs(start), abs(end)).adjusted()
    while True:
        for digit in (5, 2, 1):
            step = Decimal(digit).scaleb(power)
            multiple = (end / step).to_integral_value("ROUND_FLOOR")
            if multiple * step > start:
                return step, float(multiple * step) + 0.0
        power -= 1
