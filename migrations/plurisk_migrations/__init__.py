"""Alembic migrations. To add one, see CONTRIBUTING.md."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, func, select

from plurisk.core.errors import InputError
from plurisk.store.database import Database

# Any number would do, if no other program on the same database takes this advisory lock.
_LOCK = 0x706C7572


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """Bring the schema up to date, in one transaction. Processes that try at once take turns."""
    with database.writer.begin() as connection:
        if not database.embedded:
            connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        try:
            command.upgrade(alembic_config(connection), "head")
        except CommandError as error:
            raise InputError(
                f"This release can't migrate the database, which may be a newer one's: {error}"
            ) from None
