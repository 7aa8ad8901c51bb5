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
    with Session(op.get_bind()) as session:
        restart_unfinished_jobs(session)
        convert_results(session)
        make_models_ready(session)
