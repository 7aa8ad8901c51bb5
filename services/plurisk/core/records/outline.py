"""What can be settled of a recipe from its tables' columns alone, so that most faults are refused at once."""

import re
from typing import Any, get_args

import numpy as np

from plurisk.core.errors import InputError, pointer_to, quoted
from plurisk.core.records.arithmetic import Formula
from plurisk.core.records.durations import DAY, MICROS, length, parsed_length, unit_of_time
from plurisk.core.records.presets import with_preset
from plurisk.core.records.recipe import (
    MOMENT,
    OF_EVENTS,
    ColumnReading,
    Entry,
    EventOutcome,
    KeptOutcome,
    Names,
    Recipe,
    Rows,
    Source,
    Statistic,
)
from plurisk.core.records.sources import Reader, Records, column_of
from plurisk.core.records.tallies import unit_column
from plurisk.core.screening.names import NAMES_A_ROW, name_words
from plurisk.core.tables import spelling
from plurisk.core.tables.conditions import columns_in, located
from plurisk.core.tables.filtering import check_spelling, holds
from plurisk.core.tables.refusals import as_sent, one_refusal
from plurisk.core.tables.table import Column, Table, label
from plurisk.core.values import Notice, Remedy

_FIRST_ROWS = 2**16
_NAMES_A_FEATURE = re.compile(rf".+_({'|'.join(get_args(Statistic))})(_.+)?")


def outline(recipe: Recipe, records: Records) -> tuple[Recipe, list[Notice]]:
    """With its preset applied, and every column that it names found and given a reading."""
    sketch = _Sketch(with_preset(recipe, records), records)
    index = sketch.index()
    features = [sketch.entry(one, f"/recipe/features/{k}") for k, one in enumerate(sketch.recipe.features)]
    outcome = sketch.outcome()
    if sketch.doubts:
        raise one_refusal(sketch.doubts)
    own = {"index": index, "features": features, "outcome": outcome, "columns": sketch.columns}
    return sketch.recipe.model_copy(update=own), sketch.notices


class _Sketch:
    def __init__(self, recipe: Recipe, records: Records) -> None:
        self.recipe, self.records, self.columns = recipe, records, dict(recipe.columns)
        self.doubts: list[InputError] = []
        self.notices: list[Notice] = []
        self._clock: tuple[bool, str] | None = None
        self._timed = bool(length(recipe.stays.offset) % DAY or length(recipe.stays.every or "0") % DAY)

    def index(self) -> Source:
        recipe, index, at = self.recipe, self.recipe.stays, "/recipe/index"
        self._source(index, at)
        if index.time:
            self._timed |= not self._time(index, index.time, f"{at}/time")
        else:
            self._clock = False, "index.time is left out, which says that times are durations"
        if index.end:
            self._time(index, index.end, f"{at}/end")
        if not index.patient_id:
            self._find(index, recipe.patient, "/recipe/patient_id")
        for k, name in enumerate(index.keep):
            self._note(index, name, f"{at}/keep/{k}")
        known = {MOMENT}
        for name, text in recipe.derived.items():
            for used in (one for one in Formula.of(text).names if one not in known):
                if self._reader(index).found(used) or not _NAMES_A_FEATURE.fullmatch(used):
                    self._operand(used, pointer_to("/recipe/derived", name), name in recipe.hindsight)
            known.add(name)
        return index

    def entry(self, entry: Entry, at: str) -> Entry:
        self._source(entry, at)
        file = next(iter(self.records.files(entry.table)), None)
        if not entry.static and not entry.time:
            raise InputError(
                f"Name the time of the rows of '{entry.table}', or nothing keeps the future out. If another "
                "table has it, join that. If they were always known, as a sex is, give static.",
                f"{at}/time",
            )
        if entry.static and (
            (entry.window or (None,))[0] or {"slope", "hours_since"} & set(entry.statistics or ())
        ):
            raise InputError("Static rows have no time, so no window, slope or hours_since.", at)
        for role in ("time", "available") * (not entry.static):
            if name := getattr(entry, role):
                self._known_at(entry, name, f"{at}/{role}")
        if (entry.groups is not None or (entry.variables is not None and entry.value)) and not entry.variable:
            raise InputError("Name the column that says what each row is of, in variable.", f"{at}/variable")
        if entry.groups is not None and (others := set(entry.wanted or ()) - set(entry.groups)):
            raise InputError(
                f"Beside groups, variables name those, and {quoted(others)} is none.", f"{at}/variables"
            )
        if entry.wanted == []:
            raise InputError("List some variables or groups, or leave the field out.", at)
        own: dict[str, Any] = {}
        if (
            file
            and not (entry.variable or entry.value or entry.variables)
            and entry.table != self.recipe.stays.table
        ):
            own["variables"] = self._measurements(entry, file) or None
        entry = entry.model_copy(update=own)
        for name in entry.wanted or () if entry.is_wide else filter(None, [entry.value]):
            if (
                self._find(entry, name, f"{at}/{'value' if entry.value else 'variables'}")[0][1].type
                == "date"
            ):
                raise InputError(f"Column '{name}' holds dates, not measurements.", at)
        if not (entry.value or entry.is_wide) and (valued := set(entry.statistics or ()) - set(OF_EVENTS)):
            raise InputError(
                f"{quoted(sorted(valued))} needs a column of values. Name it in value.", f"{at}/value"
            )
        if entry.unit:
            self._find(entry, entry.unit, f"{at}/unit")
        elif file and entry.value and (value := column_of(file, entry.value)):
            roles = [
                column_of(file, name or "") for name in (entry.value, entry.variable, self.recipe.key(entry))
            ]
            first = file.stretch(
                0,
                _FIRST_ROWS,
                [one.name for one in file.columns[:50] if one.type != "numeric"] + [value.name],
            )
            beside = [one for one in first.columns if one not in roles and first.complete([one.name]).any()]
            own["unit"] = getattr(unit_column(first, value, beside), "name", None)
        if isinstance(entry.names, Names):
            for role in ("code", "name"):
                self._find(Rows(table=entry.names.table), getattr(entry.names, role), f"{at}/names/{role}")
        return entry.model_copy(update=own)

    def outcome(self) -> EventOutcome | KeptOutcome | None:
        outcome, index, at = self.recipe.outcome, self.recipe.stays, "/recipe/outcome"
        if isinstance(outcome, KeptOutcome) and outcome.column not in self.recipe.derived:
            self._note(index, outcome.column, f"{at}/column")
        if not isinstance(outcome, EventOutcome):
            return outcome
        until = outcome.until
        if isinstance(until, str) and not self._reader(index).found(until):
            until = Source(table=outcome.table, time=until, patient_id=outcome.patient_id, join=outcome.join)
        for source, pointer in ((outcome, at), (until, f"{at}/until")):
            if isinstance(source, str):
                self._time(index, source, pointer)
            elif source:
                self._source(source, pointer)
                if not source.time:
                    raise InputError(
                        f"Name the column of '{source.table}' that has the time.", f"{pointer}/time"
                    )
                self._time(source, source.time, f"{pointer}/time")
        return outcome.model_copy(update={"until": until})

    def _reader(self, source: Rows) -> Reader:
        return Reader(self.recipe.model_copy(update={"columns": self.columns}), self.records, source)

    def _find(self, source: Rows, name: str, pointer: str) -> list[tuple[Table, Column]]:
        reader = self._reader(source)
        if not (files := self.records.files(source.table)):
            raise InputError(
                f"A new recipe needs rows in '{source.table}', to settle how to read them.", reader.pointer
            )
        if not (found := reader.found(name)):
            raise reader.lacking(name, files[0], pointer)
        return found

    def _source(self, source: Source, at: str) -> None:
        for k, join in enumerate(source.join):
            self._find(join, join.to or join.on or self.recipe.key(source), f"{at}/join/{k}")
            self._find(source, join.on or self.recipe.key(source), f"{at}/join/{k}/on")
            self._rows(join, f"{at}/join/{k}")
        self._find(
            source, self.recipe.key(source), f"{at}/patient_id" if source.patient_id else "/recipe/patient_id"
        )
        self._rows(source, at)

    def _rows(self, rows: Rows, at: str) -> None:
        if rows.variable:
            self._find(rows, rows.variable, f"{at}/variable")
        elif rows.codes:
            raise InputError("Name the column that holds these codes, in variable.", f"{at}/variable")
        late = {MOMENT, *self.recipe.derived} if rows is self.recipe.index else set()
        for condition, pointer in located(rows.where, f"{at}/where"):
            if condition.column not in late:
                self._note(rows, condition.column, f"{pointer}/column")
                first = self._first_rows(rows, condition.column)
                holds(first, condition, pointer)
                if first.row_count == sum(one.row_count for one in self.records.files(rows.table)):
                    try:
                        check_spelling(first, [condition], "")
                    except InputError as error:
                        raise InputError(error.detail, f"{pointer}/value") from None

    def _first_rows(self, source: Rows, name: str) -> Table:
        return self._reader(source).read(self.records.files(source.table)[0], 0, [name], count=_FIRST_ROWS)

    def _set(self, source: Rows, name: str, **fields: Any) -> ColumnReading:
        """What the recipe says already stands."""
        key = f"{source.table}.{name}"
        said = self.columns.get(key, ColumnReading()).model_dump(exclude_defaults=True)
        self.columns[key] = ColumnReading(**fields | said)
        return self.columns[key]

    def _note(self, source: Rows, name: str, pointer: str) -> ColumnReading:
        found = self._find(source, name, pointer)
        file, column = next((one for one in found if one[1].distinct), found[0])
        alike = len({one.type for _, one in found if one.distinct}) <= 1
        codes = spelling.declared_numbers(file.conventions.missing, file.conventions.decimal)
        missing = [*((code, code) for code in codes), *file.conventions.missing_codes.get(column.name, ())]
        own = (
            {"unit": column.unit, "missing": missing}
            if column.type == "numeric"
            else {"levels": column.levels}
        )
        own = own if alike else {}
        return self._set(source, name, type=column.type if alike else "text", **own)

    def _operand(self, name: str, pointer: str, of_an_outcome: bool) -> None:
        """A code for missing would pass into arithmetic, where nothing could tell it any more."""
        index = self.recipe.stays
        key, new = (
            f"{index.table}.{name}",
            not self.recipe.reading(index, name).model_fields_set & {"missing"},
        )
        if (reading := self._note(index, name, pointer)).type not in ("numeric", "date"):
            raise InputError(
                f"Column '{name}' was read as {reading.type}, and a formula needs numbers or dates.", pointer
            )
        doubts = [doubt for _, one in self._find(index, name, pointer) for doubt in one.doubts if doubt.clear]
        ranges = [
            *dict.fromkeys(one for doubt in doubts for one in doubt.values if one not in reading.missing)
        ]
        if ranges and new and not of_an_outcome:
            self.columns[key] = reading.model_copy(update={"missing": [*reading.missing, *ranges]})
            undo = Remedy.question(
                as_sent("they are real values"), recipe={"columns": {key: {"missing": []}}}
            )
            message = f"Column '{name}': {doubts[0].message} It counts as missing."
            self.notices.append(Notice(code=doubts[0].code, message=message, columns=[name], remedies=[undo]))

    def _time(self, source: Source, name: str, pointer: str) -> bool:
        """Whether it holds dates without a time of day."""
        found, key = self._find(source, name, pointer), f"{source.table}.{name}"
        filled = [(file, one) for file, one in found if one.distinct]
        file, column = (filled or found)[0]
        dated = column.type == "date" if filled or not self._clock else self._clock[0]
        if not dated and column.type != "numeric" and filled:
            text = next((one for one in file.cells(column.name)[:_FIRST_ROWS].to_pylist() if one), "0")
            if parsed_length(text) is None:
                raise InputError(
                    f"Column '{name}' of '{source.table}' holds '{label(text)[:80]}', which is no time.",
                    pointer,
                )
        what = f"'{name}' of '{source.table}' holds {'dates' if dated else 'durations'}"
        self._clock = self._clock or (dated, what)
        if self._clock[0] != dated:
            raise InputError(f"Column {what}, but {self._clock[1]}. All times must be of one kind.", pointer)
        if dated:
            self._set(source, name, type="date")
            times = self._reader(source).times(self._first_rows(source, name), name)
            return bool(filled) and not np.nansum(times % DAY)
        hinted = [unit_of_time(word) for word in name_words(name).split() if len(word) > 1 or word == "h"]
        unit = (
            unit_of_time(column.unit) or next(filter(None, hinted), None)
            if filled and column.type == "numeric"
            else "hours"
        )
        said = self.columns.get(key, ColumnReading())
        self.columns[key] = said.model_copy(
            update={"type": "numeric", "unit": unit_of_time(said.unit) or unit or said.unit}
        )
        if self.columns[key].unit not in MICROS:
            self.columns[key] = said.model_copy(update={"type": "numeric", "unit": "hours"})
            remedies = (
                Remedy.question(f"The times are {one}", recipe={"columns": {key: {"unit": one}}})
                for one in ("hours", "minutes", "days", "seconds")
            )
            detail = (
                f"Column '{name}' of '{source.table}' holds bare numbers. Give their unit of time in columns."
            )
            self.doubts.append(InputError(detail, pointer, remedies))
        return False

    def _known_at(self, entry: Entry, name: str, pointer: str) -> None:
        key = f"{entry.table}.{name}"
        undecided = self.columns.get(key, ColumnReading()).whole_days is None
        if self._time(entry, name, pointer) and self._timed and undecided:
            self._set(entry, name, whole_days=True)
            message = (
                f"Column '{name}' of '{entry.table}' has dates without times. What is dated on a moment's "
                "own day may have come after it, so each row counts as known when its day ends."
            )
            undo = Remedy.question(
                as_sent("they were known at midnight"), recipe={"columns": {key: {"whole_days": False}}}
            )
            self.notices.append(Notice(code="whole_days", message=message, columns=[name], remedies=[undo]))

    def _measurements(self, entry: Entry, file: Table) -> list[str]:
        named = [
            self.recipe.key(entry),
            self.recipe.patient,
            entry.time,
            entry.available,
            *columns_in(entry.where),
        ]
        taken = [column_of(file, name) for name in named if name]
        usable = (one for one in file.columns if one not in taken and one.role in ("measurement", "category"))
        return [
            one.name for one in usable if one.distinct and not NAMES_A_ROW.fullmatch(name_words(one.name))
        ]
