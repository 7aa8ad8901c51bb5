"""The service's refusals and remedies, for someone who typed flags and never saw the request."""

import json
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from plurisk.core.values import Remedy
from plurisk.schemas.problems import Problem

Place = tuple[str, ...]
Places = Mapping[Place, str]
Sent = Mapping[str, Mapping[str, Any]]
"""What a command has asked for so far, under a remedy's `request`."""

# The parts of a request that aren't named after their flag.
_FLAGS: Places = {
    ("outcome", "column"): "--outcome",
    ("outcome", "unit"): "--time-unit",
    ("titles",): "--title",
    ("units",): "--unit",
    ("expectations",): "--expect",
    ("subgroups",): "--subgroup",
    ("validation_dataset_id",): "--validation",
    ("keep", "count"): "--top",
    ("keep", "epsilon"): "--within",
    ("profile", "class"): "--class",
}
_MISSING = {"drop_rows": "--drop-rows", "multiple": "--multiple-imputation"}
_TAKE_JSON = ("--settings", "--network", "--search-space")
_WHOLE_JSON = (("convert",), ("inapplicable",))
_MOST_FAULTS = 3


def worded(problem: Problem, own: Places | None = None) -> str:
    """A refusal on one line. Faults that its own sentence doesn't tell are listed, each after its flag.

    `own` holds the flags of this command alone.
    """
    if all(fault.detail == problem.detail for fault in problem.errors):
        return problem.detail
    return " ".join(
        f"{flag_at(fault.pointer, own or {})}: {fault.detail}" if fault.pointer else fault.detail
        for fault in problem.errors[:_MOST_FAULTS]
    )


def advice(remedies: Iterable[Remedy], sent: Sent, own: Places | None = None) -> list[str]:
    """A line for each remedy: what it does, and the flags to use or to drop."""
    lines = []
    for remedy in remedies:
        asked = sent.get(remedy.request, {})
        before, after = (_typed(one, remedy.request, own or {}) for one in (asked, remedy.applied_to(asked)))
        change = {
            "use": [typed for key, typed in after.items() if before.get(key) != typed],
            "drop": [typed for key, typed in before.items() if key not in after],
        }
        if steps := [f"{verb} {' '.join(typed)}" for verb, typed in change.items() if typed]:
            lines.append(f"{remedy.label}: {', and '.join(steps)}")
    return lines


def flag_at(pointer: str, own: Places) -> str:
    """The flag that set this part of the request, and for a flag that takes JSON, the place inside it."""
    steps = (step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])
    place = tuple(step for step in steps if not step.isdigit())
    flag, inside = _located(place, own)
    if place == ("model",) and (family := own.get(("model", "family"))):
        # An unknown family, or settings that conflict.
        return f"{family} or {flag}"
    return f"{flag} {'.'.join(inside)}".rstrip()


def _located(place: Place, own: Places) -> tuple[str, Place]:
    """A place's flag, and the rest of the way inside that flag's value."""
    named = {**_FLAGS, **own}
    for length in range(len(place), 0, -1):
        if place[:length] in named:
            return named[place[:length]], place[length:]
    field, *inside = place[1:] if place[0] == "outcome" and place[1:] else place
    return f"--{field.replace('_', '-')}", tuple(inside)


def _typed(options: Mapping[str, Any], request: str, own: Places) -> dict[Place, str]:
    """The flags that would send these options, ready for a shell, by what each sets."""
    typed: dict[Place, str] = {}
    for place, value in _leaves(options, ()):
        flag, inside = _located(place, own)
        if request == "question" and place == ("missing",):
            typed |= {(*place, value): _MISSING[value]} if value in _MISSING else {}
        elif place == ("copies_by",):
            typed[place] = "--no-copies"
        elif isinstance(value, bool) and not inside:
            typed[place] = flag if value else flag.replace("--", "--no-")
        elif isinstance(value, list) and not inside:
            each = [_text(one, ":") for one in value]
            typed |= {(*place, one): f"{flag}={shlex.quote(one)}" for one in each}
        elif flag in _TAKE_JSON or place in _WHOLE_JSON:
            for key in reversed(inside):
                value = {key: value}
            typed[place] = f"{flag}={shlex.quote(json.dumps(value, ensure_ascii=False))}"
        else:
            typed[place] = f"{flag}={shlex.quote(':'.join([*inside, _text(value, ',')]))}"
    return typed


def _leaves(options: Mapping[str, Any], place: Place) -> Iterator[tuple[Place, Any]]:
    for key, value in options.items():
        if isinstance(value, Mapping) and (*place, key) not in _WHOLE_JSON:
            yield from _leaves(value, (*place, key))
        elif value is not None:
            yield (*place, key), value


def _text(value: object, between: str) -> str:
    if isinstance(value, dict) and "any" in value:
        return " or ".join(_text(one, between) for one in value["any"])
    if isinstance(value, dict) and "op" in value:
        given = value.get("value")
        return f"{value['column']} {value['op']} {'' if given is None else _text(given, ',')}".strip()
    if isinstance(value, list):
        return between.join(_text(one, between) for one in value)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
