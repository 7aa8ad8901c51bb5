"""Summaries of rows that have sampling weights. Where the weights are None, each is numpy's own.

The lightest row counts as one copy. So the weights' unit doesn't matter, and whole numbers from 1 up give
just what repeated rows would.
"""

from collections.abc import Sequence

import numpy as np

from plurisk.core.values import Bools, Floats, Ints

_MOST_COPIES, _FEW_VALUES = 8, 4_000


def taken(weights: Floats | None, rows: Ints | Bools | slice) -> Floats | None:
    return None if weights is None else weights[rows]


def variance(values: Floats, weights: Floats | None) -> Floats:
    """Along the rows, with no allowance for the mean's being estimated."""
    gaps = values - np.average(values, axis=0, weights=weights)
    return np.asarray(np.average(gaps * gaps, axis=0, weights=weights))


def gram(columns: Floats, weights: Floats | None) -> Floats:
    """The columns' summed products."""
    rooted = columns if weights is None else columns * np.sqrt(weights)[:, None]
    return rooted.T @ rooted


def effective_size(weights: Floats) -> float:
    """Kish's: how many equal rows would give a mean as precisely."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def apportioned(amounts: Floats, rows: int) -> Ints:
    """Whole numbers that add up to `rows`, in proportion to the `amounts`."""
    return np.diff(np.rint(amounts.cumsum() * rows / (amounts.sum() or 1)), prepend=0).astype(np.int64)


def drawn_rows(rows: int, size: int, weights: Floats | None, random: np.random.Generator) -> Ints:
    """At most `size` rows that stand for the population as they are, in a random order.

    With weights there are always so many, taken at even steps along the weights, so a heavy row may repeat.
    """
    order = random.permutation(rows)
    if weights is None:
        return order[:size]
    ends = weights[order].cumsum()
    return random.permutation(order[np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size)])


def population(values: Floats, weights: Floats | None) -> Floats:
    """The values that aren't missing, each as often as its weight says: to place knots, cuts or a grid by.

    Where that would be very many, they are thinned evenly, and the least and the greatest are kept.
    """
    known = ~np.isnan(values)
    if weights is None or not known.any():
        return values[known]
    order = np.argsort(values[known])
    rising, ends = values[known][order], (weights[known][order] / weights.min()).cumsum()
    size = min(round(ends[-1]), max(_MOST_COPIES * len(rising), _FEW_VALUES))
    copies = rising[np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size)]
    copies[[0, -1]] = rising[[0, -1]]
    return copies


def quantile(values: Floats, shares: float | Sequence[float] | Floats, weights: Floats | None) -> Floats:
    """Of values (rows,) in which nothing is missing."""
    if weights is None:
        return np.asarray(np.quantile(values, shares))
    order = np.argsort(values)
    copies = weights[order] / weights.min()
    ends = copies.cumsum()
    # Each value holds from its first copy to its last, and the line between two values joins them.
    places = np.column_stack([ends - copies, ends - 1]).ravel().round(6)
    return np.asarray(np.interp(np.multiply(shares, places[-1]), places, values[order].repeat(2)))


def count_distinct(values: Ints | Floats) -> int:
    """Of values without NaN. numpy's `unique` hashes them, which for many patients is thirty times slower."""
    ordered = np.sort(values)
    return int(len(ordered) and 1 + np.count_nonzero(ordered[1:] != ordered[:-1]))


def midranks(values: Floats) -> Floats:
    """From 1, of values without NaN. scipy's takes several times as long for a short column."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[position]
