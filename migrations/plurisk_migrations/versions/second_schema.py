"""Jobs have children, and resources stay hidden until their job succeeds."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "job_children",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("parent_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=True),
        sa.Column("phase", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("optional", sa.Boolean(), nullable=False),
        sa.Column("later", sa.Integer(), nullable=False),
        sa.Column("ended", sa.Boolean(), nullable=False),
        sa.Column("result_id", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_job_children_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_job_children")),
        sa.UniqueConstraint(
            "job_id", "parent_id", "name", name=op.f("uq_job_children_job_id_parent_id_name")
        ),
    )
    op.add_column("resources", sa.Column("hidden_in", sa.Text(), nullable=True))
    op.add_column("steps", sa.Column("child_id", sa.Text(), server_default="", nullable=False))
    op.drop_index(op.f("ix_steps_job_id_status_phase_position"), table_name="steps")
    op.create_index(
        op.f("ix_steps_job_id_status_child_id_phase_position"),
        "steps",
        ["job_id", "status", "child_id", "phase", "position"],
    )
