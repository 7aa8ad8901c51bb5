"""SQL that reads a column of any type as the service reads a cell, or else gives the row no answer.

What a spelling means is asked of `entry`, so the two can't disagree. A number is NULL if it is missing, and
beyond every range if it can't be read. A category is its level's position, `GAP`, or NULL if it is unknown.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from plurisk.core.cohort.new_patients.entries import NEW_LEVEL, Unreadable, entry
from plurisk.core.matrix import Feature
from plurisk.core.models.equations.dialects import Dialect, number, string
from plurisk.core.models.equations.form import Variable
from plurisk.core.tables import spelling
from plurisk.core.tables.table import Conventions
from plurisk.core.values import Cell

GAP = -1
_UNREADABLE = number(10 * spelling.LARGEST)
_USUAL_GAPS = ("", "na", "n/a", "nan", "null", "none", "unknown", "missing", ".", "-", "?")
_YES_OR_NO = ("true", "false", "yes", "no", "y", "n", "t", "f")
# Asking what a spelling means takes a look at every level.
_MOST_RESPELLED = 100


@dataclass(frozen=True)
class Column:
    variable: Variable
    feature: Feature
    conventions: Conventions
    dialect: Dialect

    def positions(self, levels: Sequence[str]) -> list[int]:
        """The level that stands in is also that of a gap."""
        return [*map((self.feature.levels or ()).index, levels), *[GAP] * (self.variable.imputed in levels)]

    def among(self, x: str, levels: Sequence[str]) -> str:
        return f"{x} IN ({', '.join(map(str, self.positions(levels)))})"

    def is_gap(self, x: str) -> str:
        return f"{x} = {GAP}" if self.variable.levels else f"{x} IS NULL"

    def holds(self, x: str, cell: Cell) -> str:
        return (
            f"{x} = {number(found)}"
            if (found := self._entry(cell)) is not None and found == found
            else "1 = 0"
        )

    def starts_with(self, start: str) -> str:
        return _in_any_case(f"SUBSTRING({self._text}, 1, {len(start)})", [start])

    def read(self) -> str:
        return self._level() if self.variable.levels else self._number()

    def corrected(self, x: str, cuts: Sequence[float]) -> str:
        """With its codes for missing and its second unit. Its value matters most right at the `cuts`."""
        codes, other = self.variable.missing_codes, self.variable.conversion
        cases = [f"WHEN {self._within(x, low, high)} THEN NULL" for low, high in codes]
        if other:
            converted = f"({x} + {number(other.offset)}) * {number(other.factor)}"
            cases.append(f"WHEN {self._within(x, other.low, other.high)} THEN {converted}")
        cases += [f"WHEN {x} = {number(real)} THEN {number(cut)}" for cut, real in self._widened(cuts)]
        return f"CASE {' '.join(cases)} ELSE {x} END" if cases else x

    def faults(self, x: str) -> Iterator[str]:
        """The tests of which any one leaves the row without an answer."""
        own = self.variable
        if own.averaged or own.unfollowed:
            yield self.is_gap(x)
        if own.levels:
            answered = set(own.levels) - set(own.unfollowed)
            yield f"{x} IS NULL"
            yield from (
                f"{x} = {k}" for k, one in enumerate(self.feature.levels or ()) if one not in answered
            )
            return
        low, high = self._ends
        if own.two_valued:
            yield f"{x} NOT IN ({number(low)}, {number(high)})"
        else:
            yield f"{x} NOT BETWEEN {number(low)} AND {number(high)}"
        yield from (self._within(x, float(value), float(value)) for value in own.unfollowed)

    @property
    def _ends(self) -> tuple[float, float]:
        low, high = self.variable.plausible
        low, high = np.clip(
            [-math.inf if low is None else low, math.inf if high is None else high],
            -spelling.LARGEST,
            spelling.LARGEST,
        )
        # No database takes a number as small as the least that has a logarithm.
        return max(low, 1e-100) if low > 0 else low, high

    def _widened(self, values: Iterable[float]) -> list[tuple[float, float]]:
        pairs = ((one, float(np.float32(one))) for one in values if abs(one) <= spelling.LARGEST)
        return [(one, real) for one, real in pairs if self.dialect.widens_reals and real != one]

    def _within(self, x: str, low: float, high: float) -> str:
        low, high = np.clip([low, high], -spelling.LARGEST, spelling.LARGEST).tolist()
        reals = (f" OR {x} = {number(real)}" for _, real in self._widened(sorted({low, high})))
        return f"({x} BETWEEN {number(low)} AND {number(high)}{''.join(reals)})"

    def _sql(self, template: str) -> str:
        column = self.dialect.column(self.variable.name)
        return template.format(column=column, text=self.dialect.text.format(column=column))

    @property
    def _text(self) -> str:
        return self._sql("TRIM({text})")

    def _entry(self, cell: Cell) -> float | None:
        """None if the service withholds a row for it."""
        with suppress(Unreadable):
            found = entry(cell, self.feature, self.conventions)
            return None if self.feature.levels and found == NEW_LEVEL else found
        return None

    @property
    def _words(self) -> list[str]:
        declared = (one.strip().lower() for one in self.conventions.missing)
        words = dict.fromkeys([*_USUAL_GAPS, *declared, *_YES_OR_NO])
        return [word for word in words if spelling.number(word, ".") is None]

    def _number(self) -> str:
        x, cases = self._sql(self.dialect.number), []
        if self.conventions.of_column(self.variable.name).decimal == ",":
            # As text, 1.234 is over a thousand to this model. Where that is plausible, it can't be told.
            thousands = f"{self._text} LIKE '%.___' AND {self._within(f'1000 * {x}', *self._ends)}"
            x = f"(CASE WHEN {thousands} THEN {_UNREADABLE} ELSE {x} END)"
        meanings: defaultdict[str, list[str]] = defaultdict(list)
        for word in self._words:
            if (found := self._entry(word)) is not None:
                meanings[number(found) if found == found else "NULL"].append(word)
        # Where a gap has no answer either, it needn't be told from what can't be read.
        alike = self.variable.averaged and not self.variable.inapplicable
        for value, words in meanings.items():
            cases += [f"WHEN {_in_any_case(self._text, words)} THEN {value}"] * (value != "NULL" or not alike)
        cases += [f"WHEN {self._text} IS NOT NULL THEN {_UNREADABLE}"] * (not alike)
        return " ".join([f"CASE WHEN {self._sql(self.dialect.is_number)} THEN {x}", *cases, "END"])

    def _level(self) -> str:
        text, positions = self._text, self._spellings()
        by_key, by_letters = (_grouped(positions, key) for key in (spelling.level_key, _letters))
        # A collation that overlooks case or accents can't tell some levels apart.
        cases = [
            f"WHEN {text} = {string(a)} AND {text} = {string(b)} THEN NULL"
            for alike in by_letters.values()
            for a, b in combinations(alike, 2)
            if positions[a] != positions[b]
        ]
        exact, loose = defaultdict[int, list[str]](list), defaultdict[int, list[str]](list)
        for one, k in positions.items():
            alone = all(positions[other] == k for other in by_key[spelling.level_key(one)])
            any_case = alone and (one in (self.feature.levels or ()) or self._place(one.swapcase()) == k)
            (loose if any_case else exact)[k].append(one)
        cases += [f"WHEN {text} IN ({', '.join(map(string, own))}) THEN {k}" for k, own in exact.items()]
        cases += [f"WHEN {_in_any_case(text, own)} THEN {k}" for k, own in loose.items()]
        by_text = "\n    ".join([f"CASE WHEN {text} IS NULL THEN {GAP}", *cases]) + " END"
        if not (codes := " ".join(f"WHEN {number(code)} THEN {k}" for code, k in self._codes().items())):
            return by_text
        x = f"(CASE {self._sql(self.dialect.number)} {codes} END)"
        return f"COALESCE(CASE WHEN {self._sql(self.dialect.is_number)} THEN {x} END,\n    {by_text})"

    def _place(self, cell: Cell) -> int | None:
        return None if (found := self._entry(cell)) is None else int(found) if found == found else GAP

    def _spellings(self) -> dict[str, int]:
        levels, others = self.feature.levels or (), [*self._words, *self.variable.aliases]
        for level in levels if len(levels) <= _MOST_RESPELLED else ():
            for form in (level, _letters(level)):
                others += [re.sub(r"[-\s_./]+", between, form) for between in (" ", "_", "-", "")]
        places = {one: self._place(one) for one in dict.fromkeys([*levels, *others])}
        return {one: k for one, k in places.items() if k is not None}

    def _codes(self) -> dict[float, int]:
        """So that 2 is the level however it is stored: as 2.0, or as 2.00."""
        levels = Counter(spelling.number(one, ".") for one in self.feature.levels or ())
        others = [spelling.number(one, ".") for one in (*self.variable.aliases, *self.conventions.missing)]
        others += [end for ends in self.conventions.missing_codes.get(self.feature.name, ()) for end in ends]
        codes = (one for one in (*levels, *others) if one is not None and levels[one] < 2 and abs(one) < 1e15)
        return {code: k for code in codes if (k := self._place(code)) is not None}


def _letters(text: str) -> str:
    """In lower case, and without accents."""
    parts = unicodedata.normalize("NFKD", text.casefold())
    return "".join(one for one in parts if not unicodedata.combining(one))


def _grouped(texts: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for text in texts:
        groups[key(text)].append(text)
    return groups


def _in_any_case(text: str, spellings: Iterable[str]) -> str:
    """Beyond ASCII, each database has its own idea of lower case."""
    forms = []
    for one in spellings:
        alike = (
            form
            for form in (one, one.lower(), one.capitalize(), one.upper())
            if form.casefold() == one.casefold()
        )
        forms += [string(one.lower())] if one.isascii() else [f"LOWER({string(form)})" for form in alike]
    return f"LOWER({text}) IN ({', '.join(dict.fromkeys(forms))})"
