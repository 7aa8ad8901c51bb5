"""Which models are nearly the same one."""

import numpy as np

from plurisk.core.values import Floats

_NEARLY_THE_SAME = 0.1
_MOST_ROWS = 5000


def alike_groups(predictions: Floats) -> list[int]:
    """For each of (models, rows, C), the position of the first model that it nearly copies, or its own.

    A copy's predictions differ from it, in root mean square, by at most a tenth of their standard deviation.
    """
    predictions = predictions[:, :: -(-predictions.shape[1] // _MOST_ROWS)]
    spreads = predictions.var(axis=1).sum(axis=1)
    groups: list[int] = []
    for m, own in enumerate(predictions):
        firsts = sorted(set(groups))
        gaps = ((predictions[firsts] - own) ** 2).mean(axis=1).sum(axis=1)
        close = np.flatnonzero(gaps <= _NEARLY_THE_SAME**2 * np.maximum(spreads[firsts], spreads[m]))
        groups.append(firsts[close[0]] if len(close) else m)
    return groups
