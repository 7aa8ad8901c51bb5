"""The bases of a points score. Each has one term: the points that a feature's value earns."""

from dataclasses import dataclass

import numpy as np

from plurisk.core.cohort.bases import Formula, Levels
from plurisk.core.values import Floats


@dataclass(frozen=True)
class Bands(Formula):
    """A number earns `points[k]` from `cuts[k - 1]` up to, but not at, `cuts[k]`.

    Give `fill` if the points for a `missing` value are those of a value that stands in for it.
    """

    cuts: tuple[float, ...]
    points: tuple[int, ...]
    missing: int
    fill: float | None = None

    @property
    def stand_in(self) -> float | None:
        return self.fill

    def expand(self, values: Floats) -> Floats:
        earned = np.array(self.points, dtype=np.float64)[np.searchsorted(self.cuts, values, side="right")]
        return np.where(np.isnan(values), self.missing, earned)[..., None]


@dataclass(frozen=True)
class LevelBands(Levels):
    """Each of `levels` earns its `points`, and any other level counts as `missing`."""

    levels: tuple[str, ...]
    points: tuple[int, ...]
    missing: int
    fill: str | None = None

    @property
    def stand_in(self) -> str | None:
        return self.fill

    def table(self, levels: tuple[str, ...]) -> Floats:
        earned = dict(zip(self.levels, self.points, strict=True))
        return np.array([[*(earned.get(level, np.nan) for level in levels), self.missing]], dtype=np.float64)
