"""Opening the database from a command."""

from plurisk.core.errors import InputError
from plurisk.settings import Settings
from plurisk.store.database import Database
from plurisk.store.tables import SCHEMA_VERSION


def migrated(settings: Settings) -> Database:
    database = Database(settings.database)
    if database.schema_version() != SCHEMA_VERSION:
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
