"""How a model does at each of its horizons."""

from collections.abc import Sequence

from plurisk.core.evaluate.groups.subgroups import evaluate_subgroup
from plurisk.core.evaluate.results import AtHorizon
from plurisk.core.metrics.target import Target
from plurisk.core.values import Floats, Ints


def evaluate_horizons(
    horizons: Sequence[float],
    target: Target,
    risks: Floats,
    patients: Ints,
    thresholds: Sequence[float],
    seed: int,
) -> list[AtHorizon]:
    """`risks` are (rows, horizons)."""
    each = (
        evaluate_subgroup("", None, target.at(one), risks[:, [k]], patients, thresholds, seed, 0)
        for k, one in enumerate(horizons)
    )
    return [AtHorizon(horizon=one, **dict(own)) for one, own in zip(horizons, each, strict=True)]
