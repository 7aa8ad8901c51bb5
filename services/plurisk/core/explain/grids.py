"""The points at which a feature's curves are drawn, which all models share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from plurisk.core.errors import InputError, LimitError, quoted
from plurisk.core.explain.base import Method
from plurisk.core.explain.context import ExplanationContext, FeatureChoice, positions, settle_features
from plurisk.core.explain.distances import slope_signs
from plurisk.core.explain.explained import PointCount, Spacing
from plurisk.core.explain.results import FeatureCurve, Points, direction_of
from plurisk.core.families.shortlist import SHORTLIST, WIDE, most_telling
from plurisk.core.limits import Limits
from plurisk.core.matrix import Cohort, Feature
from plurisk.core.metrics.weighted import apportioned, population
from plurisk.core.values import Estimate, Floats, Ints, Notice

MAX_CURVE_POINTS = 10_000_000


@dataclass(frozen=True)
class Grid:
    """`points` are entries of the feature matrix. `mass` is the weight of the rows nearest to each.

    `support` counts those rows or, with sampling weights, shares out all rows as the mass is.
    """

    feature: Feature
    points: Floats
    mass: Floats
    support: Ints

    @classmethod
    def of(
        cls, feature: Feature, column: Floats, spacing: Spacing, count: int, weights: Floats | None = None
    ) -> Self:
        known = ~np.isnan(column)
        values = np.sort(column[known])
        points = np.unique(values) if feature.levels is None else np.arange(float(len(feature.levels)))
        if feature.levels is None and len(points) > count:
            steps = np.linspace(0, 1, count)
            spread = np.linspace(values[0], values[-1], count)
            usual = values if weights is None else population(column, weights)
            points = np.unique(spread if spacing == "uniform" else observed_quantiles(usual, steps))
        ends = np.searchsorted(values, points[:-1] / 2 + points[1:] / 2, side="right")
        below = np.arange(len(values) + 1.0)
        if weights is not None:
            below[1:] = weights[known][np.argsort(column[known])].cumsum()
        mass = np.diff(below[ends], prepend=0, append=below[-1])
        return cls(feature, points, mass, apportioned(mass, len(values)))

    @cached_property
    def shown(self) -> Points:
        return self.points.tolist() if self.feature.levels is None else list(self.feature.levels)

    def effect(self, curves: Floats) -> dict[str, Any]:
        """The fields of a `FeatureEffect`, for one curve or for several (curves, points).

        The importance is a curve's standard deviation over patients (Greenwell et al. 2018), and the
        direction is the sign of its covariance with the feature's rank.
        """
        curves, share = np.atleast_2d(curves), self.mass / self.mass.sum()
        centred = (curves - (curves @ share)[:, None]) * slope_signs(curves).any(axis=1, keepdims=True)
        trend = (centred @ (share * (np.cumsum(share) - share / 2))).sum()
        return {
            "name": self.feature.name,
            "importance": Estimate.of(np.sqrt(centred**2 @ share).mean()),
            "direction": direction_of(trend if is_ordered(self.feature) else np.nan),
        }

    def curve(self, values: Floats) -> FeatureCurve:
        return FeatureCurve(
            **self.effect(values), grid=self.shown, values=values.tolist(), support=self.support.tolist()
        )


def observed_quantiles(values: Floats, shares: Floats) -> Floats:
    """Quantiles that are themselves among the values, so that a count never becomes a fraction."""
    return np.quantile(values, shares, method="nearest")


def is_ordered(feature: Feature) -> bool:
    """True for a number, for ordered levels, and for two, which rise from the first to the second."""
    return feature.levels is None or feature.ordered or len(feature.levels) <= 2


class CurveMethod(Method):
    """A method that moves one feature at a time along its grid."""

    features: FeatureChoice = None
    grid: Spacing = "quantile"
    points: PointCount = 101

    @property
    def curves_each(self) -> int:
        """How many curves a model has for each feature."""
        return 1

    def settle(self, context: ExplanationContext, limits: Limits) -> Self:
        settled = super().settle(context, limits)
        names = settle_features(context, self.features)
        columns = [context.table.find(name) for name in names or context.names]
        columns = columns[:SHORTLIST] if not names and _is_shortlisted(context) else columns
        if not any(column.distinct for column in columns):
            raise InputError(f"The dataset has no values of {quoted(names or context.names)}.", "/dataset_id")
        size = len(context.models) * self.curves_each * sum(min(self.points, c.distinct) for c in columns)
        if size > MAX_CURVE_POINTS:
            raise LimitError(
                f"The curves would hold {size:,} points, and the limit is {MAX_CURVE_POINTS:,}. "
                "Ask for fewer features, points, rows or models.",
                "/method",
            )
        return settled.model_copy(update={"features": names})

    def grids(self, context: ExplanationContext) -> tuple[dict[int, Grid], list[Notice]]:
        """The grids by feature. One that is never observed has none, and is named in a warning."""

        def build() -> dict[int, Grid]:
            wanted = positions(context, self.features or _shortlist(context))
            return {
                j: Grid.of(context.features[j], context.matrix[:, j], self.grid, self.points, context.weights)
                for j in wanted
            }

        grids = context.once(("grids", self.grid, self.points, *(self.features or ())), build)
        empty = [grid.feature.name for grid in grids.values() if not grid.support.any()]
        if len(empty) == len(grids):
            raise InputError(f"The rows explained have no values of {quoted(empty)}.", "/dataset_id")
        message = f"The rows explained have no values of {quoted(empty)}, so there is no curve for it."
        notices = [Notice(code="no_observed_values", message=message, columns=empty)] if empty else []
        if not self.features and len(grids) < len(context.names):
            message = (
                f"Curves are drawn for the {len(grids):,} of {len(context.names):,} features that go best "
                "with the outcome. Ask for any other by name."
            )
            notices.append(Notice(code="curves_shortlisted", message=message))
        return {j: grid for j, grid in grids.items() if grid.support.any()}, notices


def _is_shortlisted(context: ExplanationContext) -> bool:
    """Whether it is a very wide cohort that the models were fitted to."""
    return len(context.names) > WIDE and context.validation is not None


def _shortlist(context: ExplanationContext) -> list[str] | None:
    if not _is_shortlisted(context):
        return None
    target = context.target(np.arange(len(context.rows)))
    cohort = Cohort(tuple(context.features), context.matrix, target, context.rows)
    return [context.names[j] for j in most_telling(cohort, SHORTLIST)]
