"""Reading the columns that a recipe names, a chunk of a file at a time, and in the types that it settled."""

import fnmatch
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.errors import InputError, pointer_to, quoted
from plurisk.core.records.durations import MICROS, parsed_instant, parsed_length, unit_of_time
from plurisk.core.records.ids import Ids, as_text
from plurisk.core.records.recipe import ColumnReading, Join, Recipe, Rows, Source
from plurisk.core.screening.corrections import within
from plurisk.core.tables import spelling
from plurisk.core.tables.conversions import Change, conversion
from plurisk.core.tables.filtering import holds
from plurisk.core.tables.table import Column, Conventions, Table, Typed, label, match
from plurisk.core.tables.typing.cells import values_and_codes
from plurisk.core.tables.typing.units import split_unit
from plurisk.core.values import Bools, Code, Floats, Remedy

CHUNK_ROWS = 2**20
_TYPES = {"numeric": pa.float64(), "date": pa.timestamp("us")}


@dataclass(frozen=True)
class Records:
    """By table, a way to open each of its files. They came in the request's `sent_in`."""

    openers: Mapping[str, Sequence[Callable[[], Table]]]
    sent_in: Literal["tables", "records"] = "tables"
    _opened: dict[tuple[str, int], Table] = field(default_factory=dict)

    def file(self, name: str, position: int) -> Table:
        if (name, position) not in self._opened:
            self._opened[name, position] = self.openers[name][position]()
        return self._opened[name, position]

    def files(self, name: str) -> list[Table]:
        if name not in self.openers:
            given = f"has only {quoted(self.openers)}" if self.openers else "is empty"
            raise InputError(
                f"The recipe reads the table '{name}', and {self.sent_in} {given}. If these patients have no "
                "rows in it, send an empty list.",
                f"/{self.sent_in}",
                [Remedy.question(f"They have no rows in '{name}'", **{self.sent_in: {name: []}})],
            )
        return [self.file(name, position) for position in range(len(self.openers[name]))]


def column_of(file: Table, name: str) -> Column | None:
    return file.find(name) if match(name, (one.name for one in file.columns)) else None


def table_of(columns: Mapping[str, Typed], rows: int, conventions: Conventions) -> Table:
    """Its columns keep the counts of their files."""
    described = [
        one if one.name == name else one.model_copy(update={"name": name})
        for name, (one, _) in columns.items()
    ]
    return Table(
        described, rows, conventions, pa.table({name: cells for name, (_, cells) in columns.items()})
    )


def taken(table: Table, rows: pa.Array | np.ndarray, names: Iterable[str] | None = None) -> Table:
    columns = table.columns if names is None else map(table.find, names)
    return table_of(
        {one.name: (one, table.cells(one.name).take(rows)) for one in columns}, len(rows), table.conventions
    )


@dataclass(frozen=True)
class Reader:
    """Of one of a recipe's sources, with the tables that it joins."""

    recipe: Recipe
    records: Records
    source: Rows
    _lookups: dict[tuple[int, str], tuple[Ids, Typed]] = field(default_factory=dict)

    @property
    def pointer(self) -> str:
        return pointer_to(f"/{self.records.sent_in}", self.source.table)

    @property
    def joins(self) -> list[Join]:
        return self.source.join if isinstance(self.source, Source) else []

    def found(self, name: str) -> list[tuple[Table, Column]]:
        """The column in each file that has it, of the source's own table or else of the first joined one."""
        for table, own in [
            (self.source.table, name),
            *((one.table, one.rename.get(name, name)) for one in self.joins),
        ]:
            files = self.records.files(table) if table in self.records.openers else []
            if found := [(file, column) for file in files if (column := column_of(file, own))]:
                return found
        return []

    def lacking(self, name: str, file: Table, pointer: str = "") -> InputError:
        columns = quoted((one.name for one in file.columns), 20) or "none that the recipe reads"
        detail = f"Table '{self.source.table}' has no column '{name}'. Its columns are {columns}."
        return InputError(detail, pointer or self.pointer)

    def chunks(self, names: Iterable[str], optional: Collection[str] = ()) -> Iterator[Table]:
        names = list(names)
        for file in self.records.files(self.source.table):
            for start in range(0, file.row_count, CHUNK_ROWS):
                yield self.read(file, start, names, optional)

    def read(
        self, file: Table, start: int, names: Iterable[str], optional: Collection[str] = (), count: int = 0
    ) -> Table:
        """Under the recipe's names. An `optional` column that no table has is empty."""
        own = {name: column_of(file, name) for name in names}
        count = min(count or CHUNK_ROWS, file.row_count - start)
        part = file.stretch(start, count, [one.name for one in own.values() if one])
        columns = {}
        for name, column in own.items():
            typed = (
                (column, part.cells(column.name))
                if column
                else self._joined(name, file, start, count, optional)
            )
            reading = self.recipe.reading(self.source, name)
            columns[name] = _conformed(typed, reading, start, self.source.table, self.pointer)
        return table_of(columns, count, file.conventions)

    def chosen(self, chunk: Table) -> Bools:
        """The rows that the source's `where` and `codes` keep."""
        kept = self.coded(chunk)
        for condition in self.source.where:
            kept &= holds(chunk, condition)
        return kept

    def coded(self, chunk: Table) -> Bools:
        if not self.source.codes:
            return np.ones(chunk.row_count, dtype=bool)
        distinct, codes = values_and_codes(chunk.cells(self.source.variable or ""))
        return matching(as_text(distinct).to_pylist(), self.source.codes)[codes]

    def times(self, chunk: Table, name: str) -> Floats:
        """In microseconds, with NaN for none."""
        if chunk.find(name).type == "date":
            ticks = chunk.cells(name).cast(pa.timestamp("us")).cast(pa.int64())
            return np.asarray(ticks.cast(pa.float64(), safe=False))
        return np.rint(chunk.numbers(name) * MICROS[self.recipe.reading(self.source, name).unit or ""])

    def _joined(self, name: str, file: Table, start: int, count: int, optional: Collection[str]) -> Typed:
        for position, join in enumerate(self.joins):
            assert isinstance(self.source, Source)
            own, on = join.rename.get(name, name), join.on or self.recipe.key(self.source)
            if on == name or (name in optional and join.table not in self.records.openers):
                continue
            if not (files := self.records.files(join.table)):
                return _empty(name, count)
            if column_of(files[0], own):
                ids, (column, cells) = self._lookup(position, join.to or on, own)
                earlier = replace(self, source=self.source.model_copy(update={"join": self.joins[:position]}))
                rows = ids.positions(earlier.read(file, start, [on], count=count).cells(on))
                return column, cells.take(pa.array(rows, mask=rows < 0))
        if name not in optional:
            raise self.lacking(name, file)
        return _empty(name, count)

    def _lookup(self, position: int, key: str, name: str) -> tuple[Ids, Typed]:
        """The joined table's keys, and a column's cells in their order."""
        if (position, name) not in self._lookups:
            reader = Reader(self.recipe, self.records, join := self.joins[position])
            chunks = [
                taken(chunk, np.flatnonzero(reader.chosen(chunk) & chunk.complete([key])), [key, name])
                for chunk in reader.chunks([key, name, *join.choosing])
            ]
            ids = Ids.of([chunk.cells(key) for chunk in chunks])
            rows = np.concatenate([ids.positions(chunk.cells(key)) for chunk in chunks])
            (column, cells), place = together(chunks, name), np.zeros(len(ids), np.int64)
            place[rows] = np.arange(len(rows))
            codes = values_and_codes(cells)[1] if len(rows) > len(ids) else rows
            if (differs := codes != codes[place[rows]]).any():
                raise InputError(
                    f"Table '{join.table}' has several rows for the {key} "
                    f"'{label(ids.values[rows[differs.argmax()]].as_py())}', which differ in '{name}'. A "
                    "joined table needs one row for each key: join it on another column, or narrow it with "
                    "where.",
                    reader.pointer,
                )
            self._lookups[position, name] = ids, (column, cells.take(place))
        return self._lookups[position, name]


def together(chunks: Sequence[Table], name: str) -> Typed:
    """One column of several files. If their types differ, it is text."""
    parts = [(chunk.find(name), chunk.cells(name)) for chunk in chunks]
    filled = [one for one in parts if one[1].null_count < len(one[1])] or parts
    column, kind = filled[0][0], filled[0][1].type
    if any(cells.type != kind for _, cells in filled):
        column, kind = column.model_copy(update={"type": "text"}), pa.string()
    if any(one.levels != column.levels for one, _ in filled):
        column = column.model_copy(update={"levels": None})
    alike = (
        pa.nulls(len(cells), kind)
        if cells.null_count == len(cells)
        else cells
        if cells.type == kind
        else as_text(cells)
        for _, cells in parts
    )
    return column, pa.chunked_array([piece for one in alike for piece in getattr(one, "chunks", [one])], kind)


def matching(texts: Sequence[str | None], codes: Sequence[Code]) -> Bools:
    """Despite case and dots, which exports of ICD codes have or lack."""
    fits = _pattern(tuple(map(label, codes))).match
    return np.array([bool(text and fits(text.lower().replace(".", ""))) for text in texts], dtype=bool)


@lru_cache(maxsize=4_000)
def _pattern(codes: tuple[str, ...]) -> re.Pattern[str]:
    globs = (re.sub(r"([?\[])", r"[\1]", code.lower().replace(".", "")) for code in codes)
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")


def _empty(name: str, count: int) -> Typed:
    return Column(name=name, type="categorical", missing=count, distinct=0), pa.nulls(count, pa.string())


def _conformed(typed: Typed, reading: ColumnReading, start: int, table: str, pointer: str) -> Typed:
    """A few patients' file may make numbers of a column of codes, or days of one that was in hours."""
    column, cells = typed
    if reading.type is None:
        return typed
    kind, unit = _TYPES.get(reading.type, pa.string()), reading.unit if reading.type == "numeric" else None
    if cells.null_count == len(cells):
        cells = pa.nulls(len(cells), kind)
    elif kind == pa.string():
        cells = as_text(cells)
    elif column.type != reading.type:
        distinct, codes = values_and_codes(
            pa.chunked_array([cells]) if isinstance(cells, pa.Array) else cells
        )
        texts = as_text(distinct).to_pylist()
        values = [_parsed(text, column.name, reading) for text in texts]
        if None in values:
            what = "ISO 8601 date" if reading.type == "date" else f"number of {unit}" if unit else "number"
            raise InputError(
                f"Column '{column.name}' of '{table}' holds '{texts[values.index(None)][:80]}' in row "
                f"{start + np.argmax(codes == values.index(None)) + 1}, which is no {what}.",
                pointer,
            )
        numbers = np.array(values, np.float64)[codes]
        cells = pa.array(np.nan_to_num(numbers).astype(kind.to_pandas_dtype()), mask=np.isnan(numbers))
    elif column.unit and unit and column.unit != unit:
        if (change := _change(column.name, column.unit, unit)) is None:
            raise InputError(
                f"Column '{column.name}' of '{table}' is in {column.unit}, and must be in {unit}.", pointer
            )
        cells = pc.multiply(pc.add(cells, change.offset), change.factor)
    if reading.missing and reading.type == "numeric":
        cells = pc.if_else(within(np.asarray(cells), reading.missing), None, cells)
    levels = reading.levels and [
        *dict.fromkeys([*reading.levels, *pc.unique(as_text(cells)).drop_null().to_pylist()])
    ]
    own = {"type": reading.type, "unit": unit, "levels": levels if kind == pa.string() else None}
    if any(getattr(column, name) != one for name, one in own.items()):
        column = column.model_copy(update=own)
    return column, cells


def _change(name: str, own: str, wanted: str) -> Change | None:
    if (given := unit_of_time(own)) and wanted in MICROS:
        return Change(MICROS[given] / MICROS[wanted])
    return conversion(name, own, wanted)


def _parsed(text: str | None, name: str, reading: ColumnReading) -> float | None:
    """NaN for a gap, and None for what can't be read."""
    if text is None or text.lower() in spelling.MISSING_NUMBER:
        return np.nan
    if reading.type == "date":
        return parsed_instant(text) if not text.isdigit() else None
    if reading.unit in MICROS and (micros := parsed_length(text)) is not None:
        return micros / MICROS[reading.unit]
    if text.lower() in spelling.YES | spelling.NO:
        return float(text.lower() in spelling.YES)
    number, unit = split_unit(text)
    change = _change(name, unit, reading.unit or "") if unit else Change(1)
    value = spelling.number(number, ".")
    return None if value is None or change is None else change.of(value)
