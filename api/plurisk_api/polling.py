"""Long polls. However many are open, one loop asks the database about them all."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from sqlalchemy import select
from starlette.types import ASGIApp, Receive, Scope, Send

from plurisk.store.database import Database
from plurisk.store.tables import JobRow, KeyRow

log = logging.getLogger(__name__)

T = TypeVar("T")

_PAUSE_SECONDS = 0.05
# The pause grows by this for each job that is watched, so that the loop's share of the time stays small.
_PAUSE_FOR_A_JOB = 0.001
_THREADS = 3
_ENTRY_SECONDS = 0.005


@dataclass(frozen=True)
class _Poll:
    job_id: str
    key_id: str
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class PollsInTurn:
    """Lets long polls in with a pause between them, in which others' connections and requests are served."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._turn = app, asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if b"wait=" in scope.get("query_string", b""):
            async with self._turn:
                await asyncio.sleep(_ENTRY_SECONDS)
        await self._app(scope, receive, send)


class Polls:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._open: set[_Poll] = set()
        self._loop: asyncio.Task[None] | None = None
        self._threads = CapacityLimiter(_THREADS)

    async def look(self, find: Callable[[], T]) -> T:
        """Run it on threads of the polls' own, so that a crowd of them queues ahead of nothing else."""
        return await to_thread.run_sync(find, limiter=self._threads)

    async def change(self, job_id: str, key_id: str) -> None:
        """Returns once the job has ended or gone, the key is revoked, or the database can't say."""
        self._open.add(poll := _Poll(job_id, key_id))
        if self._loop is None or self._loop.done():
            self._loop = asyncio.create_task(self._watch())
        try:
            await poll.woken.wait()
        finally:
            self._open.discard(poll)

    async def _watch(self) -> None:
        while self._open:
            await asyncio.sleep(_PAUSE_SECONDS + _PAUSE_FOR_A_JOB * len({one.job_id for one in self._open}))
            try:
                changed = await to_thread.run_sync(self._changed, list(self._open))
            except Exception:
                log.warning("the polled jobs could not be read", exc_info=True)
                changed = list(self._open)
            for poll in changed:
                poll.woken.set()

    def _changed(self, polls: list[_Poll]) -> list[_Poll]:
        jobs = select(JobRow.id).where(JobRow.id.in_({one.job_id for one in polls}))
        keys = select(KeyRow.id).where(KeyRow.id.in_({one.key_id for one in polls}))
        with self._database.reader.connect() as connection:
            unfinished = set(connection.scalars(jobs.where(JobRow.finished_at.is_(None))))
            revoked = set(connection.scalars(keys.where(KeyRow.revoked_at.is_not(None))))
        return [one for one in polls if one.job_id not in unfinished or one.key_id in revoked]
