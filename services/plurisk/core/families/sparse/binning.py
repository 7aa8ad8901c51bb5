"""A feature's values in fine bins, which a points score joins into a few bands."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from plurisk.core.cohort.bands import Bands, LevelBands
from plurisk.core.cohort.features import Feature
from plurisk.core.families.regression.gam import FEWEST_TO_FLAG
from plurisk.core.families.sparse.cuts import round_cuts
from plurisk.core.values import Floats, Ints

_SMALLEST_BAND, _SMALLEST_SHARE = 10, 0.02


@dataclass(frozen=True)
class Bins:
    """Row i is in bin `codes[i]`. The bins lie between `cuts`, or are `levels`, and one more is for gaps.

    Gaps too few to learn from are put in the bin `usual` of the value `fill`.
    """

    codes: Ints
    cuts: Floats
    levels: tuple[str, ...] | None
    usual: int
    fill: float | str | None

    @classmethod
    def of(cls, feature: Feature, values: Floats, effects: Floats) -> Self:
        """Levels that have no order of their own are put in that of the rows' `effects`."""
        gaps = np.isnan(values)
        fill: float | str = float(np.median(values[~gaps]))
        cuts, levels = np.empty(0), None
        if feature.levels is None:
            cuts = round_cuts(values[~gaps])
            codes = np.searchsorted(cuts, values, side="right")
            usual, count = int(np.searchsorted(cuts, fill, side="right")), len(cuts) + 1
        else:
            seen, first = np.unique(values[~gaps].astype(np.int64), return_index=True)
            seen = seen if feature.ordered else seen[np.argsort(effects[~gaps][first], kind="stable")]
            place = np.zeros(len(feature.levels), dtype=np.int64)
            place[seen] = np.arange(count := len(seen))
            codes, levels = place[np.fmax(values, 0).astype(np.int64)], tuple(feature.levels[k] for k in seen)
            usual = int(np.bincount(codes[~gaps]).argmax())
            fill = levels[usual]
        own = gaps.sum() >= FEWEST_TO_FLAG
        return cls(np.where(gaps, count if own else usual, codes), cuts, levels, usual, None if own else fill)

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
