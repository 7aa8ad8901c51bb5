"""What an API process does for the aliases' logs, behind the requests."""

import logging
import threading
import time
from contextlib import suppress

from sqlalchemy import select

from plurisk.core.monitoring.results import Status
from plurisk.serving.monitoring.monitor import status_of
from plurisk.serving.monitoring.tallying import AT_ONCE, catch_up_with_all
from plurisk.store.database import OUTAGE
from plurisk.store.loader import Loader
from plurisk.store.prediction_log import DAY, Log
from plurisk.store.tables import AliasRow

log = logging.getLogger(__name__)

TALLY_SECONDS, _REST_SECONDS = 0.5, 10


class Watchman:
    """`arrived` counts the rows that this process has logged since its last pass."""

    def __init__(self, loader: Loader) -> None:
        self._loader, self._turn = loader, threading.Lock()
        self._statuses: dict[object, Status] = {}
        self.arrived, self._due = 0, 0.0

    def tally(self) -> None:
        """A pass costs much the same for one row as for a hundred, so it waits for many, or for some time."""
        if self.arrived < AT_ONCE and time.monotonic() < self._due:
            return
        self.arrived, self._due = 0, time.monotonic() + _REST_SECONDS
        # The other chores say when the database is down.
        with suppress(*OUTAGE):
            if not catch_up_with_all(self._loader, 3):
                self._due = 0

    def drifting(self) -> int:
        """Of the aliases that log. Each is judged again once its log, its target or the day changes."""
        with self._turn:
            catch_up_with_all(self._loader, 1)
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
                key, own = (*alias, time.time() // DAY), Log(alias.workspace, alias.name)
                try:
                    self._statuses[key] = known.get(key) or status_of(self._loader, own, alias.target_id)
                except Exception:  # one alias mustn't take all the metrics down
                    log.warning("judging an alias failed", exc_info=True)
            return [*self._statuses.values()].count("drifting")
