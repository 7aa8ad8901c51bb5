"""Summaries of rows that have sampling weights. Where the weights are None, each is numpy's own.

The lightest row counts as one copy. So the weights' unit doesn't matter, and whole numbers from 1 up give
just what repeated rows would.
"""

from collections.abc import Sequence

import numpy as np

from plurisk.core.values import Floats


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
