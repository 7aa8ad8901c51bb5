"""Columns that say how rows were sampled: by their names, and by values that no measurement would have."""

import re

import numpy as np

from plurisk.core.screening.names import MAY_NAME_A_WEIGHT, NAMES_A_SAMPLING_WEIGHT, name_words
from plurisk.core.tables.table import Column, Table
from plurisk.core.values import Bools, Floats

_FEW_VALUES, _ROWS_FOR_A_VALUE = 12, 10
_BARE = re.compile("w|wt|wgt|weight")
# Beyond any body in kilograms or pounds, and any baby in grams.
_HEAVIEST = 10_000


def is_sampling_weight(table: Table, column: Column, cases: Bools, others: Bools) -> bool:
    """`cases` and `others` mark the rows with and without the event, if the outcome has such."""
    if column.type != "numeric" or column.distinct < 2:
        return False
    name = name_words(column.name)
    plain, hinted = NAMES_A_SAMPLING_WEIGHT.fullmatch(name), MAY_NAME_A_WEIGHT.fullmatch(name)
    if not (plain or hinted or column.distinct <= _FEW_VALUES):
        return False
    values = table.numbers(column.name)
    known = values[values > 0]
    if (values < 0).any() or not len(known) or known.min() == known.max():
        return False
    if plain:
        return True
    fractional = bool((known % 1).any())
    if _parts_the_outcomes(values[cases], values[others]):
        return bool(hinted) or (fractional and np.nanmin(values[cases]) == 1)
    if not hinted:
        return False
    ratio = known.max() / known.min()
    if column.distinct <= min(_FEW_VALUES, len(known) / _ROWS_FOR_A_VALUE) and _BARE.fullmatch(name):
        # One weight for each stratum. Grades of body weight would count up, and rounded ones lie close.
        return bool(ratio >= 4 and (fractional or np.ptp(known) > column.distinct) and np.median(known) < 30)
    is_normalised = abs(known.mean() - 1) < 0.005 and known.max() > 2
    return bool(is_normalised or (_BARE.fullmatch(name) and known.max() > _HEAVIEST and ratio >= 10))


def _parts_the_outcomes(cases: Floats, others: Floats) -> bool:
    """All cases were taken, so they weigh the same, and nearly all the others weigh more."""
    cases, others = cases[cases > 0], others[others > 0]
    enough = min(len(cases), len(others)) >= _ROWS_FOR_A_VALUE
    return bool(enough and np.ptp(cases) == 0 and (others > cases[0]).mean() >= 0.7)
