"""Holding patients out within a fit, to choose a setting."""

from plurisk.core.cohort.cohort import Cohort
from plurisk.core.cohort.folds import assign_folds
from plurisk.core.families.response import Response
from plurisk.core.values import Bools

_ENOUGH_ROWS = 8_000


def inner_folds(cohort: Cohort, response: Response, seed: int) -> list[Bools]:
    """Fifths of the patients, to hold out for choosing a setting: all five, unless fewer hold rows enough.

    A fifth that holds all of a class is passed over.
    """
    fold = assign_folds(cohort.target, cohort.patients, 5, seed)
    fifths = (fold == k for k in range(5))
    usable = [
        rows for rows in fifths if response.weights[rows].any() and response.take(~rows).has_every_class
    ]
    return usable[: 1 + 5 * _ENOUGH_ROWS // len(cohort)]
