"""A points score as its card shows it, and from a card back to the bases that earn its points."""

from collections.abc import Sequence
from itertools import pairwise

from plurisk.core.encoding.bases import Bands, Basis, LevelBands
from plurisk.core.errors import InputError
from plurisk.core.matrix import Feature
from plurisk.core.models.equations.form import Band, FeaturePoints, Score, Variable
from plurisk.core.models.pipeline import Pipeline


def feature_points(pipeline: Pipeline, features: Sequence[Feature]) -> list[FeaturePoints]:
    return [
        FeaturePoints(feature=features[j].name, bands=_bands(basis, features[j]), seen=_seen(features[j]))
        for j in pipeline.encoder.source.tolist()
        if isinstance(basis := pipeline.encoder.basis(j, features[j]), Bands | LevelBands)
    ]


def _seen(feature: Feature) -> tuple[float, float] | None:
    return None if feature.low is None or feature.high is None else (feature.low, feature.high)


def _bands(basis: Bands | LevelBands, feature: Feature) -> list[Band]:
    if isinstance(basis, Bands):
        ends = zip(basis.points, (None, *basis.cuts), (*basis.cuts, None), strict=True)
        bands = [Band(points=points, low=low, high=high) for points, low, high in ends]
    else:
        earned = dict(zip(basis.levels, basis.points, strict=True))
        bands = [
            Band(points=points, levels=[one for one in feature.levels or () if earned.get(one) == points])
            for points in sorted(set(basis.points))
        ]
    return [*bands, Band(points=basis.missing, missing=True)]


def points_bases(scores: Sequence[Score], variables: Sequence[Variable]) -> dict[str, Basis]:
    """Empty unless the equation is of points."""
    if not any(score.points for score in scores):
        return {}
    (score, *others), by_name = scores, {one.name: one for one in variables if one.weighed}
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
