"""The names of months, from the Unicode CLDR's data in Babel."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from babel.dates import get_month_names

# Each takes 4 ms and 1 MB to load, so these are the languages that name months, and not all 300 of CLDR.
_LANGUAGES = (
    "en de de_AT fr es pt it nl ca gl ro da nb sv fi is et lv lt pl cs sk sl hr bs sr sr_Latn hu tr el ru uk "
    "be bg mk sq he ar fa hi bn ur id ms th sw af cy ga"
)
# Windows, and so Excel, shortens März in a way of its own.
_WINDOWS = {"de": {"mrz": 3}}


def month_numbers(words: Iterable[str]) -> dict[str, int]:
    """The months of the words in one column, in the language that has most of them.

    A word is left out if that leaves a doubt: `listopad` is November in Polish, and October in Croatian.
    """
    keys = {word: _key(word) for word in words}
    wanted, languages = set(keys.values()), [_months("en")]
    if wanted - languages[0].keys():
        languages = list(map(_months, _LANGUAGES.split()))
    most = max(len(wanted & months.keys()) for months in languages)
    best = [months for months in languages if len(wanted & months.keys()) == most]
    found = {}
    for word, key in keys.items():
        meanings = {one[key] for one in best if key in one} or {one[key] for one in languages if key in one}
        if len(meanings) == 1:
            found[word] = meanings.pop()
    return found


@cache
def _months(language: str) -> dict[str, int]:
    """Whole and short names, and any three or more letters that begin only one month."""
    names = {
        _key(name): month
        for width in ("wide", "abbreviated")
        for context in ("format", "stand-alone")
        for month, name in get_month_names(width, context, language).items()
    }
    starts: dict[str, set[int]] = {}
    for name, month in names.items():
        for size in range(3, min(len(name), 6)):
            starts.setdefault(name[:size], set()).add(month)
    shortened = {start: months.pop() for start, months in starts.items() if len(months) == 1}
    return shortened | names | _WINDOWS.get(language, {})


def _key(name: str) -> str:
    """Without case, accents, dots, and the "of" that Catalan and Hebrew join to it."""
    plain = unicodedata.normalize("NFKD", re.sub("^(de |d[’']|ב)", "", name.casefold()))
    return "".join(c for c in plain if unicodedata.category(c)[0] != "P" and not unicodedata.combining(c))
