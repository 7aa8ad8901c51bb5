"""Compiled loops over the arrays of `Trees`.

Changing one column changes a tree's answer only for rows whose path splits on it. The kernels hold the
rows of a block as bits, 64 to a word, so a node sends all its rows left or right with a few ANDs. From
each first split on the column they descend once with that column free: each leaf reached has a set of
rows and a run of the column's values, and is added to a difference array whose running sum is the score
of every row at every value. That is exact, and no row is ever walked down a tree alone.
"""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]

_ONE = np.uint64(1)
_LANES = 8
_RUN = 256


@intrinsic
def lowest_bit(_typing: Any, _word: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.int64(types.uint64), generate


@njit(nogil=True, cache=True)
def leaf_sums(
    inputs: Array,
    column: Array,
    threshold: Array,
    missing_left: Array,
    children: Array,
    value: Array,
    roots: Array,
) -> Array:
    """Each row's leaves, summed over trees in order: (rows, K).

    A row descends several trees abreast and without branches, so the processor overlaps their loads.
    """
    sums = np.zeros((len(inputs), value.shape[1]))
    at = np.empty(_LANES, dtype=np.uint32)
    for first in range(0, len(roots), _LANES):
        lanes = min(_LANES, len(roots) - first)
        for row in range(len(inputs)):
            for lane in range(lanes):
                at[lane] = roots[first + lane]
            moving = True
            while moving:
                moving = False
                for lane in range(lanes):
                    node = at[lane]
                    inner = column[node] >= 0
                    x = inputs[row, np.uint32(max(column[node], 0))]
                    right = (x >= threshold[node]) | ((x != x) & (not missing_left[node]))
                    child = np.uint32(children[node, np.uint32(right)])
                    at[lane] = child if inner else node
                    moving |= inner
            for k in range(value.shape[1]):
                total = sums[row, k]
                for lane in range(lanes):
                    total += value[at[lane], k]
                sums[row, k] = total
    return sums


@njit(nogil=True, cache=True)
def swept_sums(
    columns: Array,
    column: Array,
    threshold: Array,
    missing_left: Array,
    children: Array,
    value: Array,
    roots: Array,
    most_nodes: int,
) -> Array:
    """The same for small trees that lie end to end, from inputs (columns, rows): (K, rows).

    From the leaves up, a node chooses between its children's answers for a whole run of rows. That visits
    every node, but with vector instructions.
    """
    rows = columns.shape[1]
    sums = np.zeros((value.shape[1], rows))
    answers = np.empty((most_nodes, _RUN), dtype=np.float32)
    for start in range(0, rows, _RUN):
        count = min(_RUN, rows - start)
        for tree in range(len(roots)):
            root, end = roots[tree], roots[tree + 1] if tree + 1 < len(roots) else len(column)
            for k in range(value.shape[1]):
                for node in range(end - 1, root - 1, -1):
                    own = np.uint64(node - root)
                    if column[node] < 0:
                        leaf = value[node, k]
                        for row in range(_RUN):
                            answers[own, row] = leaf
                        continue
                    left, right = np.uint64(children[node, 0] - root), np.uint64(children[node, 1] - root)
                    c, cut, gap_left = np.uint64(column[node]), threshold[node], missing_left[node]
                    for row in range(count):
                        x = columns[c, np.uint64(start + row)]
                        low, high = answers[left, row], answers[right, row]
                        answers[own, row] = low if (x < cut) | ((x != x) & gap_left) else high
                for row in range(count):
                    sums[k, np.uint64(start + row)] += answers[0, row]
    return sums


@njit(nogil=True, cache=True)
def first_splits(column: Array, children: Array) -> tuple[Array, int]:
    """Mark the nodes that split on a column which no ancestor splits on. Also give the greatest depth."""
    parent = np.full(len(column), -1, dtype=np.int32)
    depth = np.zeros(len(column), dtype=np.int32)
    first = np.zeros(len(column), dtype=np.bool_)
    for node in range(len(column)):
        if column[node] < 0:
            continue
        for child in children[node]:
            parent[child] = node
            depth[child] = max(depth[child], depth[node] + 1)
        above = parent[node]
        while above >= 0 and column[above] != column[node]:
            above = parent[above]
        first[node] = above < 0
    return first, int(depth.max())


@njit(nogil=True, cache=True)
def _cuts_passed(cuts: Array, x: float) -> int:
    """How many of the sorted cuts are at most x, by a binary search without branches."""
    low, size = 0, len(cuts)
    while size > 1:
        half = size >> 1
        low += half * (cuts[np.uint64(low + half - 1)] <= x)
        size -= half
    return low + 1 if size == 1 and cuts[low] <= x else low


@njit(nogil=True, cache=True)
def split_rows(inputs: Array, cuts: Array, first_cut: Array) -> Array:
    """The rows that go left, as bits, for each condition: (2 * cuts, words)."""
    words = (len(inputs) + 63) >> 6
    goes_left = np.zeros((2 * len(cuts), words), dtype=np.uint64)
    missing = np.empty(words, dtype=np.uint64)
    for column in range(len(first_cut) - 1):
        first, end = first_cut[column], first_cut[column + 1]
        if first == end:
            continue
        own = cuts[first:end]
        missing[:] = 0
        for row in range(len(inputs)):
            x, bit = inputs[row, column], _ONE << np.uint64(row & 63)
            if x != x:
                missing[row >> 6] |= bit
                continue
            next_cut = first + _cuts_passed(own, x)
            if next_cut < end:
                goes_left[2 * next_cut, row >> 6] |= bit
        for cut in range(first, end):
            for word in range(words):
                if cut > first:
                    goes_left[2 * cut, word] |= goes_left[2 * cut - 2, word]
                goes_left[2 * cut + 1, word] = goes_left[2 * cut, word] | missing[word]
    return goes_left


@njit(nogil=True, cache=True, inline="always")
def _add_leaf(table: Array, slot: int, bits: Array, at: int, value: Array, leaf: int, sign: float) -> None:
    """Add a leaf's value to `table[slot]`, in the rows that `bits[at]` holds."""
    for k in range(value.shape[1]):
        amount = sign * value[leaf, k]
        if amount == 0:
            continue
        for word in range(bits.shape[1]):
            left = bits[np.uint64(at), word]
            while left:
                table[np.uint64(slot), np.uint64((word << 6) + lowest_bit(left)), k] += amount
                left &= left - _ONE


@njit(nogil=True, cache=True)
def reach_nodes(
    rows: int, goes_left: Array, condition: Array, children: Array, value: Array, roots: Array, base: Array
) -> tuple[Array, Array]:
    """The rows that reach each node, as bits (nodes, words), and the rows' scores (rows, K)."""
    words = (rows + 63) >> 6
    everyone = np.full(words, ~np.uint64(0))
    if rows & 63:
        everyone[-1] = (_ONE << np.uint64(rows & 63)) - _ONE
    reach = np.zeros((len(condition), words), dtype=np.uint64)
    for root in roots:
        reach[root] = everyone
    sums = np.zeros((1, rows, value.shape[1]))
    for node in range(len(condition)):
        if condition[node] < 0:
            _add_leaf(sums, 0, reach, node, value, node, 1.0)
            continue
        test, left, right = (
            np.uint32(condition[node]),
            np.uint32(children[node, 0]),
            np.uint32(children[node, 1]),
        )
        for word in range(words):
            reach[left, word] |= reach[node, word] & goes_left[test, word]
            reach[right, word] |= reach[node, word] & ~goes_left[test, word]
    return reach, sums[0] + base


@njit(nogil=True, cache=True)
def assign_slots(values: Array, cuts: Array) -> tuple[Array, Array, bool]:
    """Give values one slot if no cut parts them, in rising order, and NaN a last slot of its own.

    Returns each value's slot; for each cut, and then for infinity, the number of slots below it; and
    whether there is a slot for NaN.
    """
    slots = np.empty(values.shape, dtype=np.int64)
    taken = np.zeros(len(cuts) + 2, dtype=np.int64)
    for variant in range(values.shape[0]):
        for row in range(values.shape[1]):
            x = values[variant, row]
            slots[variant, row] = len(cuts) + 1 if x != x else _cuts_passed(cuts, x)
            taken[slots[variant, row]] = 1
    below = np.cumsum(taken)
    for variant in range(values.shape[0]):
        for row in range(values.shape[1]):
            slots[variant, row] = below[slots[variant, row]] - 1
    return slots, below[:-1], bool(taken[-1])


@njit(nogil=True, cache=True)
def slot_scores(
    scores: Array,
    reach: Array,
    goes_left: Array,
    condition: Array,
    children: Array,
    value: Array,
    depth: int,
    entries: Array,
    first_cut: int,
    slots_below: Array,
    missing_slot: bool,
) -> Array:
    """Every row's scores with one column set to each of its slots: (slots, rows, K).

    `entries` are the column's first splits, and `first_cut` is the position of its first cut.
    """
    words, numbers = reach.shape[1], slots_below[-1]
    # The last slice gathers what the rows' own leaves add to their scores under these entries.
    table = np.zeros((numbers + missing_slot + 1, *scores.shape))
    own = len(table) - 1
    # A stack of subtrees. Each has its node, its run of slots and whether NaN gets there; the rows that
    # get there with the column free; and the rows that get there with the value that they have.
    stack = np.empty((depth + 2, 4), dtype=np.int64)
    free = np.empty((depth + 2, words), dtype=np.uint64)
    fixed = np.empty((depth + 2, words), dtype=np.uint64)
    for entry in entries:
        top = 0
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = entry, 0, numbers, missing_slot
        for word in range(words):
            free[0, word] = fixed[0, word] = reach[entry, word]
        while top >= 0:
            here = np.uint64(top)
            node, low, high, nan = stack[here, 0], stack[here, 1], stack[here, 2], stack[here, 3]
            wanted = np.uint64(0)
            for word in range(words):
                wanted |= free[here, word] if low < high or nan else fixed[here, word]
            if not wanted:
                top -= 1
            elif condition[node] < 0:
                _add_leaf(table, own, fixed, top, value, node, 1.0)
                if low < high:
                    _add_leaf(table, low, free, top, value, node, 1.0)
                    if high < numbers:
                        _add_leaf(table, high, free, top, value, node, -1.0)
                if nan:
                    _add_leaf(table, numbers, free, top, value, node, 1.0)
                top -= 1
            else:
                # The right child takes this place on the stack, and the left child goes on top.
                top += 1
                above, test = np.uint64(top), np.uint64(condition[node])
                cut = (condition[node] >> 1) - first_cut
                stack[above, 0], stack[here, 0] = children[node, 0], children[node, 1]
                stack[above, 1], stack[above, 2], stack[above, 3] = low, high, nan
                if 0 <= cut < len(slots_below) - 1:
                    stack[above, 2], stack[here, 1] = min(high, slots_below[cut]), max(low, slots_below[cut])
                    stack[here if condition[node] & 1 else above, 3] = 0
                    for word in range(words):
                        free[above, word] = free[here, word]
                else:
                    for word in range(words):
                        free[above, word] = free[here, word] & goes_left[test, word]
                        free[here, word] &= ~goes_left[test, word]
                for word in range(words):
                    fixed[above, word] = fixed[here, word] & goes_left[test, word]
                    fixed[here, word] &= ~goes_left[test, word]

    flat, unchanged = table.reshape(len(table), -1), scores.ravel()
    for slot in range(own):
        if slot == 0 or slot == numbers:
            for cell in range(len(unchanged)):
                flat[slot, cell] += unchanged[cell] - flat[own, cell]
        else:
            for cell in range(len(unchanged)):
                flat[slot, cell] += flat[slot - 1, cell]
    return table[:own]
