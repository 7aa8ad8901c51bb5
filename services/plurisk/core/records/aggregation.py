"""From long measurements (patient, time, variable, value) to one row for each patient."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from plurisk.core.errors import InputError, pointer_to, quoted
from plurisk.core.limits import Limit, Limits
from plurisk.core.records.placing import incomplete_rows, joined_rows
from plurisk.core.records.readings import Settling, VariableReading
from plurisk.core.records.recipe import OF_GRADES, Accepted, stems
from plurisk.core.records.statistics import Measurements, Windows, summarise
from plurisk.core.records.tallies import by_variable, tallied, unit_column
from plurisk.core.records.times import Window, times_within
from plurisk.core.records.variables import said_of, settle
from plurisk.core.tables.options import Decision, ReadAs, Reading
from plurisk.core.tables.refusals import one_refusal
from plurisk.core.tables.table import Column, ColumnType, Table, folded, match
from plurisk.core.values import Floats, Ints, Notice, Remedy, Spec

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
    unit: str | None = Field(None, description="The column of units. By default, one whose cells are units.")
    readings: dict[str, VariableReading] = Field(
        default_factory=dict, description="By variable, how to read its values, where they leave a doubt."
    )
    as_sent: list[Accepted] = Field(
        default_factory=list, description="Doubts about the rows that are no fault."
    )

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
        if self.unit is not None and long.find(self.unit, "/unit") in columns:
            raise InputError(f"Column '{self.unit}' is given twice.", "/unit")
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
    names = stems(levels)
    width = len(levels) * len(statistics) + (len(join.columns) if join else 1)
    limits.enforce(Limit.COLUMNS, width, "columns in a dataset", "/variable")
    height = max(len(ids), join.row_count if join else 0)
    limits.enforce(Limit.CELLS, width * height, "cells in a dataset", "/variable")

    times, inside = times_within(long, time, spec.window)
    settled, values, grades = _values(spec, long, variables, levels)
    unplaced = ~np.isnan(values) & (
        (patients < 0) | (variables < 0) | (np.isnan(times) & (spec.window is not None))
    )
    # Without a window, only the first and the last need a time.
    unordered = ~np.isnan(values) & np.isnan(times) & bool({"first", "last"} & set(statistics))
    if (incomplete := unplaced | unordered).any():
        unnamed = bool((incomplete & (variables < 0)).any())
        warnings.append(incomplete_rows(incomplete, int((~np.isnan(values)).sum()), unnamed, long))
    if join is None:
        first = np.unique(patients, return_index=True)[1][-len(ids) :]
        data, types = {patient.name: long.cells(patient.name).take(first)}, [patient.type]
        source = np.arange(len(ids))
    else:
        data = {column.name: join.cells(column.name) for column in join.columns}
        types = [column.type for column in join.columns]
        source, notices = joined_rows(ids, long, join, patient.name, time)
        warnings += notices
    warnings = _without_doubts(spec, settled, warnings)
    used = ~np.isnan(values) & ~unplaced & inside
    if not used.any():
        raise InputError("No measurement with a value lies in the window.", "/window")

    taken, read = {folded(name) for name in data}, dict[str, VariableReading]()
    # Only their order matters here, and the engine takes whole numbers.
    ranks = np.unique(times, return_inverse=True)[1].astype(np.float64)
    always = Windows(np.arange(len(ids), dtype=np.int32), *np.full((3, len(ids)), [[-np.inf], [np.inf], [0]]))
    ordered, summaries = {"first", "last"} & set(statistics), dict[str, Floats]()
    for rows, some in ((used & ~unordered, ordered), (used, set(statistics) - ordered)):
        events = Measurements(
            patients[rows].astype(np.int32), ranks[rows], np.flatnonzero(rows), variables, values
        )
        found = summarise([events], always, some)
        # One more place, at the end, is for someone who has no measurement.
        summaries |= found.spread(some, len(levels), range(len(ids) + 1))
    for code in range(len(levels)):
        for statistic in statistics:
            if code in grades and statistic not in OF_GRADES:
                continue
            name = f"{names[levels[code]]}_{statistic}"
            if folded(name) in taken:
                raise InputError(
                    f"The result would have two columns '{name}'. Rename the one that exists, or leave "
                    f"'{statistic}' out of statistics.",
                    "/patient_id" if join is None else "/join_dataset_id",
                )
            data[name], kind = _column(
                summaries[statistic][code, source], None if statistic == "count" else grades.get(code)
            )
            types.append(kind)
            read |= {name: settled[code].reading} if statistic != "count" else {}
    table = _described(Table.of(pa.table(data), types, (join or long).conventions), join, read)
    decisions = [
        Decision(column=one.name, code=code, message=message)
        for one in settled
        for code, message in one.done.items()
    ]
    return Reading(
        table,
        ReadAs(format="aggregation", columns=decisions),
        [*warnings, *_said(settled, value, statistics)],
    )


def _values(
    spec: Aggregation, long: Table, variables: Ints, levels: tuple[str, ...]
) -> tuple[list[Settling], Floats, dict[int, pa.Array]]:
    """Each variable's reading, each row's value, and the words of grades, whose values are positions."""
    roles = spec.columns(long)
    others = [column for column in long.columns if column not in roles]
    unit = long.find(spec.unit) if spec.unit else unit_column(long, roles[-1], others)
    asked = {}
    for name, reading in spec.readings.items():
        if len(found := match(name, levels)) != 1:
            detail = f"There is no variable '{name}'. The variables are {quoted(levels, 20)}."
            raise InputError(detail, pointer_to("/readings", name))
        asked[found[0]] = reading
    tally, owners, entries = tallied(long, roles[-1], unit, variables)
    tally = replace(tally, firsts=long.row_numbers(tally.firsts - 1))
    unnamed, *own = by_variable(owners, len(levels))
    settled = [
        Settling(name, tally.part(places), asked.get(name, VariableReading()))
        for name, places in zip(levels, own, strict=True)
    ]
    settle(settled, long.conventions)
    values, grades = np.full(len(owners), np.nan), {}
    values[unnamed] = np.where(tally.texts[unnamed] == "", tally.numbers[unnamed], 0)
    for code, (one, places) in enumerate(zip(settled, own, strict=True)):
        if one.reading.kind == "grades":
            values[places], grades[code] = one.reading.grades(one.tally)
        else:
            values[places] = one.reading.numbers(one.tally)
    return settled, values[entries], grades


def _without_doubts(spec: Aggregation, settled: list[Settling], notices: list[Notice]) -> list[Notice]:
    """The notices, unless something is in doubt. Then all that is gets one refusal."""
    doubts, told = [doubt for one in settled for doubt in one.doubts], []
    for notice in notices:
        if notice.code in spec.as_sent or all(one.request == "upload" for one in notice.remedies):
            told.append(notice.model_copy(update={"remedies": []}) if notice.code in spec.as_sent else notice)
        else:
            *others, last = notice.remedies
            detail = f"{notice.message} If that is right, list {notice.code} in as_sent."
            accepting = Remedy.question(last.label, as_sent=[*spec.as_sent, notice.code])
            doubts.append(InputError(detail, "/as_sent", [*others, accepting]))
    if doubts:
        raise one_refusal(doubts)
    return told


def _described(table: Table, join: Table | None, read: dict[str, VariableReading]) -> Table:
    """New columns get their variable's unit and codes. Those carried over keep their own."""
    units = {name: reading.unit for name, reading in read.items() if reading.unit}
    codes = {
        name: [(code, code) for code in reading.missing]
        for name, reading in read.items()
        if reading.missing and not name.endswith("_std")
    }
    carried, own = list(join.columns) if join else [], table.conventions
    new = [one.model_copy(update={"unit": units.get(one.name)}) for one in table.columns[len(carried) :]]
    conventions = own.model_copy(
        update={"recipe": None, "units": own.units | units, "missing_codes": own.missing_codes | codes}
    )
    return replace(table, columns=[*carried, *new], conventions=conventions)


def _said(settled: list[Settling], value: Column, statistics: list[Statistic]) -> Iterator[Notice]:
    yield from said_of(settled, value.name)
    if graded := [one.name for one in settled if one.reading.kind == "grades"]:
        message = f"Words or grades have only a first, a last and a count: {quoted(graded)}."
        asked = bool(set(statistics) & set(OF_GRADES))
        message += " None of those was asked for, so these variables are left out." * (not asked)
        remedy = Remedy.question("Add each variable's last value", statistics=[*statistics, "last"])
        yield Notice(
            code="text_variables", message=message, columns=[value.name], remedies=[remedy] * (not asked)
        )


def _column(values: Floats, words: pa.Array | None) -> tuple[pa.Array, ColumnType]:
    cells = pa.array(values, mask=np.isnan(values))
    return (cells, "numeric") if words is None else (words.take(cells.cast(pa.int64())), "categorical")
