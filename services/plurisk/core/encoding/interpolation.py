"""The piecewise-linear terms of all features in one compiled pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from plurisk.core.encoding.bases import Basis, PiecewiseLinear
from plurisk.core.values import Floats, Ints

_RUN = 64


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


@njit(nogil=True, cache=True, error_model="numpy")
def _interpolate(cells: Floats, spans: Ints, knots: Floats, values: Floats) -> None:
    """A run of rows searches a feature's knots abreast and without branches, which would be guessed wrong."""
    given, shares, lows = np.empty(_RUN), np.empty(_RUN), np.empty(_RUN, dtype=np.int64)
    for top in range(0, len(cells), _RUN):
        run, searched = cells[top : top + _RUN], -1
        for c in range(len(spans)):
            first, count, start = spans[c, 0], spans[c, 1], spans[c, 2]
            if count == 0:
                continue
            # A feature's terms lie side by side, and share one search.
            if first != searched:
                searched, size = first, count
                for row in range(len(run)):
                    given[row], lows[row] = run[row, c], 0
                while size > 1:
                    half = size >> 1
                    for row in range(len(run)):
                        reached = given[row] >= knots[np.uint64(first + lows[row] + half)]
                        lows[row] += half & -np.int64(reached)
                    size -= half
                for row in range(len(run)):
                    x, low = given[row], lows[row]
                    below, above = (
                        knots[np.uint64(first + low)],
                        knots[np.uint64(first + min(low + 1, count - 1))],
                    )
                    share = (x - below) / (above - below)
                    shares[row] = share if (x > below) & (x < above) else 0.0
                    lows[row] = low + (count & -np.int64(x != x))
            for row in range(len(run)):
                value = values[np.uint64(start + lows[row])]
                step = values[np.uint64(start + min(lows[row] + 1, count))] - value
                run[row, c] = value + shares[row] * step
