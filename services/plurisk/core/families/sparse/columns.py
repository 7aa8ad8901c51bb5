"""Features as a few columns each, and fits to them that keep the directions asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from plurisk.core.encoding.bases import Basis, Dummies, Number, PiecewiseLinear, plain_basis
from plurisk.core.encoding.encoder import Encoder
from plurisk.core.expectations import FREE, Stretches
from plurisk.core.families.constraints import broken_line
from plurisk.core.families.regression.gam import FEWEST_TO_FLAG
from plurisk.core.families.response import Response
from plurisk.core.matrix import Cohort, Feature
from plurisk.core.metrics.weighted import population, variance
from plurisk.core.models.predictors.weighted_sum import Linear
from plurisk.core.values import Floats

_KNOTS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
# Slight ridge penalties: on a standard deviation of a number or on a level, and on one stretch of a curve.
_PENALTY, _STRETCH_PENALTY = 0.25, 1.0
_NEWTON_STEPS = 30


@dataclass(frozen=True)
class Columns:
    """One feature's `values` (rows, T). A weight must have its column's sign in `signs`, unless that is 0."""

    basis: Basis
    values: Floats
    penalties: Floats
    signs: Floats

    @classmethod
    def of(
        cls, feature: Feature, values: Floats, weights: Floats | None, curved: bool, stretches: Stretches
    ) -> Self | None:
        """None for a feature that doesn't vary in these rows."""
        basis: Basis | None = plain_basis(feature, values, weights)
        if isinstance(basis, Dummies):
            # The penalty pulls levels toward the reference, which should be the one that is known best.
            basis = Dummies.of(feature, values, basis.fill, weights)
        elif curved and feature.levels is None:
            basis = _steps(values, weights, stretches)
        elif len(stretches.edges):
            basis = broken_line(values, weights, stretches)
        if basis is None:
            return None
        encoded = Encoder.of([feature], {0: basis}).expand(values[:, None])
        penalties, signs = np.full(basis.width, _PENALTY), np.zeros(basis.width)
        if isinstance(basis, Number):
            penalties, signs = penalties * variance(encoded[:, 0], weights), signs + stretches.signs[0]
        elif isinstance(basis, PiecewiseLinear):
            rising, signs = basis.values.any(axis=0), signs + stretches.signs_of(basis.knots, basis.values)
            if not curved:
                penalties *= [max(variance(one, weights), 1e-12) for one in encoded.T]
            elif len(basis.knots) > 2:
                penalties[rising] = _STRETCH_PENALTY
        return cls(basis, encoded, penalties, signs)


def _steps(values: Floats, weights: Floats | None, stretches: Stretches) -> PiecewiseLinear | None:
    """A term for each stretch between knots, which climbs from 0 to 1 along it. So its weight is the rise."""
    known = population(values, weights)
    flagged = np.isnan(values).sum() >= FEWEST_TO_FLAG
    if not len(known) or (known.min() == known.max() and not flagged):
        return None
    knots = np.unique(np.quantile(known, _KNOTS, method="inverted_cdf"))
    knots = stretches.among(knots if len(knots) > 1 else np.unique([known.min(), known.max()]))
    terms, median = stretches.split(knots, np.tri(len(knots), len(knots) - 1, -1)), float(np.median(known))
    at_median = np.array([np.interp(median, knots, term) for term in terms.T])
    if flagged:
        return PiecewiseLinear(knots, np.pad(terms, ((0, 0), (0, 1))), np.append(at_median, 1))
    return PiecewiseLinear(knots, terms, at_median, median) if terms.size else None


def columns_of(cohort: Cohort, position: int, curved: bool, held: Mapping[int, Stretches]) -> Columns | None:
    values, weights = cohort.matrix[:, position], cohort.target.sampling_weights
    return Columns.of(cohort.features[position], values, weights, curved, held.get(position, FREE))


def signed_minimum(curvature: Floats, pull: Floats, signs: Floats) -> Floats:
    """The x that minimises x' `curvature` x / 2 - x' `pull`, with these signs."""
    free = np.linalg.solve(curvature, pull).astype(np.float64)
    if (free * signs >= 0).all():
        return free
    root = np.linalg.cholesky(curvature)
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return np.clip(scipy.optimize.lsq_linear(root.T, np.linalg.solve(root, pull), bounds, "bvls").x, *bounds)


def fit_columns(parts: Sequence[Columns], response: Response) -> Linear:
    """By Newton's method, one output at a time."""
    values = np.hstack([part.values for part in parts])
    centre, spread = values.mean(axis=0), np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
    inputs = np.column_stack([np.ones(len(values)), (values - centre) / spread])
    penalties = np.append(1e-8, np.concatenate([part.penalties for part in parts]) / spread**2)
    signs = np.concatenate([[0], *(part.signs for part in parts)])
    weights = np.vstack([response.null_scores, np.zeros((values.shape[1], response.y.shape[1]))])

    def objective(tried: Floats) -> float:
        return response.loss(inputs @ tried) + float(penalties @ np.square(tried).sum(axis=1)) / 2

    least = objective(weights)
    for _ in range(_NEWTON_STEPS):
        before = least
        for k in range(weights.shape[1]):
            slopes, curvatures = (part[:, k] for part in response.derivatives(inputs @ weights))
            rooted = inputs * np.sqrt(curvatures)[:, None]
            curvature = rooted.T @ rooted
            pull = inputs.T @ slopes + curvature @ weights[:, k]
            step = np.zeros_like(weights)
            step[:, k] = signed_minimum(curvature + np.diag(penalties), pull, signs) - weights[:, k]
            for share in 0.5 ** np.arange(8):
                if (reached := objective(weights + share * step)) <= least:
                    weights, least = weights + share * step, reached
                    break
        if before - least < 1e-4:
            break
    bare = weights[1:] / spread[:, None]
    return Linear(bare, weights[0] - centre @ bare)
