"""From long measurements (patient, time, variable, value) to one row for each patient."""

from collections import Counter
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from plurisk.core.errors import InputError, quoted
from plurisk.core.limits import Limit, Limits
from plurisk.core.records.measurements import Window, coded_variables, measured_values, times_within
from plurisk.core.tables.options import ReadAs, Reading
from plurisk.core.tables.table import Column, ColumnType, Table, folded
from plurisk.core.values import Bools, Floats, Ints, Notice, Remedy, Spec
from plurisk.core.wording import by_count, counted

Statistic = Literal["min", "max", "mean", "std", "first", "last", "count"]
_ROLES = ("patient_id", "time", "variable", "value")


class Aggregation(Spec):
    """The first four fields name columns of the long dataset."""

    patient_id: str
    time: str
    variable: str
    value: str
    statistics: list[Statistic] = Field(["min", "max", "mean", "std"], min_length=1)
    window: Window | None = Field(None, description="Includes both ends. By default, every time.")

    def columns(self, long: Table) -> list[Column]:
        return [long.find(getattr(self, role), f"/{role}") for role in _ROLES]

    def check(self, long: Table, join: Table | None) -> None:
        """Refuse what is wrong on the face of the columns, without reading their cells."""
        columns = self.columns(long)
        for position, (role, column) in enumerate(zip(_ROLES, columns, strict=True)):
            if column in columns[:position]:
                raise InputError(f"Column '{column.name}' is given twice. Give four columns.", f"/{role}")
            if not column.distinct:
                raise InputError(f"Column '{column.name}' is empty.", f"/{role}")
        patient, time, _, value = columns
        if value.type == "date":
            raise InputError(f"Column '{value.name}' holds dates, not measurements.", "/value")
        if self.window is not None:
            self.window.ends(time)
        if join is not None:
            join.find(patient.name, "/join_dataset_id")


def aggregate(spec: Aggregation, long: Table, join: Table | None, limits: Limits) -> Reading:
    """A row for each row of `join`, or without one for each patient, in the order of the ids."""
    spec.check(long, join)
    patient, time, variable, value = spec.columns(long)
    statistics = list(dict.fromkeys(spec.statistics))
    warnings: list[Notice] = []
    patients, ids = long.codes(patient.name)
    variables, levels = long.codes(variable.name)
    stems = _stems(levels)
    width = len(levels) * len(statistics) + (len(join.columns) if join else 1)
    limits.enforce(Limit.COLUMNS, width, "columns in a dataset", "/variable")
    height = max(len(ids), join.row_count if join else 0)
    limits.enforce(Limit.CELLS, width * height, "cells in a dataset", "/variable")

    times, inside = times_within(long, time, spec.window)
    values, words = measured_values(long, value, variables, levels)
    timeless = np.isnan(times) & (spec.window is not None or bool({"first", "last"} & set(statistics)))
    unplaced = ~np.isnan(values) & ((patients < 0) | (variables < 0) | timeless)
    if unplaced.any():
        message = (
            f"{_are(int(unplaced.sum()), 'measurement')} left out for lack of a patient, a variable or a "
            f"time, first row {unplaced.argmax() + 1}."
        )
        remedies = []
        if (unplaced & (variables < 0)).any() and "NA" not in long.conventions.not_missing:
            message += " If a variable is spelled NA, upload with not_missing=NA."
            remedies = [Remedy.upload("Read NA as a name", not_missing=[*long.conventions.not_missing, "NA"])]
        warnings.append(Notice(code="incomplete_measurements", message=message, remedies=remedies))
    used = ~np.isnan(values) & ~unplaced & inside
    if not used.any():
        raise InputError("No measurement with a value lies in the window.", "/window")

    if join is None:
        first = np.unique(patients, return_index=True)[1][-len(ids) :]
        data, types = {patient.name: long.cells(patient.name).take(first)}, [patient.type]
        source = np.arange(len(ids))
    else:
        data = {column.name: join.cells(column.name) for column in join.columns}
        types = [column.type for column in join.columns]
        source = _joined(ids, join, patient.name, warnings)

    taken = {folded(name) for name in data}
    by_variable = _by_variable(used, variables, patients, times, len(levels))
    measured = {levels[code]: values[rows] for code, rows in enumerate(by_variable) if code not in words}
    warnings += coded_variables(measured, value, long.conventions)
    for code, rows in enumerate(by_variable):
        for statistic, found in _summaries(patients[rows], values[rows], len(ids), statistics).items():
            if code in words and statistic not in ("first", "last", "count"):
                continue
            name = f"{stems[code]}_{statistic}"
            if folded(name) in taken:
                raise InputError(
                    f"The result would have two columns '{name}'. Rename the one that exists, or leave "
                    f"'{statistic}' out of statistics.",
                    "/patient_id" if join is None else "/join_dataset_id",
                )
            data[name], kind = _column(found[source], None if statistic == "count" else words.get(code))
            types.append(kind)
    if words:
        message = f"{quoted(levels[code] for code in words)} hold text, so have only first, last and count."
        warnings.append(Notice(code="text_variables", message=message, columns=[value.name]))
    table = Table.of(pa.table(data), types, (join or long).conventions)
    # The columns that are carried over keep their order of levels and their unit.
    carried = list(join.columns) if join else []
    table = replace(table, columns=[*carried, *table.columns[len(carried) :]])
    return Reading(table, ReadAs(format="aggregation"), warnings)


def _are(count: int, noun: str) -> str:
    return f"{counted(count, noun)} {by_count(count, 'is', 'are')}"


def _stems(levels: tuple[str, ...]) -> list[str]:
    """Variables in lower case, unless that would give two the same name."""
    counts = Counter(level.lower() for level in levels)
    return [level.lower() if counts[level.lower()] == 1 else level for level in levels]


def _by_variable(used: Bools, variables: Ints, patients: Ints, times: Floats, count: int) -> list[Ints]:
    """Each variable's rows, by patient and then time. Tied times keep the file's order."""
    rows = np.flatnonzero(used)
    rows = rows[np.lexsort((times[rows], patients[rows], variables[rows]))]
    return np.split(rows, np.searchsorted(variables[rows], np.arange(1, count)))


def _summaries(patients: Ints, values: Floats, size: int, statistics: list[Statistic]) -> dict[str, Floats]:
    """Each statistic by patient, and once more at the end for someone who has no measurement."""
    present, starts, counts = np.unique(patients, return_index=True, return_counts=True)
    first = values[starts]
    # Centring on the first value gives a constant series its own value as mean, and a deviation of exactly 0.
    shifted = values - first.repeat(counts)
    shift = np.add.reduceat(shifted, starts) / counts
    squares = np.add.reduceat((shifted - shift.repeat(counts)) ** 2, starts)
    found = {
        "min": np.minimum.reduceat(values, starts),
        "max": np.maximum.reduceat(values, starts),
        "mean": first + shift,
        "std": np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan)),
        "first": first,
        "last": values[starts + counts - 1],
        "count": counts,
    }
    summaries: dict[str, Floats] = {}
    for statistic in statistics:
        summaries[statistic] = np.full(size + 1, 0.0 if statistic == "count" else np.nan)
        summaries[statistic][present] = found[statistic]
    return summaries


def _column(values: Floats, words: pa.Array | None) -> tuple[pa.Array, ColumnType]:
    cells = pa.array(values, mask=np.isnan(values))
    return (cells, "numeric") if words is None else (words.take(cells.cast(pa.int64())), "categorical")


def _joined(ids: tuple[str, ...], join: Table, name: str, warnings: list[Notice]) -> Ints:
    """For each row of `join`, the position of its patient in `ids`, or -1."""
    codes, others = join.codes(join.find(name).name)
    # A spreadsheet may have stripped one file's leading zeros. Look past them, unless that merges patients.
    bare = [[folded(one).lstrip("0") for one in side] for side in (ids, others)]
    ours, theirs = bare if all(len(set(side)) == len(side) for side in bare) else (ids, others)
    position = {key: place for place, key in enumerate(ours)}
    source = np.array([*(position.get(key, -1) for key in theirs), -1])[codes]
    if (source < 0).all():
        raise InputError(
            f"The datasets share no '{name}': one has {quoted(ids, 3)}, the other {quoted(others, 3)}.",
            "/join_dataset_id",
        )
    if unmeasured := int((source < 0).sum()):
        message = (
            f"{_are(unmeasured, 'row')} without measurements in the joined dataset, so with empty cells."
        )
        warnings.append(Notice(code="patients_without_measurements", message=message, columns=[name]))
    if len(lost := np.setdiff1d(np.arange(len(ids)), source)):
        message = (
            f"{_are(len(lost), 'measured patient')} not in the joined dataset, and so left out: "
            f"{quoted((ids[place] for place in lost), 5)}."
        )
        warnings.append(Notice(code="patients_not_joined", message=message, columns=[name]))
    if repeated := int((np.bincount(codes[codes >= 0]) > 1).sum()):
        message = (
            f"{_are(repeated, 'patient')} in several rows of the joined dataset, all with the same summaries."
        )
        warnings.append(Notice(code="repeated_patients", message=message, columns=[name]))
    return source
