"""Turning errors into RFC 9457 answers."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match

from plurisk.core.errors import PluriskError
from plurisk.jobs.submission import TooManyJobsError
from plurisk.schemas.problems import Problem, fault_at, problem, problem_of
from plurisk.store.database import OUTAGE
from plurisk.store.room import DISK_FULL, is_disk_full

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

_MOST_FAULTS = 20
_NO_ROOM_TO_RECEIVE = (
    "The disk of the service's temporary folder is full, so the request can't be received. Ask an operator "
    "to make room there, or to set TMPDIR."
)
_RETRY = {"Retry-After": "5"}


class Refusal(HTTPException):
    """An error that only HTTP has, such as a missing key."""

    def __init__(self, kind: str, detail: str, headers: Mapping[str, str] | None = None) -> None:
        self.problem = problem(kind, detail)
        super().__init__(self.problem.status, detail, headers)


class Invalid(Refusal):
    """Pydantic's errors also hold the rejected value, which may be patient data. It is not passed on."""

    def __init__(self, errors: Sequence[Mapping[str, Any]], body: object) -> None:
        found = dict.fromkeys((_pointer(fault, body), _detail(fault)) for fault in errors[:_MOST_FAULTS])
        faults = [fault_at(pointer, detail) for pointer, detail in found]
        super().__init__(
            "invalid-input", " ".join(f"{one.pointer or 'The body'}: {one.detail}" for one in faults[:3])
        )
        self.problem = self.problem.model_copy(update={"errors": faults})


def respond(body: Problem, headers: Mapping[str, str] | None = None) -> Response:
    return Response(body.model_dump_json(), body.status, headers, MEDIA_TYPE)


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(PluriskError)
    async def domain(_request: Request, error: PluriskError) -> Response:
        return respond(problem_of(error), _RETRY if isinstance(error, TooManyJobsError) else None)

    @app.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> Response:
        return respond(Invalid(error.errors(), error.body).problem)

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        if isinstance(error, Refusal):
            return respond(error.problem, error.headers)
        if error.status_code == 405:
            allowed = _allowed_methods(request)
            return respond(problem("method-not-allowed", f"This route takes {allowed}."), {"Allow": allowed})
        if error.status_code == 404:
            return respond(problem("not-found", "There is no such route. /docs lists them."))
        return respond(problem("malformed-request", error.detail))

    async def outage(request: Request, error: Exception) -> Response:
        if is_disk_full(error):
            request.app.state.backend.database.note_full_disk()
            return respond(
                problem("disk-full", _NO_ROOM_TO_RECEIVE if isinstance(error, OSError) else DISK_FULL)
            )
        if isinstance(error, OSError):
            raise error
        log.warning("the database is unreachable", exc_info=error)
        return respond(problem("unavailable", "The database can't be reached. Try again shortly."), _RETRY)

    for kind in (*OUTAGE, OSError):
        app.add_exception_handler(kind, outage)


def _allowed_methods(request: Request) -> str:
    def takes(method: str) -> bool:
        scope = dict(request.scope, method=method)
        return any(route.matches(scope)[0] == Match.FULL for route in request.app.routes)

    return ", ".join(filter(takes, ("GET", "POST", "PUT", "PATCH", "DELETE"))).replace("GET", "GET, HEAD")


def _detail(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "extra_forbidden":
        return "There is no such field."
    return fault["msg"].removeprefix("Value error, ").rstrip(".") + "."


def _pointer(fault: Mapping[str, Any], body: object) -> str:
    """Pydantic's location, less the names of union members, which are no part of the request."""
    where, *steps = fault["loc"]
    kept: Sequence[object] = steps[:1]
    if where == "body":
        kept = []
        for position, step in enumerate(steps, 1):
            if (isinstance(body, dict) and step in body) or (
                isinstance(body, list) and isinstance(step, int)
            ):
                kept, body = [*kept, step], body[step]
            elif fault["type"] == "missing" and position == len(steps):
                kept = [*kept, step]
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in kept)
