"""The outputs along walks from background rows to a patient, by each predictor's fastest way.

At step t of a walk, the features whose rank is below t are the patient's and the rest the background row's.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from plurisk.core.explain.kernels import WALKS
from plurisk.core.explain.kernels.interaction_walks import walked_sums
from plurisk.core.explain.kernels.walk_kernels import (
    rows_going_right,
    side_spans,
    tree_walks,
)
from plurisk.core.models.function import PredictionFunction
from plurisk.core.models.pipeline import Pipeline
from plurisk.core.models.predictors.tree_kernels import first_splits
from plurisk.core.models.predictors.trees import Trees
from plurisk.core.models.predictors.weighted_sum import WeightedSum
from plurisk.core.parallel import blocks
from plurisk.core.values import Floats

Ranks = NDArray[np.int16]
Walker = Callable[[Floats, Ranks], Floats]

_BLOCK_CELLS = 2**18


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
