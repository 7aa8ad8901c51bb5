"""What a question calls its outcome, its time and its features, and the phrases that follow from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Protocol, Self

from pydantic import Field, StringConstraints

from plurisk.core.cohort.outcome.event_codes import each_code
from plurisk.core.cohort.outcome.kinds import Binary, Codes, Outcome, TimeToEvent
from plurisk.core.cohort.outcome.times import duration, time_unit
from plurisk.core.errors import InputError, pointer_to, quoted
from plurisk.core.tables.spelling import unit_key
from plurisk.core.tables.table import Table, match
from plurisk.core.values import Remedy, Result
from plurisk.core.wording import joined, named, plain, shortened, with_unit

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Titles = Annotated[
    dict[str, Words],
    Field(
        default_factory=dict,
        description="Words for a column, or for one of the outcome's codes: "
        '`{"status": "dementia", "status = 2": "death", "sbp": "systolic pressure"}`.',
    ),
]
Units = Annotated[
    dict[str, Words], Field(default_factory=dict, description='By column: `{"time": "days", "sbp": "mmHg"}`.')
]


class Labelled(Result):
    """A body that carries its question's titles and units."""

    titles: Titles
    units: Units


class _Titled(Protocol):
    @property
    def outcome(self) -> Outcome: ...
    @property
    def titles(self) -> Mapping[str, str]: ...
    @property
    def units(self) -> Mapping[str, str]: ...


@dataclass(frozen=True)
class Phrases:
    """Parts of sentences and titles. They are users' text, so whoever writes a page escapes them."""

    outcome: Outcome
    titles: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, asked: _Titled) -> Self:
        """Of a settled question, or of a body that has an `outcome` and is `Labelled`."""
        return cls(asked.outcome, asked.titles, asked.units)

    def feature(self, name: str) -> str:
        """Within a sentence: `systolic pressure`, or without a title `“sbp”`."""
        return shortened(self.titles[name], 100) if name in self.titles else named(name)

    def heading(self, name: str) -> str:
        """On an axis or in a table: `systolic pressure (mmHg)`, or just `sbp`."""
        text = self.titles.get(name, name)
        return f"{text} ({self.units[name]})" if name in self.units else text

    def amount(self, name: str, value: float) -> str:
        """`140 mmHg`, or just `140`."""
        return with_unit(plain(value), self.units.get(name, ""))

    @property
    def event(self) -> str:
        """What is predicted: `death`, or `“status = 2”`. For classes or a number, the column."""
        if not isinstance(outcome := self.outcome, Binary | TimeToEvent):
            return self.feature(outcome.column)
        return self.event_label or named(_code_key(_event_column(outcome), outcome.positive))

    @property
    def event_label(self) -> str | None:
        """That of the event's own code, or else of its column. None for classes or a number."""
        if not isinstance(outcome := self.outcome, Binary | TimeToEvent):
            return None
        keys = _code_key(column := _event_column(outcome), outcome.positive), column
        return next((self.feature(key) for key in keys if key in self.titles), None)

    @property
    def competing(self) -> list[str]:
        """The competing events, in the order of `outcome.competing`."""
        if not isinstance(outcome := self.outcome, TimeToEvent):
            return []
        return [self.feature(_code_key(outcome.event, code)) for code in outcome.competing]

    @property
    def time_unit(self) -> str | None:
        if not isinstance(outcome := self.outcome, TimeToEvent):
            return None
        return outcome.unit or self.units.get(outcome.time)

    def duration(self, time: float) -> str:
        return duration(time, self.time_unit)

    @property
    def horizon(self) -> str:
        """`within 365 days`, or `by “time = 365”`. Empty unless the outcome is a time to an event."""
        return self.within(self.outcome.horizon) if isinstance(self.outcome, TimeToEvent) else ""

    def within(self, time: float) -> str:
        """As `horizon`, for any time."""
        outcome = self.outcome
        assert isinstance(outcome, TimeToEvent)
        if self.time_unit and not outcome.landmark and outcome.entry:
            return f"by {self.duration(time)}"
        if self.time_unit:
            return f"within {self.duration(time)}{' of a visit' * bool(outcome.landmark)}"
        if outcome.landmark:
            return f"within {plain(time)} of a visit (in the units of {self.feature(outcome.time)})"
        return f"by {named(f'{self.titles.get(outcome.time, outcome.time)} = {plain(time)}')}"

    @property
    def title(self) -> str:
        """After "the": `risk of death within 365 days`, `class of “stage”`, `value of “stay”`."""
        noun = {"multiclass": "class", "continuous": "value"}.get(self.outcome.type, "risk")
        return f"{noun} of {self.event} {self.horizon}".strip()


def settle_titles(table: Table, outcome: Outcome, titles: Mapping[str, str]) -> dict[str, str]:
    """With columns and codes as the table spells them."""
    column = _event_column(outcome)
    keys = {_code_key(column, code).replace(" ", ""): _code_key(column, code) for code in _codes(outcome)}
    settled = {}
    for key, words in titles.items():
        pointer, found = pointer_to("/titles", key), match(key.replace(" ", ""), keys)
        if keys and not found and "=" in key and not match(key, (one.name for one in table.columns)):
            raise InputError(f"'{key}' is no column, and none of {quoted(keys.values())}.", pointer)
        settled[keys[found[0]] if found else table.find(key, pointer).name] = words
    return settled


def settle_units(
    table: Table, outcome: Outcome, features: Sequence[str], units: Mapping[str, str]
) -> dict[str, str]:
    """Those that the file gave for the outcome and the features, and then those of the question."""
    own = table.conventions.units
    settled = {name: own[name] for name in (*outcome.columns, *features) if name in own}
    for key, unit in units.items():
        name = table.find(key, pointer := pointer_to("/units", key)).name
        is_time = isinstance(outcome, TimeToEvent) and name == outcome.time
        fixed = [found for found in (own.get(name), is_time and getattr(outcome, "unit", None)) if found]
        if fixed and _unit_key(unit) not in map(_unit_key, fixed):
            remedies = [Remedy.question(f"Keep {fixed[-1]}", units={key: None})]
            if is_time and (wanted := time_unit(unit)):
                remedies.insert(0, Remedy.question(f"Give the horizon in {wanted}", outcome={"unit": wanted}))
            detail = (
                f"'{name}' is in {fixed[-1]}, not {unit}. `units` only names a unit, and converts nothing."
            )
            raise InputError(detail, pointer, remedies)
        settled[name] = unit
    return settled


def _unit_key(unit: str) -> str:
    return time_unit(unit) or unit_key(unit)


def _event_column(outcome: Outcome) -> str:
    return outcome.event if isinstance(outcome, TimeToEvent) else outcome.column


def _codes(outcome: Outcome) -> list[Codes | None]:
    if isinstance(outcome, TimeToEvent):
        return [outcome.positive, *outcome.competing]
    return [outcome.positive] if isinstance(outcome, Binary) else []


def _code_key(column: str, code: Codes | None) -> str:
    return f"{column} = {joined(each_code(code), 'or')}"
