"""How far beyond the values that were seen a new one may lie, and still be a measurement of the same kind."""

import numpy as np

from plurisk.core.values import Floats

# A value may pass an end by this many times that end's distance from the median, or by a share of the range.
_REACH, _LEAST_REACH = 1.5, 0.25
# Or, along a long tail, by a power of the end's ratio to the median: this over the log of the values' number.
_TAIL = 2
# Of values that keep well clear of zero, none is this many times smaller than the least.
_CLEAR_OF_ZERO, _SMALLER = 1 / 20, 4
_ENDS = 0.01


def plausible_range(values: Floats) -> tuple[float, float]:
    """The wild values of a cohort, such as a pH of 735, don't stretch it."""
    rising = np.sort(values[~np.isnan(values)])
    if not len(rising):
        return -np.inf, np.inf
    middle, outer = rising[len(rising) // 2], int(np.ceil(_ENDS * (len(rising) - 1)))
    width = rising[-1 - outer] - rising[outer]

    def beyond(ends: Floats | float, middle: float) -> Floats:
        """The highest value that is plausible, where one of these is the highest seen."""
        reach = ends + np.maximum(_REACH * (ends - middle), _LEAST_REACH * width)
        power = _TAIL / np.log(len(rising) + 10)
        return np.maximum(reach, ends * np.abs(ends / middle) ** power) if middle > 0 else reach

    def last_tame(ends: Floats, middle: float) -> float:
        """The one before the first jump that is twice what is plausible."""
        jumps = np.diff(ends) > 2 * (beyond(ends, middle) - ends)[:-1]
        return ends[jumps.argmax() if jumps.any() and width > 0 else -1]

    with np.errstate(over="ignore"):
        low, high = -last_tame(-rising[outer::-1], -middle), last_tame(rising[-1 - outer :], middle)
        width = high - low or 4 * max(abs(middle), 1)
        least, most = -float(beyond(-low, -middle)), float(beyond(high, middle))
    if low >= 0:
        # Values that thin out towards zero, as logarithms may, have only happened not to pass it.
        chance = 0 < low < middle / 6 and high - middle < 2 * (middle - low) and (rising % 1).any()
        floor = -middle / 2 if chance else low / _SMALLER if low > _CLEAR_OF_ZERO * middle else 0
        least = max(least, floor)
    return _rounded(least, width, np.floor), _rounded(most, width, np.ceil)


def _rounded(end: float, width: float, outwards: np.ufunc) -> float:
    """To a number that reads well, and tells of no patient."""
    step = 10.0 ** np.floor(np.log10(min(abs(end) or np.inf, width) / 5))
    return float(f"{outwards(end / step) * step:.15g}")
