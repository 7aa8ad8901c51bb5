"""The ways in which dates, months and quarters are written, and a cell's parts under them."""

import re
import unicodedata

import numpy as np

from plurisk.core.tables.typing.cells import Cells
from plurisk.core.tables.typing.months import month_numbers
from plurisk.core.values import Bools

Parts = dict[str, str]

# The year before each Japanese era's first.
ERAS = {"大正": 1911, "昭和": 1925, "平成": 1988, "令和": 2018}
_PIECES = {
    "day": r"(?P<day>\d{1,2})(?:(?:st|nd|rd|th|er|o)(?![^\W\d]))?",
    "month": r"(?P<month>\d{1,2})",
    "name": r"(?P<name>[^\d\s,/-]{2,20}?)",
    "year": r"(?P<year>\d{4})",
    "any_year": r"(?P<year>\d{4}|\d\d)",
    "asian_year": rf"(?:(?P<era>{'|'.join(ERAS)}) ?)?(?P<year>\d{{1,4}}|元) ?[年년] ?",
    "weekday": r"(?:[^\d\s,]+,? )?",
    # As in `2021 г.`, `15 d.` and `15日(日)`.
    "tail": r"(?: ?[^\W\d]?\.| ?\([^\W\d]\))?",
}
_TIME = (
    r"(?:(?:T|,? +|:|(?<=日))(?P<hour>\d{1,2})[:時时](?P<minute>\d\d)分?"
    r"(?::?(?<=[:分])(?P<second>\d\d(?:[.,]\d+)?)秒?)?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|Uhr|(?P<sign>[-+])(?P<ahead>\d\d):?(?P<ahead_minutes>\d\d)?)?)?"
)
_PROBE = 200


def _forms(*forms: str, time: str = "") -> list[re.Pattern[str]]:
    filled = (re.sub(r"(?<!P)<(\w+)>", lambda piece: _PIECES[piece[1]], form) for form in forms)
    return [re.compile(form + time, re.IGNORECASE) for form in filled]


WHOLE = _forms(
    r"<year>[-/.] ?<month>[-/.] ?<day><tail>",
    r"(?P<one>\d{1,2})(?P<mark>[-/.]) ?(?P<two>\d{1,2})(?P=mark) ?<any_year><tail>",
    r"<weekday><day>\.?[- /]?(?:de |of )?<name>[,،]?[- /]?(?:del? )?<any_year><tail>",
    r"<weekday><name> <day>,? <any_year>",
    r"<name>[-/]<day>[-/]<any_year>",
    r"<year>\.?(?: m\.)?[- /]?<name>[- /]?<day><tail>",
    r"<year>\. gada <day>\. <name>",
    r"<asian_year><month> ?[月월] ?<day> ?[日일号]<tail>",
    r"<day> (?:thg|tháng) <month>(?:,| năm)? <year>",
    time=_TIME,
)
PERIODS = _forms(
    r"<year>(?:[-/.]|[- ]?M)<month>",
    r"<month>[-/.]<year>",
    r"<year>[-/ ]?Q(?P<quarter>[1-4])",
    r"Q(?P<quarter>[1-4])[-/ ]?<year>",
    r"<asian_year><month> ?[月월]",
    r"<name>,?[- /]?(?:del? )?<year><tail>",
    r"<year>\.?[- /]?<name>",
)
# Only where the user says so, since Aug-21 may also be a day.
STATED_PERIODS = _forms(r"<year><month>", r"<name>[- /]?(?P<year>\d\d)")

# These are for Arrow's RE2, which rules out most columns quickly. It is slow to compile Unicode's classes.
SHAPE = (
    r"^(?:\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d|\d{1,2}\D{2,}\d\d|\d{1,2} th\D+\d+\D+\d{4}|\D{2,}\d{1,2}\D+\d\d"
    r"|\d{4}\D{2,}\d|.+[年년]|[０-９]+[－／．])"
)
PERIOD_SHAPE = r"^(?:\d{4}\D+\d{0,2}[月월]?|\D*(?:\d{1,2}\D)?\d{4}(?:\D+\.)?|.+年.*)$"
# Seasons such as 2010-11, and terms such as 2010-2.
SEASON = "|".join([r"^\d{4}[-/.][1-4]$", *(f"^(?:19|20){n:02}[-/]{n + 1:02}$" for n in range(12))])
_UNKNOWN = r"(?:UNK?|UK|NK|XX|00|--?|\?\?)"
# A year, a month and a year, or a date with a placeholder for what isn't known.
PARTIAL = (
    rf"(?i)^(?:(?:19|20)[0-9]{{2}}(?:[-/](?:[0-9]{{1,2}}|{_UNKNOWN})(?:[-/]{_UNKNOWN})?|年(?:[0-9]+月)?)?"
    rf"|(?:{_UNKNOWN}[-/. ]?)?(?:[0-9]{{1,2}}[-/.]|[^\d\s]{{3,}}\.?[-/ ]?|{_UNKNOWN}[-/. ])"
    r"(?:19|20)[0-9]{2})$"
)
# What registries and databases write for no date, and no calendar has.
NO_DATE = r"^(?:0+[-/.]0+[-/.]0+|99+[-/.]99[-/.]99+|88+[-/.]88[-/.]88+|0{8}|9{8})(?:[ T][0-9:.]+)?$"


def matched(cells: Cells, among: Bools, forms: list[re.Pattern[str]], sure: bool) -> dict[int, Parts]:
    """By position, the parts of each cell that has one of the forms, with a month's name as its number."""
    # Free text and codes are spared the search.
    if not sure and not any(_parts(cells.values.filter(among)[:_PROBE].to_pylist(), forms)):
        return {}
    pairs = zip(np.flatnonzero(among).tolist(), _parts(cells.texts(among), forms), strict=True)
    return {position: parts for position, parts in pairs if parts}


def _parts(texts: list[str], forms: list[re.Pattern[str]]) -> list[Parts]:
    plain = (text if text.isascii() else unicodedata.normalize("NFKC", text) for text in texts)
    matches = (next(filter(None, (form.fullmatch(text) for form in forms)), None) for text in plain)
    found = [{key: part for key, part in one.groupdict().items() if part} if one else {} for one in matches]
    months = month_numbers({parts["name"] for parts in found if "name" in parts})
    for parts in found:
        if (name := parts.get("name")) in months:
            parts["month"] = str(months[name])
        elif name:
            parts.clear()
    return found
