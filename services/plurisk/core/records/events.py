"""Sifting a table of events for those that lie in some moment's window."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from plurisk.core.errors import InputError
from plurisk.core.records.defaults import default_windows
from plurisk.core.records.durations import DAY
from plurisk.core.records.ids import as_text
from plurisk.core.records.moments import Moments, Owners, following, paired
from plurisk.core.records.recipe import OF_EVENTS, Entry, Recipe
from plurisk.core.records.sources import CHUNK_ROWS, Reader, Records, column_of, matching, taken
from plurisk.core.records.tallies import Tally, tallied
from plurisk.core.tables.spelling import level_key
from plurisk.core.tables.table import Table
from plurisk.core.tables.typing.cells import values_and_codes
from plurisk.core.values import Bools, Floats, Ints

_OWN_TO_AN_ENTRY = {"window", "statistics", "name", "variables", "names", "least_share"}
# Before any record, and still a whole number of 64 bits.
_ALWAYS = -(2.0**62)


@dataclass(frozen=True)
class Series:
    """Entries that read the same rows in the same way, and so share one pass over them."""

    recipe: Recipe
    entries: list[Entry]

    @classmethod
    def all_of(cls, recipe: Recipe) -> list[Self]:
        shared: dict[str, list[Entry]] = {}
        for entry in recipe.features:
            shared.setdefault(cls(recipe, [entry]).key, []).append(entry)
        return [cls(recipe, entries) for entries in shared.values()]

    @property
    def source(self) -> Entry:
        return self.entries[0]

    @property
    def key(self) -> str:
        return f"{self.source.is_wide} {self.source.model_dump_json(exclude=_OWN_TO_AN_ENTRY)}"

    @property
    def optional(self) -> list[str]:
        """The columns that new records may lack."""
        return [self.source.unit or "", *self.variables * self.source.is_wide]

    @cached_property
    def variables(self) -> list[str]:
        return [*dict.fromkeys(name for entry in self.entries for name in entry.wanted or ())]

    @cached_property
    def is_open(self) -> bool:
        """Its variables are yet to be chosen."""
        return any(entry.wanted is None for entry in self.entries)

    @cached_property
    def span(self) -> tuple[float, float]:
        widest = (
            one.model_copy(update={"window": default_windows(self.recipe, one)[0]}) for one in self.entries
        )
        starts, ends = zip(*(one.span for one in widest), strict=True)
        return min(starts), max(ends)

    @cached_property
    def columns(self) -> list[str]:
        one = self.source
        named = [
            self.recipe.key(one),
            one.time,
            one.available,
            one.variable,
            one.value,
            one.unit,
            *one.choosing,
        ]
        return [*dict.fromkeys([*filter(None, named), *self.variables * one.is_wide])]

    @cached_property
    def scopes(self) -> list[tuple[str, str | None, str]]:
        """Each variable, where its reading is, and its title."""
        titles = {
            name: stem
            for one in self.entries
            if isinstance(one.names, dict)
            for name, stem in one.names.items()
        }
        return [(name, self.source.scope(name), titles.get(name, "")) for name in self.variables]

    @cached_property
    def columns_of(self) -> list[list[tuple[str, int, str, bool]]]:
        """For each settled entry, its columns: name, variable, statistic, and whether it holds grades."""
        graded = {
            name
            for name, scope, _ in self.scopes
            if scope and self.recipe.readings[scope][name].kind == "grades"
        }
        return [
            [
                (
                    entry.column(name, statistic),
                    self.places[name],
                    statistic,
                    name in graded and statistic not in OF_EVENTS,
                )
                for name, statistic in self.recipe.features_of(entry)
            ]
            for entry in self.entries
        ]

    @cached_property
    def places(self) -> dict[str, int]:
        """Of each variable, also by what its spellings share, unless another variable shares that."""
        keys = Counter(map(level_key, self.variables))
        loose = {level_key(name): k for k, name in enumerate(self.variables) if keys[level_key(name)] == 1}
        return loose | {name: k for k, name in enumerate(self.variables)}

    def chunks(
        self,
        records: Records,
        reach: "Reach",
        position: int,
        wanted: Container[int] | None = None,
    ) -> Iterator["Chunk"]:
        """Of one of its files: all, or those `wanted` by their numbers."""
        reader, file = Reader(self.recipe, records, self.source), records.file(self.source.table, position)
        one, recipe = self.source, self.recipe
        others = {*one.choosing, recipe.key(one), *(join.on for join in one.join)}
        plain = {name for name in (one.variable, one.unit) if name and not recipe.reading(one, name).type}
        file = file.in_dictionaries([own.name for name in plain - others if (own := column_of(file, name))])
        for k, start in enumerate(range(0, file.row_count, CHUNK_ROWS)):
            if wanted is None or k in wanted:
                yield Chunk.read(self, reader, reach, file, start)


@dataclass(frozen=True)
class Events:
    """Event i is `owner[i]`'s at `time[i]`, with the `tally`'s `entry[i]`. An entry has a `variable`."""

    owner: Owners
    time: Floats
    entry: Ints
    tally: Tally
    variable: Ints
    names: Sequence[str]


class Reach:
    """What the windows of some moments can hold. Nothing else bears on any decision."""

    def __init__(self, moments: Moments, span: tuple[float, float]) -> None:
        self.ids, self._span, size = moments.ids, span, len(moments.ids) + 1
        self._first, self._last = np.full(size, np.inf), np.full(size, -np.inf)
        np.minimum.at(self._first, moments.owner, moments.time + span[0])
        np.maximum.at(self._last, moments.owner, moments.time + span[1])
        self._several = (np.bincount(moments.owner, minlength=size) > 1) & (span[0] > -np.inf)
        self._ends = np.sort(paired(moments.owner, moments.time + span[1])[self._several[moments.owner]])

    def holds(self, owner: Owners, time: Floats) -> Bools:
        inside = (self._first.take(owner) <= time) & (time <= self._last.take(owner))
        if len(self._ends):
            rows = np.flatnonzero(inside & self._several.take(owner))
            inside[rows] = following(self._ends, owner[rows], time[rows], "left") - time[rows] <= np.ptp(
                self._span
            )
        return inside


@dataclass(frozen=True)
class Chunk:
    """Rows of a `file` from position `start` on, with whose each is, or -1, and when it was known."""

    series: Series
    table: Table
    file: Table
    start: int
    chosen: Bools
    owner: Owners
    taken_at: Floats
    known_at: Floats

    @classmethod
    def read(cls, series: Series, reader: Reader, reach: Reach, file: Table, start: int) -> Self:
        one, recipe = series.source, series.recipe
        table = reader.read(file, start, series.columns, series.optional)
        times = {
            name: reader.times(table, name) for name in (one.time, one.available) if name and not one.static
        }
        known = [
            own + (DAY - 1) if recipe.reading(one, name).whole_days else own for name, own in times.items()
        ]
        known = known or [np.full(table.row_count, _ALWAYS)]
        owner = reach.ids.positions(table.cells(recipe.key(one)))
        latest = known[0] if len(known) == 1 else np.maximum(np.fmax(*known), known[1])
        return cls(
            series,
            table,
            file,
            start,
            reader.chosen(table),
            owner,
            next(iter(times.values()), latest),
            latest,
        )

    def events(self, reach: Reach, rounded: bool = False) -> Iterator[Events]:
        """If `rounded`, fractions keep three digits, which bounds a tally and suffices to decide by."""
        one, names = self.series.source, self.series.variables
        rows = np.flatnonzero(self.chosen & reach.holds(self.owner, self.known_at))
        if one.is_wide:
            for k, name in enumerate(names):
                own = rows[self.table.complete([name])[rows]]
                yield from self._tallied(own, np.full(len(own), k), names, name, rounded)
        elif one.variable:
            yield from self._tallied(*self._named(rows), one.value, rounded)
        else:
            yield from self._tallied(rows, np.zeros(len(rows), np.int64), names, one.value, rounded)

    def _named(self, rows: Ints) -> tuple[Ints, Ints, Sequence[str]]:
        """The rows of the series' variables, with a row once for each group that it is in."""
        series, groups = self.series, self.series.source.groups
        distinct, codes = values_and_codes(self.table.cells(series.source.variable or ""))
        texts, codes = as_text(distinct).to_pylist(), codes.take(rows)
        names = (
            [*dict.fromkeys([*series.variables, *filter(None, texts)])]
            if series.is_open
            else series.variables
        )
        if groups is None:
            places, opened = series.places, {name: k for k, name in enumerate(names)}
            found = [
                places.get(text, places.get(level_key(text), opened.get(text, -1))) if text else -1
                for text in texts
            ]
            variable = np.array(found, np.int64).take(codes)
            named = variable >= 0 if min(found) < 0 else slice(None)
            return rows[named], variable[named], names
        some = np.flatnonzero(matching(texts, [code for name in names for code in groups[name]]))
        among = [texts[k] for k in some]
        level, group = np.nonzero(np.column_stack([matching(among, groups[name]) for name in names]))
        counts = np.bincount(some[level], minlength=len(texts))
        each = np.arange(len(rows)).repeat(counts[codes])
        place = (np.cumsum(counts) - counts)[codes[each]] + np.arange(len(each)) - np.searchsorted(each, each)
        return rows[each], group[place], names

    def _tallied(
        self, rows: Ints, variable: Ints, names: Sequence[str], value: str | None, rounded: bool
    ) -> Iterator[Events]:
        if not len(rows):
            return
        one, owner, time = self.series.source, self.owner.take(rows), self.known_at.take(rows)
        if value is None:
            tally = Tally.of_nothing(np.bincount(variable, minlength=len(names)))
            yield Events(owner, time, variable, tally, np.arange(len(names)), names)
            return
        if self.table.find(value).type == "date":
            raise InputError(f"Column '{value}' of '{one.table}' holds dates, not measurements.", "/tables")
        unit = None if one.is_wide else one.unit
        table = taken(self.table, rows, filter(None, [value, unit]))
        if rounded and (column := table.find(value)).type == "numeric" and column.distinct > 2**15:
            numbers = table.numbers(value)
            coarse = np.where(numbers % 1 > 0, (numbers.view(np.int64) >> 42 << 42).view(np.float64), numbers)
            table = table.with_cells(value, pa.array(coarse, mask=np.isnan(coarse)))
        readings = self.series.recipe.readings.get(f"{one.table}.{value}", {}).values()
        units = {
            own
            for reading in readings
            for own in (reading.unit, *reading.convert, *reading.drop_units)
            if own
        }
        tally, owners, entry = tallied(
            table, table.find(value), table.find(unit) if unit else None, variable, units
        )
        firsts = self.file.row_numbers(self.start + rows[tally.firsts - 1])
        yield Events(owner, time, entry, replace(tally, firsts=firsts), owners, names)
