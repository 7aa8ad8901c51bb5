"""A batch's predictions, kept as Parquet in parts, so that any stretch of them is quick to fetch.

Release 0.1.0 kept compressed pages of JSON, which are still read.
"""

import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from plurisk.core.models.prediction import Answers, prediction_fields
from plurisk.core.values import Floats, Ints, Notice
from plurisk.store import blobs
from plurisk.store.errors import NotFoundError
from plurisk.store.loader import Loader

# Part of the stored format: a row's part, its group in that, and its old page are found by dividing by these.
PART_ROWS, _GROUP_ROWS, PAGE_ROWS = 65_536, 4_096, 1000

Item = dict[str, Any]


def part_blob(
    part: int,
    ids: Sequence[str | None],
    answers: Answers,
    classes: Sequence[str],
    threshold: float | None,
    warnings: Iterable[tuple[Sequence[Notice], Ints]],
) -> tuple[str, bytes]:
    """Each of the `warnings` is some notices, and the position among them of each row's, or -1."""
    columns = {"patient_id": pa.array(ids, pa.string())}
    for name, values in vars(answers).items():
        columns |= {f"{name}/{k}": one for k, one in enumerate(() if values is None else values.T)}
    for k, (notices, which) in enumerate(warnings):
        texts = pa.array([notice.model_dump_json() for notice in notices])
        columns[f"warnings/{k}"] = texts.take(pa.array(which, mask=which < 0))
    about = {"about": orjson.dumps({"classes": classes, "threshold": threshold})}
    file, repetitive = io.BytesIO(), [name for name in columns if name.startswith("warnings/")]
    table = pa.table(columns, metadata=about)
    pq.write_table(table, file, _GROUP_ROWS, use_dictionary=repetitive, write_statistics=False)
    return f"part/{part}", file.getvalue()


def page_blob(first_row: int, items: Sequence[Item]) -> tuple[str, bytes]:
    """As 0.1.0 stored them."""
    return f"page/{first_row // PAGE_ROWS}", zlib.compress(orjson.dumps(items), 1)


def read_pages(loader: Loader, batch_id: str, rows: range) -> Iterator[list[Item]]:
    """The rows as JSON holds them, some thousands at a time."""
    for first in _starts(rows, PART_ROWS):
        try:
            part = pq.ParquetFile(blobs.open_file(loader.database, batch_id, f"part/{first // PART_ROWS}"))
        except NotFoundError:
            yield from _old_pages(loader, batch_id, rows)
            return
        own = range(max(rows.start, first), min(rows.stop, first + PART_ROWS))
        about = orjson.loads(part.schema_arrow.metadata[b"about"])
        for start in _starts(own, _GROUP_ROWS):
            group = part.read_row_group((start - first) // _GROUP_ROWS, use_threads=False)
            low = max(own.start, start)
            yield _items(group[low - start : own.stop - start], low, **about)


def _items(table: pa.Table, first_row: int, classes: list[str], threshold: float | None) -> list[Item]:
    def columns(name: str) -> list[pa.ChunkedArray]:
        return [table[one] for one in table.column_names if one.startswith(f"{name}/")]

    def numbers(name: str) -> Floats | None:
        return np.column_stack(found) if (found := columns(name)) else None

    answers = Answers(np.column_stack(columns("outputs")), numbers("interval"), numbers("extremes"))
    cells = (one.to_pylist() for one in (table["patient_id"], *columns("warnings")))
    return [
        {"row": row, "patient_id": patient, **fields, "warnings": [orjson.loads(one) for one in texts if one]}
        for row, (fields, patient, *texts) in enumerate(
            zip(prediction_fields(answers, classes, threshold), *cells, strict=True), first_row
        )
    ]


def _old_pages(loader: Loader, batch_id: str, rows: range) -> Iterator[list[Item]]:
    for first in _starts(rows, PAGE_ROWS):
        page = orjson.loads(zlib.decompress(loader.blob(batch_id, f"page/{first // PAGE_ROWS}")))
        yield page[max(rows.start - first, 0) : rows.stop - first]


def _starts(rows: range, size: int) -> range:
    """The first row of each stretch of that size that holds any of the rows."""
    return range(rows.start - rows.start % size, rows.stop if rows else 0, size)
