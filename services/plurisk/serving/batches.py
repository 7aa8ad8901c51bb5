"""A batch's predictions, kept as Parquet in parts, so that any stretch of them is quick to fetch."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from plurisk.core.cohort.new_patients.reading import read_dataset, require_columns
from plurisk.core.cohort.new_patients.row_warnings import Shared, WarningCounts
from plurisk.core.cohort.selection import patient_ids
from plurisk.core.errors import InputError, quoted
from plurisk.core.models.withholding import REASONS
from plurisk.core.records.durations import HOUR, instant_text
from plurisk.core.records.for_models import recipe_of
from plurisk.core.records.recipe import MOMENT
from plurisk.core.tables.conditions import columns_in
from plurisk.core.tables.table import Table
from plurisk.core.values import Bools, Floats, Notice, Remedy, Result
from plurisk.core.wording import by_count, share_of
from plurisk.schemas.predictions import SetBatchRequest
from plurisk.serving.forecaster import Answers, prediction_fields, withheld_for
from plurisk.serving.targets import Served
from plurisk.store import blobs
from plurisk.store.loader import Loader

# Part of the stored format: a row's part, and its group in that, are found by dividing by these.
PART_ROWS, _GROUP_ROWS = 65_536, 4_096
_CHECKED_CELLS, _FEWEST_CHECKED, _MOST_COLUMNS = 2**20, 500, 5

Item = dict[str, Any]


class Tally(Result):
    """What the whole batch needs to know of one part.

    `reasons` count the rows that have each code, and `columns` are those that it names.
    """

    warnings: WarningCounts
    has_intervals: bool
    withheld: int
    reasons: dict[str, int]
    columns: dict[str, list[str]]


def check_batch(target: Served, table: Table, force: bool) -> None:
    """Refuse a dataset that lacks a feature, a model that shouldn't serve, and a column that is off."""
    off = columns_off(target, table)
    target.check(force)
    if off and not force:
        detail = " ".join(one.message for one in off[:_MOST_COLUMNS])
        more = [name for one in off[_MOST_COLUMNS:] for name in one.columns]
        remedy = Remedy.question("It is as I sent it: answer for every row, for research", force=True)
        raise InputError(
            detail + f" The like holds for {quoted(more)}." * bool(more), "/dataset_id", [remedy]
        )


def columns_off(target: Served, table: Table) -> list[Notice]:
    """Going by the first rows, since someone is waiting."""
    model, gate = target.model, target.forecaster.gate
    require_columns(table, model.features)
    first = table.stretch(0, max(_FEWEST_CHECKED, _CHECKED_CELLS // len(target.names)), target.names)
    patients = read_dataset(first, model.features, model.conventions, strict=False)
    found = {one.columns[0]: one for one in gate.unusable_columns(patients)}
    return [*({one.columns[0]: one for _, one in gate.rescaled_columns(patients.matrix)} | found).values()]


def predict_part(
    target: Served, table: Table, request: SetBatchRequest, part: int
) -> tuple[dict[str, bytes], Tally]:
    forecaster, model, first = target.forecaster, target.model, part * PART_ROWS
    id_column = request.patient_id or model.question.patient_id
    off = columns_off(target, table) if request.force else []
    recipe = recipe_of(table.conventions)
    id_column = request.patient_id or (recipe.patient if recipe else id_column)
    others = [*filter(None, [id_column]), *[MOMENT] * bool(recipe), *columns_in(model.conventions.population)]
    table = table.stretch(first, PART_ROWS, target.names + others)
    patients = read_dataset(table, model.features, model.conventions, strict=False)
    every = np.zeros(table.row_count, np.int64)
    forecast = forecaster.forecast(patients, request.force, [([one], every) for one in off])
    answers, reasons, columns = forecast.answers, dict[str, Bools](), dict[str, list[str]]()
    for notices, which in forecast.reasons:
        for code in {one.code for one in notices}:
            reasons[code] = reasons.get(code, False) | (which >= 0)
            columns[code] = [
                *columns.get(code, ()),
                *dict.fromkeys(name for one in notices for name in one.columns),
            ]
    tally = Tally(
        warnings=WarningCounts.of(forecast.patients, model.features, forecaster.rules),
        has_intervals=answers.interval is not None and bool(np.isfinite(answers.interval).all(axis=1).any()),
        withheld=np.isnan(answers.outputs[:, 0]).sum(),
        reasons={code: rows.sum() for code, rows in reasons.items() if rows.any()},
        columns=columns,
    )
    name, blob = part_blob(
        part,
        patient_ids(table, id_column),
        answers,
        model.classes,
        request.threshold,
        forecast.warnings,
        forecast.withheld,
        target.names,
        forecaster.horizons,
        _moments(table) if recipe else None,
    )
    return {name: blob}, tally


def _moments(table: Table) -> list[str]:
    dated = table.find(MOMENT).type == "date"
    times = table.cells(MOMENT).cast(pa.int64()).to_numpy() if dated else table.numbers(MOMENT) * HOUR
    return [instant_text(time, dated) for time in times.tolist()]


def batch_warnings(target: Served, tallies: Sequence[Tally], force: bool) -> list[Notice]:
    counts, reasons = WarningCounts.total([one.warnings for one in tallies]), []
    for code in dict.fromkeys(code for one in tallies for code in one.reasons):
        count = sum(one.reasons.get(code, 0) for one in tallies)
        names = [*dict.fromkeys(name for one in tallies for name in one.columns.get(code, ()))]
        fate = "would have been" if force and code != "not_finite" else by_count(count, "is", "are")
        where = f": see {quoted(names)}" if names else ""
        message = f"{share_of(count, counts.rows, 'row')} {fate} withheld for {REASONS[code]}{where}."
        reasons.append(Notice(code=code, message=message, columns=names))
    forecaster = target.forecaster
    return [*forecaster.caveats, *reasons, *counts.notices(target.model.features, forecaster.rules)]


def part_blob(
    part: int,
    ids: Sequence[str | None],
    answers: Answers,
    classes: Sequence[str],
    threshold: float | None,
    warnings: Iterable[Shared],
    withheld: Iterable[Shared] = (),
    features: Sequence[str] = (),
    horizons: Sequence[float] = (),
    moments: Sequence[str] | None = None,
) -> tuple[str, bytes]:
    """`features` are the names that the answers' ranges speak of."""
    columns = {"patient_id": pa.array(ids, pa.string())} | ({MOMENT: pa.array(moments)} if moments else {})
    for name, values in vars(answers).items():
        if name == "if_known" and values is not None:
            values = values[:, ~np.isnan(values).all(axis=0)]
        columns |= {f"{name}/{k}": one for k, one in enumerate(() if values is None else values.T)}
    for name, shared in {"warnings": warnings, "withheld": withheld}.items():
        for k, (notices, which) in enumerate(shared):
            texts = pa.array([notice.model_dump_json() for notice in notices])
            columns[f"{name}/{k}"] = texts.take(pa.array(which, mask=which < 0))
    file, repetitive = io.BytesIO(), [name for name in columns if name.startswith(("warnings/", "withheld/"))]
    about = {"classes": classes, "threshold": threshold, "features": features, "horizons": horizons}
    table = pa.table(columns, metadata={"about": orjson.dumps(about)})
    pq.write_table(table, file, _GROUP_ROWS, use_dictionary=repetitive, write_statistics=False)
    return f"part/{part}", file.getvalue()


def classes_of(loader: Loader, batch_id: str) -> list[str]:
    part = pq.ParquetFile(blobs.open_file(loader.database, batch_id, "part/0"))
    return orjson.loads(part.schema_arrow.metadata[b"about"])["classes"]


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


def _items(
    table: pa.Table,
    first_row: int,
    classes: list[str],
    threshold: float | None,
    features: Sequence[str] = (),
    horizons: Sequence[float] = (),
) -> list[Item]:
    def columns(name: str) -> list[pa.ChunkedArray]:
        return [table[one] for one in table.column_names if one.startswith(f"{name}/")]

    def numbers(name: str) -> Floats | None:
        return np.column_stack(found) if (found := columns(name)) else None

    def notices(name: str) -> list[list[Item]]:
        rows = zip(range(len(table)), *(one.to_pylist() for one in columns(name)), strict=True)
        return [[orjson.loads(text) for text in texts if text] for _, *texts in rows]

    answers = Answers(
        np.column_stack(columns("outputs")), *map(numbers, ("interval", "extremes", "if_known", "risks"))
    )
    withheld = (withheld_for([Notice(**one) for one in own]) for own in notices("withheld"))
    each = zip(
        table.select([name for name in ("patient_id", MOMENT) if name in table.column_names]).to_pylist(),
        prediction_fields(answers, classes, features, threshold, horizons),
        withheld,
        notices("warnings"),
        strict=True,
    )
    return [
        {
            "row": row,
            **whose,
            **fields,
            "withheld": why and why.model_dump(),
            "warnings": warnings,
        }
        for row, (whose, fields, why, warnings) in enumerate(each, first_row)
    ]


def _starts(rows: range, size: int) -> range:
    """The first row of each stretch of that size that holds any of the rows."""
    return range(rows.start - rows.start % size, rows.stop if rows else 0, size)
