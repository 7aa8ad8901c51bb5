"""The outputs along walks from background rows to a patient, by each predictor's fastest way.

At step t of a walk, the features whose rank is below t are the patient's and the rest the background row's.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray

from plurisk.core.encoding.encoder import Encoder
from plurisk.core.explain.kernels import WALKS
from plurisk.core.explain.kernels.walk_kernels import (
    rows_going_right,
    side_spans,
    summed_walks,
    tree_walks,
)
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.kernel import FAR, Kernel, exp_in_place
from plurisk.core.models.predictors.tree_kernels import first_splits
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.models.predictors.weighted_sum import WeightedSum
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats

_BLOCK_CELLS = 2**18


def walked_sums(
    encoder: Encoder, weights: Floats, projected: Floats, start: Floats, end: Floats, ranks: NDArray[np.int16]
) -> Floats:
    """The sums (rows, WALKS, features + 1, H) on the way from the inputs `start` (rows, C) to `end` (1, C).

    A product ab moves by b Δa when a's feature switches, by a Δb when b's does, and by Δa Δb more when the
    later of them does. That later one joins the walk as a feature of its own, which adds no step.
    """
    gaps, main, features = end - start, encoder.main_width, ranks.shape[2]
    if not len(encoder.factors):
        return summed_walks(projected, gaps, ranks, encoder.source, weights)
    (a, b), both = encoder.factors.T, encoder.source[encoder.factors]
    pairs, pair = np.unique(both, axis=0, return_inverse=True)
    moves = [gaps[:, a] * start[:, b], start[:, a] * gaps[:, b], gaps[:, a] * gaps[:, b]]
    sums = summed_walks(
        projected,
        np.ascontiguousarray(np.hstack([gaps[:, :main], *(move / encoder.scale[main:] for move in moves)])),
        np.ascontiguousarray(np.concatenate([ranks, ranks[..., pairs].max(axis=3)], axis=2)),
        np.concatenate([encoder.source[:main], *both.T, features + pair]),
        np.vstack([weights[:main], *[weights[main:]] * len(moves)]),
    )
    return sums[:, :, : features + 1]


Ranks = NDArray[np.int16]
Walker = Callable[[Floats, Ranks], Floats]


def draw_ranks(random: np.random.Generator, rows: int, features: int) -> Ranks:
    """(rows, WALKS, features): random orders, each followed by its reverse."""
    ranks = random.permuted(np.tile(np.arange(features, dtype=np.int16), (rows, WALKS // 2, 1)), axis=2)
    return np.stack([ranks, features - 1 - ranks], axis=2).reshape(rows, WALKS, features)


def walker(function: PredictionFunction, background: Floats) -> Walker:
    """A function from a patient and the ranks to outputs (background rows, WALKS, features + 1, C)."""
    walkers = [_fastest(pipeline, background) for pipeline in function.pipelines]
    return lambda patient, ranks: function.combine([walk(patient, ranks) for walk in walkers])


def _fastest(pipeline: Pipeline, background: Floats) -> Walker:
    if pipeline.varies_quickly and isinstance(pipeline.predictor, Trees):
        return _through_trees(pipeline, pipeline.predictor, background)
    if pipeline.varies_quickly and isinstance(pipeline.predictor, WeightedSum):
        return _through_sums(pipeline, pipeline.predictor, background)
    if pipeline.varies_quickly and isinstance(pipeline.predictor, Kernel):
        return _through_kernels(pipeline, pipeline.predictor, background)
    return _by_prediction(pipeline, background)


def _through_trees(pipeline: Pipeline, trees: Trees, background: Floats) -> Walker:
    def inputs(matrix: Floats) -> NDArray[np.float32]:
        with np.errstate(over="ignore"):
            return pipeline.encoder.encode(matrix).astype(np.float32)

    start, splits = inputs(background), (trees.column, trees.threshold, trees.missing_left)
    words = [(rows, rows_going_right(start[rows], *splits)) for rows in blocks(len(start), 64)]
    sizes = (background.shape[1], first_splits(trees.column, trees.children)[1])
    nodes = (*splits, trees.children, trees.value, trees.roots, trees.base)

    def walk(patient: Floats, ranks: Ranks) -> Floats:
        end, source = inputs(patient[None])[0], pipeline.encoder.source
        scores = [
            tree_walks(end, bits, side_spans(ranks[rows], source), *sizes, *nodes) for rows, bits in words
        ]
        return pipeline.link(np.concatenate(scores))

    return walk


def _through_sums(pipeline: Pipeline, predictor: WeightedSum, background: Floats) -> Walker:
    start, weights = pipeline.encoder.encode(background), np.ascontiguousarray(predictor.first[0])
    projected = predictor.project(start)
    parts = blocks(len(start), max(1, _BLOCK_CELLS // (WALKS * background.shape[1] * weights.shape[1])))

    def walk(patient: Floats, ranks: Ranks) -> Floats:
        encoder, end = pipeline.encoder, pipeline.encoder.encode(patient[None])
        sums = (
            walked_sums(encoder, weights, projected[rows], start[rows], end, ranks[rows]) for rows in parts
        )
        return pipeline.link(np.concatenate(list(map(predictor.finish, sums))))

    return walk


def _through_kernels(pipeline: Pipeline, kernel: Kernel, background: Floats) -> Walker:
    """A kernel's exponent is a weighted sum of the inputs and their squares."""

    def inputs(matrix: Floats) -> Floats:
        own = pipeline.encoder.encode(matrix).clip(-FAR, FAR)
        return np.hstack([own, own * own])

    start, vectors, source = inputs(background), kernel.vectors, np.tile(pipeline.encoder.source, 2)
    weights = kernel.gamma * np.vstack([2 * vectors.T, -np.ones_like(vectors.T)])
    projected = start @ weights - kernel.gamma * np.square(vectors).sum(axis=1)
    parts = blocks(len(vectors), max(8, _BLOCK_CELLS // (WALKS * background.shape[1])))
    columns = [np.ascontiguousarray(weights[:, some]) for some in parts]

    def walk(patient: Floats, ranks: Ranks) -> Floats:
        gaps = inputs(patient[None]) - start
        scores = np.tile(kernel.bias, (len(start), WALKS, background.shape[1] + 1, 1))
        for row, (some, own) in product(blocks(len(start), 1), zip(parts, columns, strict=True)):
            sums = summed_walks(projected[row, some].copy(), gaps[row], ranks[row], source, own)
            scores[row] += exp_in_place(sums) @ kernel.weights[some]
        return pipeline.link(scores)

    return walk


def _by_prediction(pipeline: Pipeline, background: Floats) -> Walker:
    width = background.shape[1]

    def walk(patient: Floats, ranks: Ranks) -> Floats:
        flat, outputs = ranks.reshape(-1, width), []
        for block in blocks(len(flat) * (width + 1), max(1, _BLOCK_CELLS // width)):
            which, step = np.divmod(np.arange(block.start, block.stop), width + 1)
            mixed = np.where(flat[which] < step[:, None], patient, background[which // WALKS])
            outputs.append(pipeline.predict_block(mixed))
        return np.concatenate(outputs).reshape(len(background), WALKS, width + 1, -1)

    return walk
