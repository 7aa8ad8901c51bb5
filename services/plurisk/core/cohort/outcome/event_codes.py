"""What an outcome's codes mean: the event, censoring, a competing event or a class."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, cast

from pydantic import Field

from plurisk.core.errors import InputError, quoted
from plurisk.core.metrics.target import Target
from plurisk.core.metrics.weighted import count_distinct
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

    positive: str | list[str]
    censored: list[str]
    competing: list[str]

    def remedy(self) -> Remedy:
        parts = [f"{quoted(each_code(self.positive))} is the event"]
        for codes, meaning in ((self.censored, "censored"), (self.competing, "competing")):
            parts += [f"{quoted(codes)} {by_count(len(codes), 'is', 'are')} {meaning}"] if codes else []
        return Remedy.question("; ".join(parts), outcome=vars(self))


def each_code(codes: Code | Sequence[Code] | None) -> list[str]:
    return (
        []
        if codes is None
        else [*map(label, codes)]
        if isinstance(codes, list)
        else [label(cast(Code, codes))]
    )


def spelled(codes: Sequence[Code], levels: Sequence[str]) -> list[str]:
    """As the levels are, for those that occur."""
    return list(dict.fromkeys(level_of(code, levels) or label(code) for code in codes))


def split_levels(
    name: str, levels: Sequence[str], positive: list[Code], negative: list[Code] | None
) -> tuple[list[str], list[str]]:
    """Of a binary outcome with several codes for the event. By default, all other codes mean no event."""
    events = spelled(positive, levels)
    if negative is None and (absent := [code for code in events if code not in levels]):
        raise InputError(_never(name, absent[0], levels), "/outcome/positive")
    others = [level for level in levels if level not in events]
    spared = others if negative is None else spelled(negative, levels)
    if twice := [code for code in spared if code in events]:
        raise InputError(f"The code {quoted(twice)} is both positive and negative.", "/outcome/negative")
    if unknown := [level for level in others if level not in spared]:
        raise InputError(
            f"Column '{name}' holds {quoted(unknown)}, which is in neither outcome.positive nor "
            "outcome.negative.",
            "/outcome/negative",
            [Remedy.question("They mean no event", outcome={"negative": [*spared, *unknown]})],
        )
    if not 0 < len(others) < len(levels):
        raise InputError(f"Column '{name}' needs rows with and without the event.", "/outcome/positive")
    return events, spared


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
    positive: Code | list[Code] | None,
    censored: list[Code] | None,
    competing: list[Code],
) -> Meanings:
    """Of a time to an event. One refusal lists every code that still needs a meaning."""
    event = None if isinstance(positive, list) else _positive(positive, levels)
    lost = spelled([0] if censored is None else censored, levels)
    if set(levels) <= set(lost) - {event}:
        raise InputError(
            f"Nobody had the event: in column '{name}', every row is censored, as {quoted(levels)}.",
            "/outcome/event",
        )
    if isinstance(positive, list):
        return _with_several_events(name, levels, spelled(positive, levels), censored, competing)
    rivals = spelled(competing, levels)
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


def _with_several_events(
    name: str, levels: Sequence[str], events: list[str], censored: list[Code] | None, competing: list[Code]
) -> Meanings:
    """One of them stands for all, while the other codes are settled."""
    first = next((code for code in events if code in levels), events[0])
    if twice := [code for code in spelled([*(censored or ()), *competing], levels) if code in events]:
        raise InputError(f"The code {quoted(twice)} has two meanings. Give each code once.", "/outcome")
    own = events if len(events) > 1 else first
    try:
        found = settle_meanings(
            name, [one for one in levels if one == first or one not in events], first, censored, competing
        )
    except InputError as error:
        meant = (cast(dict[str, Any], one.options["outcome"]) for one in error.remedies)
        error.remedies = [
            Meanings(own, one["censored"], one["competing"]).remedy()
            for one in meant
            if one["positive"] == first
        ]
        raise
    return replace(found, positive=own)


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
        return count_distinct(patients)
    if target.follow_up and target.follow_up.changing:
        return count_distinct(patients[target.follow_up.cause == 1])
    known = target.censoring_weights > 0
    return min(count_distinct(patients[known & (target.y == k)]) for k in range(max(target.outputs, 2)))
