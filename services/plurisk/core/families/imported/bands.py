"""A points score's equation, back as the bases that earn its points."""

from collections.abc import Sequence
from itertools import pairwise

from plurisk.core.cohort.bands import Bands, LevelBands
from plurisk.core.cohort.bases import Basis
from plurisk.core.errors import InputError
from plurisk.core.models.card import FeaturePoints
from plurisk.core.models.equations.form import Score, Variable


def points_bases(scores: Sequence[Score], variables: Sequence[Variable]) -> dict[str, Basis]:
    """Empty unless the equation is of points."""
    if not any(score.points for score in scores):
        return {}
    (score, *others), by_name = scores, {one.name: one for one in variables}
    if (
        others
        or score.terms
        or score.curves
        or sorted(one.feature for one in score.points) != sorted(by_name)
    ):
        raise InputError("An equation of points has one score, with only each variable's points.", "/scores")
    return {one.feature: _basis(one, by_name[one.feature]) for one in score.points}


def _basis(own: FeaturePoints, variable: Variable) -> Basis:
    fault = InputError(
        f"The bands of '{own.feature}' must hold each value once, in order, and then a missing one.",
        "/scores",
    )
    if [band.missing for band in own.bands] != [False] * max(len(own.bands) - 1, 1) + [True]:
        raise fault
    if max(abs(band.points) for band in own.bands) >= 2**53:
        raise InputError(f"A band of '{own.feature}' has too many points.", "/scores")
    (*bands, gap), fill = own.bands, variable.imputed
    if variable.levels is not None:
        levels = [(level, band.points) for band in bands for level in band.levels or ()]
        if sorted(level for level, _ in levels) != sorted(variable.levels):
            raise fault
        names, points = zip(*levels, strict=True)
        return LevelBands(names, points, gap.points, fill if isinstance(fill, str) else None)
    cuts = tuple(band.low for band in bands if band.low is not None)
    ends = [(band.low, band.high) for band in bands]
    if ends != list(pairwise([None, *cuts, None])) or any(a >= b for a, b in pairwise(cuts)):
        raise fault
    return Bands(
        cuts, tuple(band.points for band in bands), gap.points, None if isinstance(fill, str) else fill
    )
