"""Partial dependence (Friedman 2001): the mean prediction over all rows, with one feature set to x."""

from typing import Literal, Self

import numpy as np

from plurisk.core.cohort.classes import ClassChoice, settle_class
from plurisk.core.cohort.preparation import CohortDesign
from plurisk.core.explain.base import part_of
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.grids import CurveMethod, PointCount, Spacing
from plurisk.core.explain.results import ModelCurves, ModelExplanation
from plurisk.core.explain.sampling import affordable_rows
from plurisk.core.values import Spec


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


class Profile(Spec):
    """The partial dependence that a search draws for its members."""

    grid: Spacing = "quantile"
    points: PointCount = 101
    class_: ClassChoice = None

    def settle(self, design: CohortDesign) -> Self:
        target = design.target
        classes = target.classes if target.kind == "multiclass" else ()
        sizes = np.bincount(target.strata, minlength=target.outputs).astype(np.float64)
        chosen = settle_class(self.class_, classes, lambda: sizes, "/profile/class")
        return self.model_copy(update={"class_": chosen})

    def method(self) -> PartialDependence:
        return PartialDependence.model_validate(self.model_dump())
