"""What the display formats of SPSS, Stata and SAS declare about a column of numbers.

All three store dates, times and zero-padded codes as plain numbers, and only the format tells them apart.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plurisk.core.tables import spelling
from plurisk.core.tables.raw import Context, RawColumn, as_text, respelled
from plurisk.core.tables.table import match
from plurisk.core.values import Floats, Remedy

# By program, the formats of each meaning. The first that matches holds.
_MEANINGS = {
    "spss": {
        "spss_seconds": r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[0-9.]*",
        "time": r"TIME[0-9.]*",
        "duration": r"[DM]TIME[0-9.]*",
        "padded": r"N(?P<width>[3-9]|[1-9][0-9])(\.0)?",
        "number": r".*",
    },
    "stata": {
        "stata_time": r"%-?t[cC]([Hh]{2}|MM|mm|SS|ss|s+|[aA]\.?[mM]|[:._])+",
        "milliseconds": r"%-?t[cC].*",
        "days": r"%-?t?d.*",
        "week": r"%-?tw.*",
        "month": r"%-?tm.*",
        "quarter": r"%-?tq.*",
        "half-year": r"%-?th.*",
        "year": r"%-?ty.*",
        "padded": r"%0(?P<width>[3-9]|[1-9][0-9])\.0[fg]",
        "number": r"(?!%-?tb).*",
    },
    "sas": {
        "seconds": r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|[A-Z]{3}DFDT"
        r"|(B|E|IS|ND)8601(D[NTXZ]|LX))[0-9.]*",
        "sas_time": r"(TOD|TIMEAMPM|NLTIMAP)[0-9.]*",
        "time": r"(TIME|HHMM|HOUR|NLTIME|(B|E|IS|ND)8601(T[MXZ]|LZ))[0-9.]*",
        "duration": r"MMSS[0-9.]*",
        "days": r"(DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYQZ|MONYY|YYMON"
        r"|MONNAME|MONTH|QTRR?|YEAR|WEEK(DAY|DAT[EX]|[UVW])|YYWEEK[UVW]|WORDDAT[EX]|JUL(IAN|DAY)|PDJUL[GI]"
        r"|NENGO|MINGUO|H(EB)?DATE|NLDATE[A-Z]*|[A-Z]{3}DF(D[DEN]|DWN|M[NY]|W[DK]X)"
        r"|(B|E|IS|ND)8601DA)[0-9.]*",
        "padded": r"Z(?P<width>[3-9]|[1-9][0-9])(\.0?)?|SSN[0-9.]*",
        "number": r"(BEST[DX]?|COMMAX?|DOLLARX?|EUROX?|YEN|NL(BEST|MNY|NUM|PCT|PVALUE)[A-Z]*|PERCENTN?|NUMX"
        r"|NEGPAREN|PVALUE|ODDSR|FLOAT|FRACT|ROMAN|WORD[FS]|BINARY|OCTAL|HEX|[DEFZ]|)[0-9.]*",
    },
}
_EPOCH = np.datetime64("1960-01-01", "us")
_TICKS = {"days": 86_400e6, "seconds": 1e6, "spss_seconds": 1e6, "milliseconds": 1e3}
_MONTHS = {"month": 1, "quarter": 3, "half-year": 6, "year": 12}
_DAY = spelling.SECONDS["days"]
_MOST_CODES = 30
# No stay lasts as long, and the seconds since 1960 of nearly every date are more.
_LONGEST_TIME = 3 * 365 * _DAY


def apply_display(column: RawColumn, display: str, as_stored: bool, context: Context) -> None:
    """Spell the numbers as what they stand for. With `as_stored`, dates and codes stay numbers."""
    assert column.numbers is not None
    program = context.facts["format"]
    display = display if program == "stata" else display.upper()
    matches = ((name, re.fullmatch(pattern, display)) for name, pattern in _MEANINGS[program].items())
    meaning, found = next(((name, found) for name, found in matches if found), (None, None))
    if meaning == "number":
        return
    distinct = pc.unique(column.numbers).drop_null()
    values = distinct.to_numpy()
    if meaning in ("stata_time", "sas_time"):
        # These show only the time, also of a whole date.
        per_second, whole = (1000, "milliseconds") if meaning == "stata_time" else (1, "seconds")
        dated = 2 * (np.abs(values) / per_second > _LONGEST_TIME).sum() > len(values)
        meaning, values = (whole, values) if dated else ("time", values / per_second)
    if meaning in ("time", "duration"):
        if meaning == "duration" or ((values < 0) | (values > _DAY)).any():
            column.declared = "duration"
        respelled(
            column, distinct, [spelling.clock(v) if abs(v) < 1e12 else as_text(v) for v in values.tolist()]
        )
    elif as_stored:
        return
    elif meaning is None or found is None:
        if match(column.name, context.options.categorical + context.options.text):
            return
        unknown = f"Its format, {display}, is not defined in the file"
        # Such a format labels codes. Two of them make the same model either way.
        few = 2 < len(values) <= min(_MOST_CODES, len(column.numbers) // 3) and not (values % 1).any()
        if few and program == "sas":
            column.order = [as_text(value) for value in np.sort(values).tolist()]
            message = (
                f"{unknown}, so its few whole numbers are read as codes. For amounts, list it in numeric."
            )
            remedy = Remedy.upload("They are amounts", numeric=[column.name])
        else:
            message = f"{unknown}, so it is read as the stored numbers. For codes, list it in categorical."
            remedy = Remedy.upload("They are codes", categorical=[column.name])
        context.decide(column.name, "unknown_format", message, True, [remedy])
    elif meaning == "padded":
        respelled(column, distinct, [zero_padded(v, int(found["width"] or 9)) for v in values.tolist()])
    else:
        column.declared = "date"
        respelled(column, distinct, _dates(values, meaning))
        if meaning not in _TICKS:
            context.decide(column.name, "periods", f"Each date is the first day of its {meaning}.")
        elif "tC" in display[:4]:
            message = "Its times count leap seconds, so are read up to 27 seconds late."
            context.decide(column.name, "leap_seconds", message, warn=True)


def zero_padded(value: float, width: int) -> str:
    text = as_text(value)
    return text.zfill(width) if text.isdigit() else text


def _dates(values: Floats, meaning: str) -> pa.Array:
    """In ISO 8601, also beyond the year 9999, so that a refusal can quote the cell."""
    sane = np.abs(values) < (9e18 / _TICKS[meaning] if meaning in _TICKS else 2e5)
    usable = np.where(sane, values, 0)
    if meaning in _TICKS:
        epoch = np.datetime64("1582-10-14", "us") if meaning == "spss_seconds" else _EPOCH
        whole, part = np.divmod(usable, 1)
        ticks = whole.astype(np.int64) * int(_TICKS[meaning]) + np.round(part * _TICKS[meaning], -3).astype(
            np.int64
        )
        instants = epoch + ticks.astype("timedelta64[us]")
    elif meaning == "week":
        # Stata's year has 52 weeks, and starts the first on 1 January.
        years, weeks = np.divmod(np.floor(usable).astype(np.int64), 52)
        instants = (_EPOCH.astype("datetime64[Y]") + years).astype("datetime64[D]") + 7 * weeks
    else:
        periods = np.floor(usable).astype(np.int64) - 1960 * (meaning == "year")
        instants = _EPOCH.astype("datetime64[M]") + periods * _MONTHS[meaning]
    text = pa.array(np.datetime_as_string(instants, "us"), pa.string())
    text = pc.replace_substring_regex(text, r"(T00:00:00)?\.0+$", "")
    return pc.if_else(sane, text, pa.array(values).cast(pa.string()))
