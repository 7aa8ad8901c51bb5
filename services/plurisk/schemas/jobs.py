from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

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
    name: str | None = None
    labels: dict[str, str] | list[str] = Field(default_factory=dict)
    dataset_id: str | None = Field(None, description="What it works on. For an upload, what it made.")
    request: dict[str, JsonValue] | None = Field(
        None, description="As it was sent, less any patients' rows. It is erased with the job's result."
    )
    route: str | None = Field(None, description="The path to which `request` was posted.")
    result_deleted: bool = False
