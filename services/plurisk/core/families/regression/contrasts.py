"""The pairs of values whose ratio a regression reports, since "per unit" means nothing for a spline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plurisk.core.cohort.bases import Dummies, Spline
from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.encoding import Encoder
from plurisk.core.families.inference import Contrast
from plurisk.core.values import Floats, Ints

_MOST_HELD_LEVELS = 10


@dataclass(frozen=True)
class Comparison:
    """Going from `start` to `end` moves the encoded `columns` by `steps`."""

    feature: str
    start: float | str
    end: float | str
    at: dict[str, float | str]
    columns: Ints
    steps: Floats

    def contrast(self, **estimated: Any) -> Contrast:
        return Contrast(feature=self.feature, from_=self.start, to=self.end, at=self.at, **estimated)


def comparisons(
    cohort: Cohort, encoder: Encoder, stated: Mapping[int, Sequence[float]], every: bool
) -> list[Comparison]:
    """For `every` feature, or else for those with a spline, a transform or an interaction."""
    pairs = encoder.source[encoder.factors]
    shaped = {basis.name for basis in encoder.bases if isinstance(basis, Spline)}
    found = []
    for j in np.unique(encoder.source).tolist():
        feature = cohort.features[j]
        if not (every or feature.name in shaped or j in pairs):
            continue
        values = np.array(stated[j]) if j in stated else _compared(cohort, encoder, j)
        start, *ends = (_shown(cohort, j, value) for value in values)
        for held in _held(cohort, encoder, np.setdiff1d(pairs[(pairs == j).any(axis=1)], j).tolist()):
            row = np.full((1, len(cohort.features)), np.nan)
            row[0, list(held)] = list(held.values())
            change = encoder.change(j, values[:, None], encoder.expand(row) if held else None)
            at = {cohort.features[k].name: _shown(cohort, k, value) for k, value in held.items()}
            for end, steps in zip(ends, change.values[1:, 0] - change.values[0, 0], strict=True):
                moved = steps != 0
                found.append(Comparison(feature.name, start, end, at, change.columns[moved], steps[moved]))
    return found


def _compared(cohort: Cohort, encoder: Encoder, j: int) -> Floats:
    """The reference and then the other levels, or the quartiles, or where those are equal the extremes."""
    feature, values = cohort.features[j], cohort.matrix[:, j]
    if isinstance(basis := encoder.basis(j, feature), Dummies):
        position = {level: float(k) for k, level in enumerate(feature.levels or ())}
        return np.array([position[level] for level in (basis.reference, *basis.levels)])
    rising = np.sort(values)
    rising = rising[: np.searchsorted(rising, np.nan)]
    ranks = np.arange(len(rising))
    quartiles, extremes = np.interp(ranks[-1] * np.array([[0.25, 0.75], [0, 1]]), ranks, rising)
    two_valued = np.count_nonzero(np.diff(rising)) == 1
    return extremes if quartiles[0] == quartiles[1] or two_valued else quartiles


def _held(cohort: Cohort, encoder: Encoder, partners: list[int]) -> Iterator[dict[int, float]]:
    """All partners at their reference or median, and then each in turn at each of its few other values."""
    choices = {}
    for k in partners:
        values = cohort.matrix[:, k]
        few = cohort.features[k].levels is not None or len(np.unique(values[~np.isnan(values)])) == 2
        choices[k] = _compared(cohort, encoder, k).tolist() if few else [float(np.nanmedian(values))]
    first = {k: values[0] for k, values in choices.items()}
    yield first
    for k, own in choices.items():
        if len(own) <= _MOST_HELD_LEVELS:
            yield from (first | {k: value} for value in own[1:])


def _shown(cohort: Cohort, j: int, value: float) -> float | str:
    shown = cohort.features[j].shown(value)
    assert shown is not None
    return shown
