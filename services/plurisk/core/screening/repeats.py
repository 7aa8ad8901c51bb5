"""Columns that name a patient who has several rows.

Rows that share such a value are alike in the other columns, and rows with neighbouring values are not. For a
measurement, a neighbouring value tells as much as the same one.
"""

import numpy as np
import scipy

from plurisk.core.screening.names import (
    MAY_NAME_A_ROW,
    NAMES_A_PATIENT,
    NAMES_A_ROW,
    NAMES_AN_EPISODE,
    name_words,
)
from plurisk.core.tables.table import Column, Table, label
from plurisk.core.values import Floats, Ints

_MOST_CANDIDATES, _MOST_COMPARED, _MOST_ROWS = 12, 20, 20_000
_FIRST_ROWS = 4_096
_FEWEST_PATIENTS, _FEWEST_PAIRS, _MOST_VISITS = 20, 10, 100
# Beyond this many rows for each value, it may as well be a site, whose patients are alike too.
_ROWS_OF_A_PATIENT = 25


def repeated_identifiers(table: Table) -> list[str]:
    """By a name that says so, or else by values that are handed out and that gather alike rows."""
    found, candidates = [], []
    for position, column in enumerate(table.columns):
        present, name = table.row_count - column.missing, name_words(column.name)
        if (
            column.type == "date"
            or column.written_as in ("clock", "pairs")
            or not 5 <= column.distinct < present
        ):
            continue
        # Small numbers may count a patient's visits, and not name them.
        named = NAMES_A_PATIENT.fullmatch(name) or (
            NAMES_AN_EPISODE.fullmatch(name)
            and (column.type != "numeric" or np.nanmax(table.numbers(column.name)) >= _MOST_VISITS)
        )
        if named and column.distinct >= (_FEWEST_PAIRS if column.type == "numeric" else 5):
            found += [column.name] * (column.type != "numeric" or _are_whole(table.numbers(column.name)))
        elif column.distinct >= _FEWEST_PATIENTS and present - column.distinct >= _FEWEST_PAIRS:
            hinted, edge = (
                MAY_NAME_A_ROW.fullmatch(name) or name.endswith("id"),
                min(position, len(table.columns) - 1 - position),
            )
            candidates += [(not hinted, column.type == "numeric", edge, column)] * (
                column.type != "numeric" or column.distinct <= present / 1.02
            )
    tried = 0
    for *_, column in sorted(candidates, key=lambda one: one[:3])[: 20 * _MOST_CANDIDATES]:
        if tried < _MOST_CANDIDATES and (column.type != "numeric" or _are_handed_out(table, column)):
            tried += 1
            found += [column.name] * _gathers_alike_rows(table, column, found)
    return found


def likeness(values: Floats, nominal: bool, same: tuple[Ints, Ints], other: tuple[Ints, Ints]) -> float:
    """How far the `same` pairs of rows differ, as a share of how far the `other` pairs do.

    It is 1 unless it is less beyond chance, and NaN if the column can't tell.
    """
    ranks = values if nominal else scipy.stats.rankdata(values, nan_policy="omit")
    own, usual = (np.abs(ranks[first] - ranks[second]) for first, second in (same, other))
    own, usual = (np.sign(gaps) if nominal else gaps**2 for gaps in (own[own == own], usual[usual == usual]))
    if min(len(own), len(usual)) < _FEWEST_PAIRS // 2 or not usual.any():
        return np.nan
    error = np.sqrt(max(own.var(), usual.var()) * (1 / len(own) + 1 / len(usual)))
    return float(own.mean() / usual.mean()) if usual.mean() - own.mean() > 3 * error else 1.0


def comparable(table: Table, column: Column) -> Floats:
    """Numbers, days, or the positions of levels, with NaN for missing."""
    if column.type in ("numeric", "date"):
        return table.numbers(column.name) if column.type == "numeric" else table.days(column.name)
    codes = table.unlabelled_codes(column.name)[0]
    return np.where(codes >= 0, codes, np.nan)


def _are_whole(values: Floats) -> bool:
    return not (np.floor(values) < values).any()


def _are_handed_out(table: Table, column: Column) -> bool:
    """Whole numbers that the file is sorted by, that run without gaps, or that are long and evenly spread."""
    # Most measurements show a fraction at once, which spares a pass over a large column.
    if not _are_whole(np.asarray(table.cells(column.name)[:_FIRST_ROWS])):
        return False
    values = table.numbers(column.name)
    values = values[values == values]
    if not _are_whole(values) or values.min() < 0:
        return False
    if NAMES_A_ROW.fullmatch(name_words(column.name)) or (np.diff(values) >= 0).all():
        return True
    distinct, rows = np.unique(values[:: -(-len(values) // (10 * _MOST_ROWS))]), np.sort(values)
    even = np.abs((rows - rows[0]) / np.ptp(rows) - np.linspace(0, 1, len(rows))).max()
    dense = column.distinct >= 0.7 * np.ptp(rows)
    long = distinct[0] >= 1e4 and (distinct % 10 == 0).mean() < 0.3
    return bool(
        even < 0.05 + 1.4 / np.sqrt(column.distinct) and (dense or long or distinct[-1] >= 1e5)
    ) or bool(long and len(label(distinct[0])) == len(label(distinct[-1])))


def _gathers_alike_rows(table: Table, column: Column, identifiers: list[str]) -> bool:
    codes = table.unlabelled_codes(column.name)[0]
    sizes = np.bincount(codes[codes >= 0])
    if sizes.max() > max(table.row_count / 10, _ROWS_OF_A_PATIENT):
        return False
    # Whole patients in their order, each one's rows shuffled, since a file may be sorted by anything.
    rows = np.flatnonzero((codes >= 0) & (codes <= np.searchsorted(np.cumsum(sizes), _MOST_ROWS)))
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    tied = np.diff(codes[rows]) == 0
    same, other = ((first, first + 1) for first in (np.flatnonzero(tied), np.flatnonzero(~tied)))
    others = [
        one for one in table.columns if one.distinct > 1 and one.name not in (column.name, *identifiers)
    ]
    ratios = np.array(
        [
            likeness(comparable(table, one)[rows], one.type not in ("numeric", "date"), same, other)
            for one in others[:: -(-len(others) // _MOST_COMPARED) or 1]
        ]
    )
    if not len(ratios := ratios[ratios == ratios]):
        return False
    few_rows = sizes.mean() <= _ROWS_OF_A_PATIENT
    if column.type == "numeric" and few_rows:
        return bool((ratios < 0.6).mean() >= 0.25)
    return bool(np.median(ratios) < 0.3 or (few_rows and (ratios < 0.6).mean() >= 0.5))
