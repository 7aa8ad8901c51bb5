"""A dataset as it was read: typed columns, kept as Parquet."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import BinaryIO, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import Field

from plurisk.core.errors import InputError, quoted
from plurisk.core.parallel import blocks, map_blocks
from plurisk.core.tables.conditions import Where
from plurisk.core.tables.row_numbers import numbers_at, skips_as_text, skips_between, skips_from_text
from plurisk.core.values import Bools, Cell, Code, Floats, Ints, Result, Row, Spec

ColumnType = Literal["numeric", "categorical", "date", "text"]

Role = Literal["measurement", "category", "identifier", "code", "date", "text"]
_METADATA_KEY = b"plurisk"
_ROW_GROUP = 65_536
_CELLS_AT_ONCE = 2**20


class Conversion(Spec):
    """The numbers from `low` to `high` are in another unit. Each becomes (number + `offset`) × `factor`."""

    low: float
    high: float
    factor: float = Field(gt=0)
    offset: float = 0

    def applied_to(self, values: Floats) -> Floats:
        return np.where(
            (self.low <= values) & (values <= self.high), (values + self.offset) * self.factor, values
        )


class Doubt(Result):
    """Something about a column's values that may not be as it seems."""

    code: str
    message: str
    values: list[tuple[float, float]] = Field(
        default_factory=list, description="The ranges of numbers that it is about."
    )
    clear: bool = Field(
        False, description="Those numbers count as missing, unless a question says otherwise."
    )
    conversions: list[Conversion] = Field(
        default_factory=list, description="If they may be in another unit: from it, the likeliest first."
    )


class Column(Result):
    """Numbers are stored as float64, categories and text as strings, and dates as timestamps."""

    name: str
    type: ColumnType
    missing: int
    distinct: int
    levels: list[str] | None = Field(
        None, description="A category's levels, if the file or the upload declared their order."
    )
    unit: str | None = Field(None, description="Of a duration, or the one written beside each number.")
    written_as: Literal["clock", "pairs", "codes"] | None = Field(
        None, description="What text or levels look like: `26:30`, `141/83`, or `00101` and phone numbers."
    )

    missing_as: list[str] | None = Field(
        None, description="If words were read as gaps: those, in lower case, and an empty one for a blank."
    )

    role: Role | None = Field(
        None,
        description="An `identifier` names a row or a patient, and a `code` something else, as a postcode.",
    )
    doubts: list[Doubt] = Field(default_factory=list)

    @property
    def is_label(self) -> bool:
        """Its values only name something, so are neither described nor learned from."""
        return self.role in ("identifier", "code")

    @property
    def ordered(self) -> bool:
        return self.levels is not None


Typed = tuple[Column, pa.Array | pa.ChunkedArray]


class Inapplicable(Spec):
    """A gap means `value` in the rows where `column` holds `level`, as a non-smoker has 0 pack-years."""

    column: str
    level: Code
    value: float = 0


class Conventions(Result):
    """How the file spelled its cells, so that rows sent for prediction are read the same way.

    `lenient` names the number columns in which any text is missing. By column, `units` holds the unit of the
    numbers, `labels` the level that stands for a code, `missing_codes` the declared ranges, and `decimals` a
    mark that differs from the file's. A model's also have the `conversions` and the `inapplicable` gaps that
    its question settled, and the conditions of its `population`. An extraction's have its settled `recipe`,
    as JSON.
    """

    decimal: Literal[".", ","] = "."
    decimal_known: bool = False
    missing: list[str] = Field(default_factory=list)
    not_missing: list[str] = Field(default_factory=list)
    detection_limits: Literal["limit", "half", "missing"] | None = None
    lenient: list[str] = Field(default_factory=list)
    units: dict[str, str] = Field(default_factory=dict)
    labels: dict[str, dict[str, str]] = Field(default_factory=dict)
    missing_codes: dict[str, list[tuple[float, float]]] = Field(default_factory=dict)
    decimals: dict[str, Literal[".", ","]] = Field(default_factory=dict)
    conversions: dict[str, Conversion] = Field(default_factory=dict)
    inapplicable: dict[str, Inapplicable] = Field(default_factory=dict)
    population: Where = Field(default_factory=list)
    recipe: str | None = None

    def of_column(self, name: str) -> Self:
        """These conventions, with the column's own decimal mark."""
        if name not in self.decimals:
            return self
        return self.model_copy(update={"decimal": self.decimals[name], "decimal_known": True})


class _Description(Result):
    columns: list[Column]
    conventions: Conventions
    skips: str = ""


def label(cell: Cell) -> str:
    """The text by which a cell is known as a level: 2, 2.0 and "2" are one level."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return str(cell).strip()


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip()).casefold()


def match(name: str, names: Iterable[str]) -> list[str]:
    """The names that `name` may mean: itself, or else those that differ only in case and outer spaces."""
    close = [other for other in names if folded(other) == folded(name)]
    return [name] if name in close else [name.strip()] if name.strip() in close else close


@dataclass(frozen=True)
class Spans:
    """Row i is the part of the uploaded row `origin[i]` whose follow-up runs from `start[i]` to `stop[i]`."""

    origin: Ints
    start: Floats
    stop: Floats


@dataclass(frozen=True)
class Table:
    """Columns are read when asked for, so checking one column of a large dataset is cheap."""

    columns: Sequence[Column]
    row_count: int
    conventions: Conventions
    _source: pa.Table | pq.ParquetFile
    _replaced: Mapping[str, pa.ChunkedArray] = field(default_factory=dict)
    _file: BinaryIO | None = None
    _chosen: Bools | None = None
    spans: Spans | None = None
    skips: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def of(cls, data: pa.Table, types: Sequence[ColumnType], conventions: Conventions | None = None) -> Self:
        cells, size = data.columns, max(_CELLS_AT_ONCE // max(data.num_rows, 1), 1)
        parts = map_blocks(
            lambda some: [pc.count_distinct(one).as_py() for one in cells[some]], len(cells), size
        )
        distinct = [count for part in parts for count in part]
        columns = [
            Column(name=name, type=kind, missing=one.null_count, distinct=count)
            for name, kind, one, count in zip(data.column_names, types, cells, distinct, strict=True)
        ]
        return cls(columns, data.num_rows, conventions or Conventions(), data)

    @classmethod
    def open(cls, file: BinaryIO, columns: Sequence[Column] | None = None) -> Self:
        """Open what `write` wrote, with its `columns` as they are known now."""
        source = pq.ParquetFile(file, pre_buffer=False)
        description = _Description.model_validate_json(source.schema_arrow.metadata[_METADATA_KEY])
        rows = source.metadata.num_rows
        own = columns or description.columns, rows, description.conventions
        return cls(*own, source, _file=file, skips=skips_from_text(description.skips))

    def opener(self) -> Callable[[BinaryIO], Self]:
        """For a stored table's file again, without parsing its footer, which takes long if it is wide."""
        assert not isinstance(self._source, pa.Table)
        footer, cls, own = self._source.metadata, type(self), (self.columns, self.row_count, self.conventions)
        skips = self.skips
        return lambda file: cls(
            *own, pq.ParquetFile(file, metadata=footer, pre_buffer=False), _file=file, skips=skips
        )

    def in_dictionaries(self, names: Collection[str]) -> Self:
        """A stored table gives these columns of text as Arrow's dictionaries, which is far quicker."""
        if isinstance(self._source, pa.Table):
            return self
        own = [self._positions[name] for name in names if self.find(name).type in ("categorical", "text")]
        source = pq.ParquetFile(
            self._file, metadata=self._source.metadata, read_dictionary=own, pre_buffer=False
        )
        return replace(self, _source=source)

    def write(self, file: BinaryIO) -> None:
        description = _Description(
            columns=list(self.columns), conventions=self.conventions, skips=skips_as_text(self.skips)
        )
        data = self.arrow().replace_schema_metadata({_METADATA_KEY: description.model_dump_json()})
        repetitive = [column.name for column in self.columns if column.distinct < _ROW_GROUP // 2]
        pq.write_table(
            data, file, row_group_size=_ROW_GROUP, use_dictionary=repetitive, write_statistics=False
        )

    def arrow(self) -> pa.Table:
        """The whole table, in memory."""
        return self._source if isinstance(self._source, pa.Table) else self._source.read(use_threads=False)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self._positions:
            alike.setdefault(folded(name), []).append(name)
        return alike

    def _meant(self, name: str) -> list[str]:
        return [name] if name in self._positions else match(name, self._spellings.get(folded(name), ()))

    def find(self, name: str, pointer: str = "") -> Column:
        """The column that a request names."""
        names = self._meant(name)
        if len(names) > 1:
            raise InputError(f"'{name}' could mean {quoted(names)}. Give the exact name.", pointer)
        if not names:
            raise InputError(
                f"The dataset has no column '{name}'. Its columns are {quoted(self._positions, 20)}.", pointer
            )
        return self.columns[self._positions[names[0]]]

    def has(self, name: str) -> bool:
        return len(self._meant(name)) == 1

    def row_numbers(self, positions: Ints) -> Ints:
        """As the file counts its rows, which is how every message names one."""
        return numbers_at(self.spans.origin[positions] if self.spans else positions, self.skips)

    def row_number(self, position: int | np.integer) -> int:
        return int(self.row_numbers(np.array([position]))[0])

    @property
    def chosen(self) -> Bools:
        return np.ones(self.row_count, dtype=bool) if self._chosen is None else self._chosen

    def choosing(self, rows: Bools | None) -> Self:
        """With every other row's cells empty, so that rows keep their positions. None undoes it."""
        return self if rows is self._chosen else replace(self, _chosen=rows)

    def take(self, rows: Bools) -> Self:
        """Only these rows, in memory."""
        if rows.all():
            return self
        data = pa.table({one.name: self.cells(one.name).filter(rows) for one in self.columns})
        columns = [_recounted(one, cells) for one, cells in zip(self.columns, data.columns, strict=True)]
        skips = self.skips if self.spans else skips_between(self.row_numbers(np.flatnonzero(rows)))
        return replace(
            self,
            columns=columns,
            row_count=data.num_rows,
            _source=data,
            _replaced={},
            _chosen=None,
            skips=skips,
        )

    def cells(self, name: str) -> pa.ChunkedArray:
        cells = self._cells(name)
        return cells if self._chosen is None else pc.if_else(self._chosen, cells, pa.scalar(None, cells.type))

    def _cells(self, name: str) -> pa.ChunkedArray:
        if name in self._replaced:
            return self._replaced[name]
        # By position: Parquet would take the dot in a name like `wt.loss` for a nested field.
        position = self._positions[name]
        if isinstance(self._source, pa.Table):
            cells = self._source.column(position)
        else:
            cells = self._source.reader.read_column(position)
        return cells.take(self.spans.origin) if self.spans else cells

    def cut_into(self, spans: Spans) -> Self:
        """For analysis, with a row for each span."""
        replaced = {name: cells.take(spans.origin) for name, cells in self._replaced.items()}
        chosen = None if self._chosen is None else self._chosen[spans.origin]
        return replace(self, row_count=len(spans.origin), _replaced=replaced, _chosen=chosen, spans=spans)

    def with_cells(self, name: str, cells: pa.Array | pa.ChunkedArray) -> Self:
        """For analysis, with one column's cells replaced. Its `rows` stay as they were uploaded."""
        columns, position = list(self.columns), self._positions[name]
        columns[position] = _recounted(columns[position], cells)
        return replace(self, columns=columns, _replaced={**self._replaced, name: pa.chunked_array([cells])})

    def numbers(self, name: str) -> Floats:
        """A numeric column, with NaN for missing."""
        return np.asarray(self.cells(name).to_numpy(), dtype=np.float64)

    def days(self, name: str) -> Floats:
        """A date column as days since 1970, with the time of day as a fraction and NaN for missing."""
        instants = self.cells(name).cast(pa.timestamp("us")).to_numpy()
        return np.asarray((instants - np.datetime64(0, "us")) / np.timedelta64(1, "D"), dtype=np.float64)

    def complete(self, names: Iterable[str]) -> Bools:
        """The rows that have a value in each of these columns."""
        rows = np.ones(self.row_count, dtype=bool)
        for name in names:
            rows &= self.cells(name).is_valid().to_numpy()
        return rows

    def codes(self, name: str) -> tuple[Ints, tuple[str, ...]]:
        """Any column as positions in its levels, with -1 for missing.

        Levels are in their declared order, or else sorted. Numbers sort as numbers.
        """
        codes, distinct = self.unlabelled_codes(name)
        return codes, tuple(label(cell) for cell in distinct.to_pylist())

    def unlabelled_codes(self, name: str) -> tuple[Ints, pa.Array]:
        """For a column of ids, whose labels would take far longer to write."""
        cells, declared = self.cells(name), self.columns[self._positions[name]].levels
        distinct = pa.array(declared, cells.type) if declared else pc.unique(cells).drop_null().sort()
        return pc.index_in(cells, value_set=distinct).fill_null(-1).to_numpy().astype(np.int64), distinct

    def rows(self, start: int, count: int) -> list[Row]:
        """Rows as JSON holds them, with dates in ISO 8601."""
        return list(self.each_row(start, count))

    def rows_at(self, positions: Ints) -> Iterator[Row]:
        """As `rows`, for a few rising positions."""
        for part in self._taken(positions):
            yield from ({name: _json_cell(cell) for name, cell in row.items()} for row in part.to_pylist())

    def each_row(self, start: int, count: int) -> Iterator[Row]:
        """As `rows`, made a few at a time."""
        for part in self._parts(start, count, list(range(len(self.columns)))):
            names = part.column_names
            for batch in part.to_batches(max(_CELLS_AT_ONCE * part.num_rows // max(part.nbytes // 8, 1), 1)):
                columns = [list(map(_json_cell, cells.to_pylist())) for cells in batch.columns]
                yield from (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))

    def stretch(self, start: int, count: int, names: Iterable[str]) -> Self:
        """Some rows of the columns that `names` may mean, in memory. Their counts stay those of all rows."""
        wanted = set(map(folded, names))
        positions = [j for j, column in enumerate(self.columns) if folded(column.name) in wanted]
        data = pa.concat_tables(self._parts(start, count, positions))
        return type(self)([self.columns[j] for j in positions], data.num_rows, self.conventions, data)

    def _taken(self, positions: Ints) -> Iterator[pa.Table]:
        for group in np.unique(positions // _ROW_GROUP):
            own = positions[positions // _ROW_GROUP == group]
            start, count, width = int(own[0]), int(own[-1] - own[0]) + 1, len(self.columns)
            columns = [
                cells
                for some in blocks(width, max(_CELLS_AT_ONCE // count, 1))
                for cells in pa.concat_tables(self._parts(start, count, [*range(width)][some]))
                .take(own - start)
                .columns
            ]
            yield pa.table(columns, [column.name for column in self.columns])

    def _parts(self, start: int, count: int, positions: list[int]) -> Iterator[pa.Table]:
        if isinstance(self._source, pa.Table):
            yield self._source.select(positions).slice(min(start, self.row_count), count)
            return
        first = 0
        for group in range(self._source.num_row_groups):
            size = self._source.metadata.row_group(group).num_rows
            low, high = max(start - first, 0), min(start + count - first, size)
            if low < high:
                # A few columns at a time, since a whole group of a wide table is gigabytes.
                read, wanted = self._source.reader.read_row_group, np.arange(low, high)
                parts = (
                    read(group, positions[some], use_threads=False)
                    for some in blocks(len(positions), max(_CELLS_AT_ONCE // size, 1))
                )
                kept = (part if len(wanted) == size else part.take(wanted) for part in parts)
                names = [self.columns[j].name for j in positions]
                yield pa.table([cells for part in kept for cells in part.columns], names)
            first += size


def _recounted(column: Column, cells: pa.Array | pa.ChunkedArray) -> Column:
    return column.model_copy(
        update={"missing": cells.null_count, "distinct": pc.count_distinct(cells).as_py()}
    )


def _json_cell(cell: object) -> Cell:
    if isinstance(cell, datetime):
        return cell.isoformat().removesuffix("T00:00:00")
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return None if cell is None else str(cell)
