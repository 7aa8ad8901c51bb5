"""What a command that runs the service, or opens its database, does first."""

import logging
import os
import sys
import threading
from typing import Annotated

import typer
from sqlalchemy.exc import OperationalError

from plurisk.core.errors import InputError
from plurisk.logs import configure_logs
from plurisk.settings import Settings
from plurisk.store.database import Database
from plurisk.store.tables import SCHEMA_VERSION


def migrated(settings: Settings) -> Database:
    database = Database(settings.database)
    if database.schema_version() != SCHEMA_VERSION:
        # Alembic and the conversions of old data are slow to import, and seldom needed.
        from plurisk_migrations import migrate

        migrate(database)
    return database


def open_database(settings: Settings) -> Database:
    """The embedded database is migrated as needed. A server's is migrated only on request."""
    if settings.database_url is None:
        return migrated(settings)
    database = Database(settings.database)
    if (found := database.schema_version()) != SCHEMA_VERSION:
        raise InputError(
            f"The database has the schema {found or '(none)'}, and this release needs {SCHEMA_VERSION}. "
            "Run `plurisk migrate`."
        )
    return database


Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]
Concurrency = Annotated[
    int | None, typer.Option(min=1, help="Steps run at once. By default, one for each core.")
]
Supervised = Annotated[bool, typer.Option(hidden=True, help="End when standard input closes.")]


log = logging.getLogger(__name__)


def start_up(supervised: bool) -> Settings:
    """Read the settings, set up the log and check the database's schema."""
    if supervised:
        threading.Thread(target=_end_with_the_supervisor, daemon=True).start()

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
