"""Writing the audit log. No answer leaves before its event is committed."""

import asyncio
from collections.abc import Sequence

from sqlalchemy import insert
from starlette.concurrency import run_in_threadpool

from plurisk.store.database import Database, Now
from plurisk.store.tables import AuditRow

Event = dict[str, str | None]

_INSERT = insert(AuditRow).values(created_at=Now())


class AuditLog:
    """Events that arrive during one commit share the next, which spares a busy service many disk waits."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._turn = asyncio.Lock()
        self._gathering: tuple[list[Event], asyncio.Task[None]] | None = None

    async def record(self, events: Sequence[Event]) -> None:
        if self._gathering is None:
            batch: list[Event] = []
            self._gathering = batch, asyncio.create_task(self._commit(batch))
        batch, committed = self._gathering
        batch += events
        await asyncio.shield(committed)

    async def _commit(self, batch: list[Event]) -> None:
        async with self._turn:
            self._gathering = None
            await run_in_threadpool(self._insert, batch)

    def _insert(self, batch: list[Event]) -> None:
        with self._database.write() as session:
            session.connection().execute(_INSERT, batch)
