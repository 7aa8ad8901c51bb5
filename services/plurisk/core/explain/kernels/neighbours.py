"""Each row's nearest neighbour in a growing set of features, for Shapley effects."""

from collections.abc import Sequence

import numpy as np
import scipy
from numba import njit
from numpy.typing import NDArray

from plurisk.core.matrix import Feature
from plurisk.core.models.predictors.tree_kernels import Array
from plurisk.core.values import Floats

# One feature adds at most _FAR to a squared distance. Levels lie farther apart than that, and a missing
# value lies that far from every other.
_FAR = np.float32(9)
_APART = 10.0


def coordinates(features: Sequence[Feature], matrix: Floats) -> NDArray[np.float32]:
    """(features, rows). Numbers become normal scores, so that neither units nor outliers count."""
    ranks = scipy.stats.rankdata(matrix, axis=0, nan_policy="omit")
    scores = scipy.special.ndtri(ranks / (np.isfinite(ranks).sum(axis=0) + 1))
    places = np.where([feature.levels is None for feature in features], scores, _APART * matrix)
    return np.ascontiguousarray(np.nan_to_num(places, nan=-_APART).T, dtype=np.float32)


@njit(nogil=True, cache=True)
def nearest(
    places: Array, rows: Array, added: Array, source: Array, target: Array, jitter: Array, shifts: Array
) -> Array:
    """For each sample and step, the other row that is nearest to `rows[sample]`: (samples, steps + 1).

    Distances live in slots. Slot 0 starts as a window of `jitter`, which breaks ties at random, and gives
    the first answer. Step t adds the feature `added[sample, t]` to slot `source[t]`, into `target[t]`.
    """
    count = places.shape[1]
    found = np.empty((len(rows), len(source) + 1), dtype=np.int64)
    slots = np.empty((max(target.max(), 1) + 1 if len(target) else 1, count), dtype=np.float32)
    for sample, row in enumerate(rows):
        slots[0] = jitter[shifts[sample] : shifts[sample] + count]
        slots[0, row] = np.inf
        found[sample, 0] = _least(slots[0])
        for step in range(len(source)):
            values, before, after = places[added[sample, step]], slots[source[step]], slots[target[step]]
            own = values[row]
            for other in range(count):
                gap = values[other] - own
                after[other] = before[other] + min(gap * gap, _FAR)
            found[sample, step + 1] = _least(after)
    return found


@njit(nogil=True, cache=True)
def _least(distances: Array) -> int:
    """The argmin, in one vectorised pass: floats that aren't negative sort as their bits do."""
    bits = distances.view(np.int32)
    least = np.iinfo(np.int64).max
    for position in range(len(bits)):
        least = min(least, (int(bits[position]) << 32) | position)
    return least & 0xFFFFFFFF
