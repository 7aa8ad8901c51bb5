"""How single cells are spelled: missing values, numbers, yes and no, and elapsed times.

Files and rows sent for prediction both follow these rules. The patterns suit both `re` and Arrow's RE2.
"""

import re
import unicodedata
from collections.abc import Iterable

from plurisk.core.tables.options import Mark
from plurisk.core.tables.table import Conventions, label

PADDING = "\0 \t\r\n\v\f\u00a0\u2007\u2009\u202f\u3000\u200b\ufeff"
# Trees compare in float32, which ends at 3.4e38.
LARGEST = 1e38
# These mean missing in any column, in any case. Those that start with # are Excel's errors.
MISSING = frozenset(
    {"", ".", "-", "--", "---", "–", "—", "?", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "null", "(null)"}
    | {"<null>", "[null]", "\\n", "<na>", "missing", "(blank)", "#n/a", "#na", "#null!", "#div/0!", "#value!"}
    | {"#ref!", "#num!", "#name?", "#nv", "#wert!"}
)
# What statistics programs and databases write. Arrow drops these as it splits, which leaves bare numbers.
NULLS = frozenset({"NA", "N/A", "NaN", "nan", "NULL", "null", "\\N", ".", "?"})
# These are levels in a category, but can only mean missing among numbers or dates.
MISSING_NUMBER = MISSING | (
    {"none", "nil", "nat", "unknown", "unk", "nd", "n.d.", "n/d", "k.a.", "not available", "not applicable"}
    | {"not done", "notdone", "not recorded", "not measured", "..", "...", "._"}
    | {f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"}
)
# Among counts and doses, these may also mean 0.
NOTHING = r"(?i)^(?:none|nil)$"
TRUE = frozenset({"true", "wahr", "vrai", "verdadero", "vero", "waar"})
FALSE = frozenset({"false", "falsch", "faux", "falso", "onwaar"})
YES = TRUE | {"yes", "y", "t", "1"}
NO = FALSE | {"no", "n", "f", "0"}
_SPACES = " \u00a0\u2009\u202f'’"
GROUPING: dict[Mark, str] = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
OTHER_MARK: dict[Mark, Mark] = {".": ",", ",": "."}
BELOW = "(?i)^(?:[<≤＜]|less )"
BOUND = "^[<≤>≥]=? *"
BOUND_RULES = {
    "limit": "Read each bound as its limit",
    "half": "Read <0.01 as half its limit, and >90 as 90",
    "missing": "Count the bounds as missing",
}
# How exports hide the age of the oldest patients: 90+ is a bound like >=90.
OR_MORE = r"(?i)^([0-9.,]+) ?(?:\+|(?:or|and) (?:more|older|over|above))$"
# A dipstick's 2+ is a grade.
PLUSES = r"^[1-4] ?\+$"
BOUNDS_IN_WORDS = {OR_MORE: r">\1", "(?i)^less than ": "<", "(?i)^(?:greater|more) than ": ">"}
CLOCK = (
    r"^(?:(?P<days>-?[0-9]{1,7}) days?,? \+?)?(?P<sign>-?)(?P<hours>[0-9]{1,9}):(?P<minutes>[0-5][0-9])"
    r"(?::(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))?$"
)
SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}
NINES = re.compile(r"9*[789]|9+0|7+|8+|9{2,}\.9+")


def _pattern(mark: str, other: str) -> str:
    thousands = f"[1-9][0-9]{{0,2}}(?:(?:[{other}][0-9]{{3}})+|(?:[{_SPACES}][0-9]{{3}})+)"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if other == "," else ""
    digits = f"(?:[0-9]+|{thousands}{lakhs})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return f"^[-+−–]?(?:{digits})(?:[eE][-+]?[0-9]+)?$"


NUMBER: dict[Mark, str] = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def tidy(text: str) -> str:
    """Without padding, and with accents composed, which macOS stores apart."""
    return unicodedata.normalize("NFC", text.strip(PADDING))


def level_key(text: str) -> str:
    """What spellings of one level share, whatever their case, width, spacing and final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def narrow(text: str) -> str:
    """Full-width digits and signs as ASCII ones."""
    return re.sub("[！-～]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)


def number(text: str, decimal: Mark) -> float | None:
    """The number that a cell spells. `decimal` settles `1,234`, while `1,5` and `1.5` need no settling."""
    for mark in (decimal, OTHER_MARK[decimal]):
        if re.match(NUMBER[mark], text):
            value = float(re.sub("[−–]", "-", re.sub(GROUPING[mark], "", text)).replace(",", "."))
            return value if abs(value) <= LARGEST else None
    return None


def declared_numbers(missing: Iterable[str], decimal: Mark) -> list[float]:
    """Codes for missing as numbers, so that -1 also covers -1.0."""
    return [value for text in missing if (value := number(text.strip(), decimal)) is not None]


def missing_spellings(conventions: Conventions, among_numbers: bool) -> set[str]:
    """In lower case."""
    usual = MISSING_NUMBER if among_numbers else MISSING
    kept = {text.strip().lower() for text in conventions.not_missing}
    return {""} | (usual - kept) | {text.strip().lower() for text in conventions.missing}


def bounded(text: str, conventions: Conventions) -> float | None:
    """A result like `<0.01` under the chosen rule, with NaN for missing. None if it is no such result."""
    for words, sign in BOUNDS_IN_WORDS.items():
        text = re.sub(words, sign, text)
    found = re.match(BOUND, text)
    if not found or (limit := number(text[found.end() :], conventions.decimal)) is None:
        return None
    if conventions.detection_limits == "missing":
        return float("nan")
    return limit / 2 if conventions.detection_limits == "half" and text[0] in "<≤" else limit


def unit_key(unit: str) -> str:
    """What spellings of one unit share: mg/dL and mg/dl, µg and ug, day and days."""
    key = level_key(unit).replace("μ", "u").replace(" ", "")
    return key.removesuffix("s") if len(key) > 2 and key.isalpha() else key


def elapsed(text: str, unit: str) -> float | None:
    """HH:MM or HH:MM:SS, which may pass 24 hours or follow `2 days`, in one of the units of `SECONDS`."""
    if not (found := re.match(CLOCK, text)):
        return None
    seconds = int(found["hours"]) * 3600 + int(found["minutes"]) * 60 + float(found["seconds"] or 0)
    return (int(found["days"] or 0) * 86_400 + (-seconds if found["sign"] else seconds)) / SECONDS[unit]


def hours(text: str) -> float | None:
    return elapsed(text, "hours")


def clock(seconds: float) -> str:
    minutes, micros = divmod(round(abs(seconds) * 1e6), 60_000_000)
    rest = f":{micros / 1e6:09.6f}".rstrip("0").rstrip(".") if micros else ""
    return f"{'-' * (seconds < 0)}{minutes // 60:02}:{minutes % 60:02}{rest}"


def is_code(value: float) -> bool:
    """Whether it is spelled as codes for missing are: -1, -9, 98, 999."""
    return value == -1 or (not 0 <= value < 9 and bool(NINES.fullmatch(label(abs(value)))))
