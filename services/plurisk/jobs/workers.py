"""Which workers are alive, and on which queues."""

from collections.abc import Sequence

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from plurisk.store.database import Now, insert_into
from plurisk.store.tables import WorkerRow

QUEUES = ("cpu", "gpu")
NO_GPU = "The device is 'gpu', but no live worker serves the gpu queue. Start one, or use the device 'auto'."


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


_SLOTS = (
    select(WorkerRow.queue, func.sum(WorkerRow.slots))
    .where(WorkerRow.alive_until > Now())
    .group_by(WorkerRow.queue)
)


def live_slots(session: Session) -> dict[str, int]:
    """How many steps can run at once, for each queue that is served."""
    return {queue: int(slots) for queue, slots in session.execute(_SLOTS)}
