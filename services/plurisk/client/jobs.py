"""Starting jobs, and waiting for them."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, Unpack

from rich import progress
from rich.console import Console

from plurisk.client.errors import ClientError, JobCancelledError, JobFailedError, JobTimeoutError
from plurisk.client.options import Filtering, Labels
from plurisk.client.transport import Body, Transport, id_of, parsed, path_of
from plurisk.schemas.jobs import Job, JobStatus

_LINES_WITHOUT_A_TERMINAL = 5
_PATH = "/v1/jobs"


@contextmanager
def progress_bar(shown: bool) -> Iterator[Callable[[Job], None]]:
    """Gives a function to call with each new state. A log file gets a few lines in place of a bar."""
    console = Console(stderr=True, quiet=not shown, markup=False, highlight=False)
    live = shown and (console.is_interactive or console.is_jupyter)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    bar = progress.Progress(*columns, console=console, disable=not live, transient=True)
    task, printed = bar.add_task(""), set()

    def show(job: Job) -> None:
        done, total = job.progress.done, job.progress.total
        stage = job.progress.stage if job.status == "running" else job.status
        title = f"{job.kind.replace('_', ' ').capitalize()}: {stage}"
        bar.update(task, description=title, completed=done, total=total)
        milestone = (stage, _LINES_WITHOUT_A_TERMINAL * done // max(total, 1))
        if not live and milestone not in printed:
            printed.add(milestone)
            console.print(f"{title}, {done} of {total} steps")

    if live:
        bar.start()
    try:
        yield show
    finally:
        if live:
            bar.stop()


class Jobs:
    def __init__(self, transport: Transport, progress: bool) -> None:
        self._transport, self._progress = transport, progress

    def get(self, job: Job | str) -> Job:
        return self._transport.get(_path(job), Job)

    def list(
        self, status: JobStatus | None = None, *, kind: str | None = None, **filters: Unpack[Filtering]
    ) -> Iterator[Job]:
        """Newest first."""
        return self._transport.pages(_PATH, Job, status=status, kind=kind, **filter_query(filters))

    def cancel(self, job: Job | str) -> Job:
        return parsed(self._transport.send("POST", _path(job, "cancel")), Job)

    def delete(self, job: Job | str) -> None:
        """Forget a job that has ended. Its result stays."""
        self._transport.send("DELETE", _path(job))

    def wait(self, job: Job | str, timeout: float | None = None) -> Job:
        """The job, once it has succeeded. Interrupting the wait doesn't cancel it."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        hold = min(0.5 if self._progress else 20, self._transport.timeout / 2)
        with progress_bar(self._progress) as show:
            while True:
                left = max(deadline - time.monotonic(), 0)
                job = self._transport.get(_path(job), Job, wait=round(min(hold, left), 3))
                show(job)
                if job.finished_at is not None:
                    break
                if time.monotonic() >= deadline:
                    raise JobTimeoutError(f"Job {job.id} is still {job.status} after {timeout:g} s.")
        if job.error and job.status == "failed":
            raise JobFailedError(job.error, job)
        if job.status != "succeeded":
            raise JobCancelledError(f"Job {job.id} was cancelled.")
        return job


class Pending(Generic[Body]):
    """A job that has been accepted, and the way to its result."""

    def __init__(self, job: Job, body: type[Body], jobs: Jobs, transport: Transport) -> None:
        self.job, self._body, self._jobs, self._transport = job, body, jobs, transport

    def wait(self, timeout: float | None = None) -> Body:
        """The result. Raises `JobFailedError`, `JobCancelledError` or `JobTimeoutError`."""
        self.job = self._jobs.wait(self.job, timeout)
        return self._transport.get(str(self.job.result_url), self._body)

    def cancel(self) -> Job:
        self.job = self._jobs.cancel(self.job)
        return self.job

    if not TYPE_CHECKING:  # so that a type checker still sees the slip

        def __getattr__(self, name):
            if name.startswith("_") or not (name in self._body.model_fields or hasattr(self._body, name)):
                raise AttributeError(f"A Pending has no '{name}'. Its result comes from .wait().")
            raise self._not_waited_for()

        def __iter__(self):
            raise self._not_waited_for()

    def _not_waited_for(self) -> ClientError:
        noun = self.job.kind.replace("_", " ")
        return ClientError(f"This is the job that makes the {noun}, and not its result. Add .wait() to it.")

    def __repr__(self) -> str:
        return f"<Pending {self.job.kind} {self.job.id}: call .wait() for the result>"


def _path(job: Job | str, *rest: str) -> str:
    return path_of(_PATH, job if isinstance(job, str) else job.id, *rest)


def filter_query(filters: Filtering) -> dict[str, Any]:
    """A time without a zone is local, as it is elsewhere in Python. The service checks any other keyword."""
    query: dict[str, Any] = dict(filters)
    if (dataset := query.pop("dataset", None)) is not None:
        query["dataset_id"] = id_of(dataset)
    if "labels" in query:
        query["label"] = label_query(query.pop("labels"))
    if isinstance(after := query.get("created_after"), datetime):
        query["created_after"] = (after if after.tzinfo else after.astimezone()).isoformat()
    return query


def label_query(labels: Labels | None) -> list[str] | None:
    if isinstance(labels, Mapping):
        return [f"{key}:{value}" if value != "" else key for key, value in labels.items()]
    return [labels] if isinstance(labels, str) else None if labels is None else list(labels)
