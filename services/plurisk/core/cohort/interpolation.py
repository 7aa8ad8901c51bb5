"""The piecewise-linear terms of all features in one compiled pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from plurisk.core.cohort.bases import Basis, PiecewiseLinear
from plurisk.core.values import Floats, Ints


@dataclass(frozen=True)
class Polylines:
    """All bases' knots and values end to end, with a row of `spans` for each encoded column.

    That row says where its knots start, how many they are (0 for a column of another kind), and where its
    values start. The value for a missing number follows the others.
    """

    spans: Ints
    knots: Floats
    values: Floats

    @classmethod
    def of(cls, bases: Sequence[Basis], basis_row: Ints, term: Ints) -> Self:
        own = {row: basis for row, basis in enumerate(bases) if isinstance(basis, PiecewiseLinear)}
        counts, widths = np.zeros((2, len(bases) + 1), dtype=np.int64)
        for row, basis in own.items():
            counts[row], widths[row] = basis.values.shape
        cells = (counts + 1) * widths
        starts = (cells.cumsum() - cells)[basis_row] + term * (counts + 1)[basis_row]
        return cls(
            np.column_stack([(counts.cumsum() - counts)[basis_row], counts[basis_row], starts]),
            np.concatenate([basis.knots for basis in own.values()], dtype=np.float64),
            np.concatenate(
                [np.vstack([basis.values, basis.missing]).T.ravel() for basis in own.values()],
                dtype=np.float64,
            ),
        )

    def apply(self, values: Floats, columns: Ints | slice) -> None:
        """Replace the numbers in contiguous `values` (..., columns) by their terms."""
        _interpolate(values.reshape(-1, values.shape[-1]), self.spans[columns], self.knots, self.values)


@njit(nogil=True, cache=True)
def _interpolate(cells: Floats, spans: Ints, knots: Floats, values: Floats) -> None:
    for row in range(len(cells)):
        searched, low, share = -1, 0, 0.0
        for c in range(len(spans)):
            first, count, start = spans[c, 0], spans[c, 1], spans[c, 2]
            if count == 0:
                continue
            # A feature's terms lie side by side, and share one search.
            if first != searched:
                searched, x, low, share = first, cells[row, c], 0, 0.0
                if x != x:
                    low = count
                elif x >= knots[first + count - 1]:
                    low = count - 1
                elif x > knots[first]:
                    size = count - 1
                    while size > 1:
                        half = size >> 1
                        low += half * (x >= knots[first + low + half])
                        size -= half
                    share = (x - knots[first + low]) / (knots[first + low + 1] - knots[first + low])
            value = values[start + low]
            cells[row, c] = value + share * (values[start + low + 1] - value) if share else value
