"""The service's messages, for someone who typed flags and never saw the request."""

import re
from dataclasses import fields
from typing import TYPE_CHECKING

from plurisk.cli.options import ReadingOptions

if TYPE_CHECKING:
    from plurisk.schemas.problems import Problem

# The parts of a request that aren't named after their flag.
_FLAGS = {
    ("outcome", "column"): "--outcome",
    ("keep", "count"): "--top",
    ("keep", "epsilon"): "--within",
    ("profile", "class"): "--class",
    ("model",): "--network",
}
_MOST_FAULTS = 3


def worded(problem: "Problem") -> str:
    """A refusal on one line. Faults that its own sentence doesn't tell are listed, each after its flag."""
    if all(fault.detail == problem.detail for fault in problem.errors):
        return as_flags(problem.detail)
    return " ".join(
        f"{_flag_at(fault.pointer)}: {as_flags(fault.detail)}" if fault.pointer else as_flags(fault.detail)
        for fault in problem.errors[:_MOST_FAULTS]
    )


def _flag_at(pointer: str) -> str:
    """The flag that set this part of the request, and for a flag that takes JSON, the place inside it."""
    path = tuple(step for step in pointer.split("/")[1:] if not step.isdigit())
    if path == ("model",):
        # An unknown family, or settings that conflict.
        return "--classical or --network"
    for start, flag in _FLAGS.items():
        if path[: len(start)] == start:
            return f"{flag} {'.'.join(path[len(start) :])}".rstrip()
    field, *inside = path[1:] if path[0] == "outcome" and path[1:] else path
    return f"{_flag(field)} {'.'.join(inside)}".rstrip()


def _flag(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def as_flags(message: str) -> str:
    """A sentence of the service, with the fields that it advises spelled as flags. What it quotes is kept."""
    reading = [field.name for field in fields(ReadingOptions)]
    compound = [name for name in reading if "_" in name] + ["patient_id", "search_space"]
    pattern = (
        r"(?<!\w)'.*?'(?!\w)|“.*?”"
        r"|\boutcome\.(type|positive|time|event|horizon|censored|competing)\b"
        rf"|(?<![\w/-])({'|'.join(compound)}|(?:{'|'.join(reading)})(?==))\b"
        r"|(?<=\bin )(not_missing|missing|numeric|categorical|text|exclude|features)\b(?=[.,]| to | or )"
    )
    return re.sub(
        pattern, lambda found: _flag(found[found.lastindex]) if found.lastindex else found[0], message
    )
