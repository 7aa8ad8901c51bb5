"""Lek profiles (Lek et al. 1996)."""

from typing import Literal

import numpy as np

from plurisk.core.explain.base import part_of
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.grids import CurveMethod, Grid, observed_quantiles
from plurisk.core.explain.results import LekCurve, LekCurves, ModelExplanation, ModelLekCurves
from plurisk.core.matrix import Feature
from plurisk.core.metrics.weighted import population
from plurisk.core.values import Floats

QUANTILES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)


class LekProfile(CurveMethod):
    """The prediction along one feature's grid, with the others at their minimum, quintiles and maximum."""

    type: Literal["lek_profile"] = "lek_profile"

    @property
    def curves_each(self) -> int:
        return 2 * len(QUANTILES)

    def explain(self, context: ExplanationContext, model_id: str) -> ModelExplanation:
        grids, warnings = self.grids(context)
        columns = (population(column, context.weights) for column in context.matrix.T)
        held = context.once("held", lambda: np.column_stack(list(map(_held, context.features, columns))))
        varied = context.pipeline(model_id).vary(held, {j: grid.points[:, None] for j, grid in grids.items()})
        features = [_profiles(grid, self.explained(context, varied[j]).T) for j, grid in grids.items()]
        return part_of(context, ModelLekCurves(model_id=model_id, features=features), warnings)


def _held(feature: Feature, values: Floats) -> Floats:
    """A feature's value at each quantile. Levels have no quantiles, and stay at the commonest."""
    if not len(values):
        return np.full(len(QUANTILES), np.nan)
    if feature.levels is not None:
        return np.full(len(QUANTILES), float(np.bincount(values.astype(np.int64)).argmax()))
    return observed_quantiles(values, np.array(QUANTILES))


def _profiles(grid: Grid, values: Floats) -> LekCurves:
    sloped = grid.feature.levels is None and len(grid.points) > 1
    curves = [
        LekCurve(
            quantile=quantile,
            values=curve.tolist(),
            slopes=np.gradient(curve - curve[0], grid.points).tolist() if sloped else None,
        )
        for quantile, curve in zip(QUANTILES, values, strict=True)
    ]
    return LekCurves(**grid.effect(values), grid=grid.shown, curves=curves)
