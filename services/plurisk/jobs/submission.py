"""Accepting a job. Its rows are committed first, and published afterwards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel
from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from plurisk.core.errors import InputError, PluriskError
from plurisk.jobs.plans import Phases
from plurisk.jobs.schedule import Message, add_steps, release_steps
from plurisk.schemas.kinds import Kind, kind_of
from plurisk.store import blobs, resources
from plurisk.store.blobs import Blob
from plurisk.store.database import Now
from plurisk.store.ids import new_id
from plurisk.store.tables import JobInputRow, JobRow


class TooManyJobsError(PluriskError):
    """The workspace must wait for some of its jobs to end."""

    kind = "too-many-jobs"


@dataclass(frozen=True)
class Work:
    """`inputs` are the resources that the job reads, and `later` estimates the steps that it will add."""

    kind: Kind
    request: BaseModel
    phases: Phases
    inputs: Sequence[str] = ()
    later: int = 0
    blobs: Mapping[str, Blob] = field(default_factory=dict)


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
    session: Session, workspace: str, work: Work, idempotency: Idempotency | None, request_id: str, cap: int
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
        kind=work.kind.name,
        status="queued",
        request=work.request.model_dump_json(),
        request_id=request_id,
        idempotency_key=idempotency and idempotency.key,
        fingerprint=idempotency and idempotency.fingerprint,
        stage=work.phases[0][0].stage,
        done=0,
        total=0,
        later=0,
        created_at=session.scalar(select(Now())),
    )
    session.add(job)
    session.flush()
    for resource_id in dict.fromkeys(work.inputs):
        # Checked again under the lock, since it may have been deleted meanwhile.
        resources.require(session.connection(), workspace, kind_of(resource_id), resource_id)
        session.execute(insert(JobInputRow), {"job_id": job.id, "resource_id": resource_id})
    for name, blob in work.blobs.items():
        blobs.put(session, job.id, name, blob)
    add_steps(session, job, work.phases, 0, work.later)
    return job, release_steps(session, job)
