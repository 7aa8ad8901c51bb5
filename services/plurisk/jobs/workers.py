"""Which workers are alive, and the time that their steps have lately taken."""

from collections.abc import Sequence

from sqlalchemy import func, insert, select, update
from sqlalchemy.orm import Session

from plurisk.store.database import Now, insert_into
from plurisk.store.tables import JobRow, StepRow, StepTimeRow, WorkerRow

QUEUES = ("cpu", "gpu")
NO_GPU = "The device is 'gpu', but no live worker serves the gpu queue. Start one, or use the device 'auto'."
_SLOTS = (
    select(WorkerRow.queue, func.sum(WorkerRow.slots))
    .where(WorkerRow.alive_until > Now())
    .group_by(WorkerRow.queue)
)
RECENT_SECONDS = 900
_COPIED = (StepRow.action, StepRow.queue, StepRow.attempt, StepRow.lost)


def announce(session: Session, worker_id: str, queues: Sequence[str], slots: int, lease: float) -> None:
    for queue in queues:
        row = insert_into(session, WorkerRow).values(
            id=worker_id, queue=queue, slots=slots, alive_until=Now() + lease
        )
        session.execute(
            row.on_conflict_do_update(index_elements=["id", "queue"], set_={"alive_until": Now() + lease})
        )


def withdraw(session: Session, worker_id: str) -> None:
    """The row stays for a while, to show when its queue was last served."""
    session.execute(update(WorkerRow).where(WorkerRow.id == worker_id).values(alive_until=Now()))


def lately_served(session: Session, queue: str, seconds: float) -> bool:
    query = select(WorkerRow.id).where(WorkerRow.queue == queue, WorkerRow.alive_until > Now() - seconds)
    return session.scalar(query.limit(1)) is not None


def live_slots(session: Session) -> dict[str, int]:
    """How many steps can run at once, for each queue that is served."""
    return {queue: int(slots) for queue, slots in session.execute(_SLOTS)}


def record_time(session: Session, job: JobRow, step_id: str, status: str) -> None:
    """For a step that has just stopped running. The job's row must be locked."""
    connection = session.connection()
    found = select(*_COPIED, Now().label("finished_at"), StepRow.started_at).where(StepRow.id == step_id)
    row = connection.execute(found).one()._asdict()
    seconds = row["finished_at"] - (row.pop("started_at") or row["finished_at"])
    job.seconds += seconds
    owners = {"workspace": job.workspace, "key_id": job.key_id, "job_id": job.id, "step_id": step_id}
    connection.execute(insert(StepTimeRow), row | owners | {"status": status, "seconds": seconds})
