"""How far apart the curves of equally good models lie (Stańdo, Pawlikowski and Słapek).

For one feature, the gaps are |curve - base model's curve| at the points of the shared grid. Grids differ in
size between features, so every summary is of the gaps' mean and not of their sum.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import scipy
from pydantic import Field

from plurisk.core.values import Floats, Result

_LISTED = 10
# Curves are sums in floating point, so a step this small beside the curve itself is no slope.
_FLAT = 1e-10


class Gap(Result):
    feature: str
    sum: float = Field(description="The gaps summed over the grid.")
    mean: float
    centered_mean: float = Field(description="The mean gap once each curve's own mean is removed.")
    disparity: float = Field(description="The share of the grid's steps where the slopes differ in sign.")


class Distance(Gap):
    model_id: str


class DistanceSpread(Result):
    """A box plot of mean distances."""

    low: float
    lower_quartile: float
    median: float
    upper_quartile: float
    high: float
    mean: float

    @classmethod
    def of(cls, distances: Floats, **label: str) -> Self:
        low, lower, median, upper, high = np.quantile(distances, [0, 0.25, 0.5, 0.75, 1]).tolist()
        box = {"low": low, "lower_quartile": lower, "median": median, "upper_quartile": upper, "high": high}
        return cls.model_validate(label | box | {"mean": distances.mean()})


class ModelSpread(DistanceSpread):
    model_id: str


class FeatureSpread(DistanceSpread):
    feature: str


class NoiseFloor(DistanceSpread):
    """The distances from the base model to itself, refitted with another seed."""

    distances: list[Gap]


class Distances(Result):
    """All of these are empty or null unless the method gives one curve for each feature."""

    distances: list[Distance] = Field(default_factory=list, description="From the base to each other model.")
    distances_by_model: list[ModelSpread] = Field(default_factory=list)
    distances_by_feature: list[FeatureSpread] = Field(default_factory=list)
    widest: list[str] = Field(default_factory=list, description="Ten features whose distances range most.")
    narrowest: list[str] = Field(default_factory=list, description="Ten whose distances range least.")
    distance_matrix: list[list[float]] | None = Field(
        None, description="Between all pairs, in the order of `models`: the mean distance over features."
    )
    noise_floor: NoiseFloor | None = None


def measure_distances(
    model_ids: Sequence[str], curves: Mapping[str, Floats], reseeded: Mapping[str, Floats] | None = None
) -> Distances:
    """Each feature's `curves` are (models, points), the base first. The `reseeded` has one curve for each."""
    gaps = {name: _gaps(name, values[0], values[1:]) for name, values in curves.items()}
    means = np.array([[gap["mean"] for gap in own] for own in gaps.values()])
    names, ranges = list(curves), np.ptp(means, axis=1)
    pairs = sum(
        scipy.spatial.distance.pdist(values, "cityblock") / values.shape[1] for values in curves.values()
    ) / len(curves)
    floor = None
    if reseeded is not None:
        own = [_gaps(name, values[0], reseeded[name][None])[0] for name, values in curves.items()]
        box = DistanceSpread.of(np.array([gap["mean"] for gap in own]))
        floor = NoiseFloor.model_validate(box.model_dump() | {"distances": own})
    others = list(enumerate(model_ids[1:]))
    return Distances(
        distances=[
            Distance.model_validate(own[m] | {"model_id": id_}) for m, id_ in others for own in gaps.values()
        ],
        distances_by_model=[ModelSpread.of(means[:, m], model_id=id_) for m, id_ in others],
        distances_by_feature=[FeatureSpread.of(means[j], feature=name) for j, name in enumerate(names)],
        widest=[names[j] for j in np.argsort(-ranges, kind="stable")[:_LISTED]],
        narrowest=[names[j] for j in np.argsort(ranges, kind="stable")[:_LISTED]],
        distance_matrix=scipy.spatial.distance.squareform(pairs).tolist(),
        noise_floor=floor,
    )


def slope_signs(curves: Floats) -> Floats:
    """-1, 0 or 1 for each step along the last axis."""
    steps = np.diff(curves)
    return np.sign(steps) * (np.abs(steps) > _FLAT * np.abs(curves).max(axis=-1, keepdims=True))


def _gaps(feature: str, base: Floats, others: Floats) -> list[dict[str, str | float]]:
    differences = others - base
    sums = np.abs(differences).sum(axis=1)
    centered = np.abs(differences - differences.mean(axis=1, keepdims=True)).mean(axis=1)
    disparity = (slope_signs(others) != slope_signs(base)).sum(axis=1) / max(len(base) - 1, 1)
    return [
        {
            "feature": feature,
            "sum": total,
            "mean": total / len(base),
            "centered_mean": shape,
            "disparity": share,
        }
        for total, shape, share in zip(sums.tolist(), centered.tolist(), disparity.tolist(), strict=True)
    ]
