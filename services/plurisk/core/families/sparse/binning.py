"""A feature's values in fine bins, which a points score joins into a few bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np

from plurisk.core.encoding.bases import Bands, LevelBands, median
from plurisk.core.families.regression.gam import FEWEST_TO_FLAG
from plurisk.core.matrix import Feature
from plurisk.core.metrics.weighted import population, taken
from plurisk.core.values import Bools, Floats, Ints

_PLACES = np.array([0.02, 0.04, *np.arange(0.07, 0.94, 0.043), 0.96, 0.98])
# A cut may move past this share of the patients to be rounder, and past fewer in the tails.
_REACH = 0.07
_FEW_VALUES = 12
_SMALLEST_BAND, _SMALLEST_SHARE = 10, 0.02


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


def _with_tail(cuts: Floats, tail: Floats, rest: Floats) -> Floats:
    if tail.min() > rest.max():
        return np.append(cuts[cuts <= rest.max()], _roundest(float(rest.max()), float(tail.min()))[1])
    return np.append(_roundest(float(tail.max()), float(rest.min()))[1], cuts[cuts > rest.min()])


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


@dataclass(frozen=True)
class Bins:
    """Row i is in bin `codes[i]`. The bins lie between `cuts`, or are `levels`, and one more is for gaps.

    Gaps too few to learn from are put in the bin `usual` of the value `fill`. The bins `apart` may
    each be a band, however small.
    """

    codes: Ints
    cuts: Floats
    levels: tuple[str, ...] | None
    usual: int
    fill: float | str | None
    apart: tuple[int, ...] = ()

    @classmethod
    def of(
        cls,
        feature: Feature,
        values: Floats,
        weights: Floats | None,
        effects: Floats,
        groups: Sequence[Bools],
    ) -> Self:
        """Levels that have no order of their own are put in that of the rows' `effects`.

        Each of the `groups` of rows is a level or a tail, and is set apart.
        """
        gaps = np.isnan(values)
        fill: float | str = median(values, weights)
        cuts, levels = np.empty(0), None
        if feature.levels is None:
            cuts = round_cuts(population(values, weights))
            for rows in groups:
                cuts = _with_tail(cuts, values[rows], values[~rows & ~gaps])
            codes = np.searchsorted(cuts, values, side="right")
            usual, count = int(np.searchsorted(cuts, fill, side="right")), len(cuts) + 1
        else:
            seen, first = np.unique(values[~gaps].astype(np.int64), return_index=True)
            seen = seen if feature.ordered else seen[np.argsort(effects[~gaps][first], kind="stable")]
            place = np.zeros(len(feature.levels), dtype=np.int64)
            place[seen] = np.arange(count := len(seen))
            codes, levels = place[np.fmax(values, 0).astype(np.int64)], tuple(feature.levels[k] for k in seen)
            usual = int(np.bincount(codes[~gaps], taken(weights, ~gaps)).argmax())
            fill = levels[usual]
        own = gaps.sum() >= FEWEST_TO_FLAG
        codes, apart = (
            np.where(gaps, count if own else usual, codes),
            tuple(int(codes[one][0]) for one in groups),
        )
        return cls(codes, cuts, levels, usual, None if own else fill, apart)

    @property
    def count(self) -> int:
        """Without the bin for gaps."""
        return len(self.cuts) + 1 if self.levels is None else len(self.levels)

    def sums(self, values: Floats | None = None) -> Floats:
        return np.bincount(self.codes, values, self.count + 1).astype(np.float64)

    def smallest_band(self) -> float:
        """In patients. It gives way where no split could otherwise be made."""
        below = self.sums()[:-1].cumsum()
        return min(
            max(_SMALLEST_BAND, _SMALLEST_SHARE * below[-1]), np.minimum(below, below[-1] - below).max()
        )

    def sizes(self) -> Floats:
        """As they count toward the smallest band."""
        sizes = self.sums()
        sizes[list(self.apart)] = self.smallest_band()
        return sizes

    def basis(self, points: Ints) -> Bands | LevelBands:
        """From each bin's points. The lowest band gets none."""
        earned = np.append(points[:-1], points[-1] if self.fill is None else points[self.usual])
        *own, missing = (earned - earned.min()).tolist()
        if self.levels is not None:
            return LevelBands(self.levels, tuple(own), missing, None if self.fill is None else str(self.fill))
        steps = np.flatnonzero(np.diff(own))
        banded = (own[0], *(own[k + 1] for k in steps))
        return Bands(
            tuple(self.cuts[steps].tolist()), banded, missing, None if self.fill is None else float(self.fill)
        )
