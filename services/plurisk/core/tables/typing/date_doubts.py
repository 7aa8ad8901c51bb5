"""Dates that may not be as they seem: years of two digits, stand-ins for no date, and mistyped years."""

from datetime import date

import numpy as np

from plurisk.core.errors import InputError
from plurisk.core.tables.raw import Context
from plurisk.core.tables.refusals import as_sent
from plurisk.core.tables.typing.cells import Cells
from plurisk.core.tables.typing.dates import Instants
from plurisk.core.tables.typing.other_readings import note
from plurisk.core.values import Bools, Ints, Remedy

_YEAR = np.timedelta64(365, "D")
# Where Excel, SAS and Unix start to count.
_ORIGINS = np.array(["1899-12-30", "1899-12-31", "1900-01-01", "1960-01-01", "1970-01-01"], "datetime64[us]")
_PLANNED_YEARS = 10
_MOST_LISTED = 100


def in_century(cells: Cells, values: Instants, short: Bools, context: Context) -> Instants:
    """Years of two digits as one run of years that ends no later than this one."""
    if not short.any() or not (short := short & ~np.isnat(values)).any():
        return values
    months = values.astype("datetime64[M]")
    years = months.astype(np.int64) // 12 + 1970
    latest = context.options.latest_year or _latest_year(cells, short, years, context)
    moved = latest - (latest - years) % 100
    message = f"Its two-digit years are read as {moved[short].min()} to {moved[short].max()}."
    context.decide(cells.name, "two_digit_years", message, warn=context.options.latest_year is None)
    shift = np.where(short, 12 * (moved - years), 0).astype("timedelta64[M]")
    return (months + shift).astype("datetime64[us]") + (values - months)


def _latest_year(cells: Cells, short: Bools, years: Ints, context: Context) -> int:
    """The century is cut in the longest run of years without a date, if that is plain and in the past."""
    now = date.today().year
    past = np.unique(now - (now - years[short]) % 100)
    gaps = np.diff(past, append=past[0] + 100)
    planned = past[gaps.argmax()] + 100 <= now + _PLANNED_YEARS and gaps[-1] < gaps.max()
    if gaps[-1] == gaps.max() > 2:
        return now
    # Otherwise the years run on through the present, as those of births from 1921 do.
    end = int(past[gaps.argmax()])
    if 3 * gaps[-1] <= gaps.max() and not planned:
        return end
    ends = [end + 100, end] if planned else [end]
    others = [Remedy.upload(f"The two-digit years end in {last}", latest_year=last) for last in ends]
    usual = Remedy.upload(as_sent(f"no two-digit year is after {now}"), latest_year=now)
    example = cells.where(short & ((years - end) % 100 == 0))
    detail = (
        f"Column '{cells.name}' has years of two digits, such as {example}, and nothing shows their century. "
        "Give the last year that they may mean as latest_year."
    )
    context.refuse(InputError(detail, "/latest_year", [*others, usual] if planned else [usual, *others]))
    return end + 100 * bool(planned)


def stand_ins(cells: Cells, values: Instants, blank: Bools, context: Context) -> Bools:
    """The cells that mean no date, such as 9999-12-31. Any other date far from the rest is refused."""
    far, standing = _far_off(values), blank.copy()
    far[far] = [text not in context.options.not_missing for text in cells.texts(far)]
    days = values[far].astype("datetime64[D]")
    years = days.astype("datetime64[Y]")
    turn_of_year = (days == years) | (days + 1 == years + 1)
    standing[far] = turn_of_year | (days == _ORIGINS[0]) | (days > np.datetime64("9000"))
    note(context, cells, standing, "no_date", "What stands for no date counts as missing: {}.")
    if (odd := far & ~standing).any():
        texts = cells.texts(odd)
        remedy = (
            Remedy.upload("Count the far-off dates as missing", missing=texts)
            if len(texts) <= _MOST_LISTED
            else Remedy.upload("Keep it as text", text=[cells.name])
        )
        message = f"It has a date far from the others: {cells.sample(odd)}. Mend it, or give it in missing."
        context.ask(cells.name, "odd_dates", message, "keep the far-off dates", remedy)
    return standing


def _far_off(values: Instants) -> Bools:
    extreme = (values > np.datetime64("9000")) | (values < np.datetime64("0002"))
    origins = np.isin(values.view(np.int64), _ORIGINS.view(np.int64))
    known = values[~np.isnat(values) & ~extreme & ~origins]
    if not len(known):
        return np.zeros(len(values), dtype=bool)
    # 1 January 1970 may also be a birthday, which only many later dates rule out.
    unlikely = (values < np.datetime64("1901")) | (len(known) >= 20)
    far = extreme | (origins & unlikely & (values < known.min() - 15 * _YEAR))
    if len(known) < 5:
        return far
    tail = max(len(known) // 10, 1)
    low, high = np.sort(known.view(np.int64)).view(known.dtype)[[tail, -1 - tail]]
    # A few dates say little of their spread, and births may lie a lifetime apart.
    reach = max(3 * (high - low), (50 if len(known) >= 20 else 120) * _YEAR)
    return far | (values < low - reach) | (values > high + reach)
