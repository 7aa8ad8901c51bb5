"""Errors, as RFC 9457 problems. A failed job's `error` has the same shape."""

from collections.abc import Iterable

from pydantic import Field

from plurisk.core.errors import PluriskError
from plurisk.core.values import Notice, Remedy, Result

_MOST_QUOTED = 5_000
_KINDS = {
    "malformed-request": (400, "The request can't be read"),
    "unauthorized": (401, "A valid key is needed"),
    "forbidden": (403, "The key may not do this"),
    "not-found": (404, "Not found"),
    "method-not-allowed": (405, "Method not allowed"),
    "conflict": (409, "Conflict"),
    "precondition-failed": (412, "It is not as you expected"),
    "too-large": (413, "The request is too large"),
    "unsupported-media-type": (415, "The body is not of a type that this route takes"),
    "invalid-input": (422, "The input can't be used"),
    "limit-exceeded": (422, "A limit is exceeded"),
    "fit-failed": (422, "The fit failed"),
    "too-many-jobs": (429, "Too many unfinished jobs"),
    "step-failed": (500, "A step of the job failed"),
    "internal": (500, "Internal error"),
    "unavailable": (503, "Unavailable"),
    "disk-full": (507, "The disk is full"),
}


class Fault(Result):
    pointer: str = Field(description="A JSON pointer into the request's body, or to one of its parameters.")
    detail: str


class Problem(Result):
    type: str
    title: str
    status: int
    detail: str
    errors: list[Fault]
    remedies: list[Remedy] = Field(default_factory=list, description="Alternatives, the likeliest first.")
    doubts: list[Notice] = Field(
        default_factory=list,
        exclude_if=lambda doubts: not doubts,
        description=(
            "If a cohort is refused: each doubt, with remedies for it alone. Those above settle them all. "
            "If an alias's move is: each objection."
        ),
    )


def _shortened(text: str) -> str:
    """A message quotes what was sent, which may be megabytes. Its advice comes last."""
    return text if len(text) <= 2 * _MOST_QUOTED else f"{text[:_MOST_QUOTED]}…{text[-_MOST_QUOTED:]}"


def fault_at(pointer: str, detail: str) -> Fault:
    return Fault(pointer=_shortened(pointer), detail=_shortened(detail))


def problem(kind: str, detail: str, pointer: str = "", remedies: Iterable[Remedy] = ()) -> Problem:
    status, title = _KINDS[kind]
    errors = [fault_at(pointer, detail)] if pointer else []
    return Problem(
        type=f"urn:plurisk:problem:{kind}",
        title=title,
        status=status,
        detail=_shortened(detail),
        errors=errors,
        remedies=list(remedies),
    )


def problem_of(error: PluriskError) -> Problem:
    found = problem(error.kind, error.detail, error.pointer, error.remedies)
    return found.model_copy(update={"doubts": error.doubts})
