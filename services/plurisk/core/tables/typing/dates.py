"""Reading a column's cells as dates, in either order of day and month until the file shows which it uses."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from plurisk.core.errors import InputError
from plurisk.core.tables import spelling
from plurisk.core.tables.options import DateOrder
from plurisk.core.tables.typing.cells import Cells
from plurisk.core.values import Bools, Remedy

Instants = NDArray[np.datetime64]
ORDERS: tuple[DateOrder, DateOrder] = ("day_first", "month_first")

MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH = {name[:size]: n for n, name in enumerate(MONTH_NAMES.split(), 1) for size in (3, 4, None)}
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_TIME = (
    r"(?:(?:T|,? +|:)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|(?P<sign>[-+])(?P<ahead>[0-9]{2}):?(?P<ahead_minutes>[0-9]{2})?)?)?"
)
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE)
    for form in (
        r"(?P<year>[0-9]{4})[-/.](?P<month>[0-9]{1,2})[-/.](?P<day>[0-9]{1,2})",
        r"(?P<one>[0-9]{1,2})(?P<mark>[-/.])(?P<two>[0-9]{1,2})(?P=mark)" + _YEAR,
        r"(?P<day>[0-9]{1,2})\.?[- /]?(?P<month>[a-z]{3,9})\.?,?[- /]?" + _YEAR,
        r"(?P<month>[a-z]{3,9})\.? (?P<day>[0-9]{1,2}),? " + _YEAR,
    )
]
_SHAPE = r"^(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]|[0-9]{1,2}\.?[- /]?[A-Za-z]{3}|[A-Za-z]{3,9}\.? [0-9])"
_UNKNOWN = r"(?:UNK?|UK|NK|XX|00|--?|\?\?)"
# A year, a month and a year, or a date with a placeholder for what isn't known.
PARTIAL = (
    rf"(?i)^(?:(?:19|20)[0-9]{{2}}(?:[-/](?:[0-9]{{1,2}}|{_UNKNOWN})(?:[-/]{_UNKNOWN})?)?"
    rf"|(?:{_UNKNOWN}[-/. ]?)?(?:[0-9]{{1,2}}[-/.]|[a-z]{{3,9}}\.?[-/ ]?|{_UNKNOWN}[-/. ])"
    r"(?:19|20)[0-9]{2})$"
)
# Excel's day numbers for 1920 and 2060.
SERIALS = (7306, 58441)
_PLACEHOLDERS = np.array(["1899-12-30", "1899-12-31", "1900-01-01"], "datetime64[us]")


@dataclass
class Dates:
    """Each distinct cell's instant in each order, with NaT where it spells none. Offsets become UTC."""

    under: dict[DateOrder, Instants]
    clues: set[DateOrder]
    short_years: bool = False

    @classmethod
    def of(cls, cells: Cells, present: Bools, sure: bool = False) -> Self | None:
        """None unless most cells are dates, whole or partial, or the file or the user said that they are."""
        shaped = present & cells.matching(_SHAPE)
        if not sure and 10 * cells.count(shaped) <= cells.count(present):
            return None
        dates = cls({order: np.full(len(present), "NaT", "datetime64[us]") for order in ORDERS}, set())
        try:
            instants = cells.values.filter(shaped).cast(pa.timestamp("us")).to_numpy()
            for values in dates.under.values():
                values[shaped] = np.where(
                    instants < np.datetime64("0001"), np.datetime64("NaT", "us"), instants
                )
        except pa.ArrowInvalid:
            for position, text in zip(np.flatnonzero(shaped), cells.texts(shaped), strict=True):
                dates._parse(int(position), text)
        if sure and not dates.valid.any():
            dates._from_numbers(cells, present)
        if sure or cells.most(dates.valid, present):
            return dates
        return (
            dates
            if dates.valid.any() and cells.most(dates.valid | cells.matching(PARTIAL), present)
            else None
        )

    def _from_numbers(self, cells: Cells, present: Bools) -> None:
        """Excel's day numbers, and 20240131."""
        for position, text in zip(np.flatnonzero(present), cells.texts(present), strict=True):
            if re.fullmatch("[0-9]{8}", text):
                self._parse(int(position), f"{text[:4]}-{text[4:6]}-{text[6:]}")
            elif SERIALS[0] <= (days := spelling.number(text, ".") or 0) <= SERIALS[1]:
                instant = datetime(1899, 12, 30) + timedelta(seconds=round(days * 86_400))
                self._parse(int(position), instant.isoformat())

    def _parse(self, position: int, text: str) -> None:
        found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
        if found is None:
            return
        parts = found.groupdict("")
        one, two = parts.get("one") or parts["day"], parts.get("two") or parts["month"]
        short = len(parts["year"]) == 2
        if short and parts.get("mark") == "." and len(one + two) < 4:
            return  # 1.2.10 is a version or a code
        day_first = _instant(parts, one, two)
        month_first = _instant(parts, two, one) if "one" in parts else day_first
        if (day_first is None) != (month_first is None):
            self.clues.add("day_first" if day_first else "month_first")
        elif day_first and parts.get("mark") == ".":
            self.clues.add("day_first")  # no locale writes the month first with dots
        self.short_years |= short
        for order, instant in zip(ORDERS, (day_first, month_first), strict=True):
            if instant:
                self.under[order][position] = instant

    @property
    def valid(self) -> Bools:
        return ~np.isnat(self.under["day_first"]) | ~np.isnat(self.under["month_first"])

    def values(self, cells: Cells, order: DateOrder | None, stated: bool) -> Instants:
        """`order` is the one that the user stated, or else the one that the whole file shows."""
        day, month = self.under.values()
        if not stated and self.clues:
            # Where cells disagree, the fewer are the odd ones.
            readable = {one: cells.count(~np.isnat(self.under[one])) for one in sorted(self.clues)}
            order = max(readable, key=readable.__getitem__)
        if order is None and (unsure := self.valid & (day != month)).any():
            raise InputError(
                f"Column '{cells.name}' holds {cells.where(unsure)}, and nothing shows whether day or "
                "month comes first. Give date_order=day_first or date_order=month_first.",
                "/date_order",
                map(_in_order, ORDERS),
            )
        values = self.under[order or "day_first"]
        if len(self.clues) == 1 and (against := self.valid & np.isnat(values)).any():
            raise InputError(
                f"Column '{cells.name}' holds {cells.where(against)}, but date_order is {order}. Mend the "
                "file, correct date_order, or list the column in text.",
                "/date_order",
                [*map(_in_order, self.clues), Remedy.upload("Keep it as text", text=[cells.name])],
            )
        return values


def _in_order(order: DateOrder) -> Remedy:
    return Remedy.upload(f"The {order.removesuffix('_first')} comes first", date_order=order)


def far_off(values: Instants) -> Bools:
    """Which distinct dates look like a mistyped year, or like what databases write for no date."""
    known = np.sort(values[~np.isnat(values)])
    if len(known) < 5:
        return np.zeros(len(values), dtype=bool)
    tail = max(len(known) // 10, 1)
    low, high = known[tail], known[-1 - tail]
    reach = max(3 * (high - low), np.timedelta64(50 * 365, "D"))
    placeholders = np.isin(values, _PLACEHOLDERS) & (low > np.datetime64("1915"))
    return (values < low - reach) | (values > high + reach) | placeholders


def _instant(parts: dict[str, str], day: str, month: str) -> datetime | None:
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    ahead = timedelta(hours=int(parts["ahead"] or 0), minutes=int(parts["ahead_minutes"] or 0))
    with suppress(ValueError, OverflowError):
        found = datetime(
            year, _MONTH.get(month.lower()) or int(month), int(day), hour, int(parts["minute"] or 0)
        )
        found += timedelta(seconds=float(parts["second"].replace(",", ".") or 0))
        return found + ahead if parts["sign"] == "-" else found - ahead
    return None
