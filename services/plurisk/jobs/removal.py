"""Cancelling jobs, and deleting resources with all that was made from them."""

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from plurisk.core.errors import quoted
from plurisk.jobs.schedule import end_job, lock_job
from plurisk.schemas.kinds import Kind
from plurisk.schemas.problems import problem
from plurisk.store import aliases, resources
from plurisk.store.errors import ConflictError
from plurisk.store.tables import JobInputRow, JobRow, ResourceRow

_ERASED = problem("step-failed", "The reason was erased with the data that the job used.").model_dump_json()


def cancel(session: Session, job_id: str) -> None:
    """End the job now, if it hasn't ended. Its running steps stop at their next heartbeat."""
    if job := lock_job(session, job_id):
        end_job(session, job, "cancelled")


def delete_resource(
    session: Session, workspace: str, kind: Kind, resource_id: str, cascade: bool
) -> list[str]:
    """Returns the ids of the other resources that went with it."""
    resources.lock_workspace(session, workspace)
    resources.require(session.connection(), workspace, kind, resource_id)
    doomed = [resource_id, *resources.dependents(session, resource_id)]
    aliases.protect(session, doomed)
    made = select(ResourceRow.id).where(ResourceRow.id.in_(doomed[1:]))
    others = sorted(session.scalars(made.where(resources.VISIBLE)))
    makers = JobRow.id.in_(made.with_only_columns(ResourceRow.job_id).where(~resources.VISIBLE))
    readers = JobRow.id.in_(select(JobInputRow.job_id).where(JobInputRow.resource_id.in_(doomed)))
    unfinished = session.scalars(
        select(JobRow.id).where(readers | makers, JobRow.finished_at.is_(None))
    ).all()
    if (others or unfinished) and not cascade:
        raise ConflictError(
            f"This {kind.noun} is used by {quoted([*others, *unfinished], 5)}. Delete or cancel those first, "
            "or add ?cascade=true."
        )
    for job_id in unfinished:
        cancel(session, job_id)
    # A failed job's error may quote the data.
    session.execute(update(JobRow).where(readers, JobRow.status == "failed").values(error=_ERASED))
    # So may its request and its name.
    orphaned = JobRow.id.in_(select(ResourceRow.job_id).where(ResourceRow.id.in_(doomed)))
    orphaned &= JobRow.result_id.in_(doomed)
    erased = update(JobRow).where(orphaned | (readers & JobRow.result_id.is_(None)))
    session.connection().execute(
        erased.values(asked=None, name=None, label_terms="", result_deleted=JobRow.result_id.is_not(None))
    )
    session.execute(delete(ResourceRow).where(ResourceRow.id.in_(doomed)))
    return others
