"""Walks through a weighted sum whose terms include products of two features' terms."""

import numpy as np
from numpy.typing import NDArray

from plurisk.core.cohort.encoding import Encoder
from plurisk.core.explain.kernels.walk_kernels import summed_walks
from plurisk.core.values import Floats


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
