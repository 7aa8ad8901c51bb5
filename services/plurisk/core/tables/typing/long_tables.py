"""Telling a long table's values, where each variable has its own unit or grades, from a faulty column."""

import re

import numpy as np
import pyarrow.compute as pc

from plurisk.core.tables import spelling
from plurisk.core.tables.table import Typed
from plurisk.core.tables.typing.odd_cells import OddCells
from plurisk.core.values import Floats, Ints

_NAMES_A_VALUE = re.compile(r"(?i)val(ue|eur|or)|result|wert|ergebnis|risultato|waarde|^a?valc?$|(or|st)res")
_MOST_VARIABLES = 5_000


def variable_column(strays: OddCells, others: list[Typed]) -> str | None:
    """The column of variables, if the odd cells belong to some of them and not to all.

    The sites of a wide table may differ in that way too, but their numbers are of one size.
    """
    cells, numerals = strays.found.cells, strays.found.numerals
    unusual = strays.mask & (~numerals.bounds | cells.matching(spelling.PLUSES))
    if strays.found.look != "numbers" or cells.count(unusual) < 2:
        return None
    odd, plain, named = unusual[cells.codes], numerals.valid[cells.codes], _NAMES_A_VALUE.search(cells.name)
    for column, data in sorted(others, key=lambda other: other[0].type != "categorical"):
        coded = named and column.type != "date" and 3 * column.distinct <= len(odd)
        if not (coded or column.type == "categorical") or not 1 < column.distinct <= _MOST_VARIABLES:
            continue
        groups = np.asarray(pc.index_in(data, data.unique()))
        worded, numbered = (np.bincount(groups, rows) for rows in (odd, plain))
        graded = (4 * worded >= numbered) & (worded > (numbered > 0 if named else 1))
        measured = (20 * worded < numbered) & (numbered > 1)
        if data.filter(odd).null_count > odd.sum() // 20 or 5 * worded[graded].sum() < 4 * odd.sum():
            continue
        if 10 * numbered[~graded & measured].sum() < max(9 * numbered[~graded].sum(), 1):
            continue
        values = np.fmax(*numerals.under.values())[cells.codes]
        worded_alone = not numbered[graded].any() and unusual.sum() > 1
        if named or worded_alone or _differ_in_size(values[plain], groups[plain]):
            return column.name
    return None


def _differ_in_size(values: Floats, groups: Ints) -> bool:
    commonest = np.argsort(-np.bincount(groups))[:20]
    medians = [np.median(np.abs(own)) for group in commonest if len(own := values[groups == group]) > 4]
    return len(medians) > 1 and max(medians) > 4 * min(medians) > 0
