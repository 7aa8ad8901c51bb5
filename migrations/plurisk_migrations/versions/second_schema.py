"""Jobs have children and share the workers, lists have columns to filter by, and models have aliases."""

import json
from datetime import datetime

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("DELETE FROM steps WHERE job_id IN (SELECT id FROM jobs WHERE finished_at IS NOT NULL)")
    _add_children()
    _add_sharing()
    _add_filters()
    _fill_filters()
    _add_aliases()


def _add_children() -> None:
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


def _add_sharing() -> None:
    op.create_table(
        "step_times",
        sa.Column("step_id", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("workspace", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=True),
        sa.Column("lost", sa.Integer(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("step_id", "attempt", "status", name=op.f("pk_step_times")),
    )
    op.create_index(op.f("ix_step_times_finished_at"), "step_times", ["finished_at"])
    op.drop_index(op.f("ix_steps_finished_at"), table_name="steps")
    op.add_column("steps", sa.Column("yielded", sa.Integer(), server_default="0", nullable=False))
    op.add_column("jobs", sa.Column("key_id", sa.Text(), server_default="", nullable=False))
    op.add_column("jobs", sa.Column("role", sa.Text(), server_default="write", nullable=False))
    op.add_column("jobs", sa.Column("seconds", sa.Double(), server_default="0", nullable=False))


def _add_filters() -> None:
    for table in ("resources", "jobs"):
        op.add_column(table, sa.Column("name", sa.Text(), nullable=True))
        op.add_column(table, sa.Column("label_terms", sa.Text(), server_default="", nullable=False))
        op.add_column(table, sa.Column("dataset_id", sa.Text(), nullable=True))
    op.add_column("resources", sa.Column("created_at", sa.Double(), server_default="0", nullable=False))
    op.add_column("jobs", sa.Column("asked", sa.Text(), nullable=True))
    op.add_column(
        "jobs", sa.Column("result_deleted", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
    op.create_index(
        op.f("ix_audit_events_workspace_resource_id_id"), "audit_events", ["workspace", "resource_id", "id"]
    )


def _fill_filters() -> None:
    connection = op.get_bind()
    rows = connection.execute(sa.text("SELECT id, summary FROM resources"))
    summaries = {row.id: json.loads(row.summary) for row in rows}
    filled = [
        {
            "id": resource_id,
            "name": summary["name"].replace("\0", "") if "name" in summary else None,
            # A review's dataset is its set's, and a dataset's is itself.
            "dataset_id": summary.get("dataset_id")
            or summaries.get(summary.get("rashomon_set_id"), {}).get("dataset_id", resource_id),
            "at": datetime.fromisoformat(summary["created_at"]).timestamp(),
        }
        for resource_id, summary in summaries.items()
    ]
    if filled:
        fill = "UPDATE resources SET name = :name, dataset_id = :dataset_id, created_at = :at WHERE id = :id"
        connection.execute(sa.text(fill), filled)
    op.execute(
        "UPDATE jobs SET dataset_id = coalesce((SELECT dataset_id FROM resources WHERE id = jobs.result_id), "
        "(SELECT min(dataset_id) FROM resources JOIN job_inputs ON resource_id = id "
        "WHERE job_inputs.job_id = jobs.id)), "
        "result_deleted = result_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM resources WHERE id = result_id)"
    )


def _add_aliases() -> None:
    op.create_table(
        "aliases",
        sa.Column("workspace", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("target_id", sa.Text(), nullable=False),
        sa.Column("moved_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["target_id"], ["resources.id"], name=op.f("fk_aliases_target_id")),
        sa.PrimaryKeyConstraint("workspace", "name", name=op.f("pk_aliases")),
    )
    op.create_index(op.f("ix_aliases_target_id"), "aliases", ["target_id"])
    op.create_table(
        "alias_moves",
        sa.Column("workspace", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("target_id", sa.Text(), nullable=True),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("moved_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("workspace", "name", "position", name=op.f("pk_alias_moves")),
    )
