"""Which workers are alive, and on which queues."""

from collections.abc import Sequence

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from plurisk.store.database import Now, insert_into
from plurisk.store.tables import WorkerRow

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
    session.execute(delete(WorkerRow).where(WorkerRow.id == worker_id))


_SLOTS = (
    select(WorkerRow.queue, func.sum(WorkerRow.slots))
    .where(WorkerRow.alive_until > Now())
    .group_by(WorkerRow.queue)
)


def live_slots(session: Session) -> dict[str, int]:
    """How many steps can run at once, for each queue that is served."""
    return {queue: int(slots) for queue, slots in session.execute(_SLOTS)}
