"""Whether an explanation survives the choice of model."""

from collections.abc import Sequence
from itertools import product
from typing import Literal, cast

import numpy as np
import scipy
from pydantic import Field

from plurisk.core.evaluate.cost_results import Margin
from plurisk.core.explain.distances import Distances, measure_distances
from plurisk.core.explain.results import (
    Direction,
    FeatureEffect,
    FeatureNecessity,
    ModelContributions,
    ModelCurves,
    ModelEntry,
    ModelLekCurves,
    ModelPatientCurves,
    PatientContributions,
    PatientCurves,
    Points,
)
from plurisk.core.metrics.significance import beyond_chance, z_score
from plurisk.core.values import Floats, Result, finite

# Where a method has no test, `relied_on` marks what reaches this share of a model's top feature.
_RELIANCE = 0.1


class Reliance(Result):
    """One feature as each model sees it. The lists follow the order of `models`."""

    name: str
    low: float = Field(description="The least importance. With `high`, the model class reliance.")
    high: float
    importances: list[float] = Field(description="The feature's slice of the importance cloud.")
    ranks: list[float] = Field(description="1 is a model's most important feature. Ties share their mean.")
    directions: list[Direction | None]
    sign_agreement: float | None = Field(description="The share of models with the commonest direction.")
    relied_on: list[bool] = Field(
        description="For permutations: shown by a test that allows for the number of features. Other methods "
        "test nothing, and mark what reaches a tenth of the model's top feature."
    )
    relied_on_by: Literal["all", "some", "none"]


class RankAgreement(Result):
    """Spearman's correlations between the models' rankings. Null beside a model that ties everything."""

    mean: float | None
    low: float | None
    matrix: list[list[float | None]]


class Envelope(Result):
    """The lowest and highest curve at each point."""

    name: str
    grid: Points
    low: list[float]
    high: list[float]
    quantile: float | None = Field(None, description="For Lek profiles: where the other features are held.")


class ContributionRange(Result):
    feature: str
    low: float
    high: float
    sign_agreement: float = Field(description="The share of models with the commonest sign.")


class PatientRange(Result):
    """`low` and `high` bound the models' predictions for one of the request's rows."""

    low: float
    high: float
    contributions: list[ContributionRange] = Field(default_factory=list)
    envelopes: list[Envelope] = Field(default_factory=list)


class AcrossModels(Distances):
    """Every range is over these models alone. It is no confidence interval."""

    base_model_id: str
    features: list[Reliance]
    rank_agreement: RankAgreement
    envelopes: list[Envelope] = Field(default_factory=list)
    rows: list[PatientRange] = Field(default_factory=list)
    alike: list[int] | None = Field(
        None, description="For each model, the position of the first that it nearly copies, or its own."
    )
    necessity: list[FeatureNecessity] = Field(
        default_factory=list, description="For the method of that name. The dearest to lose come first."
    )
    margin: Margin | None = Field(None, description="For necessity: what an as good model may lose.")
    refitted: list[str] = Field(default_factory=list, description="For necessity: the families that tried.")


def compare(entries: Sequence[ModelEntry], reseeded: ModelEntry | None = None) -> AcrossModels:
    """Summarise one method's entries, which all have the same features, grids and rows."""
    base = entries[0]
    features, rank_agreement = _reliance([entry.features for entry in entries], tests_in(base))
    distances, envelopes, rows = Distances(), [], []
    if isinstance(base, ModelCurves):
        views = zip(*(entry.features for entry in cast(Sequence[ModelCurves], entries)), strict=True)
        curves = {view[0].name: np.array([curve.values for curve in view]) for view in views}
        again = (
            {c.name: np.array(c.values) for c in reseeded.features}
            if isinstance(reseeded, ModelCurves)
            else None
        )
        distances = measure_distances([entry.model_id for entry in entries], curves, again)
        envelopes = [_envelope(curve.name, curve.grid, curves[curve.name]) for curve in base.features]
    elif isinstance(base, ModelLekCurves):
        for j, q in product(range(len(base.features)), range(len(base.features[0].curves))):
            values = np.array(
                [e.features[j].curves[q].values for e in cast(Sequence[ModelLekCurves], entries)]
            )
            own = base.features[j]
            envelopes.append(_envelope(own.name, own.grid, values, own.curves[q].quantile))
    elif isinstance(base, ModelPatientCurves):
        curved = cast(Sequence[ModelPatientCurves], entries)
        rows = [_curve_ranges([entry.rows[i] for entry in curved]) for i in range(len(base.rows))]
    elif isinstance(base, ModelContributions):
        shared = cast(Sequence[ModelContributions], entries)
        rows = [_contribution_ranges([entry.rows[i] for entry in shared]) for i in range(len(base.rows))]
    return AcrossModels(
        **dict(distances),
        base_model_id=base.model_id,
        features=features,
        rank_agreement=rank_agreement,
        envelopes=envelopes,
        rows=rows,
    )


def is_tested(features: Sequence[FeatureEffect]) -> bool:
    """Only shuffling tests a feature against the outcomes. Other methods describe the model alone."""
    return getattr(features[0], "relevant", None) is not None


def tests_in(entry: ModelEntry) -> int:
    return max(len(entry.features), getattr(entry, "picked_from", None) or 0)


def shown_reliance(features: Sequence[FeatureEffect], tests: int) -> list[bool]:
    """A model relies on a feature if shuffling it raises the loss by more than chance gives any of them."""
    return beyond_chance([z_score(feature.importance) for feature in features], tests)


def _reliance(models: Sequence[Sequence[FeatureEffect]], tests: int) -> tuple[list[Reliance], RankAgreement]:
    cloud = np.array([[feature.importance.value or 0.0 for feature in model] for model in models])
    if is_tested(models[0]):
        sizes, relied = cloud, np.array([shown_reliance(model, tests) for model in models])
    else:
        # Olden's weights are signed, but an estimate with an interval is negative only by chance.
        sampled = np.array([[feature.importance.low is not None for feature in model] for model in models])
        sizes = np.where(sampled, cloud, np.abs(cloud))
        least = np.array([[feature.importance.low or 0.0 for feature in model] for model in models])
        relied = (np.where(sampled, least, sizes) > 0) & (sizes >= _RELIANCE * sizes.max(axis=1)[:, None])
    ranks = scipy.stats.rankdata(-sizes, axis=1)
    features = []
    for j, views in enumerate(zip(*models, strict=True)):
        directions = [view.direction for view in views]
        features.append(
            Reliance(
                name=views[0].name,
                low=cloud[:, j].min(),
                high=cloud[:, j].max(),
                importances=cloud[:, j].tolist(),
                ranks=ranks[:, j].tolist(),
                directions=directions,
                sign_agreement=None if None in directions else _agreement(directions),
                relied_on=relied[:, j].tolist(),
                relied_on_by="all" if relied[:, j].all() else "some" if relied[:, j].any() else "none",
            )
        )
    return features, _rank_agreement(ranks)


def _rank_agreement(ranks: Floats) -> RankAgreement:
    centred = ranks - ranks.mean(axis=1, keepdims=True)
    products = centred @ centred.T
    with np.errstate(invalid="ignore"):
        matrix = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    pairs = matrix[np.triu_indices(len(matrix), 1)]
    pairs = pairs[~np.isnan(pairs)]
    return RankAgreement(
        mean=pairs.mean() if len(pairs) else None,
        low=pairs.min() if len(pairs) else None,
        matrix=[list(map(finite, row)) for row in matrix.tolist()],
    )


def _agreement(signs: Sequence[object]) -> float:
    return max(map(signs.count, set(signs))) / len(signs)


def _envelope(name: str, grid: Points, curves: Floats, quantile: float | None = None) -> Envelope:
    low, high = curves.min(axis=0).tolist(), curves.max(axis=0).tolist()
    return Envelope(name=name, grid=grid, low=low, high=high, quantile=quantile)


def _curve_ranges(views: Sequence[PatientCurves]) -> PatientRange:
    envelopes = [
        _envelope(curves[0].name, curves[0].grid, np.array([curve.values for curve in curves]))
        for curves in zip(*(view.features for view in views), strict=True)
    ]
    values = [view.value for view in views]
    return PatientRange(low=min(values), high=max(values), envelopes=envelopes)


def _contribution_ranges(views: Sequence[PatientContributions]) -> PatientRange:
    """A feature that a model's sparse surrogate leaves out contributes 0 there."""
    amounts = [{own.feature: own.contribution.value or 0.0 for own in view.contributions} for view in views]
    ranges = []
    for name in dict.fromkeys(name for own in amounts for name in own):
        found = [own.get(name, 0.0) for own in amounts]
        agreement = _agreement([(amount > 0) - (amount < 0) for amount in found])
        ranges.append(
            ContributionRange(feature=name, low=min(found), high=max(found), sign_agreement=agreement)
        )
    values = [view.value for view in views]
    return PatientRange(low=min(values), high=max(values), contributions=ranges)
