"""A file's cells as its library split them, before any column has a type."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from itertools import islice
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.errors import InputError, PluriskError, quoted
from plurisk.core.limits import Limit, Limits
from plurisk.core.tables import spelling
from plurisk.core.tables.options import Decision, ReadAs, ReadOptions
from plurisk.core.tables.refusals import as_sent, merged
from plurisk.core.tables.table import match
from plurisk.core.values import Bools, Ints, Notice, Remedy

_BATCH_CELLS = 500_000


@dataclass
class RawColumn:
    """A cell is in `numbers` if the file itself stored a number, and otherwise in `text`.

    `labels` gives the text that replaced each code, and `missing_codes` the ranges declared missing.
    `order` holds the levels and `unit` the unit, where the file or the upload states them.
    """

    name: str
    text: pa.ChunkedArray | None = None
    numbers: pa.ChunkedArray | None = None
    labels: dict[str, str] = field(default_factory=dict)
    missing_codes: list[tuple[float, float]] = field(default_factory=list)
    declared: Literal["date", "duration"] | None = None
    order: list[str] = field(default_factory=list)
    unit: str | None = None

    def shown(self, positions: Ints) -> list[str]:
        if self.numbers is None and self.text is not None:
            return [spelling.tidy(cell or "") for cell in taken(self.text, positions).to_pylist()]
        parts = [taken(part, positions).to_pylist() for part in (self.text, self.numbers) if part is not None]
        return [spelling.tidy("".join(map(as_text, cell))) for cell in zip(*parts, strict=True)]


@dataclass
class RawTable:
    """`rows` holds each row's number in the file, and `kept` marks the rows that are data."""

    columns: list[RawColumn]
    rows: Ints
    kept: Bools = field(init=False)

    def __post_init__(self) -> None:
        self.kept = np.ones(len(self.rows), dtype=bool)

    def cells(self, positions: Ints) -> list[tuple[str, ...]]:
        """Some rows, as text."""
        return list(zip(*(column.shown(positions) for column in self.columns), strict=True))


@dataclass
class Context:
    """The request, and the record of what has been decided so far.

    A remedy lists only what it adds to the options. The options that were sent join it on its way out.
    Reading goes on past the `refusals`, so that they are all told at once.
    """

    options: ReadOptions
    limits: Limits
    facts: dict[str, Any] = field(default_factory=dict)
    missing: set[str] = field(default_factory=set)
    skipped: list[int] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    refusals: list[PluriskError] = field(default_factory=list)
    _notices: list[Notice] = field(default_factory=list)
    _warned: list[tuple[Decision, Sequence[Remedy]]] = field(default_factory=list)

    def decide(
        self, column: str, code: str, message: str, warn: bool = False, remedies: Sequence[Remedy] = ()
    ) -> None:
        decision = Decision(column=column, code=code, message=message)
        self.decisions.append(decision)
        if warn:
            self._warned.append((decision, remedies))

    def refuse(self, error: PluriskError) -> None:
        """A doubt that the remedies of an earlier one would settle isn't told again."""
        if all(error.remedies != earlier.remedies for earlier in self.refusals):
            self.refusals.append(error)

    def ask(self, column: str, code: str, message: str, reading: str, *remedies: Remedy) -> None:
        """Refuse a doubt about a column, unless it is in `as_written`. `reading` says what is done then."""
        if match(column, self.options.separated([column], ["as_written"]).as_written):
            self.decide(column, code, f"{message} It is in as_written, which says to {reading}.")
        else:
            detail = f"Column '{column}': {message} To {reading}, list it in as_written."
            unchanged = Remedy.upload(as_sent(reading), as_written=[column])
            self.refuse(InputError(detail, "/as_written", [*remedies, unchanged]))

    def order_by(self, names: list[str]) -> None:
        """Put decisions in the order of the columns, whichever thread took them first."""
        position = {name: j for j, name in enumerate(names)}
        self.decisions.sort(key=lambda decision: position.get(decision.column, -1))
        self._warned.sort(key=lambda warned: position.get(warned[0].column, -1))

    def warn(
        self, code: str, message: str, remedies: Sequence[Remedy] = (), columns: Sequence[str] = ()
    ) -> None:
        self._notices.append(Notice(code=code, message=message, columns=[*columns], remedies=[*remedies]))

    def check_size(self, rows: int, columns: int) -> None:
        self.limits.enforce(Limit.COLUMNS, columns, "columns in a dataset")
        self.limits.enforce(Limit.ROWS, rows, "rows in a dataset")
        self.limits.enforce(Limit.CELLS, rows * columns, "cells in a dataset")

    def check_bytes(self, count: int) -> None:
        self.limits.enforce(Limit.UPLOAD_BYTES, count, "bytes in a file, also once unpacked")

    def read_as(self) -> ReadAs:
        met = sorted(self.missing - {""})
        return ReadAs(
            **self.facts, missing=met, skipped_rows=sorted(self.skipped)[:100], columns=self.decisions
        )

    def warnings(self) -> list[Notice]:
        """One for each kind of doubt, however many columns share it."""
        notices = list(self._notices)
        for code in dict.fromkeys(decision.code for decision, _ in self._warned):
            (first, *others), offers = zip(*(d for d in self._warned if d[0].code == code), strict=True)
            names = [other.column for other in others]
            also = f" See read_as for the same in {quoted(names)}." if names else ""
            message = f"Column '{first.column}': {first.message}{also}"
            remedies = combined(remedy for offer in offers for remedy in offer)
            notices.append(
                Notice(code=code, message=message, columns=[first.column, *names], remedies=remedies)
            )
        return [
            notice.model_copy(update={"remedies": list(map(self.options.completed, notice.remedies))})
            for notice in notices
        ]


def combined(remedies: Iterable[Remedy]) -> list[Remedy]:
    """Remedies with the same label as one, so that one upload settles every column."""
    patches: dict[str, list[dict[str, Any]]] = {}
    for remedy in remedies:
        patches.setdefault(remedy.label, []).append(remedy.options)
    return [Remedy.upload(label, **merged(own)) for label, own in patches.items()]


def taken(cells: pa.ChunkedArray, positions: Ints) -> pa.ChunkedArray:
    """The cells at rising positions. Arrow's `take` first joins every chunk, so give it only those needed."""
    if not len(positions):
        return cells[:0]
    span = cells[positions[0] : positions[-1] + 1]
    return span if len(span) == len(positions) else span.take(positions - positions[0])


def respelled(column: RawColumn, distinct: pa.Array, texts: Sequence[str] | pa.Array) -> None:
    """Replace each of a column's `distinct` stored values with its text."""
    cells = column.text if column.numbers is None else column.numbers
    column.text, column.numbers = pa.array(texts, pa.string()).take(pc.index_in(cells, distinct)), None


def as_text(cell: object) -> str:
    """A cell that a library gave as a Python object, spelled so that it can't be misread."""
    match cell:
        case None:
            return ""
        case bool():
            return str(cell).lower()
        case float() if cell.is_integer() and abs(cell) < 1e16:
            return str(int(cell))
        case date():
            return cell.isoformat()
        case time():
            return spelling.clock(cell.hour * 3600 + cell.minute * 60 + cell.second + cell.microsecond / 1e6)
        case timedelta():
            return spelling.clock(cell.total_seconds())
        case bytes():
            return cell.decode(errors="backslashreplace")
        case list() | dict():
            return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell)


def split_cells(cells: Sequence[Any]) -> tuple[pa.Array | None, pa.Array | None]:
    """Python objects as text and numbers. An integer that a float would round is text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return pa.array(cells, pa.string()), None
    if kinds == {float}:
        return None, pa.array(cells, pa.float64())
    if not kinds & {int, float}:
        return pa.array(list(map(as_text, cells)), pa.string()), None
    numbers = [c if type(c) is float or (type(c) is int and abs(c) < 10**15) else None for c in cells]
    text = [as_text(cell) if number is None else None for cell, number in zip(cells, numbers, strict=True)]
    return pa.array(text, pa.string()) if any(text) else None, pa.array(numbers, pa.float64())


def gather(names: list[str], rows: Iterable[Sequence[Any]], first_row: int, context: Context) -> RawTable:
    """Collect rows of equal length in batches, so that few Python objects are alive at once."""
    context.check_size(0, len(names))
    batches: list[tuple[int, list[tuple[pa.Array | None, pa.Array | None]]]] = []
    count = size = 0
    rest = iter(rows)
    while batch := list(islice(rest, max(_BATCH_CELLS // max(len(names), 50), 1))):
        count += len(batch)
        context.check_size(count, len(names))
        batches.append((len(batch), [split_cells(cells) for cells in zip(*batch, strict=True)]))
        size += sum(text.buffers()[2].size for text, _ in batches[-1][1] if text is not None)
        context.check_bytes(size)

    def joined(j: int, part: int, kind: pa.DataType) -> pa.ChunkedArray | None:
        chunks = [(length, columns[j][part]) for length, columns in batches]
        if all(chunk is None for _, chunk in chunks):
            return None
        return pa.chunked_array([pa.nulls(length, kind) if c is None else c for length, c in chunks])

    columns = [
        RawColumn(n, joined(j, 0, pa.string()), joined(j, 1, pa.float64())) for j, n in enumerate(names)
    ]
    return RawTable(columns, np.arange(first_row, first_row + count))


def free_name(name: str, taken: set[str]) -> str:
    """The name, with a number added if it is taken. It is then taken too."""
    free, copy = name, 1
    while free in taken:
        copy += 1
        free = f"{name}_{copy}"
    taken.add(free)
    return free
