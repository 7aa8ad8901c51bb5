"""The time that steps have lately taken, which the metrics show and the sharing of workers reads."""

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from plurisk.store.database import Now
from plurisk.store.tables import JobRow, StepRow, StepTimeRow

RECENT_SECONDS = 900

_COPIED = (StepRow.action, StepRow.queue, StepRow.attempt, StepRow.lost)


def record_time(session: Session, job: JobRow, step_id: str, status: str) -> None:
    """For a step that has just stopped running. The job's row must be locked."""
    connection = session.connection()
    found = select(*_COPIED, Now().label("finished_at"), StepRow.started_at).where(StepRow.id == step_id)
    row = connection.execute(found).one()._asdict()
    seconds = row["finished_at"] - (row.pop("started_at") or row["finished_at"])
    job.seconds += seconds
    owners = {"workspace": job.workspace, "key_id": job.key_id, "job_id": job.id, "step_id": step_id}
    connection.execute(insert(StepTimeRow), row | owners | {"status": status, "seconds": seconds})
