"""What the API's process and a worker's do first."""

import logging
import os
import sys
import threading
from typing import TYPE_CHECKING

from plurisk.imports import for_good

if TYPE_CHECKING:
    from plurisk.settings import Settings

log = logging.getLogger(__name__)


def start_up(supervised: bool) -> "Settings":
    """Read the settings, set up the log and check the database's schema."""
    if supervised:
        threading.Thread(target=_end_with_the_supervisor, daemon=True).start()

    with for_good():
        from sqlalchemy.exc import OperationalError

        from plurisk.cli.schema import open_database
        from plurisk.logs import configure_logs
        from plurisk.settings import Settings

    settings = Settings()
    configure_logs(settings.log_level)
    try:
        open_database(settings).close()
    except OperationalError as error:
        # It is waited for, like one that goes down later. No data has passed yet, so the reason is safe.
        log.warning("waiting for the database", extra={"fields": {"reason": str(error.orig)}})
    if settings.database_url and not settings.broker_url and not supervised:
        log.warning("without PLURISK_BROKER_URL, steps reach only the workers that share PLURISK_DATA_DIR")
    return settings


def _end_with_the_supervisor() -> None:
    """The pipe closes however the supervisor dies, so even `kill -9` leaves nothing holding the port."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
