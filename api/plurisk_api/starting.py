"""Starting jobs."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import orjson
from fastapi import Depends, Header, Response
from pydantic import BaseModel

from plurisk.jobs.plans import JobPlan
from plurisk.jobs.submission import Idempotency, repeated_job, submit
from plurisk.planning.costs import check_cost, check_mentions
from plurisk.planning.planner import check_device
from plurisk.schemas.jobs import Job
from plurisk.store.quota import check_quota
from plurisk_api.access import Access, Granted
from plurisk_api.showing import job_response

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
            cap, request_id = access.settings.max_unfinished_jobs, access.request.state.id
            with backend.database.write() as session:
                job, messages = submit(
                    session, access.workspace, plan, idempotency, request_id, cap, access.caller, content
                )
            backend.broker.publish(messages)
            access.touched += plan.inputs
        access.job_id = job.id
        return job_response(job, 202, {"Location": f"/v1/jobs/{job.id}"})

    def check_room(self, size: int) -> None:
        with self.access.backend.database.read() as session:
            check_quota(session, self.access.workspace, self.access.settings.max_workspace_bytes, size)

    def check_device(self, device: str, accelerated: bool) -> None:
        check_device(self.access, device, accelerated)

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
