"""The best bands and whole points for one feature, exactly, by dynamic programming."""

import numpy as np
from numba import njit

from plurisk.core.values import Bools, Floats, Ints


@njit(nogil=True, cache=True)
def best_bands(
    losses: Floats,
    sizes: Floats,
    fewest: float,
    bands: Ints,
    toll: float,
    rising: bool,
    turns: int,
    allowed: Bools,
) -> tuple[float, Ints]:
    """The least loss and each bin's points, where `losses` (bins, points) is a bin's loss at those points.

    A band is a run of bins with at least `fewest` patients, and costs `toll`. There are `bands[0]` to
    `bands[1]` of them. Points go up from band to band if `rising`, and may change direction `turns` times.
    `allowed` (bins - 1, 2) says whether they may go down, and up, between each bin and the next.
    """
    bins, values = losses.shape
    # By bands so far, where the last ends, turns so far and its points. `came` packs the state before.
    least = np.full((bands[1] + 1, bins + 1, turns + 1, values), np.inf)
    came = np.zeros(least.shape, dtype=np.int64)
    run = np.empty(values)
    before, source = np.empty((turns + 1, values)), np.zeros((turns + 1, values), dtype=np.int64)
    for count in range(1, bands[1] + 1):
        for start in range(count - 1, bins if count > 1 else 1):
            before[:] = np.inf
            if count == 1:
                before[0] = 0
            for turn in range(turns + 1 if count > 1 else 0):
                up, lowest, at = rising == (turn % 2 == 0), np.inf, 0
                for k in range(values if allowed[start - 1, int(up)] else 0):
                    v = k if up else values - 1 - k
                    before[turn, v], source[turn, v] = lowest, at
                    for earlier in range(max(turn - 1, 0), turn + 1):
                        if least[count - 1, start, earlier, v] < lowest:
                            lowest = least[count - 1, start, earlier, v]
                            at = (start * (turns + 1) + earlier) * values + v
            run[:] = toll
            size = 0.0
            for end in range(start + 1, bins + 1):
                size += sizes[end - 1]
                for v in range(values):
                    run[v] += losses[end - 1, v]
                    for turn in range(turns + 1):
                        if size >= fewest and before[turn, v] + run[v] < least[count, end, turn, v]:
                            least[count, end, turn, v] = before[turn, v] + run[v]
                            came[count, end, turn, v] = source[turn, v]
    lowest, count, turn, v = np.inf, 0, 0, 0
    for c in range(bands[0], bands[1] + 1):
        for t in range(turns + 1):
            for u in range(values):
                if least[c, bins, t, u] < lowest:
                    lowest, count, turn, v = least[c, bins, t, u], c, t, u
    points, end = np.zeros(bins, dtype=np.int64), bins
    while count:
        state = came[count, end, turn, v]
        start = state // (values * (turns + 1)) if count > 1 else 0
        for k in range(start, end):
            points[k] = v
        count, end, turn, v = count - 1, start, state // values % (turns + 1), state % values
    return lowest, points
