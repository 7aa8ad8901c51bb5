"""Reading a column's cells as dates, in either order of day and month until the file shows which it uses."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from plurisk.core.errors import InputError
from plurisk.core.tables import spelling
from plurisk.core.tables.options import DateOrder
from plurisk.core.tables.typing.cells import Cells
from plurisk.core.tables.typing.date_forms import (
    ERAS,
    NO_DATE,
    PARTIAL,
    PERIOD_SHAPE,
    PERIODS,
    SEASON,
    SHAPE,
    STATED_PERIODS,
    WHOLE,
    Parts,
    matched,
)
from plurisk.core.values import Bools, Remedy

Instants = NDArray[np.datetime64]
ORDERS: tuple[DateOrder, DateOrder] = ("day_first", "month_first")

# Excel's day numbers for 1920 and 2060.
SERIALS = (7306, 58441)
_PROBE = 200


@dataclass
class Dates:
    """Each distinct cell's instant in each order, with NaT where it spells none. Offsets become UTC.

    `blank` marks cells such as 0000-00-00, and `short_years` those whose century is yet to be settled.
    With a `period`, no cell has a day, and each is its period's first.
    """

    under: dict[DateOrder, Instants]
    clues: set[DateOrder]
    blank: Bools
    short_years: Bools
    period: Literal["month", "quarter"] | None = None
    year_first: bool = False

    @classmethod
    def of(cls, cells: Cells, present: Bools, sure: bool = False) -> Self | None:
        """None unless most cells are dates, whole or partial, or the file or the user said that they are."""
        shaped = present & cells.matching(SHAPE)
        likely = sure or 10 * cells.count(shaped) > cells.count(present)
        if not likely and not cells.mostly_match(PERIOD_SHAPE, present):
            return None
        under = {order: np.full(len(present), "NaT", "datetime64[us]") for order in ORDERS}
        dates = cls(under, set(), np.zeros_like(present), np.zeros_like(present))
        if not shaped.any() or not dates._from_iso(cells, shaped):
            dates.blank = present & cells.matching(NO_DATE)
            if not dates._from_iso(cells, shaped := shaped & ~dates.blank):
                dates._from_text(matched(cells, shaped, WHOLE, sure))
        present = present & ~dates.blank
        if sure and not dates.valid.any():
            dates._from_numbers(cells, present)
        if not dates.valid.any():
            return dates if dates._from_periods(cells, present, sure) or sure else None
        if sure or cells.most(dates.valid, present):
            return dates
        return dates if cells.most(dates.valid | cells.matching(PARTIAL), present) else None

    def _from_iso(self, cells: Cells, shaped: Bools) -> bool:
        """The quick way, if all of them are in ISO 8601."""
        texts = cells.values.filter(shaped)
        try:
            # A cast that fails is slow to do so, hence the trial on a few cells.
            texts[:_PROBE].cast(pa.timestamp("us"))
            instants = texts.cast(pa.timestamp("us")).to_numpy()
        except pa.ArrowInvalid:
            return False
        for values in self.under.values():
            values[shaped] = np.where(instants < np.datetime64("0001"), np.datetime64("NaT", "us"), instants)
        return True

    def _from_numbers(self, cells: Cells, present: Bools) -> None:
        """Excel's day numbers, and 20240131."""
        for position, text in zip(np.flatnonzero(present).tolist(), cells.texts(present), strict=True):
            if re.fullmatch("[0-9]{8}", text):
                self._put(position, {"year": text[:4], "month": text[4:6], "day": text[6:]})
            elif SERIALS[0] <= (days := spelling.number(text, ".") or 0) <= SERIALS[1]:
                for values in self.under.values():
                    values[position] = datetime(1899, 12, 30) + timedelta(seconds=round(days * 86_400))

    def _from_periods(self, cells: Cells, present: Bools, sure: bool) -> bool:
        """Months or quarters. Ids such as 2021-17 and seasons such as 2010-11 are neither."""
        found = matched(cells, present, PERIODS + STATED_PERIODS * sure, sure)
        for position, parts in found.items():
            month = str(3 * int(parts["quarter"]) - 2) if "quarter" in parts else parts["month"]
            if len(parts["year"]) < 4 or 1800 <= int(parts["year"]) <= 2300:
                self._put(position, parts | {"month": month, "day": "1"})
        quarters = {"quarter" in parts for parts in found.values()}
        self.period = "quarter" if quarters == {True} else "month" if found else None
        if len(quarters) != 1 or self.valid.sum() < len(found) or cells.matching(SEASON)[self.valid].all():
            return False
        return 10 * cells.count(self.valid) >= 9 * cells.count(present)

    def _from_text(self, found: dict[int, Parts]) -> None:
        # In 21/08/15 the year may come first. It shows if the last number runs through a month's days.
        short = [parts for parts in found.values() if "one" in parts and len(parts["year"]) == 2]
        firsts, lasts = ({int(parts[key]) for parts in short} for key in ("one", "year"))
        ranging = len(lasts) >= max(20, 2 * len(firsts)) and 1 <= min(lasts) <= max(lasts) <= 31
        self.year_first = ranging and min(firsts) > 12
        for parts in short * self.year_first:
            parts |= {"year": parts.pop("one"), "month": parts.pop("two"), "day": parts["year"]}
        for position, parts in found.items():
            self._put(position, parts)

    def _put(self, position: int, parts: Parts) -> None:
        one, two = parts.get("one") or parts["day"], parts.get("two") or parts["month"]
        short, dotted = (
            len(parts["year"]) == 2 and "era" not in parts,
            "one" in parts and parts["mark"] == ".",
        )
        if short and dotted and len(one + two) < 4:
            return  # 1.2.10 is a version or a code
        day_first = _instant(parts, one, two)
        month_first = _instant(parts, two, one) if "one" in parts else day_first
        if (day_first is None) != (month_first is None):
            self.clues.add("day_first" if day_first else "month_first")
        elif day_first and dotted:
            self.clues.add("day_first")  # no locale writes the month first with dots
        self.short_years[position] = short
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


def _instant(parts: Parts, day: str, month: str) -> datetime | None:
    """A year of two digits is put in this century."""
    year, hour = int(parts["year"].replace("元", "1")), int(parts.get("hour", 0))
    if "era" in parts or len(parts["year"]) == 2:
        year += ERAS.get(parts.get("era", ""), 2000)
    elif len(parts["year"]) < 4:
        return None
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    ahead = timedelta(hours=int(parts.get("ahead", 0)), minutes=int(parts.get("ahead_minutes", 0)))
    with suppress(ValueError, OverflowError):
        found = datetime(year, int(month), int(day), hour, int(parts.get("minute", 0)))
        found += timedelta(seconds=float(parts.get("second", "0").replace(",", ".")))
        return found + ahead if parts.get("sign") == "-" else found - ahead
    return None
