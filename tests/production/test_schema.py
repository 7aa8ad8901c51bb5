import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from plurisk.core.errors import InputError
from plurisk.store.tables import SCHEMA_VERSION, Base
from plurisk_migrations import alembic_config, migrate


def checks(connection):
    """Alembic doesn't compare these."""
    found = inspect(connection).get_multi_check_constraints()
    return {(table, one["name"], one["sqltext"]) for (_, table), some in found.items() for one in some}


def test_the_migrations_build_the_declared_schema(database):
    with database.writer.begin() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
        migrated = checks(connection)
        Base.metadata.drop_all(connection)
        Base.metadata.create_all(connection)
        assert migrated == checks(connection) != set()
        head = ScriptDirectory.from_config(alembic_config(connection)).get_current_head()
    assert database.schema_version() == SCHEMA_VERSION == head


def test_a_newer_releases_database_is_left_alone(database):
    with database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="may be a newer one's"):
        migrate(database)
    assert database.schema_version() == "9999"
