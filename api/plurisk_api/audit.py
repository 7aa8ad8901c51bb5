"""Writing the audit log."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from cachetools import TTLCache
from sqlalchemy import insert
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from plurisk.schemas.access import AuditAction
from plurisk.store import keys
from plurisk.store.database import OUTAGE, Database, Now
from plurisk.store.ids import is_id, new_id
from plurisk.store.keys import Caller
from plurisk.store.prediction_log import APPEND
from plurisk.store.tables import AuditRow

# Someone without a key has no workspace, so the operator's own gets the event.
STRANGER = Caller("unknown", keys.DEFAULT_WORKSPACE, "")

_INSERT = insert(AuditRow).values(created_at=Now())
# Of a caller's refusals in so many seconds, the first are recorded, and then the 32nd, the 64th and so on.
_REFUSAL_SECONDS, _FIRST_REFUSALS = 600, 20
_USE_SECONDS = 60

Event = dict[str, str | int | None]


def events_of(
    request: Request, caller: Caller, action: AuditAction, named: Iterable[str] = (), **more: str | int | None
) -> list[Event]:
    """One for each resource that is `named`."""
    who = {"workspace": caller.workspace, "key_id": caller.key_id, "person": caller.person}
    route = f"{request.method} {request.scope['route'].path}"
    what = {"action": action, "route": route, "request_id": request.state.id}
    rest = {"job_id": None, "status": None, "refusals": None} | more
    each: list[str | None] = [*dict.fromkeys(named)] or [None]
    return [{"id": new_id("aud"), "resource_id": one, **who, **what, **rest} for one in each]


@dataclass
class _Batch:
    events: list[Event] = field(default_factory=list)
    logged: list[dict[str, Any]] = field(default_factory=list)


class AuditLog:
    """Events that arrive during one commit share the next, which spares a busy service many disk waits."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._turn = asyncio.Lock()
        self._gathering: tuple[_Batch, asyncio.Task[None]] | None = None
        self._refusals: TTLCache[tuple[str, str], count[int]] = TTLCache(10_000, _REFUSAL_SECONDS)
        self._uses: TTLCache[str, asyncio.Task[None]] = TTLCache(10_000, _USE_SECONDS)

    async def record(self, events: Iterable[Event], logged: Iterable[dict[str, Any]] = ()) -> None:
        """The rows that an alias has `logged` go in the same commit."""
        if self._gathering is None:
            batch = _Batch()
            self._gathering = batch, asyncio.create_task(self._commit(batch))
        batch, committed = self._gathering
        batch.events += events
        batch.logged += logged
        await asyncio.shield(committed)

    async def record_refusal(self, request: Request, caller: Caller, status: int) -> None:
        """Whatever else stood in the path was never checked, so only an id is kept of it."""
        number = next(self._refusals.setdefault((caller.workspace, caller.key_id), count(1)))
        if number <= _FIRST_REFUSALS or number.bit_count() == 1:
            named = filter(is_id, request.path_params.values()) if caller.role else ()
            with suppress(*OUTAGE):
                await self.record(
                    events_of(request, caller, "refused", named, status=status, refusals=number)
                )

    def note_use(self, key_id: str) -> None:
        """Now and then, and without holding the request up."""
        if is_id(key_id) and key_id not in self._uses:
            self._uses[key_id] = asyncio.create_task(run_in_threadpool(self._note_use, key_id))

    def _note_use(self, key_id: str) -> None:
        with suppress(*OUTAGE), self._database.write() as session:
            keys.note_use(session, key_id)

    async def _commit(self, batch: _Batch) -> None:
        async with self._turn:
            self._gathering = None
            await run_in_threadpool(self._insert, batch)

    def _insert(self, batch: _Batch) -> None:
        with self._database.write() as session:
            session.connection().execute(_INSERT, batch.events)
            if batch.logged:
                session.connection().execute(APPEND, batch.logged)
