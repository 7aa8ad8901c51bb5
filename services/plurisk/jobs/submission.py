"""Accepting a job. Its rows are committed first, and published afterwards."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from plurisk.core.errors import ConflictError, InputError, PluriskError
from plurisk.jobs.children import add_plan, first_stage
from plurisk.jobs.plans import JobPlan
from plurisk.jobs.schedule import Message, release_steps
from plurisk.store import resources
from plurisk.store.database import Now
from plurisk.store.ids import new_id
from plurisk.store.keys import Caller
from plurisk.store.paging import label_terms
from plurisk.store.tables import JobRow, ResourceRow

# Where a request was sent is kept in it, so that both are erased together. No field has this name.
ROUTE = "@route"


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
    if job and job.result_deleted:
        raise ConflictError(
            f"This Idempotency-Key started the job {job.id}, whose result {job.result_id} has since been "
            "deleted. To make it again, use a new key."
        )
    return job


def submit(
    session: Session,
    workspace: str,
    plan: JobPlan,
    idempotency: Idempotency | None,
    request_id: str,
    cap: int,
    caller: Caller | None = None,
    sent: BaseModel | None = None,
    route: str | None = None,
) -> tuple[JobRow, list[Message]]:
    """`sent` is the request before planning settled it. Read keys' jobs have a `cap` of their own."""
    resources.lock_workspace(session, workspace)
    if earlier := repeated_job(session, workspace, idempotency):
        return earlier, []
    key_id, role = (caller.key_id, caller.role) if caller else ("", "write")
    unfinished = select(func.count()).where(
        JobRow.status.in_(["queued", "running"]), JobRow.workspace == workspace, JobRow.role == role
    )
    if session.execute(unfinished).scalar_one() >= cap:
        raise TooManyJobsError(
            f"The limit is {cap} unfinished jobs for a workspace's {role} keys "
            "(PLURISK_MAX_UNFINISHED_JOBS). Wait for one to end, or cancel one."
        )
    asked = _without_rows((sent or plan.request).model_dump(mode="json", exclude_unset=True))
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
        key_id=key_id,
        role=role,
        asked=json.dumps(asked | {ROUTE: route}),
        name=asked.get("name") and asked["name"].replace("\0", ""),
        label_terms=label_terms(asked.get("labels", {})),
        dataset_id=asked.get("dataset_id") or _dataset_of_inputs(session, plan),
        created_at=session.scalar(select(Now())),
    )
    session.add(job)
    session.flush()
    add_plan(session, job, plan)
    return job, release_steps(session, job)


def _without_rows(request: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_rows(value) if isinstance(value, dict) else value
        for key, value in request.items()
        if not (key == "rows" and isinstance(value, list) and any(isinstance(one, dict) for one in value))
    }


def _dataset_of_inputs(session: Session, plan: JobPlan) -> str | None:
    first = ResourceRow.id.in_(plan.inputs[:1])
    return session.scalar(select(ResourceRow.dataset_id).where(first))
