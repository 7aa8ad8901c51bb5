"""What earlier releases stored gets today's form, so that no reader has to know an older one."""

from alembic import op
from sqlalchemy.orm import Session

from plurisk_migrations.conversions import convert_results, restart_unfinished_jobs
from plurisk_migrations.readiness import make_models_ready

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    with Session(op.get_bind()) as session:
        restart_unfinished_jobs(session)
        convert_results(session)
        make_models_ready(session)
