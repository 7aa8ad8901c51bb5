"""Ending a job's children. The job's row must be locked."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from plurisk.store import blobs, resources
from plurisk.store.tables import OWN, UNFINISHED, ChildRow, JobRow, StepRow


def find_child(session: Session, child_id: str) -> ChildRow | None:
    """None for a job's own steps."""
    return None if child_id == OWN else session.get_one(ChildRow, child_id)


def nearest_optional(session: Session, child_id: str) -> ChildRow | None:
    """Where a failure inside this child stops. None if it reaches the job."""
    child = find_child(session, child_id)
    return child if child is None or child.optional else nearest_optional(session, child.parent_id)


def end_child(
    session: Session, job: JobRow, child: ChildRow, *, result_id: str | None = None, error: str | None = None
) -> None:
    """Drop its working data and its remaining steps, and without a result, all that it made."""
    family = _with_descendants(session, child)
    ids = [one.id for one in family]
    left = update(StepRow).where(
        StepRow.job_id == job.id, StepRow.child_id.in_(ids), StepRow.status.in_(UNFINISHED)
    )
    cancelled = session.connection().execute(left.values(status="cancelled", lease_until=None))
    job.total -= cancelled.rowcount + sum(one.later for one in family)
    for one in family:
        one.ended, one.later = True, 0
        blobs.discard(session, job.id, blobs.folder(one.id))
    child.result_id, child.error = result_id, error
    if result_id is None:
        resources.discard_hidden(session, job.id, ids)


def _with_descendants(session: Session, child: ChildRow) -> list[ChildRow]:
    own = select(ChildRow).where(ChildRow.job_id == child.job_id, ChildRow.parent_id == child.id)
    return [child, *(row for one in session.scalars(own).all() for row in _with_descendants(session, one))]
