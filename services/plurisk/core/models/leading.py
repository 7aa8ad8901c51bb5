"""The few features that a model's predictions hang on, so that a patient who lacks one can be warned."""

import numpy as np

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.models.function import PredictionFunction
from plurisk.core.parallel import blocks

MOST_LEADING = 5
LEAST_SHARE_OF_FIRST = 1 / 3

_ROWS = 200
_FEATURES_AT_ONCE = 500
_MOST_SLOW_FEATURES = 200


def leading_features(function: PredictionFunction, cohort: Cohort) -> tuple[str, ...]:
    """By how far predictions move when a patient gets another's value, the largest first.

    Behind a reduction of very many columns that would take too long, and none leads.
    """
    width = len(cohort.features)
    if not function.varies_quickly and width > _MOST_SLOW_FEATURES:
        return ()
    matrix = cohort.matrix[np.random.default_rng(0).permutation(len(cohort))[:_ROWS]]
    own, donors, moves = function.predict(matrix), np.roll(matrix, 1, axis=0), np.zeros(width)
    for part in blocks(width, _FEATURES_AT_ONCE):
        swapped = {j: np.ascontiguousarray(donors[None, :, j]) for j in range(width)[part]}
        for j, outputs in function.vary(matrix, swapped).items():
            moves[j] = np.abs(outputs[0] - own).mean()
    # A feature that the model ignores still moves it by rounding.
    least = max(LEAST_SHARE_OF_FIRST * moves.max(), 1e-6 * np.abs(own).mean())
    order = np.argsort(-moves, kind="stable")[:MOST_LEADING]
    return tuple(cohort.features[j].name for j in order if moves[j] > least)
