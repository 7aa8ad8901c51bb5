"""Lengths of time and instants as a recipe writes them. Both become microseconds, an instant since 1970."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, StringConstraints

from plurisk.core.tables import spelling
from plurisk.core.wording import by_count, plain

HOUR, DAY = 3.6e9, 8.64e10
MICROS = {"seconds": 1e6, "minutes": 6e7, "hours": HOUR, "days": DAY, "weeks": 7 * DAY}
MICROS |= {"months": 365.25 / 12 * DAY, "years": 365.25 * DAY}
_SHORT = {"s": "seconds", "sec": "seconds", "m": "minutes", "min": "minutes", "h": "hours", "hr": "hours"}
_SHORT |= {"d": "days", "w": "weeks", "mo": "months", "y": "years", "yr": "years"}
_AMOUNT = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
_WITH_UNIT = re.compile(rf"([-+]?{_AMOUNT}) ?([a-z]+)")
_ISO = re.compile(rf"(-?)p(?:({_AMOUNT})d)?(?:t(?:({_AMOUNT})h)?(?:({_AMOUNT})m)?(?:({_AMOUNT})s)?)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def unit_of_time(word: str | None) -> str | None:
    """The key of `MICROS` that a word or its abbreviation names."""
    word = (word or "").strip().lower()
    stem = word.removesuffix("s") if len(word) > 2 else word
    return _SHORT.get(stem) or (f"{stem}s" if f"{stem}s" in MICROS else None)


def parsed_length(text: str) -> float | None:
    """`24h`, `-1.5 days`, `26:30` or ISO 8601's `PT7M`."""
    text = text.strip().lower()
    if (found := _WITH_UNIT.fullmatch(text)) and (unit := unit_of_time(found[2])):
        return float(round(float(found[1]) * MICROS[unit]))
    if (found := _ISO.fullmatch(text)) and any(found.groups()[1:]):
        amounts = zip(found.groups()[1:], (DAY, HOUR, 6e7, 1e6), strict=True)
        return float(round(sum(float(one or 0) * size for one, size in amounts) * (-1 if found[1] else 1)))
    seconds = 0.0 if text == "0" else spelling.elapsed(text, "seconds")
    return None if seconds is None else float(round(seconds * 1e6))


def length(text: str) -> float:
    if (found := parsed_length(text)) is None or abs(found) > 1000 * MICROS["years"]:
        raise ValueError("Give a length of time such as 90m, 24h, 30d or 2y, of at most 1,000 years.")
    return found


def parsed_instant(text: str) -> float | None:
    """ISO 8601. An offset becomes UTC, as in an upload."""
    try:
        found = datetime.fromisoformat(text.strip())
        return float((found.replace(tzinfo=found.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1))
    except (ValueError, OverflowError):
        return None


def _checked_length(text: str) -> str:
    length(text)
    return text


def _checked_time(text: str) -> str:
    if parsed_instant(text) is None and parsed_length(text) is None:
        raise ValueError("Give an ISO 8601 date and time or, where times are durations, one such as 36h.")
    return text


Duration = Annotated[str, StringConstraints(max_length=40), AfterValidator(_checked_length)]
Time = Annotated[str, StringConstraints(max_length=40), AfterValidator(_checked_time)]


def length_in_words(micros: float) -> str:
    """`24 hours`, `365 days` or `2 years`, without a sign."""
    size = abs(micros)
    fits = (one for one in ("years", "days", "hours", "minutes") if size and not size % MICROS[one])
    unit = next((one for one in fits if one != "days" or size > 3 * DAY), "seconds" if size else "hours")
    amount = size / MICROS[unit]
    return f"{plain(amount)} {by_count(amount, unit[:-1], unit)}"


def instant_text(micros: float, dated: bool) -> str:
    """As a request would give it."""
    if not dated:
        return f"{micros / HOUR:.9f}".rstrip("0").rstrip(".") + "h"
    return str(np.datetime64(int(micros), "us")).removesuffix(".000000")


def time_in_words(micros: float, dated: bool) -> str:
    if not dated:
        return f"{plain(micros / HOUR)} hours"
    return str(np.datetime64(int(micros), "us").astype("M8[m]")).replace("T", " ").removesuffix(" 00:00")
