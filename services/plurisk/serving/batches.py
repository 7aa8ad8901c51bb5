"""A batch's predictions, kept as Parquet in parts, so that any stretch of them is quick to fetch."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from plurisk.core.cohort.new_patients.reading import read_dataset
from plurisk.core.cohort.new_patients.row_warnings import WarningCounts, shared_warnings
from plurisk.core.cohort.selection import patient_ids
from plurisk.core.errors import InputError
from plurisk.core.tables.table import Table
from plurisk.core.values import Floats, Ints, Notice, Result
from plurisk.schemas.predictions import SetBatchRequest
from plurisk.serving.forecaster import Answers, RowError, prediction_fields
from plurisk.serving.targets import Served
from plurisk.store import blobs
from plurisk.store.loader import Loader

# Part of the stored format: a row's part, and its group in that, are found by dividing by these.
PART_ROWS, _GROUP_ROWS = 65_536, 4_096

Item = dict[str, Any]


class Tally(Result):
    """What the whole batch needs to know of one part."""

    warnings: WarningCounts
    has_intervals: bool


def predict_part(
    target: Served, table: Table, request: SetBatchRequest, part: int
) -> tuple[dict[str, bytes], Tally]:
    forecaster, model, first = target.forecaster, target.model, part * PART_ROWS
    id_column = request.patient_id or model.question.patient_id
    names = [feature.name for feature in model.features] + ([id_column] if id_column else [])
    table = table.stretch(first, PART_ROWS, names)
    patients = read_dataset(table, model.features, model.conventions)
    try:
        answers = forecaster.answers(patients.matrix)
    except RowError as error:
        raise InputError(f"Row {first + error.row + 1}: {error.detail}", "/dataset_id") from None
    warnings = [([caveat], np.zeros(table.row_count, np.int64)) for caveat in forecaster.caveats]
    warnings += shared_warnings(patients, model.features, forecaster.gaps)
    tally = Tally(
        warnings=WarningCounts.of(patients, model.features, forecaster.gaps),
        has_intervals=answers.interval is not None and bool(np.isfinite(answers.interval).all(axis=1).any()),
    )
    name, blob = part_blob(
        part, patient_ids(table, id_column), answers, model.classes, request.threshold, warnings
    )
    return {name: blob}, tally


def batch_warnings(target: Served, tallies: Sequence[Tally]) -> list[Notice]:
    counts = WarningCounts.total([one.warnings for one in tallies])
    return [*target.forecaster.caveats, *counts.notices(target.model.features, target.forecaster.gaps)]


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


def read_pages(loader: Loader, batch_id: str, rows: range) -> Iterator[list[Item]]:
    """The rows as JSON holds them, some thousands at a time."""
    for first in _starts(rows, PART_ROWS):
        part = pq.ParquetFile(blobs.open_file(loader.database, batch_id, f"part/{first // PART_ROWS}"))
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


def _starts(rows: range, size: int) -> range:
    """The first row of each stretch of that size that holds any of the rows."""
    return range(rows.start - rows.start % size, rows.stop if rows else 0, size)
