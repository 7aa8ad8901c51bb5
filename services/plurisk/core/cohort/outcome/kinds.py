"""The four kinds of outcome, as a request states them, and how each is read from a table."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from plurisk.core.cohort.outcome.event_codes import (
    Meanings,
    each_code,
    level_of,
    positive_level,
    settle_meanings,
    split_levels,
)
from plurisk.core.cohort.outcome.times import (
    TimeUnit,
    between_dates,
    check_horizon,
    elapsed,
    filled_column,
    numeric_column,
    time_unit,
)
from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.target import FollowUp, Target
from plurisk.core.records.for_models import event_behind, too_recent
from plurisk.core.tables.table import Table, folded, label, match
from plurisk.core.values import Bools, Code, Floats, Ints, Remedy, Spec, is_none

MAX_CLASSES, MAX_HORIZONS = 50, 20
Codes = Code | Annotated[list[Code], Field(min_length=1, max_length=1_000)]
CodeList = Annotated[list[Code], Field(max_length=10_000)]
_LIKELY_CLASSES = 10


@dataclass(frozen=True)
class Observed:
    """`known` marks the table's rows that have an outcome, and `target` holds those rows alone.

    `outcome` has its names and codes as the table spells them, and every default filled in.
    """

    outcome: "Outcome"
    target: Target
    known: Bools


class _Outcome(Spec):
    @property
    @abstractmethod
    def columns(self) -> list[str]: ...

    @abstractmethod
    def read(self, table: Table) -> Observed: ...

    def spelled(self, table: Table) -> "Outcome":
        """With its columns as the table spells them."""
        return self.read(table).outcome


class _OneColumn(_Outcome):
    column: str

    @property
    def columns(self) -> list[str]:
        return [self.column]


class Binary(_OneColumn):
    type: Literal["binary"]
    positive: Codes | None = Field(
        None, description="The event's code, or several. Optional for 0/1, true/false, yes/no."
    )
    negative: CodeList | None = Field(
        None, exclude_if=is_none, description="Beside a list in `positive`: the other codes. By default, all."
    )

    def read(self, table: Table) -> Observed:
        name, codes, levels = _coded(table, self.column, "/outcome/column")
        codes = np.where(too_recent(table, name), -1, codes)
        if len(levels) == 1:
            raise InputError(
                f"Column '{name}' has only one class, {quoted(levels)}. A binary outcome needs rows with "
                "and without the event.",
                "/outcome/column",
                [
                    Remedy.question(
                        "An empty cell means no event",
                        blank_means={name: no},
                        outcome={"positive": levels[0]},
                    )
                    for no in [{"1": 0, "true": "false", "yes": "no"}.get(folded(levels[0]))]
                    if no is not None and (codes < 0).any() and not event_behind(table, name)
                ],
            )
        if isinstance(self.positive, list) or self.negative is not None:
            events, spared = split_levels(name, levels, [*each_code(self.positive)], self.negative)
            y = np.isin(levels, events)[codes[codes >= 0]].astype(np.float64)
            own = (
                {"positive": events[0]}
                if len(events + spared) == 2
                else {"positive": events, "negative": spared}
            )
            return Observed(
                Binary.model_validate({"type": self.type, "column": name} | own),
                Target(self.type, y),
                codes >= 0,
            )
        if len(levels) > 2:
            raise InputError(
                f"Column '{name}' has {len(levels):,} values ({quoted(levels, 5)}), and a binary outcome "
                "has two. List the event's codes in outcome.positive, use another outcome.type, or "
                "declare the codes for missing when uploading.",
                "/outcome/column",
                [
                    Remedy.question(
                        "Predict each value as a class", outcome={"type": "multiclass", "positive": None}
                    )
                ]
                * (len(levels) <= _LIKELY_CLASSES),
            )
        positive = positive_level(self.positive, name, levels)
        known = codes >= 0
        y = (codes[known] == levels.index(positive)).astype(np.float64)
        return Observed(Binary(type=self.type, column=name, positive=positive), Target(self.type, y), known)


class Multiclass(_OneColumn):
    type: Literal["multiclass"]
    classes: CodeList | None = Field(
        None, description="The classes in order. By default, as declared or else sorted."
    )

    def read(self, table: Table) -> Observed:
        name, codes, levels = _coded(table, self.column, "/outcome/column")
        classes = levels if self.classes is None else tuple(dict.fromkeys(map(label, self.classes)))
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(
                f"Column '{name}' has {len(classes):,} {'class' if len(classes) == 1 else 'classes'}, "
                f"and a multiclass outcome needs 2 to {MAX_CLASSES}.",
                "/outcome/column",
            )
        found = [level_of(level, classes) for level in levels]
        if unknown := [level for level, meant in zip(levels, found, strict=True) if meant is None]:
            raise InputError(
                f"Column '{name}' holds {quoted(unknown)}, but the classes are {quoted(classes)}.",
                "/outcome/classes",
                [Remedy.question("Use the classes that the column holds", outcome={"classes": None})]
                * (len(levels) <= MAX_CLASSES),
            )
        known = codes >= 0
        y = np.array([classes.index(meant) for meant in found], dtype=np.float64)[codes[known]]
        outcome = Multiclass(type=self.type, column=name, classes=list(classes))
        return Observed(outcome, Target(self.type, y, classes), known)


class Continuous(_OneColumn):
    type: Literal["continuous"]
    scale: Literal["linear", "log"] | None = Field(
        None, description="By default `log` if the number is never negative and skewed, as costs are."
    )

    def read(self, table: Table) -> Observed:
        name = numeric_column(table, self.column, "/outcome/column").name
        y = table.numbers(name)
        known = ~np.isnan(y)
        if np.ptp(y[known]) == 0:
            raise InputError(f"Column '{name}' has the same value in every row.", "/outcome/column")
        if (skewed := self.scale == "log") and y[known].min() < 0:
            detail = f"Column '{name}' has negative values, which have no place on the log scale."
            raise InputError(detail, "/outcome/scale")
        outcome = self.model_copy(update={"column": name})
        return Observed(outcome, Target(self.type, y[known], skewed=skewed), known)


class TimeToEvent(_Outcome):
    type: Literal["time_to_event"]
    time: str = Field(description="The length of follow-up or, with `start`, the date on which it ended.")
    event: str
    positive: Codes | None = Field(None, description="The code of the event of interest, or several.")
    censored: CodeList | None = Field(None, description="By default 0, false or no.")
    competing: CodeList = Field(default_factory=list, description="Events that rule out the one of interest.")
    horizon: float = Field(gt=0, description="Risks are of the event by this time, in `unit`.")
    horizons: list[Annotated[float, Field(gt=0)]] | None = Field(
        None,
        max_length=MAX_HORIZONS,
        exclude_if=is_none,
        description="More times by which to give and to judge risks, beside `horizon`.",
    )
    start: str | None = Field(None, exclude_if=is_none, description="The date on which follow-up began.")
    landmark: str | None = Field(
        None, exclude_if=is_none, description="The time of the row's visit, from which its follow-up runs."
    )
    entry: str | None = Field(
        None,
        exclude_if=is_none,
        description="The time at which the row comes under observation. With `patient_id`, rows are "
        "intervals from it to `time`. As the `landmark` too, each row predicts its patient's course from "
        "there.",
    )
    changes_at: dict[str, str] | None = Field(
        None,
        max_length=100,
        exclude_if=is_none,
        description="For a feature that came about during follow-up, the column of that time. Until then it "
        "is as in the patients who have none.",
    )
    unit: TimeUnit | None = Field(
        None,
        exclude_if=is_none,
        description="Of the horizon. By default the column's own, or days between dates.",
    )

    @property
    def columns(self) -> list[str]:
        return [self.time, self.event, *filter(None, [self.start]), *self.moments]

    @property
    def moments(self) -> list[str]:
        """The columns of times within follow-up. They are known in time, so may be named as features."""
        return [*dict.fromkeys(filter(None, [self.landmark, self.entry, *(self.changes_at or {}).values()]))]

    def times(self, table: Table) -> Floats:
        """Each row's length of follow-up, with NaN where it isn't known. A visit may come after its end."""
        time = self.clock(table, self.time, "time")
        if self.landmark is None:
            return np.minimum(time, table.spans.stop) if table.spans else time
        return np.round(time - self.clock(table, self.landmark, "landmark"), 10)

    def entries(self, table: Table) -> Floats | None:
        """None if every row is at risk from 0."""
        if self.landmark and (self.changes_at or (self.entry and not match(self.entry, [self.landmark]))):
            raise InputError(
                "With outcome.landmark, each row is followed from its visit, with the values known then. So "
                "it takes no changes_at, and no other entry than the landmark itself.",
                "/outcome/landmark",
                [
                    Remedy.question(
                        "Follow each row from its visit", outcome={"entry": None, "changes_at": None}
                    )
                ],
            )
        if table.spans:
            return table.spans.start
        return self.clock(table, self.entry, "entry") if self.entry and not self.landmark else None

    def not_at_risk(self, table: Table) -> Bools:
        """The rows whose follow-up ends before it begins."""
        entry = self.entries(table)
        return self.times(table) < 0 if entry is None else self.times(table) <= entry

    def clock(self, table: Table, name: str, field: str) -> Floats:
        """A column of times, as the time since follow-up began."""
        table.find(name, pointer := f"/outcome/{field}")
        if self.start is None:
            time = elapsed(table, name, self.unit, pointer)
            # One row's stop and the next one's start may have been added up in different ways.
            return np.round(time, 10) if self.entry else time
        return between_dates(table, self.start, name, self.unit or "days", pointer)

    def causes(self, table: Table) -> tuple[Ints, Meanings]:
        """Each row's, as in `FollowUp`, with -1 where it isn't known."""
        name, codes, levels = _coded(table, self.event, "/outcome/event")
        meanings = settle_meanings(name, levels, self.positive, self.censored, self.competing)
        causes = dict.fromkeys(meanings.censored, 0)
        causes |= dict.fromkeys(each_code(meanings.positive), 1)
        causes |= {code: k for k, code in enumerate(meanings.competing, 2)}
        cause = np.array([*(causes[level] for level in levels), -1], dtype=np.int64)[codes]
        return np.where(
            np.isfinite(table.spans.stop), cause.clip(max=0), cause
        ) if table.spans else cause, meanings

    def spelled(self, table: Table) -> "TimeToEvent":
        named = {field: getattr(self, field) for field in ("time", "event", "start", "landmark", "entry")}
        found = {key: name and table.find(name, f"/outcome/{key}").name for key, name in named.items()}
        changes = self.changes_at and {
            table.find(one, "/outcome/changes_at").name: table.find(when, "/outcome/changes_at").name
            for one, when in self.changes_at.items()
        }
        return self.model_copy(update=found | {"changes_at": changes or None})

    def read(self, table: Table) -> Observed:
        time, entry, (cause, meanings) = self.times(table), self.entries(table), self.causes(table)
        known = (cause >= 0) & (time >= 0 if entry is None else time > entry)
        follow_up = FollowUp(time, cause, self.horizon, entry=entry).take(known)
        outcome = self.spelled(table)
        own_unit = "days" if self.start else time_unit(table.conventions.units.get(outcome.time))
        check_horizon(follow_up, unit := self.unit or own_unit)
        outcome = outcome.model_copy(update={"unit": unit} | vars(meanings))
        return Observed(outcome, Target.of_follow_up(follow_up), known)


Outcome = Annotated[Binary | Multiclass | Continuous | TimeToEvent, Field(discriminator="type")]


def same_outcome(first: Outcome, second: Outcome) -> bool:
    """Of two settled outcomes. The order of codes means nothing, and nor do further horizons."""

    def meaning(outcome: Outcome) -> dict[str, object]:
        fields = outcome.model_dump(exclude={"unit", "horizons", "scale"})
        lists = ("positive", "censored", "competing")
        return fields | {codes: set(each_code(fields.get(codes))) for codes in lists} | {"negative": None}

    units = {getattr(outcome, "unit", None) for outcome in (first, second)}
    return meaning(first) == meaning(second) and len(units - {None}) <= 1


def _coded(table: Table, name: str, pointer: str) -> tuple[str, Ints, tuple[str, ...]]:
    """With only the levels that occur, since a file may declare more."""
    name = filled_column(table, name, pointer).name
    return name, *occurring(*table.codes(name))


def occurring(codes: Ints, levels: Sequence[str]) -> tuple[Ints, tuple[str, ...]]:
    """The same cells, as positions among only the levels that they hold. -1 stays missing."""
    held = np.bincount(codes + 1, minlength=len(levels) + 1)[1:] > 0
    return np.append(held.cumsum() - 1, -1)[codes], tuple(compress(levels, held))


def horizons_of(outcome: Outcome) -> list[float]:
    """All of them in order, if it names more than the main one. Otherwise none."""
    if isinstance(outcome, TimeToEvent) and outcome.horizons:
        return sorted({outcome.horizon, *outcome.horizons})
    return []


def without_horizons(outcome: Outcome) -> Outcome:
    return outcome.model_copy(update={"horizons": None}) if horizons_of(outcome) else outcome
