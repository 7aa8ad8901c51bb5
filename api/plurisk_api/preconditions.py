"""ETags, and the requests that are conditional on one (RFC 9110, section 13)."""

import hashlib
from typing import Any

from fastapi import Request

from plurisk import __version__
from plurisk_api.problems import Refusal

# What every route that calls `check_preconditions` passes to its decorator.
CONDITIONAL: dict[str, Any] = {
    "openapi_extra": {
        "parameters": [
            {"name": name, "in": "header", "schema": {"type": "string"}, "description": description}
            for name, description in {
                "If-Match": "Only if this is still its ETag, or with `*` only if it exists.",
                "If-None-Match": "Only if this is not its ETag, or with `*` only if it doesn't exist.",
            }.items()
        ]
    }
}


def result_state(resource_id: str, name: str | None) -> str:
    """Only a result's `name` changes."""
    return f'"{_digest(f"{resource_id} {name!r}")}"'


def etag_of(request: Request, state: str, quoted: object = ()) -> str:
    """A result's state, and then what is asked of it, with any names that are `quoted` in the answer.

    Weak, since the answer may be compressed.
    """
    as_csv = "text/csv" in request.headers.get("accept", "")
    rows = request.state.caller.rows
    asked = _digest(f"{__version__} {request.url.path}?{request.url.query} {as_csv} {rows} {quoted!r}")
    return f'W/{state[:-1]}-{asked}"'


def has_copy(request: Request, etag: str) -> bool:
    return not _tags(request, "if-none-match").isdisjoint({"*", etag.removeprefix("W/").strip('"')})


def check_preconditions(request: Request, what: str, state: str | None) -> None:
    """`state` is the ETag of `what` is about to be written, empty if it has none, and None if it is absent.

    The ETag of any page or format of a result will do, weak though it is, since each starts with the state.
    """

    def names_it(header: str) -> bool:
        states = {tag.partition("-")[0] for tag in _tags(request, header)}
        return state is not None and not states.isdisjoint({"*", state.strip('"') or "*"})

    if "if-match" in request.headers and not names_it("if-match"):
        why = {None: "doesn't exist", "": "has no ETag"}.get(state, "has changed since you fetched it")
        raise Refusal("precondition-failed", f"{what} {why}, so If-Match fails. Nothing was changed.")
    if names_it("if-none-match"):
        why = "exists already" if "*" in _tags(request, "if-none-match") else "has that ETag"
        raise Refusal("precondition-failed", f"{what} {why}, so If-None-Match fails. Nothing was changed.")


def _tags(request: Request, header: str) -> set[str]:
    given = ",".join(request.headers.getlist(header)).split(",")
    return {one.strip().removeprefix("W/").strip('"') for one in given}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
