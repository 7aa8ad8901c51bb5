"""Starting jobs, and showing them to callers."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

import orjson
from fastapi import Depends, Header, Response
from pydantic import BaseModel

from plurisk.jobs.plans import JobPlan
from plurisk.jobs.submission import ROUTE, Idempotency, repeated_job, submit
from plurisk.schemas.jobs import Job, Progress
from plurisk.schemas.kinds import DATASET, kind_of
from plurisk.schemas.problems import Problem
from plurisk.store.blobs import check_quota
from plurisk.store.tables import JobRow
from plurisk.work.catalogue import left_to_a_worker
from plurisk.work.costs import check_cost, check_mentions
from plurisk_api.access import Access, Granted

# What every route that starts a job passes to its decorator.
ACCEPTED: dict[str, Any] = {
    "status_code": 202,
    "response_model": Job,
    "response_description": "The job, which the Location header names.",
}


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def shown(job: JobRow, access: Access) -> Job:
    """An error may quote a cell. A file's name may be a patient's, until it has become a dataset's."""
    whole = _in_full(job)
    if access.caller.rows:
        return whole
    hidden: dict[str, Any] = {}
    if job.kind == DATASET.name and job.result_id is None:
        hidden |= {"name": None, "labels": {}, "request": None}
    if error := whole.error:
        detail = "The reason may quote a cell, so only a key that may see rows is shown it."
        hidden["error"] = Problem(
            **error.model_dump(include={"type", "title", "status"}), detail=detail, errors=[]
        )
    return whole.model_copy(update=hidden)


def _in_full(job: JobRow) -> Job:
    request = json.loads(job.asked) if job.asked else None
    route = request.pop(ROUTE, None) if request else None
    return Job.model_validate(
        {
            "id": job.id,
            "kind": job.kind,
            "status": job.status,
            "progress": Progress(stage=job.stage, done=job.done, total=job.total),
            "result_id": job.result_id,
            "result_url": job.result_id and f"{kind_of(job.result_id).path}/{job.result_id}",
            "error": job.error and Problem.model_validate_json(job.error),
            "created_at": moment(job.created_at),
            "started_at": moment(job.started_at),
            "finished_at": moment(job.finished_at),
            "name": job.name,
            "labels": (request or {}).get("labels", {}),
            "dataset_id": job.dataset_id,
            "request": request,
            "route": route,
            "result_deleted": job.result_deleted,
        }
    )


def job_response(
    job: JobRow, access: Access, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    retry = {"Retry-After": "1"} if job.finished_at is None else {}
    return Response(shown(job, access).model_dump_json(), status, retry | (headers or {}), "application/json")


@dataclass(frozen=True)
class Starter:
    access: Access
    key: str | None

    def start(self, content: BaseModel, prepare: Callable[[], JobPlan], size: int = 0) -> Response:
        """`prepare` checks the request. A repeat of an earlier one skips that, and gets the same job.

        `size` is that of an upload, which the job will store.
        """
        access, backend, idempotency = self.access, self.access.backend, self._idempotency(content)
        with backend.database.read() as session:
            job = repeated_job(session, access.workspace, idempotency)
        if job is None:
            self.check_room(size)
            check_mentions(content)
            plan = prepare()
            check_cost(access, plan)
            if plan.provisional:
                plan = left_to_a_worker(plan, content, access.request.path_params.get("id"))
            cap, request_id = access.settings.max_unfinished_jobs, access.request.state.id
            route = access.request.scope["route"].path_format.format(**access.request.path_params)
            with backend.database.write() as session:
                job, messages = submit(
                    session,
                    access.workspace,
                    plan,
                    idempotency,
                    request_id,
                    cap,
                    access.caller,
                    content,
                    route,
                )
            backend.broker.publish(messages)
            access.touched += plan.inputs
        access.job_id = job.id
        return job_response(job, access, 202, {"Location": f"/v1/jobs/{job.id}"})

    def check_room(self, size: int) -> None:
        with self.access.backend.database.read() as session:
            check_quota(session, self.access.workspace, self.access.settings.max_workspace_bytes, size)

    def _idempotency(self, content: BaseModel) -> Idempotency | None:
        if self.key is None:
            return None
        # Only what was sent counts, so that a new default in a later release doesn't change the fingerprint.
        said = [self.access.request.url.path, content.model_dump(mode="json", exclude_unset=True)]
        return Idempotency(
            self.key, hashlib.sha256(orjson.dumps(said, option=orjson.OPT_SORT_KEYS)).hexdigest()
        )


async def _starter(
    access: Granted,
    idempotency_key: Annotated[
        str | None,
        Header(
            min_length=1, max_length=255, description="Repeating it with the same request gives the same job."
        ),
    ] = None,
) -> Starter:
    return Starter(access, idempotency_key)


Start = Annotated[Starter, Depends(_starter)]
