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
from plurisk.core.tables.cells import Cells
from plurisk.core.tables.options import DateOrder
from plurisk.core.values import Bools

Instants = NDArray[np.datetime64]
ORDERS: tuple[DateOrder, DateOrder] = ("day_first", "month_first")

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:size]: n for n, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, None)}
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


@dataclass
class Dates:
    """Each distinct cell's instant in each order, with NaT where it spells none. Offsets become UTC."""

    under: dict[DateOrder, Instants]
    clues: set[DateOrder]
    short_years: bool = False

    @classmethod
    def of(cls, cells: Cells, present: Bools) -> Self | None:
        """None unless most cells are dates."""
        shaped = present & cells.matching(_SHAPE)
        if 2 * cells.count(shaped) <= cells.count(present):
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
        return dates if 2 * cells.count(dates.valid) > cells.count(present) else None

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
        if not stated and len(self.clues) == 1:
            (order,) = self.clues
        if order is None and len(self.clues) < 2 and (unsure := self.valid & (day != month)).any():
            raise InputError(
                f"Column '{cells.name}' holds {cells.where(unsure)}, and nothing shows whether day or "
                "month comes first. Give date_order=day_first or date_order=month_first.",
                "/date_order",
            )
        values = self.under[order or "day_first"]
        if (against := self.valid & np.isnat(values)).any():
            other = f"date_order is {order}" if stated else "other rows have the day first"
            raise InputError(
                f"Column '{cells.name}' holds {cells.where(against)}, but {other}. Mend the file, correct "
                "date_order, or list the column in text.",
                "/date_order",
            )
        return values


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
