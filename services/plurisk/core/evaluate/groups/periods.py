"""Which calendar period each row falls in, and which periods' outcomes are all in."""

from datetime import date
from typing import Literal

import numpy as np
from pydantic import Field

from plurisk.core.errors import InputError, LimitError
from plurisk.core.metrics.significance import critical_z
from plurisk.core.metrics.target import Target
from plurisk.core.tables.table import Table
from plurisk.core.values import Bools, Floats, Ints, Spec

MAX_PERIODS = 240

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_POINTER = "/over_time/column"
_FEWEST_FOLLOWED = 10
_LEAST_RISE_IN_GAPS = 0.05


class OverTime(Spec):
    column: str = Field(description="The date of each prediction, such as of admission. Years will do.")
    period: Literal["month", "quarter", "year"] = "quarter"
    delay_days: float = Field(
        0,
        ge=0,
        le=36_525,
        description="How long an outcome takes to be known, such as 30 for death within 30 days. Periods "
        "with rows nearer than that to the last date aren't judged. A time to event doesn't need it.",
    )

    def days(self, table: Table) -> Floats:
        """Each row's date as days since 1970, with NaN for missing."""
        column = table.find(self.column, _POINTER)
        if column.type == "date" and column.distinct:
            return table.days(column.name)
        years = table.numbers(column.name) if column.type == "numeric" and column.distinct else np.zeros(1)
        known = years[~np.isnan(years)]
        if not ((known >= 1800) & (known <= 2300) & (known == known.round())).all():
            raise InputError(
                f"Column '{column.name}' must hold dates or years, and was read as {column.type}.", _POINTER
            )
        if self.period != "year":
            raise InputError(
                f"Column '{column.name}' holds years, so the period is 'year'.", "/over_time/period"
            )
        starts = (np.nan_to_num(years, nan=1970) - 1970).astype("datetime64[Y]").astype("datetime64[D]")
        return np.where(np.isnan(years), np.nan, starts.astype(np.float64))

    def periods(self, table: Table) -> tuple[Ints, list[date]]:
        """Each row's position among the periods that have any, with -1 for no date, and their first days."""
        days = self.days(table)
        dated, length = ~np.isnan(days), _MONTHS[self.period]
        months = np.floor(days[dated]).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        firsts, position = np.unique(months - months % length, return_inverse=True)
        if len(firsts) > MAX_PERIODS:
            raise LimitError(
                f"The dates of '{self.column}' fall in {len(firsts):,} {self.period}s, and the limit is "
                f"{MAX_PERIODS}. Choose a longer period.",
                "/over_time/period",
            )
        if len(firsts) < 2:
            raise InputError(
                f"All the dates of '{self.column}' fall in one {self.period}, so nothing can be seen over "
                "time.",
                "/over_time/period",
            )
        if not 1 <= 1970 + firsts[0] // 12 <= 1970 + firsts[-1] // 12 <= 9999:
            raise InputError(f"Column '{self.column}' holds a date outside the years 1 to 9999.", _POINTER)
        period = np.full(len(days), -1)
        period[dated] = position
        return period, [date(1970 + month // 12, month % 12 + 1, 1) for month in firsts.tolist()]

    def name(self, start: date) -> str:
        within = {"month": f"-{start.month:02}", "quarter": f"-Q{(start.month + 2) // 3}", "year": ""}
        return f"{start.year}{within[self.period]}"

    def awaited(self, table: Table, period: Ints, known: Bools) -> Bools:
        """The last periods, if their outcomes can't all be in: by `delay_days`, or by their empty cells.

        Among recent patients it is mostly the early events that are filled in, which would look like drift.
        """
        dated, days = period >= 0, self.days(table)
        rows, empty = np.bincount(period[dated]), np.bincount(period[dated], ~known[dated])
        waiting = np.zeros(len(rows), dtype=bool)
        waiting[period[days > np.nanmax(days) - self.delay_days]] = True
        early = slice(max(len(rows) // 4, 1))
        usual = empty[early].sum() / rows[early].sum()
        chance = critical_z() * np.sqrt(usual * (1 - usual) / rows)
        sparse = empty / rows > usual + np.maximum(chance, _LEAST_RISE_IN_GAPS * (usual > 0))
        return np.logical_and.accumulate((waiting | sparse)[::-1])[::-1]


def reaches_horizon(target: Target) -> bool:
    """Whether enough of these rows were followed to the horizon to stand for those who weren't."""
    if (follow_up := target.follow_up) is None:
        return True
    followed = int((follow_up.time >= follow_up.horizon).sum())
    lost = int(((follow_up.cause == 0) & (follow_up.time < follow_up.horizon)).sum())
    return followed >= min(max(lost, 1), _FEWEST_FOLLOWED)
