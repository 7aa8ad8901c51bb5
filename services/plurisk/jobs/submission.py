"""Accepting a job. Its rows are committed first, and published afterwards."""

from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from plurisk.core.errors import InputError, PluriskError
from plurisk.jobs.growth import add_plan, first_stage
from plurisk.jobs.plans import JobPlan
from plurisk.jobs.schedule import Message, release_steps
from plurisk.store import resources
from plurisk.store.database import Now
from plurisk.store.ids import new_id
from plurisk.store.tables import JobRow


class TooManyJobsError(PluriskError):
    """The workspace must wait for some of its jobs to end."""

    kind = "too-many-jobs"


@dataclass(frozen=True)
class Idempotency:
    """The caller's key, and a hash of all that the request said."""

    key: str
    fingerprint: str


def repeated_job(session: Session, workspace: str, idempotency: Idempotency | None) -> JobRow | None:
    """The job that an earlier request with this key started."""
    if idempotency is None:
        return None
    job = session.scalar(
        select(JobRow).where(JobRow.workspace == workspace, JobRow.idempotency_key == idempotency.key)
    )
    if job and job.fingerprint != idempotency.fingerprint:
        raise InputError("This Idempotency-Key was used for a different request. Use a new key for each one.")
    return job


def submit(
    session: Session,
    workspace: str,
    plan: JobPlan,
    idempotency: Idempotency | None,
    request_id: str,
    cap: int,
) -> tuple[JobRow, list[Message]]:
    resources.lock_workspace(session, workspace)
    if earlier := repeated_job(session, workspace, idempotency):
        return earlier, []
    unfinished = select(func.count()).where(
        JobRow.status.in_(["queued", "running"]), JobRow.workspace == workspace
    )
    if session.execute(unfinished).scalar_one() >= cap:
        raise TooManyJobsError(
            f"The limit is {cap} unfinished jobs in a workspace (PLURISK_MAX_UNFINISHED_JOBS). "
            "Wait for one to end, or cancel one."
        )
    job = JobRow(
        id=new_id("job"),
        workspace=workspace,
        kind=plan.kind.name,
        status="queued",
        request=plan.request.model_dump_json(),
        request_id=request_id,
        idempotency_key=idempotency and idempotency.key,
        fingerprint=idempotency and idempotency.fingerprint,
        stage=first_stage(plan.phases),
        done=0,
        total=0,
        later=0,
        created_at=session.scalar(select(Now())),
    )
    session.add(job)
    session.flush()
    add_plan(session, job, plan)
    return job, release_steps(session, job)
