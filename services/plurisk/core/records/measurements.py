"""The times and values of a long table, as numbers."""

from datetime import UTC, date, datetime, time
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from plurisk.core.errors import InputError, quoted
from plurisk.core.screening.odd_values import missing_codes
from plurisk.core.tables import spelling
from plurisk.core.tables.table import Column, Conventions, Table, label
from plurisk.core.tables.typing.cells import Cells
from plurisk.core.tables.typing.numerals import Numerals
from plurisk.core.values import Bools, Floats, Ints, Notice, Remedy, Spec
from plurisk.core.wording import joined

_FORMS = "a number, HH:MM or an ISO 8601 date"


class Window(Spec):
    """Either end may be left open. Beside times in HH:MM, a number means hours."""

    start: float | str | None = Field(None, description=f"In the form of the time column: {_FORMS}.")
    end: float | str | None = Field(None, description="A date without a time includes its whole day.")

    @model_validator(mode="after")
    def _readable(self) -> Self:
        for end in (self.start, self.end):
            if end is not None and _elapsed(end) is None and _instant(end, time.min) is None:
                raise ValueError(f"Give each end of the window as {_FORMS}.")
        return self

    def ends(self, column: Column) -> tuple[float, float]:
        """On the scale of `times_within`."""
        ends = []
        for name, unbounded, of_day in (("start", -np.inf, time.min), ("end", np.inf, time.max)):
            if (end := getattr(self, name)) is None:
                ends.append(unbounded)
                continue
            found = _instant(end, of_day) if column.type == "date" else _elapsed(end)
            if column.type == "numeric" and ":" in str(end):
                found = (
                    spelling.elapsed(end.strip(), column.unit) if column.unit in spelling.SECONDS else None
                )
            if found is None:
                form = {"date": "an ISO 8601 date", "numeric": "a number in its units"}.get(column.type)
                raise InputError(
                    f"Column '{column.name}' was read as {column.type}, so give window.{name} as "
                    f"{form or 'HH:MM'}.",
                    f"/window/{name}",
                )
            ends.append(found)
        if ends[0] > ends[1]:
            raise InputError("The window starts after it ends.", "/window")
        return ends[0], ends[1]


def _elapsed(end: float | str) -> float | None:
    if not isinstance(end, str):
        return end
    return spelling.hours(end.strip()) if ":" in end else spelling.number(end.strip(), ".")


def _instant(end: float | str, of_day: time) -> float | None:
    """Microseconds since 1970."""
    try:
        text = end.strip() if isinstance(end, str) else ""
        found = datetime.fromisoformat(text)
        if len(text) <= len("2024-01-31"):
            found = datetime.combine(date.fromisoformat(text), of_day)
        return float(round(found.replace(tzinfo=found.tzinfo or UTC).timestamp() * 1e6))
    except (ValueError, OverflowError):
        return None


def times_within(table: Table, column: Column, window: Window | None) -> tuple[Floats, Bools]:
    """Each row's time, with NaN for none, and whether it lies in the window."""
    if column.type == "numeric":
        times = table.numbers(column.name)
    elif column.type == "date":
        ticks = table.cells(column.name).cast(pa.timestamp("us")).cast(pa.int64())
        times = ticks.cast(pa.float64(), safe=False).to_numpy()
    else:
        codes, levels = table.codes(column.name)
        found = [_elapsed(level) for level in levels]
        if None in found:
            row = int(np.argmax(codes == found.index(None)))
            raise InputError(
                f"Column '{column.name}' holds '{levels[codes[row]]}' in row {row + 1}, "
                f"but a time is {_FORMS}.",
                "/time",
            )
        times = np.array([*found, np.nan])[codes]
    if window is None:
        return times, np.ones(len(times), dtype=bool)
    start, end = window.ends(column)
    return times, (times >= start) & (times <= end)


def measured_values(
    table: Table, column: Column, variables: Ints, names: tuple[str, ...]
) -> tuple[Floats, dict[int, pa.Array]]:
    """Each row's value, and the words of each variable without numbers, whose values are positions."""
    if column.type == "numeric":
        return table.numbers(column.name), {}
    codes, levels = table.codes(column.name)
    absent = spelling.missing_spellings(table.conventions, among_numbers=True)
    found = _numbers(column.name, codes, levels, table.conventions)
    values = np.array([*found, None], dtype=np.float64)[codes]
    is_word = [n is None and t.lower() not in absent for t, n in zip(levels, found, strict=True)]
    worded = np.array([*is_word, False])[codes] & (variables >= 0)
    if (stray := worded & np.isin(variables, variables[~np.isnan(values)])).any():
        row = int(stray.argmax())
        raise InputError(
            f"Variable '{names[variables[row]]}' holds numbers, but row {row + 1} has "
            f"'{levels[codes[row]]}'. Upload again with that entry in missing, or with detection_limits "
            "for entries like <0.01.",
            "/value",
            [_remedy(levels, codes[stray], table.conventions)],
        )
    textual = np.unique(variables[worded])
    rows = np.isin(variables, textual) & (codes >= 0)
    values[rows] = codes[rows]
    return values, dict.fromkeys(textual.tolist(), pa.array(levels, pa.string()))


def coded_variables(measured: dict[str, Floats], column: Column, conventions: Conventions) -> list[Notice]:
    """A code for missing may stand out in its own variable, and not among the values of all the others."""
    found = {name: missing_codes(*np.unique(values, return_counts=True)) for name, values in measured.items()}
    # A code must hold for the whole column, so a value that other variables measure won't do.
    real = [values for name, values in measured.items() if not found[name]]
    codes = sorted({code for some in found.values() for code in some})
    codes = [
        code
        for code in codes
        if not any(code in values and (code > 0 or len(np.unique(values[values < 0])) > 1) for values in real)
    ]
    if not (names := [name for name, some in found.items() if set(some) & set(codes)]):
        return []
    shown = [label(code) for code in codes]
    message = (
        f"In {quoted(names)}, {joined(shown, 'or')} looks like a code for missing, but is summarised as "
        f"measured. If so, upload again with {joined([f'missing={code}' for code in shown])}."
    )
    remedy = Remedy.upload(f"Count {joined(shown)} as missing", missing=[*conventions.missing, *shown])
    return [Notice(code="possible_missing_code", message=message, columns=[column.name], remedies=[remedy])]


def _remedy(levels: tuple[str, ...], odd: Ints, conventions: Conventions) -> Remedy:
    entries = [levels[code] for code in np.unique(odd)]
    words = [entry for entry in entries if spelling.bounded(entry, conventions) is None]
    options: dict[str, object] = {"missing": [*conventions.missing, *words[:100]]} if words else {}
    options |= {"detection_limits": "limit"} if len(words) < len(entries) else {}
    return Remedy.upload("Read any bound as its limit, and count other text as missing", **options)


def _numbers(name: str, codes: Ints, levels: tuple[str, ...], conventions: Conventions) -> list[float | None]:
    """The number that each level spells. As text, the column gave no clue to the decimal mark."""
    cells = Cells(
        name, pa.array([*levels, ""]), np.empty(0), codes.astype(np.int32), np.arange(len(codes)) + 1
    )
    numerals = Numerals.of(cells, np.arange(len(levels) + 1) < len(levels))
    if len(numerals.clues) == 1:
        conventions = conventions.model_copy(update={"decimal": next(iter(numerals.clues))})
    values = numerals.values(cells, conventions.decimal if conventions.decimal_known else None, True, False)
    found: list[float | None] = [
        float(v) if valid else None for v, valid in zip(values, numerals.valid, strict=True)
    ]
    if conventions.detection_limits:
        for position in np.flatnonzero(numerals.bounds):
            found[position] = spelling.bounded(levels[position], conventions)
    return found[:-1]
