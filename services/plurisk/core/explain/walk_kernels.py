"""Compiled loops for SHAP.

A walk turns a background row into the patient, one feature at a time: at step t, the features whose rank is
below t are the patient's. Where a tree sends both rows the same way, so does every step. Where it parts
them, the steps up to the feature's rank follow the background row and the later ones follow the patient.
So each leaf is reached by one run of steps, and adding it to a difference array gives the score at every
step. Eight walks descend together in one vector register, a level at a time and without branches.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from plurisk.core.predictors.tree_kernels import Array

WALKS = 8
# A span is one row of int16: the first step of each walk's run, and then each one's last step, negated.
# The overlap of two spans is their maximum.
_SPAN = 2 * WALKS
_TREES_AT_ONCE = 32


@intrinsic
def _overlap(_typing: Any, out: Any, i: Any, left: Any, j: Any, right: Any, k: Any) -> Any:
    """Set the span `out[i]` to the overlap of `left[j]` and `right[k]`. Say whether any run is left."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        span = ir.VectorType(ir.IntType(16), _SPAN)

        def address(position: int) -> Any:
            array = context.make_array(signature.args[position])(context, builder, arguments[position])
            row = context.cast(builder, arguments[position + 1], signature.args[position + 1], types.intp)
            return builder.gep(builder.bitcast(array.data, span.as_pointer()), [row])

        def half(vector: Any, first: int) -> Any:
            lanes = ir.Constant(ir.VectorType(ir.IntType(32), WALKS), list(range(first, first + WALKS)))
            return builder.shuffle_vector(vector, vector, lanes)

        a, b = builder.load(address(2), align=2), builder.load(address(4), align=2)
        both = builder.select(builder.icmp_signed(">", a, b), a, b)
        builder.store(both, address(0), align=2)
        excess = builder.add(half(both, 0), half(both, WALKS))
        alive = builder.bitcast(builder.icmp_signed("<=", excess, excess.type(None)), ir.IntType(WALKS))
        return builder.icmp_unsigned("!=", alive, alive.type(0))

    return types.boolean(out, i, left, j, right, k), generate


@njit(nogil=True, cache=True)
def tree_walks(
    patient: Array,
    background: Array,
    ranks: Array,
    source: Array,
    column: Array,
    threshold: Array,
    missing_left: Array,
    children: Array,
    value: Array,
    roots: Array,
    base: Array,
) -> Array:
    """The scores (background rows, WALKS, features + 1, K), from `ranks` (background rows, WALKS, features).

    `patient` and `background` are the trees' inputs, and input c belongs to the feature `source[c]`.
    """
    last, outputs = ranks.shape[2], value.shape[1]
    scores = np.empty((len(background), WALKS, last + 1, outputs))
    changes = np.empty((outputs, (last + 2) * WALKS))
    # Span 0 holds every step. Span 2c + 1 holds those where input c is the patient's, and 2c + 2 the rest.
    sides = np.zeros((2 * len(source) + 1, _SPAN), dtype=np.int16)
    sides[:, WALKS:] = -last
    nodes, spans = np.empty(1024, dtype=np.uint32), np.empty((1024, _SPAN), dtype=np.int16)
    next_nodes, next_spans, leaves = nodes.copy(), spans.copy(), nodes.copy()
    for row in range(len(background)):
        for c in range(len(source)):
            for walk in range(WALKS):
                sides[2 * c + 1, walk] = ranks[row, walk, source[c]] + 1
                sides[2 * c + 2, WALKS + walk] = -ranks[row, walk, source[c]]
        changes[:] = 0
        for first in range(0, len(roots), _TREES_AT_ONCE):
            count = min(_TREES_AT_ONCE, len(roots) - first)
            for at in range(count):
                nodes[at] = roots[first + at]
                _overlap(spans, at, sides, 0, sides, 0)
            while count:
                if 2 * count > len(next_nodes) or count > len(leaves):
                    next_nodes, leaves = np.empty(4 * count, np.uint32), np.empty(4 * count, np.uint32)
                    next_spans = np.empty((4 * count, _SPAN), dtype=np.int16)
                kept, ended = np.uint32(0), np.uint32(0)
                for at in range(count):
                    node = nodes[at]
                    inner, c = column[node] >= 0, np.uint32(max(column[node], 0))
                    x, b, missing_right = patient[c], background[row, c], not missing_left[node]
                    x_right = (x >= threshold[node]) | ((x != x) & missing_right)
                    b_right = (b >= threshold[node]) | ((b != b) & missing_right)
                    parted = x_right != b_right
                    # Each is written whether or not it is wanted, and kept by moving on past it.
                    leaves[ended] = at
                    ended = np.uint32(ended + (not inner))
                    next_nodes[kept] = children[node, np.uint32(x_right)]
                    alive = _overlap(next_spans, kept, spans, at, sides, parted * (2 * c + 1))
                    kept = np.uint32(kept + (inner & alive))
                    next_nodes[kept] = children[node, np.uint32(b_right)]
                    alive = _overlap(next_spans, kept, spans, at, sides, 2 * c + 2)
                    kept = np.uint32(kept + (inner & parted & alive))
                for k in range(outputs):
                    for leaf in range(ended):
                        at = leaves[leaf]
                        amount = np.float64(value[nodes[at], k])
                        if amount == 0:
                            continue
                        for walk in range(WALKS):
                            start = spans[at, walk]
                            end = max(1 - spans[at, WALKS + walk], start)
                            changes[k, np.uint32(start * WALKS + walk)] += amount
                            changes[k, np.uint32(end * WALKS + walk)] -= amount
                nodes, next_nodes, spans, next_spans, count = (
                    next_nodes,
                    nodes,
                    next_spans,
                    spans,
                    np.int64(kept),
                )
        for k in range(outputs):
            for walk in range(WALKS):
                score = base[k]
                for step in range(last + 1):
                    score += changes[k, step * WALKS + walk]
                    scores[row, walk, step, k] = score
    return scores


@njit(nogil=True, cache=True)
def summed_walks(start: Array, gaps: Array, ranks: Array, source: Array, weights: Array) -> Array:
    """A first layer's sums (background rows, WALKS, features + 1, H), which begin at `start` (rows, H).

    `gaps` (rows, inputs) are the patient's inputs less each background row's.
    """
    sums = np.zeros((len(start), WALKS, ranks.shape[2] + 1, start.shape[1]))
    for row in range(len(start)):
        for walk in range(WALKS):
            path = sums[row, walk]
            path[0] = start[row]
            for c in range(len(source)):
                step, gap = np.uint32(ranks[row, walk, source[c]] + 1), gaps[row, c]
                for unit in range(start.shape[1]):
                    path[step, unit] += gap * weights[c, unit]
            for after in range(1, len(path)):
                for unit in range(start.shape[1]):
                    path[after, unit] += path[after - 1, unit]
    return sums


@njit(nogil=True, cache=True)
def tally(predictions: Array, ranks: Array) -> Array:
    """Each feature's mean step and that mean's variance, both summed over background rows: (2, features).

    `predictions` are (background rows, WALKS, features + 1). Walk 2i + 1 is walk 2i in reverse, so the
    independent draws are the pairs.
    """
    pairs = WALKS // 2
    sums = np.zeros((2, ranks.shape[2]))
    for row in range(len(ranks)):
        for feature in range(ranks.shape[2]):
            total = squares = 0.0
            for pair in range(pairs):
                step = 0.0
                for walk in (2 * pair, 2 * pair + 1):
                    rank = np.int64(ranks[row, walk, feature])
                    step += (
                        predictions[row, walk, np.uint32(rank + 1)] - predictions[row, walk, np.uint32(rank)]
                    )
                total += step / 2
                squares += step * step / 4
            sums[0, feature] += total / pairs
            sums[1, feature] += max(squares - total * total / pairs, 0.0) / (pairs * (pairs - 1))
    return sums
