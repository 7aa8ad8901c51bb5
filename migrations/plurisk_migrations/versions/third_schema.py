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
    _add_logs()
    with Session(op.get_bind()) as session:
        restart_unfinished_jobs(session)
        convert_results(session)
        make_models_ready(session)


def _add_access() -> None:
    with op.batch_alter_table("api_keys") as keys:
        keys.drop_constraint(op.f("ck_api_keys_role"), type_="check")
        keys.create_check_constraint(op.f("ck_api_keys_role"), "role IN ('predict', 'read', 'write')")
        keys.add_column(sa.Column("rows", sa.Boolean(), server_default=sa.false(), nullable=False))
        keys.add_column(sa.Column("outcomes", sa.Boolean(), server_default=sa.false(), nullable=False))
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


def _add_logs() -> None:
    for table in ("aliases", "alias_moves"):
        op.add_column(table, sa.Column("log", sa.Boolean(), server_default=sa.false(), nullable=False))
        op.add_column(table, sa.Column("shadow_id", sa.Text(), nullable=True))
    op.add_column("aliases", sa.Column("shadow_columns", sa.Text(), server_default="[]", nullable=False))
    op.add_column("aliases", sa.Column("changes", sa.BigInteger(), server_default="0", nullable=False))
    log = op.create_table(
        "logged_predictions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("workspace", "alias", "reference")),
        *(sa.Column(name, sa.Double(), nullable=False) for name in ("at", "logged_at")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("target_id", "shadow_id", "state")),
        *(sa.Column(name, sa.LargeBinary(), nullable=False) for name in ("features", "answer")),
        *(sa.Column(name, sa.Double(), nullable=True) for name in ("value", "shadow_value", "time")),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_logged_predictions")),
    ).name
    for columns in (["workspace", "alias", "reference"], ["workspace", "alias", "at", "id"]):
        op.create_index(op.f("_".join(["ix", log, *columns])), log, columns)
    new = sa.text("state = 'new'")
    op.create_index(
        f"ix_{log}_new", log, ["workspace", "alias", "id"], sqlite_where=new, postgresql_where=new
    )
    op.create_table(
        "log_baselines",
        sa.Column("target_id", sa.Text(), nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("target_id", name=op.f("pk_log_baselines")),
        sa.ForeignKeyConstraint(
            ["target_id"], ["resources.id"], name=op.f("fk_log_baselines_target_id"), ondelete="CASCADE"
        ),
    )
    op.create_table(
        "log_tallies",
        *(
            sa.Column(name, sa.Text(), nullable=False)
            for name in ("workspace", "alias", "target_id", "shadow_id")
        ),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint(
            "workspace", "alias", "target_id", "day", "shadow_id", name=op.f("pk_log_tallies")
        ),
        sa.ForeignKeyConstraint(
            ["target_id"],
            ["log_baselines.target_id"],
            name=op.f("fk_log_tallies_target_id"),
            ondelete="CASCADE",
        ),
    )
    op.create_index(op.f("ix_log_tallies_target_id"), "log_tallies", ["target_id"])
