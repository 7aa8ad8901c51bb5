"""How one variable of a long table is read. It is data: decided once, and then applied to any rows."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from plurisk.core.errors import InputError, pointer_to
from plurisk.core.records.tallies import Tally
from plurisk.core.tables import spelling
from plurisk.core.tables.table import Conversion, label
from plurisk.core.values import Bools, Floats, Remedy, Spec


class UnitChange(Spec):
    """A number becomes (number + `offset`) × `factor`."""

    factor: float = Field(gt=0)
    offset: float = 0


class VariableReading(Spec):
    """Whatever is left out is worked out from the variable's cells."""

    kind: Literal["numbers", "grades", "events"] | None = Field(
        None,
        description="Among `numbers`, a word counts as missing. `grades` are kept as written, and `events` "
        "have no value.",
    )
    unit: str | None = Field(None, description="Of the result. Others are converted, where the way is known.")
    convert: dict[str, UnitChange] = Field(default_factory=dict, description="By unit, the way to `unit`.")
    drop_units: list[str] = Field(default_factory=list, description="Units whose values count as missing.")
    convert_range: Conversion | None = Field(None, description="Numbers in another unit that isn't written.")
    drop_range: tuple[float, float] | None = Field(None, description="Numbers that count as missing.")
    one_unit: bool = Field(False, description="Its numbers are in one unit, though they lie in two heaps.")
    missing: list[float] = Field(default_factory=list, description="Codes for missing.")
    not_missing: list[float] = Field(default_factory=list, description="Values that only look like codes.")
    plausible: tuple[float | None, float | None] | None = Field(
        None, description="What lies outside, in `unit`, counts as missing. Null is no bound."
    )
    none_is_zero: bool | None = Field(None, description="Whether `none` and `nil` mean 0, or no result.")
    detection_limits: Literal["limit", "half", "missing"] | None = Field(None, description="As at upload.")

    def numbers(self, tally: Tally) -> Floats:
        """Each entry's value under a settled reading of `numbers`, with NaN for none."""
        values = tally.numbers.copy()
        for code in self.missing:
            values[(values == code) & (tally.sides == 0)] = np.nan
        if self.detection_limits == "half":
            values[tally.sides < 0] /= 2
        elif self.detection_limits != "limit":
            values[tally.sides != 0] = np.nan
        if self.none_is_zero:
            values[tally.nothings()] = 0
        for unit, change in self.convert.items():
            entries = tally.in_unit(unit)
            values[entries] = (values[entries] + change.offset) * change.factor
        for unit in self.drop_units:
            values[tally.in_unit(unit)] = np.nan
        if self.drop_range:
            values[(self.drop_range[0] <= values) & (values <= self.drop_range[1])] = np.nan
        values = self.convert_range.applied_to(values) if self.convert_range else values
        low, high = self.plausible or (None, None)
        if low is not None:
            values[values < low] = np.nan
        if high is not None:
            values[values > high] = np.nan
        return values

    def grades(self, tally: Tally) -> tuple[Floats, pa.Array]:
        """Each entry's position among the grades, with NaN for none, and each in its commonest spelling."""
        numbers = tally.numbers.tolist()
        written = [
            text or ("" if np.isnan(n) else label(n)) for text, n in zip(tally.texts, numbers, strict=True)
        ]
        keys = list(map(spelling.level_key, written))
        spelled = {keys[j]: written[j] for j in np.argsort(tally.counts, kind="stable") if written[j]}
        position = {key: j for j, key in enumerate(spelled)}
        found = np.array([position.get(key, np.nan) for key in keys], dtype=np.float64)
        found[np.isin(tally.numbers, self.missing)] = np.nan
        return found, pa.array(spelled.values(), pa.string())


@dataclass
class Settling:
    """One variable's `reading` while it is decided. `done` holds each decision, by its code.

    A `title` says what a variable is whose `name` is only a code.
    """

    name: str
    tally: Tally
    reading: VariableReading
    title: str = ""
    done: dict[str, str] = field(default_factory=dict)
    doubts: list[InputError] = field(default_factory=list)

    @property
    def called(self) -> str:
        return f"'{self.name}'" + f" ({self.title})" * bool(self.title)

    def set(self, **fields: Any) -> None:
        self.reading = self.reading.model_copy(update=fields)

    def ask(self, detail: str, choices: dict[str, dict[str, Any]]) -> None:
        remedies = (Remedy.question(words, readings={self.name: own}) for words, own in choices.items())
        self.doubts.append(
            InputError(f"Variable {self.called} {detail}", pointer_to("/readings", self.name), remedies)
        )

    def where(self, entries: Bools) -> str:
        count = int(self.tally.counts[entries].sum())
        return f"{count:,} cells, first " * (count > 1) + self.example(entries)

    def example(self, entries: Bools) -> str:
        some = self.tally.part(entries)
        j = int(some.firsts.argmin())
        return f"'{some.texts[j][:40] or label(float(some.numbers[j]))}' in row {some.firsts[j]}"

    def measured(self) -> Tally:
        """The plain numbers that are no codes, as written."""
        tally = self.tally
        return tally.part(
            ~np.isnan(tally.numbers) & (tally.sides == 0) & ~np.isin(tally.numbers, self.reading.missing)
        )
