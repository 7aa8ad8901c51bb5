import asyncio
import time
from typing import Annotated, Any

from fastapi import Query, Response
from sqlalchemy import bindparam, delete, select
from starlette.concurrency import run_in_threadpool

from plurisk.jobs.removal import cancel
from plurisk.schemas.jobs import Job, JobStatus
from plurisk.schemas.resources import Page
from plurisk.store.errors import ConflictError, NotFoundError
from plurisk.store.ids import is_id
from plurisk.store.paging import page_of
from plurisk.store.tables import JobRow
from plurisk_api.access import Access, Granted, Id, does, guarded_router
from plurisk_api.collection import PageQuery
from plurisk_api.showing import job_response, shown

router = guarded_router("/v1/jobs", "Jobs")

# Polling is the commonest request, so it reads plain columns, and not the job's own request.
_JOB = select(*(column for column in JobRow.__table__.columns if column.name != "request")).where(
    JobRow.id == bindparam("id"), JobRow.workspace == bindparam("workspace")
)


class JobQuery(PageQuery):
    status: JobStatus | None = None


def _find(access: Access, job_id: str) -> Any:
    with access.backend.database.reader.connect() as connection:
        job = (
            is_id(job_id) and connection.execute(_JOB, {"id": job_id, "workspace": access.workspace}).first()
        )
    if not job:
        raise NotFoundError(f"This workspace has no job '{job_id[:80]}'.")
    access.job_id = job_id
    return job


@router.get("", description="Newest first.")
def list_jobs(access: Granted, query: Annotated[JobQuery, Query()]) -> Page[Job]:
    only = [JobRow.status == query.status] if query.status else []
    with access.backend.database.read() as session:
        rows, cursor = page_of(session, JobRow, access.workspace, query.limit, query.cursor, *only)
    return Page(items=[shown(row) for row in rows], next_cursor=cursor)


@router.get("/{id}", response_model=Job)
@does(None)  # polling shows nothing of a cohort
async def get_job(
    access: Granted,
    job_id: Id,
    wait: Annotated[
        float, Query(ge=0, le=600, description="Hold the request this many seconds, or until the job ends.")
    ] = 0,
) -> Response:
    start = time.monotonic()
    while (job := await run_in_threadpool(_find, access, job_id)).finished_at is None:
        waited = time.monotonic() - start
        if waited >= wait or await access.request.is_disconnected():
            break
        await asyncio.sleep(min(0.05 + waited / 20, 0.5, wait - waited))
    return job_response(job)


@router.post("/{id}/cancel", response_model=Job)
@does("cancel")
def cancel_job(access: Granted, job_id: Id) -> Response:
    """A job that has ended stays as it is. Running fits stop by their workers' next heartbeat."""
    _find(access, job_id)
    with access.backend.database.write() as session:
        cancel(session, job_id)
    return job_response(_find(access, job_id))


@router.delete("/{id}", status_code=204)
def delete_job(access: Granted, job_id: Id) -> None:
    """Forget a job that has ended, and its idempotency key. Its result stays."""
    if _find(access, job_id).finished_at is None:
        raise ConflictError("This job hasn't ended. Cancel it first.")
    with access.backend.database.write() as session:
        session.execute(delete(JobRow).where(JobRow.id == job_id))
