"""Alembic runs this file, with the connection that `alembic_config` was given."""

from alembic import context

from plurisk.store.tables import Base

context.configure(connection=context.config.attributes["connection"], target_metadata=Base.metadata)
context.run_migrations()
