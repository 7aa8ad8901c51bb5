"""Accumulated local effects (Apley and Zhu 2020).

Each row is moved only between the grid points next to its own value, so the model is never asked about a
patient far from the data. The mean changes are summed along the grid, and centred over patients.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import scipy

from plurisk.core.explain.base import part_of
from plurisk.core.explain.context import ExplanationContext, affordable_rows
from plurisk.core.explain.explained import PointCount
from plurisk.core.explain.grids import CurveMethod, Grid
from plurisk.core.explain.results import ModelCurves, ModelExplanation
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats, Ints

_BLOCK_CELLS = 2**20


class AccumulatedLocalEffects(CurveMethod):
    """The change in the prediction along a feature, measured only where there are such patients."""

    type: Literal["accumulated_local_effects"] = "accumulated_local_effects"
    points: PointCount = 41

    def explain(self, context: ExplanationContext, model_id: str) -> ModelExplanation:
        grids, warnings = self.grids(context)
        rows, sampled = affordable_rows(context, 2 * len(grids))
        pipeline = context.pipeline(model_id)
        paths = {j: _Path.of(grid, _order(context, j, grid)) for j, grid in grids.items()}
        for block in blocks(len(rows), max(256, _BLOCK_CELLS // len(context.features))):
            matrix = context.matrix[rows[block]]
            weights = np.ones(len(matrix)) if context.weights is None else context.weights[rows[block]]
            stops = {j: path.stops(matrix[:, j]) for j, path in paths.items()}
            varied = pipeline.vary(matrix, {j: path.points[stops[j]] for j, path in paths.items()})
            for j, path in paths.items():
                known = ~np.isnan(matrix[:, j])
                path.add(stops[j][:, known], self.explained(context, varied[j])[:, known], weights[known])
        curves = [path.grid.curve(path.accumulated()) for path in paths.values()]
        entry = ModelCurves(model_id=model_id, features=curves, rows_used=len(rows))
        return part_of(context, entry, warnings + sampled)


@dataclass(frozen=True)
class _Path:
    """A grid's points in the order of travel, and the changes seen on the step that ends at each."""

    grid: Grid
    order: Ints
    points: Floats
    changes: Floats
    counts: Floats

    @classmethod
    def of(cls, grid: Grid, order: Ints) -> Self:
        return cls(grid, order, grid.points[order], np.zeros(len(order)), np.zeros(len(order)))

    def stops(self, column: Floats) -> Ints:
        """Where each row goes: to both ends of its bin, or from the level before its own to the one after."""
        last = len(self.order) - 1
        if self.grid.feature.levels is None:
            upper = np.searchsorted(self.points, column).clip(min(1, last), last)
            return np.stack([np.maximum(upper - 1, 0), upper])
        own = np.argsort(self.order)[np.nan_to_num(column).astype(np.int64)]
        return (own + np.array([[-1], [0], [1]])).clip(0, last)

    def add(self, stops: Ints, predictions: Floats, weights: Floats) -> None:
        moved = np.diff(stops, axis=0) > 0
        ends, changes = stops[1:][moved], np.diff(predictions, axis=0) * weights
        self.changes[:] += np.bincount(ends, changes[moved], len(self.order))
        self.counts[:] += np.bincount(ends, (moved * weights)[moved], len(self.order))

    def accumulated(self) -> Floats:
        values = np.cumsum(self.changes / np.where(self.counts, self.counts, 1))[np.argsort(self.order)]
        return values - np.average(values, weights=self.grid.mass)


def _order(context: ExplanationContext, j: int, grid: Grid) -> Ints:
    """Numbers rise. Levels are lined up so that neighbours have similar patients, the unseen ones last."""
    if grid.feature.levels is None or len(grid.points) <= 2:
        return np.arange(len(grid.points))

    def by_similarity() -> Ints:
        matrix = context.matrix[context.typical(_BLOCK_CELLS // len(context.features) + 100)]
        ranks = scipy.stats.rankdata(np.delete(matrix, j, axis=1), axis=0, nan_policy="omit")
        ranks = np.nan_to_num(ranks / (np.isfinite(ranks).sum(axis=0) + 1) - 0.5)
        members = matrix[:, j] == grid.points[:, None]
        profiles = members @ ranks / np.maximum(members.sum(axis=1), 1)[:, None]
        leading = np.linalg.eigh(profiles @ profiles.T).eigenvectors[:, -1]
        return np.lexsort((leading, grid.mass == 0))

    return context.once(("level order", j), by_similarity)
