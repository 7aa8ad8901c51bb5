"""What an API process holds for all of its requests."""

import asyncio
import hmac
from collections.abc import Sequence

from cachetools import TTLCache
from sqlalchemy import insert
from starlette.concurrency import run_in_threadpool

from plurisk.jobs.broker import Broker
from plurisk.settings import Settings
from plurisk.store import keys
from plurisk.store.database import Database, Now
from plurisk.store.keys import Caller
from plurisk.store.loader import Loader
from plurisk.store.tables import AuditRow
from plurisk_api.polling import Polls
from plurisk_api.turns import Turns

_INSERT = insert(AuditRow).values(created_at=Now())

Event = dict[str, str | None]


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


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database, settings.lease_seconds)
        self.loader = Loader(self.database, settings.cache_bytes)
        self.broker = Broker(settings, self.database)
        self.audit = AuditLog(self.database)
        self.polls = Polls(self.database)
        self.turns = Turns()
        self._configured_key = keys.digest(settings.api_key.get_secret_value()) if settings.api_key else ""
        self._trusted: TTLCache[str, Caller] = TTLCache(10_000, keys.TRUST_SECONDS)
        self._looks: dict[str, asyncio.Task[Caller | None]] = {}

    async def identify(self, key: str, *, afresh: bool = False) -> Caller | None:
        sha256 = keys.digest(key)
        if hmac.compare_digest(sha256, self._configured_key):
            return Caller("environment", keys.DEFAULT_WORKSPACE, "write")
        caller = None if afresh else self._trusted.get(sha256)
        if caller is None:
            # Requests that come together share one look.
            if (look := self._looks.get(sha256)) is None:
                look = self._looks[sha256] = asyncio.create_task(run_in_threadpool(self._look_up, sha256))
                look.add_done_callback(lambda _: self._looks.pop(sha256))
            if caller := await asyncio.shield(look):
                self._trusted[sha256] = caller
        return caller

    def _look_up(self, sha256: str) -> Caller | None:
        with self.database.read() as session:
            return keys.find(session, sha256)
