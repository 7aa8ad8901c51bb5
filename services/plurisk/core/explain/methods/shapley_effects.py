"""Shapley effects (Owen 2014): each feature's share of the variance of the predictions.

A set of features u is worth val(u) = Var(E[f(X) | X_u]) = Var f - E[Var(f(X) | X_u)]. The last term is half
the mean squared change in f when a patient keeps X_u, and takes the other features from their nearest
neighbour in X_u (Broto, Bachoc and Depecker 2020). That assumes no distribution, and lets dependent features
share credit.
"""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from math import comb
from typing import Literal, Self

import numpy as np
from pydantic import Field

from plurisk.core.errors import InputError, LimitError
from plurisk.core.explain.base import Method, part_of
from plurisk.core.explain.context import ExplanationContext
from plurisk.core.explain.grids import is_ordered
from plurisk.core.explain.results import Importance, ModelExplanation, ModelImportances, direction_of
from plurisk.core.limits import Limits
from plurisk.core.metrics.resampling import Z_95
from plurisk.core.parallel import map_blocks
from plurisk.core.values import Bools, Estimate, Floats, Ints, Notice

_MOST_ENUMERATED = 5
_MOST_FEATURES = 2000
_FEWEST_ROWS = 20
_FEWEST_SAMPLES = 100
_BATCHES = 4
_BLOCK_CELLS = 2**19
# In squared normal scores. It makes the choice random among neighbours that are about as near.
_JITTER = 0.01


class ShapleyEffects(Method):
    """Each feature's share of the variance of the predictions, with dependent features sharing credit."""

    type: Literal["shapley_effects"] = "shapley_effects"
    sample: int = Field(5000, ge=_FEWEST_ROWS, le=50_000, description="The most rows to draw patients from.")
    precision: float = Field(
        0.005, gt=0, le=1, description="Stop once no interval's half-width is above this."
    )
    budget: int = Field(400_000, ge=1000, le=10_000_000, description="Or stop after this many predictions.")

    def settle(self, context: ExplanationContext, limits: Limits) -> Self:
        settled = super().settle(context, limits)
        if len(context.features) > _MOST_FEATURES:
            raise LimitError(
                f"Shapley effects take at most {_MOST_FEATURES:,} features, and the models have "
                f"{len(context.features):,}. Use subset_permutation.",
                "/method/type",
            )
        if len(context.rows) < _FEWEST_ROWS:
            raise InputError(
                f"Shapley effects need {_FEWEST_ROWS} rows, and there are {len(context.rows)}.", "/dataset_id"
            )
        return settled

    def explain(self, context: ExplanationContext, model_id: str) -> ModelExplanation:
        from plurisk.core.explain.kernels.neighbours import coordinates, nearest

        chosen, weights = _thinned(context, self.sample)
        matrix = context.matrix[chosen]
        places = context.once(("places", self.sample), lambda: coordinates(context.features, matrix))
        pipeline, (count, width) = context.pipeline(model_id), matrix.shape
        predictions = self.explained(context, pipeline.predict(matrix))
        design = _Subsets.of(width) if width <= _MOST_ENUMERATED else _Orders.of(width)
        sets = len(design.source) + 1
        jitter = _JITTER * context.random("jitter").random(2**16 + count, dtype=np.float32)

        def credits(offset: int, block: slice) -> Floats:
            rows = (offset + np.arange(block.start, block.stop)) % count
            random = context.random("samples", offset + block.start)
            added, kept = design.draw(random, len(rows))
            shifts = random.integers(2**16, size=len(rows))
            found = nearest(places, rows, added, design.source, design.target, jitter, shifts)
            mixed = np.where(kept, matrix[rows, None], matrix[found]).reshape(-1, width)
            changed = self.explained(context, pipeline.predict_block(mixed)).reshape(found.shape)
            return weights[rows, None] * design.credits((changed - predictions[rows, None]) ** 2 / 2, added)

        # A sample is one patient and all their sets. Patients are taken in turn, and are the unit of error.
        batch, size = (
            -(-max(self.budget // sets, _FEWEST_SAMPLES) // _BATCHES),
            _BLOCK_CELLS // (sets * width),
        )
        totals, drawn = np.zeros((min(count, batch * _BATCHES), width)), 0
        for start in range(0, batch * _BATCHES, batch):
            for part in map_blocks(partial(credits, start), batch, max(size, 1)):
                np.add.at(totals, np.arange(drawn, drawn + len(part)) % count, part)
                drawn += len(part)
            shares, margins = _shares(totals[:drawn], np.ptp(predictions) > 0)
            if not margins.max() > self.precision:
                break

        features = [
            Importance(
                name=feature.name,
                importance=Estimate.of(share, share - margin, share + margin),
                direction=direction_of(_trend(column, own, predictions) if is_ordered(feature) else np.nan),
            )
            for feature, share, margin, column, own in zip(
                context.features, shares, margins, matrix.T, places, strict=True
            )
        ]
        entry = ModelImportances(model_id=model_id, features=features, rows_used=count, samples=drawn)
        return part_of(context, entry, _warnings(model_id, count, shares), "share")


def _thinned(context: ExplanationContext, size: int) -> tuple[Ints, Floats]:
    """Rows in a random order, and what is left of their weights.

    A patient's nearest neighbour must be one of the population, and no copy of them. So light rows are
    thinned until those that stay are as heavy as a typical row (Ohlsson's sequential Poisson sampling).
    """
    if (weights := context.weights) is None:
        rows = context.random("order").permutation(context.sample(size))
        return rows, np.ones(len(rows))
    chances = np.minimum(weights / np.average(weights, weights=weights), 1)
    kept = np.argsort(context.random("sample").random(len(weights)) / chances)
    rows = context.random("order").permutation(kept[: min(size, max(round(chances.sum()), _FEWEST_ROWS))])
    return rows, weights[rows] / chances[rows]


@dataclass(frozen=True)
class _Orders:
    """The sets of a sample are the beginnings of one random order of the features."""

    source: Ints
    target: Ints

    @classmethod
    def of(cls, width: int) -> Self:
        return cls(np.arange(width - 1) % 2, np.arange(1, width) % 2)

    def draw(self, random: np.random.Generator, samples: int) -> tuple[Ints, Bools]:
        """The feature that each step adds, and the features that each set keeps."""
        steps = np.arange(len(self.source) + 1)
        orders = random.permuted(np.tile(steps, (samples, 1)), axis=1)
        return orders, np.argsort(orders)[:, None, :] < steps[:, None]

    def credits(self, unexplained: Floats, added: Ints) -> Floats:
        """Each feature's credit, from the variance that each set leaves. All features together leave none."""
        return np.take_along_axis(-np.diff(unexplained, append=0), np.argsort(added), axis=1)


@dataclass(frozen=True)
class _Subsets:
    """The sets of a sample are all the proper subsets, so ordered that each extends one in a slot."""

    source: Ints
    target: Ints
    added: Ints
    kept: Bools
    weights: Floats

    @classmethod
    def of(cls, width: int) -> Self:
        subsets = sorted(own for size in range(width) for own in combinations(range(width), size))
        kept = np.array([[j in own for j in range(width)] for own in subsets])
        sizes = kept.sum(axis=1)
        joining = np.array([1 / (width * comb(width - 1, size)) for size in range(width)])
        weights = np.where(kept, -joining[sizes - 1, None], joining[sizes, None])
        added = np.array([own[-1] for own in subsets[1:]], dtype=np.int64)
        return cls(sizes[1:] - 1, sizes[1:], added, kept, weights)

    def draw(self, random: np.random.Generator, samples: int) -> tuple[Ints, Bools]:
        return np.tile(self.added, (samples, 1)), self.kept

    def credits(self, unexplained: Floats, added: Ints) -> Floats:
        return unexplained @ self.weights


def _shares(credits: Floats, varies: bool | np.bool_) -> tuple[Floats, Floats]:
    """The shares of patients' credits (patients, features), and their 95% margins as ratio estimates."""
    total = credits.sum()
    if not varies or total <= 0:
        return np.full(credits.shape[1], np.nan), np.full(credits.shape[1], np.nan)
    shares = credits.sum(axis=0) / total
    residuals = credits - credits.sum(axis=1, keepdims=True) * shares
    return shares, Z_95 * np.sqrt((residuals**2).sum(axis=0)) / total


def _trend(column: Floats, places: Floats, predictions: Floats) -> float:
    """The covariance of the predictions with a feature's normal scores, where it is observed."""
    known = ~np.isnan(column)
    if not known.any() or np.ptp(predictions[known]) == 0 or np.ptp(column[known]) == 0:
        return 0.0
    return places[known] @ (predictions[known] - predictions[known].mean())


def _warnings(model_id: str, rows: int, shares: Floats) -> list[Notice]:
    notices = []
    if np.isnan(shares).any():
        message = f"{model_id} predicts the same for every row, so there is no variance to share."
        notices.append(Notice(code="constant_model", message=message))
    if len(shares) > np.log2(rows):
        message = (
            f"{len(shares):,} features are too many for {rows:,} rows to have close neighbours. Dependent "
            "features then share less credit than they should, an error that the intervals don't cover."
        )
        notices.append(Notice(code="too_many_features", message=message))
    return notices
