"""Isomap's compiled search for neighbours."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from plurisk.core.values import Floats, Ints


@njit(nogil=True, cache=True, fastmath={"reassoc"})
def nearest_points(rows: NDArray[np.float32], points: NDArray[np.float32], count: int) -> tuple[Ints, Floats]:
    """Each row's nearest points and their distances, with a tie going to the earlier point.

    A matrix product rounds by the size of the batch, which would break ties differently in each.
    """
    nearest = np.zeros((len(rows), count), dtype=np.int64)
    squares = np.full((len(rows), count), np.inf)
    for row, point in np.ndindex(len(rows), len(points)):
        square = np.float32(0)
        for column in range(points.shape[1]):
            gap = rows[row, column] - points[point, column]
            square += gap * gap
        place = count
        while place > 0 and square < squares[row, place - 1]:
            place -= 1
            if place + 1 < count:
                squares[row, place + 1], nearest[row, place + 1] = squares[row, place], nearest[row, place]
            squares[row, place], nearest[row, place] = square, point
    return nearest, np.sqrt(squares)
