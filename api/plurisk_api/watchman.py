"""What an API process does for the aliases' logs, behind the requests."""

import threading
import time
from contextlib import suppress

from sqlalchemy import select

from plurisk.core.errors import NotFoundError
from plurisk.core.monitoring.results import Status
from plurisk.serving.monitoring.monitor import status_of
from plurisk.serving.monitoring.tallying import catch_up_with_all
from plurisk.store.database import OUTAGE
from plurisk.store.loader import Loader
from plurisk.store.prediction_log import DAY, Log
from plurisk.store.tables import AliasRow

TALLY_SECONDS = 1.0


class Watchman:
    def __init__(self, loader: Loader) -> None:
        self._loader, self._turn = loader, threading.Lock()
        self._statuses: dict[object, Status] = {}

    def tally(self) -> None:
        """The other chores say when the database is down, and less often."""
        with suppress(*OUTAGE):
            catch_up_with_all(self._loader, 3 * TALLY_SECONDS)

    def drifting(self) -> int:
        """Of the aliases that log. Each is judged again once its log, its target or the day changes."""
        with self._turn:
            catch_up_with_all(self._loader, TALLY_SECONDS)
            columns = (
                AliasRow.workspace,
                AliasRow.name,
                AliasRow.target_id,
                AliasRow.changes,
                AliasRow.moved_at,
            )
            with self._loader.database.read() as session:
                aliases = session.execute(select(*columns).where(AliasRow.log)).all()
            known, self._statuses = self._statuses, {}
            for alias in aliases:
                with suppress(NotFoundError):
                    key, own = (*alias, time.time() // DAY), Log(alias.workspace, alias.name)
                    self._statuses[key] = known.get(key) or status_of(self._loader, own, alias.target_id)
            return [*self._statuses.values()].count("drifting")
