"""Partial dependence (Friedman 2001): the mean prediction over all rows, with one feature set to x."""

from typing import Literal

from plurisk.core.explain.base import part_of
from plurisk.core.explain.context import ExplanationContext, affordable_rows
from plurisk.core.explain.grids import CurveMethod
from plurisk.core.explain.results import ModelCurves, ModelExplanation


class PartialDependence(CurveMethod):
    """The mean prediction over all rows, as one feature moves along its grid."""

    type: Literal["partial_dependence"] = "partial_dependence"

    def explain(self, context: ExplanationContext, model_id: str) -> ModelExplanation:
        grids, warnings = self.grids(context)
        rows, sampled = affordable_rows(context, sum(len(grid.points) for grid in grids.values()))
        matrix = context.matrix[rows] if sampled else context.matrix
        means = context.pipeline(model_id).partial_dependence(matrix, {j: g.points for j, g in grids.items()})
        curves = [grid.curve(self.explained(context, means[j])) for j, grid in grids.items()]
        entry = ModelCurves(model_id=model_id, features=curves, rows_used=len(rows))
        return part_of(context, entry, warnings + sampled)
