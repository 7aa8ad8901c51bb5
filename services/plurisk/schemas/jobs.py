from datetime import datetime
from typing import Literal

from pydantic import Field

from plurisk.core.values import Result
from plurisk.schemas.problems import Problem

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Progress(Result):
    """Counted in steps. `total` is an estimate until the job has chosen all of them."""

    stage: str
    done: int
    total: int


class Job(Result):
    id: str
    kind: str = Field(description="The kind of its result, such as `dataset`, `model` or `rashomon_set`.")
    status: JobStatus
    progress: Progress
    result_id: str | None
    result_url: str | None
    error: Problem | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
