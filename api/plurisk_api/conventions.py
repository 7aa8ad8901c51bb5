"""What client systems expect of HTTP: HEAD, compression, and CORS for the origins that are listed."""

import re

from fastapi import FastAPI
from starlette.datastructures import MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from plurisk.settings import Settings
from plurisk_api.permissions import WORKSPACE_HEADER
from plurisk_api.polling import PollsInTurn
from plurisk_api.request_log import RequestLog

# Higher levels take several times as long, for a tenth less.
GZIP_LEVEL = 1

_SENT = ("Authorization", "Content-Type", "Idempotency-Key", "If-Match", "If-None-Match", "X-Request-Id")
_ANSWERED = ("Content-Disposition", "ETag", "Location", "Plurisk-Target-Id", "Retry-After", "X-Request-Id")


def add_middleware(app: FastAPI, settings: Settings) -> None:
    """From the inside out, so that even an answer of 500 has its CORS headers."""
    app.add_middleware(GZipMiddleware, minimum_size=1024, compresslevel=GZIP_LEVEL)
    app.add_middleware(_ChosenEncoding)
    app.add_middleware(_HeadAsGet)
    app.add_middleware(RequestLog)
    app.add_middleware(PollsInTurn)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"),
            allow_headers=(*_SENT, WORKSPACE_HEADER),
            expose_headers=_ANSWERED,
        )


def qualities(lines: list[str]) -> dict[str, float]:
    """How much each offer of an Accept header is wanted, from 0 to 1."""
    weights = {}
    for offer in ",".join(lines).lower().split(","):
        weight = re.search(r";\s*q=([01](\.\d*)?)", offer)
        weights[offer.partition(";")[0].strip()] = float(weight[1]) if weight else 1.0
    return weights


class _ChosenEncoding:
    """Leaves `gzip` in Accept-Encoding only if it is wanted. What compresses merely looks for the word."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = MutableHeaders(scope=scope)
            wishes = qualities(headers.getlist("accept-encoding"))
            wanted = wishes.get("gzip", wishes.get("x-gzip", 0))
            headers["accept-encoding"] = (
                "gzip" if wanted and wanted >= wishes.get("identity", 0) else "identity"
            )
        await self._app(scope, receive, send)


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
