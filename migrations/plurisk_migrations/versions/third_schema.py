"""What earlier releases stored gets today's form, so that no reader has to know an older one."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.orm import Session

from plurisk_migrations.conversions import convert_results, restart_unfinished_jobs
from plurisk_migrations.readiness import make_models_ready

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("alias_moves", sa.Column("reason", sa.Text(), nullable=True))
    op.add_column("alias_moves", sa.Column("forced_past", sa.Text(), server_default="", nullable=False))
    op.add_column("alias_moves", sa.Column("undo", sa.Boolean(), server_default=sa.false(), nullable=False))
    _add_access()
    with Session(op.get_bind()) as session:
        restart_unfinished_jobs(session)
        convert_results(session)
        make_models_ready(session)


def _add_access() -> None:
    with op.batch_alter_table("api_keys") as keys:
        keys.drop_constraint(op.f("ck_api_keys_role"), type_="check")
        keys.create_check_constraint(op.f("ck_api_keys_role"), "role IN ('predict', 'read', 'write')")
        keys.add_column(sa.Column("rows", sa.Boolean(), server_default=sa.false(), nullable=False))
        keys.add_column(sa.Column("aliases", sa.Text(), server_default="", nullable=False))
        keys.add_column(sa.Column("expires_at", sa.Double(), nullable=True))
        keys.add_column(sa.Column("used_at", sa.Double(), nullable=True))
    op.add_column("audit_events", sa.Column("person", sa.Text(), nullable=True))
    op.add_column("audit_events", sa.Column("status", sa.Integer(), nullable=True))
    op.add_column("audit_events", sa.Column("refusals", sa.Integer(), nullable=True))
    op.create_table(
        "sessions",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("link", sa.Boolean(), nullable=False),
        sa.Column("key_sha256", sa.Text(), nullable=True),
        sa.Column("caller", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pk_sessions")),
    )
    op.create_index(op.f("ix_sessions_expires_at"), "sessions", ["expires_at"])
