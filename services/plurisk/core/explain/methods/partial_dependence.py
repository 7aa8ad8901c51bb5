"""Partial dependence (Friedman 2001): the mean prediction over all rows, with one feature set to x."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from plurisk.core.explain.base import part_of
from plurisk.core.explain.context import ExplanationContext, affordable_rows
from plurisk.core.explain.grids import CurveMethod
from plurisk.core.explain.results import ModelCurves, ModelExplanation
from plurisk.core.metrics.weighted import taken
from plurisk.core.models.function import PredictionFunction
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats

_FEW_WEIGHTS, _BLOCK_CELLS = 16, 2**22


class PartialDependence(CurveMethod):
    """The mean prediction over all rows, as one feature moves along its grid."""

    type: Literal["partial_dependence"] = "partial_dependence"

    def explain(self, context: ExplanationContext, model_id: str) -> ModelExplanation:
        grids, warnings = self.grids(context)
        rows, sampled = affordable_rows(context, sum(len(grid.points) for grid in grids.values()))
        matrix = context.matrix[rows] if sampled else context.matrix
        points = {j: grid.points for j, grid in grids.items()}
        means = _means(context.pipeline(model_id), matrix, points, taken(context.weights, rows))
        curves = [grid.curve(self.explained(context, means[j])) for j, grid in grids.items()]
        entry = ModelCurves(model_id=model_id, features=curves, rows_used=len(rows))
        return part_of(context, entry, warnings + sampled)


def _means(
    function: PredictionFunction, matrix: Floats, grids: Mapping[int, Floats], weights: Floats | None
) -> dict[int, Floats]:
    """The fast kernels take plain means, so they serve where rows fall into a few groups of equal weight."""
    if weights is None:
        return function.partial_dependence(matrix, grids)
    shares, totals = weights / weights.sum(), dict.fromkeys(grids, np.zeros(1))
    if len(distinct := np.unique(shares)) <= _FEW_WEIGHTS:
        for rows in shares == distinct[:, None]:
            for j, means in function.partial_dependence(matrix[rows], grids).items():
                totals[j] = totals[j] + shares[rows].sum() * means
        return totals
    for block in blocks(len(matrix), max(64, _BLOCK_CELLS // sum(map(len, grids.values())))):
        for j, outputs in function.vary(
            matrix[block], {j: grid[:, None] for j, grid in grids.items()}
        ).items():
            totals[j] = totals[j] + shares[block] @ outputs
    return totals
