"""Jobs as callers see them."""

import json
from datetime import UTC, datetime

from fastapi import Response

from plurisk.schemas.jobs import Job, Progress
from plurisk.schemas.kinds import kind_of
from plurisk.schemas.problems import Problem
from plurisk.store.tables import JobRow


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def shown(job: JobRow) -> Job:
    request = json.loads(job.asked) if job.asked else None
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
            "result_deleted": job.result_deleted,
        }
    )


def job_response(job: JobRow, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    retry = {"Retry-After": "1"} if job.finished_at is None else {}
    return Response(shown(job).model_dump_json(), status, retry | (headers or {}), "application/json")
