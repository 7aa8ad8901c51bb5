"""What an outcome's codes mean: the event, censoring, a competing event or a class."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.target import Target
from plurisk.core.screening.names import name_words
from plurisk.core.tables.table import folded, label, match
from plurisk.core.values import Code, Floats, Ints, Remedy
from plurisk.core.wording import by_count

_YES = ("1", "true", "yes")
_NO = ("0", "false", "no")
_MOST_REMEDIES = 5
_MEANS_NO_EVENT = re.compile(r"0|false|no|none|alive|living|surviv.*|cens.*|no event|event free|well|benign")


@dataclass(frozen=True)
class Meanings:
    """Codes as the table spells them."""

    positive: str
    censored: list[str]
    competing: list[str]

    def remedy(self) -> Remedy:
        parts = [f"'{self.positive}' is the event"]
        for codes, meaning in ((self.censored, "censored"), (self.competing, "competing")):
            parts += [f"{quoted(codes)} {by_count(len(codes), 'is', 'are')} {meaning}"] if codes else []
        return Remedy.question("; ".join(parts), outcome=vars(self))


def level_of(code: Code, levels: Sequence[str]) -> str | None:
    """The one level that a code means. 1, true and yes stand for each other, as do 0, false and no."""
    found = match(label(code), levels)
    for spellings in (_YES, _NO):
        if not found and folded(label(code)) in spellings:
            found = [level for level in levels if folded(level) in spellings]
    return found[0] if len(found) == 1 else None


def positive_level(code: Code | None, name: str, levels: Sequence[str]) -> str:
    """Of a binary outcome."""
    if (positive := _positive(code, levels)) is not None:
        return positive
    remedies = [
        Remedy.question(f"'{level}' is the event", outcome={"positive": level})
        for level in _likeliest_censored_first(levels)[::-1]
    ]
    detail = f"Column '{name}' has the codes {quoted(levels)}. Say which is the event, in outcome.positive."
    raise InputError(detail if code is None else _never(name, code, levels), "/outcome/positive", remedies)


def settle_meanings(
    name: str,
    levels: Sequence[str],
    positive: Code | None,
    censored: list[Code] | None,
    competing: list[Code],
) -> Meanings:
    """Of a time to an event. One refusal lists every code that still needs a meaning."""

    def spelled(codes: Sequence[Code]) -> list[str]:
        return list(dict.fromkeys(level_of(code, levels) or label(code) for code in codes))

    event, rivals = _positive(positive, levels), spelled(competing)
    lost = spelled([0] if censored is None else censored)
    if censored is None and lost == [event]:
        lost = [level for level in levels if level != event] if len(levels) == 2 and not rivals else []
    if twice := {event, *rivals} & set(lost) | {event} & set(rivals):
        raise InputError(
            f"The code {quoted(sorted(map(str, twice)))} has two meanings. Give each code once, in "
            "outcome.positive, outcome.censored (by default 0) or outcome.competing.",
            "/outcome",
            [one.remedy() for one in _guesses(levels, event, [], [])],
        )
    unknown = [level for level in levels if level not in (event, *lost, *rivals)]
    if event is not None and not unknown:
        return Meanings(event, lost, rivals)
    known = ([code for code in codes if code in levels] for codes in (lost, rivals))
    remedies = [one.remedy() for one in _guesses(levels, event, *known)]
    if positive is not None and event is None:
        raise InputError(_never(name, positive, levels), "/outcome/positive", remedies)
    asking = f"Say what {quoted(unknown, 50)} {by_count(len(unknown), 'means', 'mean')}" if unknown else ""
    where = (
        "outcome.censored or outcome.competing"
        if event
        else "the others in outcome.censored or outcome.competing"
    )
    if event is None:
        asking = f"{asking}. Say which is the event in outcome.positive, and list".removeprefix(". ")
    raise InputError(
        f"Column '{name}' has the codes {quoted(levels, 50)}. {asking}{', in' if event else ''} {where}.",
        "/outcome/event" if event else "/outcome/positive",
        remedies,
    )


def _positive(code: Code | None, levels: Sequence[str]) -> str | None:
    # With codes 1 and 2, either may be the event, so 1 is taken for it only beside a 0.
    return level_of(code, levels) if code is not None else level_of(0, levels) and level_of(1, levels)


def _never(name: str, code: Code, levels: Sequence[str]) -> str:
    return f"Column '{name}' never holds '{label(code)}'. Its codes are {quoted(levels)}."


def _likeliest_censored_first(levels: Sequence[str]) -> list[str]:
    return sorted(levels, key=lambda level: not _MEANS_NO_EVENT.fullmatch(name_words(level)))


def _guesses(
    levels: Sequence[str], event: str | None, censored: list[str], competing: list[str]
) -> list[Meanings]:
    """Whole sets of meanings that keep those already given, the likeliest first."""
    rest = [one for one in _likeliest_censored_first(levels) if one not in (event, *censored, *competing)]
    if len(rest) > _MOST_REMEDIES:
        return []
    if event is None:
        events = rest if censored else [*rest[1:], *rest[:1]]
        return [_guesses(levels, one, censored, competing)[0] for one in events]
    if not censored:
        censored, rest = rest[:1], rest[1:]
    as_censored = [Meanings(event, censored + rest, competing)] if rest else []
    return [Meanings(event, censored, competing + rest), *as_censored]


ClassChoice = Annotated[
    Code | None, Field(alias="class", description="For a multiclass outcome. By default, the rarest.")
]


def settle_class(
    asked: Code | None, classes: Sequence[str], sizes: Callable[[], Floats], pointer: str
) -> str | None:
    """The class as the outcome spells it. `classes` is empty unless the outcome is multiclass."""
    if asked is None:
        return classes[int(sizes().argmin())] if classes else None
    if not classes:
        raise InputError("Only a multiclass outcome has a class to choose. Leave `class` out.", pointer)
    found = match(label(asked), classes)
    if len(found) != 1:
        raise InputError(f"There is no class '{label(asked)}'. The classes are {quoted(classes)}.", pointer)
    return found[0]


def limiting_count(target: Target, patients: Ints) -> int:
    """The patients that precision hangs on: those with the rarest outcome, or all if it is a number."""
    if target.kind == "continuous":
        return len(np.unique(patients))
    known = target.censoring_weights > 0
    return min(len(np.unique(patients[known & (target.y == k)])) for k in range(max(target.outputs, 2)))
