"""What client systems expect of HTTP: HEAD, ETags, compression, and CORS for the origins that are listed."""

import hashlib

from fastapi import FastAPI, Request
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from plurisk import __version__
from plurisk.settings import Settings
from plurisk_api.polling import PollsInTurn
from plurisk_api.request_log import RequestLog

# Higher levels take several times as long, for a tenth less.
GZIP_LEVEL = 1

_SENT = ("Authorization", "Content-Type", "Idempotency-Key", "If-None-Match", "X-Request-Id")
_ANSWERED = ("Content-Disposition", "ETag", "Location", "Retry-After", "X-Request-Id")


def add_middleware(app: FastAPI, settings: Settings) -> None:
    """From the inside out, so that even an answer of 500 has its CORS headers."""
    app.add_middleware(GZipMiddleware, minimum_size=1024, compresslevel=GZIP_LEVEL)
    app.add_middleware(_HeadAsGet)
    app.add_middleware(RequestLog)
    app.add_middleware(PollsInTurn)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"),
            allow_headers=_SENT,
            expose_headers=_ANSWERED,
        )


class _HeadAsGet:
    """The server, which still sees HEAD, leaves out the body."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "HEAD":
            return await self._app(scope, receive, send)
        inner = dict(scope, method="GET")
        await self._app(inner, receive, send)
        scope["route"] = inner.get("route")
        return None


def etag_of(request: Request, name: str | None) -> str:
    """Only a result's `name` changes, so that and what is asked decide. Weak, since it may be compressed."""
    as_csv = "text/csv" in request.headers.get("accept", "")
    asked = f"{__version__} {request.url.path}?{request.url.query} {as_csv} {name}"
    return f'W/"{hashlib.sha256(asked.encode()).hexdigest()[:32]}"'


def has_copy(request: Request, etag: str) -> bool:
    held = ",".join(request.headers.getlist("if-none-match")).split(",")
    return any(one.strip().removeprefix("W/") in ("*", etag.removeprefix("W/")) for one in held)
