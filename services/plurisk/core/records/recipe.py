"""How tables of raw records become one row for each moment of prediction.

A settled recipe has every default filled in and every doubt decided, so any records give the same columns.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from plurisk.core.records.arithmetic import Formula
from plurisk.core.records.durations import Duration, Time, length
from plurisk.core.records.readings import VariableReading
from plurisk.core.tables.conditions import AnyOf, Condition, Where, columns_in
from plurisk.core.tables.table import ColumnType, label
from plurisk.core.values import Code, Spec

Statistic = Literal[
    "min", "max", "mean", "std", "first", "last", "count", "any", "sum", "change", "slope", "hours_since"
]
Accepted = Literal["incomplete_measurements", "patients_not_joined", "repeated_patients"]
Name = Annotated[str, StringConstraints(min_length=1, max_length=255)]
Readings = dict[str, dict[str, VariableReading]]

MOMENT = "moment"
OF_EVENTS: tuple[Statistic, ...] = ("count", "any", "hours_since")
OF_GRADES: tuple[Statistic, ...] = ("first", "last", *OF_EVENTS)


def stems(variables: Sequence[str]) -> dict[str, str]:
    """How each begins a column's name: in lower case, unless that would give two the same."""
    counts = Counter(map(str.lower, variables))
    return {name: name.lower() if counts[name.lower()] == 1 else name for name in variables}


class Rows(Spec):
    table: Name = Field(description="A key of `tables`.")
    where: Where = Field(default_factory=list, description="Conditions that must all hold.")
    variable: Name | None = Field(None, description="The column that says what each row is of.")
    codes: list[Code] = Field(
        default_factory=list, max_length=5_000, description="Only these of `variable`. `*` is any text."
    )

    @property
    def choosing(self) -> list[str]:
        """The columns that decide which rows count."""
        return [*columns_in(self.where), *[self.variable or ""] * bool(self.codes)]


class Join(Rows):
    """A table whose columns are then read as if the other had them. Each key has one row in it."""

    on: Name | None = Field(None, description="The column to match on. By default, the patient's id.")
    to: Name | None = Field(None, description="That column in the joined table, if it is named otherwise.")
    rename: dict[Name, Name] = Field(default_factory=dict, description="By new name, a column of its own.")


class Source(Rows):
    time: Name | None = None
    patient_id: Name | None = Field(None, description="If this table names it otherwise.")
    join: list[Join] = Field(default_factory=list, max_length=10)


class Index(Source):
    """Each row gives a moment of prediction, at `time` plus `offset`. Durations need no `time`."""

    offset: Duration = "0h"
    every: Duration | None = Field(None, description="Repeat the moment until `end`.")
    end: Name | None = Field(None, description="When the patient left. It is empty for one who hasn't.")
    keep: list[Name] = Field(default_factory=list, description="Columns to carry over.")

    @field_validator("every")
    @classmethod
    def _forwards(cls, text: str | None) -> str | None:
        if text is not None and length(text) <= 0:
            raise ValueError("Give a length of time above 0.")
        return text


class Names(Spec):
    table: Name
    code: Name
    name: Name


class Entry(Source):
    """Features from one table over one window. Without `variable` and `value`, the table is a wide one."""

    available: Name | None = Field(None, description="When a result became known. That time then rules.")
    static: bool = Field(False, description="The rows have no time, and were always known, as a sex is.")
    value: Name | None = None
    unit: Name | None = Field(None, description="The column of units. By default, one whose cells are units.")
    variables: list[Code] | None = Field(
        None, description="By default, those that enough patients have. Of a wide table, its columns."
    )
    groups: dict[Name, list[Code]] | None = Field(
        None, max_length=2_000, description="By name, the codes that count as one variable. `*` is any text."
    )
    least_share: float = Field(0.05, ge=0, le=1, description="Of patients, that is enough.")
    names: Names | dict[str, Name] = Field(
        default_factory=dict,
        union_mode="left_to_right",
        description="What columns call each variable, or a table that says so.",
    )
    window: tuple[Duration | None, Duration] | None = Field(
        None, description="From and to, counted from the moment, and including both. Null is the whole past."
    )
    statistics: list[Statistic] | None = Field(None, min_length=1)
    name: Name | None = Field(None, description="It ends the columns' names.")

    @field_validator("window")
    @classmethod
    def _in_the_past(cls, window: tuple[str | None, str] | None) -> tuple[str | None, str] | None:
        if window and length(window[1]) > 0:
            raise ValueError("A window can't reach past the moment of prediction, so end it at 0h or before.")
        if window and window[0] and length(window[0]) > length(window[1]):
            raise ValueError("The window starts after it ends. Times before the moment are negative: -24h.")
        return window

    @property
    def span(self) -> tuple[float, float]:
        start, end = self.window or (None, "0h")
        return -float("inf") if start is None else length(start), length(end)

    @property
    def is_wide(self) -> bool:
        return self.variable is None and self.value is None and self.variables is not None

    @property
    def wanted(self) -> list[str] | None:
        """Its variables, unless they are yet to be chosen."""
        if self.variables is not None:
            return [*dict.fromkeys(map(label, self.variables))]
        if self.groups is not None:
            return list(self.groups)
        return None if self.variable else [self.value or self.table]

    def scope(self, variable: str) -> str | None:
        """Where `readings` has the variable. Rows without a value have no reading."""
        column = variable if self.is_wide else self.value
        return column and f"{self.table}.{column}"

    def column(self, variable: str, statistic: str) -> str:
        stem = self.names.get(variable) if isinstance(self.names, dict) else None
        return f"{stem or variable.lower()}_{statistic}" + (f"_{self.name}" if self.name else "")


class KeptOutcome(Spec):
    column: Name = Field(description="Of the index, or derived.")


class EventOutcome(Source):
    """It gives `name`, and for a time to event `{name}_time` and `{name}_event`."""

    within: Duration
    name: Name = "outcome"
    until: Name | Source | None = Field(
        None, description="The column at which follow-up ends, or a table's first such time after the moment."
    )
    records_end: Time | None = Field(None, description="By default, the latest time in the tables.")
    recurs: bool = Field(False, description="Someone who had the event before can have it again.")

    @field_validator("within")
    @classmethod
    def _forwards(cls, text: str) -> str:
        if length(text) <= 0:
            raise ValueError("Give a length of time above 0.")
        return text

    @property
    def columns(self) -> list[str]:
        return [self.name, f"{self.name}_time", f"{self.name}_event"]


class ColumnReading(Spec):
    """How a column of times, of a condition or of the index is read, whatever new records make of it."""

    type: ColumnType | None = None
    unit: str | None = Field(None, description="Of its numbers, such as `minutes` for a time.")
    missing: list[tuple[float, float]] = Field(default_factory=list, description="Ranges that are gaps.")
    levels: list[str] | None = Field(None, description="In order, if they have one.")
    whole_days: bool | None = Field(None, description="A date without a time is known when its day ends.")


class Recipe(Spec):
    preset: Literal["meds", "omop"] | None = Field(None, description="It fills in what is left out.")
    patient_id: Name | None = None
    stay_id: Name | None = Field(None, description="Match tables on this, and not on the patient.")
    index: Index | None = None
    features: list[Entry] = Field(default_factory=list, max_length=200)
    derived: dict[Name, str] = Field(
        default_factory=dict, max_length=200, description="By name, arithmetic on other columns."
    )
    outcome: EventOutcome | KeptOutcome | None = None
    readings: Readings = Field(
        default_factory=dict, description="By `table.column` of values and then variable, how to read it."
    )
    columns: dict[str, ColumnReading] = Field(default_factory=dict, description="By `table.column`.")
    as_sent: list[Accepted] = Field(default_factory=list, description="Doubts about rows that are no fault.")

    @field_validator("outcome", mode="before")
    @classmethod
    def _by_name(cls, outcome: object) -> object:
        return {"column": outcome} if isinstance(outcome, str) else outcome

    @field_validator("derived")
    @classmethod
    def _arithmetic(cls, derived: dict[str, str]) -> dict[str, str]:
        for text in derived.values():
            Formula.of(text)
        return derived

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.preset is None and not (self.patient_id and self.index):
            raise ValueError("Give patient_id and index, or a preset.")
        return self

    @property
    def patient(self) -> str:
        assert self.patient_id
        return self.patient_id

    @property
    def stays(self) -> Index:
        assert self.index
        return self.index

    @property
    def event(self) -> EventOutcome | None:
        return self.outcome if isinstance(self.outcome, EventOutcome) else None

    @property
    def kept(self) -> list[str]:
        """The index's columns that a dataset has."""
        outcome = self.outcome.column if isinstance(self.outcome, KeptOutcome) else None
        names = [self.patient, self.stay_id, *self.stays.keep, None if outcome in self.derived else outcome]
        return [*dict.fromkeys(filter(None, names))]

    def key(self, source: Source) -> str:
        """The column that says whose a row is."""
        return source.patient_id or self.stay_id or self.patient

    def reading(self, source: Rows, column: str) -> ColumnReading:
        return self.columns.get(f"{source.table}.{column}", _AS_READ)

    @property
    def dated(self) -> bool:
        """Whether times are instants, and not durations since the stay began."""
        return bool(self.stays.time) and self.reading(self.stays, self.stays.time or "").type == "date"

    def is_late(self, condition: Condition | AnyOf) -> bool:
        """A condition of the index on a derived column, or on the moment, has to wait for those."""
        return any(name in self.derived or name == MOMENT for name in columns_in([condition]))

    @property
    def sources(self) -> list[Source]:
        until = self.event.until if self.event else None
        return [one for one in (self.index, *self.features, self.event, until) if isinstance(one, Source)]

    def made_of(self, name: str) -> set[str]:
        """The column, and all that it is derived from."""
        found = {name}
        for other, text in reversed(self.derived.items()):
            if other in found:
                found |= set(Formula.of(text).names)
        return found

    @property
    def hindsight(self) -> set[str]:
        """The columns that aren't known at the moment: the outcome's, the ends, and those derived."""
        later, event = {self.stays.end}, self.event
        if event:
            later |= {*event.columns, event.until if isinstance(event.until, str) else None}
            later |= (
                {event.time} if event.table == self.stays.table and event.time != self.stays.time else set()
            )
        elif isinstance(self.outcome, KeptOutcome):
            later.add(self.outcome.column)
        return {name for name in [*later, *self.derived] if name and self.made_of(name) & later}

    def features_of(self, entry: Entry) -> Iterator[tuple[str, Statistic]]:
        """A settled entry's variables, each with the statistics that its kind has."""
        for variable in entry.wanted or ():
            reading = self.readings.get(entry.scope(variable) or "", {}).get(variable)
            allowed = {"grades": OF_GRADES, "events": OF_EVENTS}.get(
                str(reading.kind) if reading else "events"
            )
            for statistic in dict.fromkeys(entry.statistics or ()):
                if allowed is None or statistic in allowed:
                    yield variable, statistic


_AS_READ = ColumnReading()
