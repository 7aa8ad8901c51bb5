"""Starting jobs, and showing them."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

import orjson
from fastapi import Depends, Header, Response
from pydantic import BaseModel

from plurisk.core.errors import InputError
from plurisk.jobs.submission import Idempotency, Work, repeated_job, submit
from plurisk.jobs.workers import NO_GPU, live_slots
from plurisk.schemas.jobs import Job, Progress
from plurisk.schemas.kinds import kind_of
from plurisk.schemas.problems import Problem
from plurisk.store.tables import JobRow
from plurisk_api.access import Access, Granted

# What every route that starts a job passes to its decorator.
ACCEPTED: dict[str, Any] = {
    "status_code": 202,
    "response_model": Job,
    "response_description": "The job, which the Location header names.",
}


@dataclass(frozen=True)
class Starter:
    access: Access
    key: str | None

    def start(self, content: BaseModel, prepare: Callable[[], Work]) -> Response:
        """`prepare` checks the request. A repeat of an earlier one skips that, and gets the same job."""
        access, backend, idempotency = self.access, self.access.backend, self._idempotency(content)
        with backend.database.read() as session:
            job = repeated_job(session, access.workspace, idempotency)
        if job is None:
            work = prepare()
            cap = access.settings.max_unfinished_jobs
            with backend.database.write() as session:
                job, messages = submit(
                    session, access.workspace, work, idempotency, access.request.state.id, cap
                )
            backend.broker.publish(messages)
            access.touched += work.inputs
        access.job_id = job.id
        return job_response(job, 202, {"Location": f"/v1/jobs/{job.id}"})

    def check_device(self, device: str, accelerated: bool) -> None:
        if device != "gpu":
            return
        with self.access.backend.database.read() as session:
            if "gpu" not in live_slots(session):
                raise InputError(NO_GPU, "/device")
        if not accelerated:
            raise InputError(
                "Only XGBoost and the families fitted with torch run on a GPU. Use the device 'auto'.",
                "/device",
            )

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


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def shown(job: JobRow) -> Job:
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
        }
    )


def job_response(job: JobRow, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    retry = {"Retry-After": "1"} if job.finished_at is None else {}
    return Response(shown(job).model_dump_json(), status, retry | (headers or {}), "application/json")
