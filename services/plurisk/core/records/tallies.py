"""A long table's values as each variable's distinct cells, which suffice to decide how to read them."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from plurisk.core.tables import spelling
from plurisk.core.tables.conversions import is_unit
from plurisk.core.tables.table import Column, Conventions, Table, label
from plurisk.core.tables.typing.cells import Cells, values_and_codes
from plurisk.core.tables.typing.numerals import Numerals
from plurisk.core.tables.typing.units import split_unit
from plurisk.core.values import Bools, Floats, Ints

Texts = NDArray[np.object_]

_NAMES_A_UNIT = re.compile(r"(?i)unit|uom|einheit|unidad|eenheid|enhet|res(u$)|^avalu$")
_MOST_UNITS, _MOST_ROWS = 2_000, 50_000


@dataclass(frozen=True)
class Tally:
    """Each entry is a cell with its unit, in `counts` rows from row `firsts` on.

    `numbers` is NaN for a word, and for a bound such as `<0.01` its limit. `sides` is -1 or 1 for a bound.
    `texts` are empty for a column of numbers.
    """

    texts: Texts
    numbers: Floats
    sides: Ints
    units: Texts
    counts: Ints
    firsts: Ints

    @classmethod
    def of_nothing(cls, counts: Ints) -> Self:
        """For rows that have no value."""
        blank, zeros = np.full(len(counts), "", dtype=object), np.zeros(len(counts), np.int64)
        return cls(blank, np.full(len(counts), np.nan), zeros, blank, counts, zeros)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(one).values() for one in parts), strict=True)))

    def part(self, entries: NDArray[np.bool_ | np.int64]) -> Self:
        return type(self)(*[own[entries] for own in vars(self).values()])

    def holding(self, numbers: Floats) -> Self:
        return replace(self, numbers=numbers)

    def distinct(self) -> tuple[Floats, Ints]:
        """The sorted numbers, and how many rows hold each."""
        known = ~np.isnan(self.numbers)
        values, position = np.unique(self.numbers[known], return_inverse=True)
        return values, np.bincount(position, self.counts[known], len(values)).astype(np.int64)

    def in_unit(self, unit: str) -> Bools:
        spellings = [one for one in set(self.units) if spelling.unit_key(one) == spelling.unit_key(unit)]
        return np.logical_or.reduce(
            [np.zeros(len(self.units), bool), *(self.units == one for one in spellings)]
        )

    def nothings(self) -> Bools:
        """The entries such as `none`."""
        found = np.isnan(self.numbers)
        found[found] = [bool(re.match(spelling.NOTHING, text)) for text in self.texts[found]]
        return found

    def quantile(self, share: float = 0.5) -> float:
        values, counts = self.distinct()
        return float(values[np.searchsorted(np.cumsum(counts), counts.sum() * share)])


def thinned(values: Floats, counts: Ints) -> tuple[Floats, Ints]:
    """Fewer rows of the same distribution, for the rules that spell out every one."""
    marks = np.cumsum(counts) * min(_MOST_ROWS / max(counts.sum(), 1), 1) // 1
    counts = np.diff(marks, prepend=0).astype(np.int64)
    return values[counts > 0], counts[counts > 0]


def between(low: float, high: float) -> float:
    """A round number well within a gap, which is no patient's value."""
    middle = math.sqrt(low * high) if low > 0 else (low + high) / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next(one for one in rounded if abs(one - middle) <= (middle - low) / 4)


def by_variable(variables: Ints, count: int) -> list[Ints]:
    """The entries of no variable, and then those of each."""
    order = np.argsort(variables, kind="stable")
    return np.split(order, np.searchsorted(variables[order], np.arange(count)))


def unit_column(table: Table, value: Column, others: list[Column]) -> Column | None:
    """The nearest after `value` whose cells are units. A ward's `unit` is not, and nor are M and F."""
    position = {column.name: j for j, column in enumerate(table.columns)}
    for column in sorted(others, key=lambda one: (position[one.name] - position[value.name]) % len(position)):
        if column.type in ("categorical", "text") and 0 < column.distinct <= _MOST_UNITS:
            codes, levels = table.codes(column.name)
            units = np.array(list(map(is_unit, levels)))
            telling = units & np.array([len(text) > 1 or text == "%" for text in levels])
            named = _NAMES_A_UNIT.search(column.name) and (telling.any() or units.all())
            if named or telling[codes[codes >= 0]].mean() > 0.6:
                return column
    return None


def tallied(
    table: Table, value: Column, unit: Column | None, variables: Ints, known: Collection[str] = ()
) -> tuple[Tally, Ints, Ints]:
    """The entries of all variables, each entry's variable, and each row's entry. `known` are units."""
    distinct, codes = values_and_codes(table.cells(value.name))
    if value.type == "numeric":
        numbers = distinct.to_numpy(zero_copy_only=False)
        texts, units = np.full((2, len(numbers)), "", dtype=object)
        sides = np.zeros(len(numbers), dtype=np.int64)
    else:
        texts = np.array(distinct.fill_null("").to_pylist(), dtype=object)
        numbers, sides, units = _parsed(value.name, texts, codes, table.conventions, known)
    names, beside = values_and_codes(table.cells(unit.name)) if unit else (pa.nulls(1), np.zeros_like(codes))
    keys = (variables + np.int64(1)) * len(names)
    keys += beside
    keys *= len(distinct)
    keys += codes
    entries, firsts = _numbered(keys)
    spelled = [value.unit or "" if name is None else label(name) for name in names.to_pylist()]
    cell, stated = codes[firsts], np.array(spelled, dtype=object)[beside[firsts]]
    own = stated if value.type == "numeric" else np.where(units[cell] == "", stated, units[cell])
    tally = Tally(texts[cell], numbers[cell], sides[cell], own, np.bincount(entries), firsts + 1)
    return tally, variables[firsts], entries


def _numbered(keys: Ints) -> tuple[Ints, Ints]:
    """Each key's place among the distinct ones, and where each of those first occurs."""
    if (size := keys.max() + 1) > 2 * len(keys):
        keys = np.asarray(pa.array(keys).dictionary_encode().indices)
        size = keys.max() + 1
    firsts = np.full(size, len(keys))
    np.minimum.at(firsts, keys, np.arange(len(keys)))
    present = firsts < len(keys)
    return (np.cumsum(present) - 1).take(keys), firsts[present]


def _parsed(
    name: str, texts: Texts, codes: NDArray[np.int32], conventions: Conventions, known: Collection[str]
) -> tuple[Floats, Ints, Texts]:
    """Each cell's number, side and unit. As text, the column gave no clue to the decimal mark."""
    parts = [split_unit(text) for text in texts]
    # What follows a number is a unit if it is known or follows several, unlike the label in `2 mild`.
    follows = Counter(unit for _, unit in parts if unit)
    real = {"", *known, *(unit for unit, count in follows.items() if count > 3 or is_unit(unit))}
    bare = [
        "" if re.match(spelling.PLUSES, text) else number if unit in real else "" if unit else text
        for text, (number, unit) in zip(texts, parts, strict=True)
    ]
    cells = Cells(name, pa.array(bare, pa.string()), np.empty(0), codes, np.arange(len(codes)) + 1)
    numerals = Numerals.of(cells, np.array([bool(text) for text in bare]))
    numbers = numerals.values(cells, conventions.decimal if conventions.decimal_known else None, True, False)
    declared = np.isin(numbers, spelling.declared_numbers(conventions.missing, conventions.decimal))
    texts[declared & ~numerals.bounds], numbers[declared & ~numerals.bounds] = "", np.nan
    sides = np.where(numerals.bounds, np.where(cells.matching(spelling.BELOW), -1, 1), 0)
    return numbers, sides, np.array([unit if unit in real else "" for _, unit in parts], dtype=object)
