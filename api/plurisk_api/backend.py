"""What an API process holds for all of its requests."""

import asyncio
import hmac

from cachetools import TTLCache
from starlette.concurrency import run_in_threadpool

from plurisk.jobs.broker import Broker
from plurisk.settings import Settings
from plurisk.store import keys, sessions
from plurisk.store.database import Database
from plurisk.store.keys import Caller
from plurisk.store.loader import Loader
from plurisk_api.audit import AuditLog
from plurisk_api.polling import Polls
from plurisk_api.provider import Provider
from plurisk_api.turns import Turns
from plurisk_api.watchman import Watchman

_ENVIRONMENT = Caller("environment", keys.DEFAULT_WORKSPACE, "write")


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database, settings.lease_seconds)
        self.loader = Loader(self.database, settings.cache_bytes)
        self.broker = Broker(settings, self.database)
        self.audit = AuditLog(self.database)
        self.polls = Polls(self.database)
        self.turns = Turns()
        self.watchman = Watchman(self.loader)
        self.provider = Provider(settings) if settings.oidc_issuer else None
        self._configured_key = keys.digest(settings.api_key.get_secret_value()) if settings.api_key else ""
        self._trusted: TTLCache[str, Caller] = TTLCache(10_000, keys.TRUST_SECONDS)
        self._looks: dict[str, asyncio.Task[Caller | None]] = {}

    async def identify(self, key: str, *, afresh: bool = False) -> Caller | None:
        """Whose key or session it is, though it may have lapsed."""
        sha256 = keys.digest(key)
        if hmac.compare_digest(sha256, self._configured_key):
            return _ENVIRONMENT
        caller = None if afresh else self._trusted.get(sha256)
        if caller is None:
            # Requests that come together share one look.
            if (look := self._looks.get(sha256)) is None:
                looking = run_in_threadpool(self._look_up, sha256, key.startswith(sessions.PREFIX))
                look = self._looks[sha256] = asyncio.create_task(looking)
                look.add_done_callback(lambda _: self._looks.pop(sha256))
            if caller := await asyncio.shield(look):
                self._trusted[sha256] = caller
        return caller

    def _look_up(self, sha256: str, is_session: bool) -> Caller | None:
        with self.database.read() as session:
            found = sessions.find(session, sha256) if is_session else sha256
            if not isinstance(found, str):
                return found
            return _ENVIRONMENT if found == self._configured_key else keys.find(session, found)
