"""The four kinds of outcome, as a request states them, and how each is read from a table."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.tables.table import Table, folded, label, match
from plurisk.core.values import Bools, Floats, Ints, Spec

Code = bool | int | float | str

TimeUnit = Literal["minutes", "hours", "days", "weeks", "months", "years"]

MAX_CLASSES = 50
_YES = ("1", "true", "yes")
_NO = ("0", "false", "no")


@dataclass(frozen=True)
class Observed:
    """`known` marks the table's rows that have an outcome, and `target` holds those rows alone.

    `outcome` has its names and codes as the table spells them, and every default filled in.
    """

    outcome: "Outcome"
    target: Target
    known: Bools


def is_none(value: object) -> bool:
    return value is None


class _Outcome(Spec):
    @property
    @abstractmethod
    def columns(self) -> list[str]: ...

    @abstractmethod
    def read(self, table: Table) -> Observed: ...


class _OneColumn(_Outcome):
    column: str

    @property
    def columns(self) -> list[str]:
        return [self.column]


class Binary(_OneColumn):
    type: Literal["binary"]
    positive: Code | None = Field(None, description="The event's code. Optional for 0/1, true/false, yes/no.")

    def read(self, table: Table) -> Observed:
        name, codes, levels = _coded(table, self.column, "/outcome/column")
        if len(levels) == 1:
            raise InputError(
                f"Column '{name}' has only one class, {quoted(levels)}. A binary outcome needs rows with "
                "and without the event.",
                "/outcome/column",
            )
        if len(levels) > 2:
            raise InputError(
                f"Column '{name}' has {len(levels):,} values ({quoted(levels, 5)}), and a binary outcome "
                "has two. Use another outcome.type, or declare the codes for missing when uploading.",
                "/outcome/column",
            )
        positive = _positive(self.positive, name, levels)
        known = codes >= 0
        y = (codes[known] == levels.index(positive)).astype(np.float64)
        return Observed(Binary(type=self.type, column=name, positive=positive), Target(self.type, y), known)


class Multiclass(_OneColumn):
    type: Literal["multiclass"]
    classes: list[Code] | None = Field(None, description="The classes in order. By default, sorted.")

    def read(self, table: Table) -> Observed:
        name, codes, levels = _coded(table, self.column, "/outcome/column")
        classes = levels if self.classes is None else tuple(dict.fromkeys(map(label, self.classes)))
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(
                f"Column '{name}' has {len(classes):,} {'class' if len(classes) == 1 else 'classes'}, "
                f"and a multiclass outcome needs 2 to {MAX_CLASSES}.",
                "/outcome/column",
            )
        found = [_level(level, classes) for level in levels]
        if unknown := [level for level, meant in zip(levels, found, strict=True) if meant is None]:
            raise InputError(
                f"Column '{name}' holds {quoted(unknown)}, but the classes are {quoted(classes)}.",
                "/outcome/classes",
            )
        known = codes >= 0
        y = np.array([classes.index(meant) for meant in found], dtype=np.float64)[codes[known]]
        outcome = Multiclass(type=self.type, column=name, classes=list(classes))
        return Observed(outcome, Target(self.type, y, classes), known)


class Continuous(_OneColumn):
    type: Literal["continuous"]

    def read(self, table: Table) -> Observed:
        name, y = _numeric(table, self.column, "/outcome/column")
        known = ~np.isnan(y)
        if np.ptp(y[known]) == 0:
            raise InputError(f"Column '{name}' has the same value in every row.", "/outcome/column")
        return Observed(Continuous(type=self.type, column=name), Target(self.type, y[known]), known)


class TimeToEvent(_Outcome):
    type: Literal["time_to_event"]
    time: str
    event: str
    positive: Code | None = Field(None, description="The code of the event of interest.")
    censored: list[Code] | None = Field(None, description="By default 0, false or no.")
    competing: list[Code] = Field(
        default_factory=list, description="Events that rule out the one of interest."
    )
    horizon: float = Field(gt=0, description="Risks are of the event by this time, in the units of `time`.")
    unit: TimeUnit | None = Field(None, exclude_if=is_none, description="Of the horizon and of follow-up.")

    @property
    def columns(self) -> list[str]:
        return [self.time, self.event]

    def read(self, table: Table) -> Observed:
        time_name, time = _numeric(table, self.time, "/outcome/time")
        name, codes, levels = _coded(table, self.event, "/outcome/event")
        if len(negative := np.flatnonzero(time < 0)):
            raise InputError(
                f"Column '{time_name}' has {len(negative):,} negative times, the first in row "
                f"{negative[0] + 1}. Follow-up starts at 0.",
                "/outcome/time",
            )
        positive = _positive(self.positive, name, levels)
        stated = ["0"] if self.censored is None else self.censored
        censored = [_level(code, levels) or label(code) for code in stated]
        competing = list(dict.fromkeys(_level(code, levels) or label(code) for code in self.competing))
        if twice := {positive, *competing} & set(censored) | {positive} & set(competing):
            raise InputError(
                f"The code {quoted(sorted(twice))} has two meanings. Give each code once, in "
                "outcome.positive, outcome.censored (by default 0) or outcome.competing.",
                "/outcome",
            )
        causes = dict.fromkeys(censored, 0) | {code: k for k, code in enumerate([positive, *competing], 1)}
        if unknown := [level for level in levels if level not in causes]:
            raise InputError(
                f"Column '{name}' has the codes {quoted(levels)}. Say what {quoted(unknown)} means, in "
                "outcome.positive, outcome.censored or outcome.competing.",
                "/outcome/event",
            )
        known = (codes >= 0) & ~np.isnan(time)
        cause = np.array([causes[level] for level in levels], dtype=np.int64)[codes[known]]
        follow_up = FollowUp(time[known], cause, self.horizon)
        _check_horizon(follow_up)
        names = {"time": time_name, "event": name}
        meanings = {"positive": positive, "censored": censored, "competing": competing}
        return Observed(self.model_copy(update=names | meanings), Target.of_follow_up(follow_up), known)


Outcome = Annotated[Binary | Multiclass | Continuous | TimeToEvent, Field(discriminator="type")]


def same_outcome(first: Outcome, second: Outcome) -> bool:
    """Of two settled outcomes. The order of censored or competing codes means nothing."""

    def meaning(outcome: Outcome) -> dict[str, object]:
        fields = outcome.model_dump(exclude={"unit"})
        return fields | {codes: set(fields.get(codes) or ()) for codes in ("censored", "competing")}

    units = {getattr(outcome, "unit", None) for outcome in (first, second)}
    return meaning(first) == meaning(second) and len(units - {None}) <= 1


def _coded(table: Table, name: str, pointer: str) -> tuple[str, Ints, tuple[str, ...]]:
    name = table.find(name, pointer).name
    codes, levels = table.codes(name)
    if not levels:
        raise InputError(f"Column '{name}' is empty.", pointer)
    return name, codes, levels


def _numeric(table: Table, name: str, pointer: str) -> tuple[str, Floats]:
    column = table.find(name, pointer)
    if not column.distinct:
        raise InputError(f"Column '{column.name}' is empty.", pointer)
    if column.type != "numeric":
        raise InputError(f"Column '{column.name}' must hold numbers, and was read as {column.type}.", pointer)
    return column.name, table.numbers(column.name)


def _level(code: Code, levels: Sequence[str]) -> str | None:
    """The one level that a code means. 1, true and yes stand for each other, as do 0, false and no."""
    found = match(label(code), levels)
    for spellings in (_YES, _NO):
        if not found and folded(label(code)) in spellings:
            found = [level for level in levels if folded(level) in spellings]
    return found[0] if len(found) == 1 else None


def _positive(code: Code | None, name: str, levels: Sequence[str]) -> str:
    # With codes 1 and 2, either may be the event, so 1 is taken for it only beside a 0.
    if code is None and not (_level(0, levels) and _level(1, levels)):
        raise InputError(
            f"Column '{name}' has the codes {quoted(levels)}. Say which is the event, in outcome.positive.",
            "/outcome/positive",
        )
    positive = _level(1 if code is None else code, levels)
    if positive is None:
        raise InputError(
            f"Column '{name}' never holds '{label(code)}'. Its codes are {quoted(levels)}.",
            "/outcome/positive",
        )
    return positive


def _check_horizon(follow_up: FollowUp) -> None:
    events = follow_up.time[follow_up.cause == 1]
    if not len(events):
        raise InputError("No row with a time has the event of interest.", "/outcome/event")
    first, last = events.min(), follow_up.time.max()
    if not first <= follow_up.horizon <= last:
        raise InputError(
            f"The horizon {follow_up.horizon:.10g} lies outside follow-up. Choose one from {first:.10g}, "
            f"the first event, to {last:.10g}, the longest follow-up.",
            "/outcome/horizon",
        )
