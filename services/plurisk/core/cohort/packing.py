"""Bases as the flat arrays in which an encoder holds them, with one entry for each encoded column."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from plurisk.core.cohort.bases import Basis, Dummies, Levels, Number, Positions
from plurisk.core.cohort.features import Feature
from plurisk.core.errors import FitError
from plurisk.core.values import Floats, Ints


class Packed(NamedTuple):
    """The fields of `Encoder` with these names."""

    source: Ints
    lookup_row: Ints
    lookup: Floats
    fill: Floats
    bases: tuple[Basis, ...]
    basis_row: Ints
    term: Ints


def pack(features: Sequence[Feature], bases: Mapping[int, Basis | None]) -> Packed:
    columns: list[tuple[int, int, int]] = []
    held: list[Basis] = []
    fill: list[float] = []
    tables: dict[int, Floats] = {}
    for j, basis in bases.items():
        if isinstance(basis, Number):
            columns.append((j, -1, 0))
            fill.append(basis.fill)
        elif basis is not None:
            own = np.zeros((basis.width, 1))
            if isinstance(basis, Levels):
                own = basis.table(features[j].levels or ())
                tables.update(enumerate(own[:, :-1], len(columns)))
            columns += [(j, len(held), k) for k in range(basis.width)]
            fill += own[:, -1].tolist()
            held.append(basis)
    if not columns:
        raise FitError("No feature varies in the rows of a training fold. Use fewer folds or more data.")
    source, basis_row, term = np.array(columns).T.copy()
    lookup = np.full((len(tables), max(map(len, tables.values()), default=0)), np.nan)
    lookup_row = np.full(len(source), -1)
    for row, (column, table) in enumerate(tables.items()):
        lookup[row, : len(table)], lookup_row[column] = table, row
    return Packed(source, lookup_row, lookup, np.array(fill), tuple(held), basis_row, term)


def unpack_levels(levels: tuple[str, ...], lookup: Floats, fill: Floats) -> Levels:
    """The basis of a category in an encoder of format 1, which stored the packed form alone."""
    known = np.flatnonzero(~np.isnan(lookup[0]))
    if np.isnan(fill[0]):
        return Positions(tuple(levels[k] for k in known[lookup[0, known].argsort()]), None)

    def level(terms: Floats) -> str:
        return levels[known[np.equal(lookup[:, known].T, terms).all(axis=1).argmax()]]

    return Dummies(level(0 * fill), tuple(map(level, np.eye(len(fill)))), level(fill))
