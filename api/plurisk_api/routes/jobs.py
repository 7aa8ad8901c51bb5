from functools import partial
from typing import Annotated, Any

import anyio
from fastapi import Query, Response
from pydantic import Field
from sqlalchemy import bindparam, delete, select

from plurisk.core.errors import ConflictError, NotFoundError
from plurisk.jobs.removal import cancel, erase
from plurisk.schemas.jobs import Job, JobStatus
from plurisk.schemas.kinds import DATASET
from plurisk.schemas.resources import Name, Page
from plurisk.store.ids import is_id
from plurisk.store.paging import page_of
from plurisk.store.tables import ChunkRow, JobRow
from plurisk_api.access import Access, Granted, Id, does, guarded_router
from plurisk_api.job_requests import job_response, shown
from plurisk_api.pages import ListQuery
from plurisk_api.permissions import authenticate
from plurisk_api.preconditions import CONDITIONAL, check_preconditions
from plurisk_api.problems import Refusal

router = guarded_router("/v1/jobs", "Jobs")

# Polling is the commonest request, so it reads plain columns, and not the job's own request.
_JOB = select(*(column for column in JobRow.__table__.columns if column.name != "request")).where(
    JobRow.id == bindparam("id"), JobRow.workspace == bindparam("workspace")
)


class JobQuery(ListQuery):
    kind: Name | None = Field(None, description="Such as `model` or `rashomon_set`.")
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
    only = query.filters(JobRow)
    if not access.caller.rows and (query.name or query.label):
        only.append((JobRow.kind != DATASET.name) | JobRow.result_id.is_not(None))
    for column, wanted in ((JobRow.status, query.status), (JobRow.kind, query.kind)):
        only += [column == wanted] if wanted else []
    with access.backend.database.read() as session:
        rows, cursor = page_of(session, JobRow, access.workspace, query.limit, query.cursor, *only)
    return Page(items=[shown(row, access) for row in rows], next_cursor=cursor)


@router.get("/{id}", response_model=Job)
@does(None)  # polling shows nothing of a cohort
async def get_job(
    access: Granted,
    job_id: Id,
    wait: Annotated[
        float, Query(ge=0, le=600, description="Hold the request this many seconds, or until the job ends.")
    ] = 0,
) -> Response:
    polls, find = access.backend.polls, partial(_find, access, job_id)
    job = await polls.look(find)
    if wait and job.finished_at is None:
        with anyio.move_on_after(wait):
            async with anyio.create_task_group() as group:
                group.start_soon(_end_when_the_caller_leaves, access, group.cancel_scope)
                await polls.change(job_id, access.caller.key_id)
                group.cancel_scope.cancel()
        await authenticate(access.backend, access.request, afresh=True)
        job = await polls.look(find)
    return job_response(job, access)


async def _end_when_the_caller_leaves(access: Access, scope: anyio.CancelScope) -> None:
    while (await access.request.receive())["type"] != "http.disconnect":
        pass
    scope.cancel()


@router.post("/{id}/cancel", response_model=Job, **CONDITIONAL)
@does("cancel")
def cancel_job(access: Granted, job_id: Id) -> Response:
    """A job that has ended stays as it is. A read key may cancel only the jobs that it started."""
    job = _find(access, job_id)
    if access.caller.role != "write" and job.key_id != access.caller.key_id:
        raise Refusal("forbidden", "A read key may cancel only the jobs that it started. Use a write key.")
    check_preconditions(access.request, "This job", "")
    erase(
        access.backend.database, lambda session: cancel(session, job_id), lambda _: ChunkRow.job_id == job_id
    )
    return job_response(_find(access, job_id), access)


@router.delete("/{id}", status_code=204, **CONDITIONAL)
def delete_job(access: Granted, job_id: Id) -> None:
    """Forget a job that has ended, and its idempotency key. Its result stays."""
    job = _find(access, job_id)
    check_preconditions(access.request, "This job", "")
    if job.finished_at is None:
        raise ConflictError("This job hasn't ended. Cancel it first.")
    with access.backend.database.write() as session:
        session.execute(delete(JobRow).where(JobRow.id == job_id))
