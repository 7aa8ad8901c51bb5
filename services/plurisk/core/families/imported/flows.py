"""Whether trees took some number for a gap, which their file doesn't say.

It does say how much of the training data came to each leaf. Read rightly, another cohort spreads over the
leaves much as that did, and a wrong reading sends patients where few had been.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from plurisk.core.families.imported.splits import Translated
from plurisk.core.values import Bools, Floats

FIRST_TREES, ROWS = 60, 2_000
_CODES = (-9999, -999, -99, -9, -1, 99, 999, 9999, 99999)
# A divergence is clearly another if it differs by this much for each tree, and by this share.
_CLEAR, _CLEAR_SHARE = 1.5, 0.1


@dataclass(frozen=True)
class Suspect:
    """A `number` that the features at `held` hold. `lean` is 1 if it is clearly a gap, -1 if clearly not."""

    number: float
    held: Bools
    lean: int


def suspects(matrix: Floats, read_with: Callable[[float | None], Translated]) -> Iterator[Suspect]:
    """0, and the usual codes where they are a column's extreme, if the reading moves any of these rows."""
    plain = read_with(None)
    leaves, numbers = _leaves(plain, matrix), [one.levels is None for one in plain.features]
    ends = np.array([np.fmin.reduce(matrix), np.fmax.reduce(matrix)])
    for number in (0, *_CODES):
        held = ((ends if number else matrix) == number).any(axis=0) & numbers
        if not held.any() and number:
            continue
        other = read_with(number)
        if np.array_equal(other.trees.value[moved := _leaves(other, matrix)], plain.trees.value[leaves]):
            continue
        before, after = _divergence(plain, leaves), _divergence(other, moved)
        clear = abs(before - after) > _CLEAR + _CLEAR_SHARE * min(before, after)
        yield Suspect(number, held, int(np.sign(before - after)) if clear else 0)


def _leaves(model: Translated, matrix: Floats) -> np.ndarray:
    return np.array(list(model.trees.leaves(model.encoder.encode(matrix))))


def _divergence(model: Translated, leaves: np.ndarray) -> float:
    """Kullback and Leibler's, of the rows' leaves from the training data's, for each tree."""
    reached, counts = np.unique(leaves, return_counts=True)
    expected = leaves.shape[1] * model.share[reached].clip(1e-6)
    return float(counts @ np.log(counts / expected)) / len(leaves)
