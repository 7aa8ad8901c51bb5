"""Heavy requests take turns, so that they use bounded memory and leave the threads to the light ones."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal, get_args
from weakref import WeakValueDictionary

from fastapi import Request
from fastapi.routing import APIRoute

from plurisk.schemas.access import AuditAction

Lane = Literal["drawing", "reading", "planning", "storing", "predicting"]

# A prediction with a larger body than this is heavy, and much sooner if it asks for curves.
_LIGHT_BYTES = 2**16
_CURVES = re.compile(rb'"times"\s*:\s*\[|"curves"\s*:\s*true')


async def lane_of(route: APIRoute, action: AuditAction | None, request: Request) -> Lane | None:
    """Whatever is worked out from a result is heavy. An upload takes its turn itself, once it has arrived."""
    if route.path.endswith(("/report", "}/explanations")):
        return "drawing"
    if action == "read" and not route.path.endswith("/{id}"):
        return "reading"
    if action == "delete":
        return "storing"
    if action == "create" and "{name}" in route.path:
        return "planning"
    if route.status_code == 202:
        return None if action == "upload" else "planning"
    if action == "predict":
        body = await request.body()
        if len(body) > _LIGHT_BYTES or (len(body) > _LIGHT_BYTES // 16 and _CURVES.search(body)):
            return "predicting"
    return None


class Turns:
    """A lane runs one request of a workspace at a time, and two in all. So workspaces take turns."""

    def __init__(self) -> None:
        self._own: WeakValueDictionary[tuple[Lane, str], asyncio.Lock] = WeakValueDictionary()
        self._shared = {lane: asyncio.Semaphore(2) for lane in get_args(Lane)}

    @asynccontextmanager
    async def take(self, lane: Lane | None, workspace: str) -> AsyncIterator[None]:
        """A light request has no lane, and doesn't wait."""
        if lane is None:
            yield
            return
        own = self._own.setdefault((lane, workspace), asyncio.Lock())
        async with own, self._shared[lane]:
            yield
