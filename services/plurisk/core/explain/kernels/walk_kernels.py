"""Compiled loops for SHAP.

A walk turns a background row into the patient, one feature at a time: at step t, the features whose rank is
below t are the patient's. Where a tree sends both rows the same way, so does every step. Where it parts
them, the steps up to the feature's rank follow the background row and the later ones follow the patient.
So each leaf is reached by one run of steps, and adding it to a difference array gives the score at every
step. Background rows descend together as the bits of a word, and a row's eight walks in a vector register.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from plurisk.core.explain.kernels import WALKS
from plurisk.core.models.predictors.tree_kernels import Array, lowest_bit

# A span is one row of int16: the first step of each walk's run, and then each one's last step, negated.
# The overlap of two spans is their maximum.
_SPAN = 2 * WALKS
_ONE = np.uint64(1)


@intrinsic
def _overlap(_typing: Any, out: Any, i: Any, left: Any, j: Any, right: Any, k: Any) -> Any:
    """Set the span `out[i]` to the overlap of `left[j]` and `right[k]`. Say whether any run is left.

    Each array is contiguous, and is indexed as a flat list of spans.
    """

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


@njit(nogil=True, cache=True, inline="always")
def _goes_right(x: float, node: int, threshold: Array, missing_left: Array) -> bool:
    return (x >= threshold[node]) | ((x != x) & (not missing_left[node]))


@njit(nogil=True, cache=True)
def rows_going_right(background: Array, column: Array, threshold: Array, missing_left: Array) -> Array:
    """For each node, which of at most 64 rows go right, as bits."""
    bits = np.zeros(len(column), dtype=np.uint64)
    for node in np.flatnonzero(column >= 0):
        for row in range(len(background)):
            right = _goes_right(background[row, column[node]], node, threshold, missing_left)
            bits[node] |= np.uint64(right) << np.uint64(row)
    return bits


@njit(nogil=True, cache=True)
def side_spans(ranks: Array, source: Array) -> Array:
    """(inputs, rows, 2, span): the steps where an input is the patient's, and those where it is the row's.

    `ranks` are (rows, WALKS, features), and input c belongs to the feature `source[c]`.
    """
    sides = np.empty((len(source), len(ranks), 2, _SPAN), dtype=np.int16)
    for c, feature in enumerate(source):
        for row in range(len(ranks)):
            for walk in range(WALKS):
                rank = ranks[row, walk, np.uint32(feature)]
                sides[c, row, 0, walk], sides[c, row, 0, WALKS + walk] = rank + 1, -ranks.shape[2]
                sides[c, row, 1, walk], sides[c, row, 1, WALKS + walk] = 0, -rank
    return sides


@njit(nogil=True, cache=True)
def tree_walks(
    patient: Array,
    going_right: Array,
    sides: Array,
    features: int,
    depth: int,
    column: Array,
    threshold: Array,
    missing_left: Array,
    children: Array,
    value: Array,
    roots: Array,
    base: Array,
) -> Array:
    """The scores (rows, WALKS, features + 1, K) on the walks from at most 64 background rows."""
    rows, outputs = sides.shape[1], value.shape[1]
    changes = np.zeros((outputs, rows, (features + 2) * WALKS))
    whole = np.zeros((1, _SPAN), dtype=np.int16)
    whole[0, WALKS:] = -features
    # A stack of subtrees. Each has its node, the rows with a walk that gets there, and those rows' spans.
    nodes, reach = np.empty(depth + 1, dtype=np.uint32), np.empty(depth + 1, dtype=np.uint64)
    spans = np.empty(((depth + 1) * rows, _SPAN), dtype=np.int16)
    for root in roots:
        for row in range(rows):
            _overlap(spans, row, whole, 0, whole, 0)
        top, node, bits = 0, np.uint32(root), ~np.uint64(0) >> np.uint64(64 - rows)
        while True:
            if column[node] < 0 or not bits:
                for k in range(outputs):
                    amount = np.float64(value[node, k])
                    left = bits if amount else np.uint64(0)
                    while left:
                        own = np.uint32(lowest_bit(left))
                        at = np.uint32(top * rows + own)
                        for walk in range(WALKS):
                            start = spans[at, walk]
                            end = max(1 - spans[at, WALKS + walk], start)
                            changes[k, own, np.uint32(start * WALKS + walk)] += amount
                            changes[k, own, np.uint32(end * WALKS + walk)] -= amount
                        left &= left - _ONE
                if top == 0:
                    break
                top -= 1
                node, bits = nodes[top], reach[top]
                continue
            right = _goes_right(patient[np.uint32(column[node])], node, threshold, missing_left)
            left = parted = bits & (going_right[node] ^ (np.uint64(0) - np.uint64(right)))
            if not parted:
                node = np.uint32(children[node, np.uint32(right)])
                continue
            # The patient's child takes this place on the stack, and the other goes on top.
            while left:
                row = lowest_bit(left)
                here, side = top * rows + row, 2 * (column[node] * rows + row)
                parted ^= np.uint64(
                    not _overlap(spans, here + rows, spans, here, sides, side + 1)
                ) << np.uint64(row)
                bits ^= np.uint64(not _overlap(spans, here, spans, here, sides, side)) << np.uint64(row)
                left &= left - _ONE
            nodes[top], reach[top] = children[node, np.uint32(right)], bits
            top, node, bits = top + 1, np.uint32(children[node, np.uint32(not right)]), parted

    scores = np.empty((rows, WALKS, features + 1, outputs))
    for k in range(outputs):
        for row in range(rows):
            for walk in range(WALKS):
                score = base[k]
                for step in range(features + 1):
                    score += changes[k, row, step * WALKS + walk]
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
