"""Moving a job along: releasing its steps to the queues, and ending it.

Every function here needs the job's row locked. Otherwise two last finishers could each see one step left.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Row, delete, select, update
from sqlalchemy.orm import Session

from plurisk.jobs.children import end_child, nearest_optional
from plurisk.jobs.plans import GPU_GAIN
from plurisk.jobs.workers import QUEUES, live_slots, record_time
from plurisk.schemas.problems import Problem, problem
from plurisk.store import blobs, resources
from plurisk.store.database import Now
from plurisk.store.tables import OWN, ChildRow, JobRow, StepRow


@dataclass(frozen=True)
class Message:
    """To be published once the transaction that made it has committed."""

    step_id: str
    queue: str


def lock_job(session: Session, job_id: str) -> JobRow | None:
    """The job, unless it has ended."""
    query = select(JobRow).where(JobRow.id == job_id, JobRow.finished_at.is_(None))
    return session.scalar(query.with_for_update(key_share=True).execution_options(populate_existing=True))


def release_steps(session: Session, job: JobRow) -> list[Message]:
    """Queue the next steps, up to a window of twice the workers' slots, which the job's children share.

    Each queue has its own, so the cores go on while steps wait for a GPU. An `auto` step that would wait for
    more than the GPU gains goes to the cores.

    The window keeps every worker fed and the queues short. Which queued step runs next is for `fairness`.
    """
    mine = StepRow.job_id == job.id
    active = session.execute(
        select(StepRow.child_id, StepRow.phase, StepRow.queue).where(
            mine, StepRow.status.in_(["queued", "running"])
        )
    ).all()
    slots = live_slots(session)
    taken = Counter(step.queue for step in active)
    room = {queue: 2 * max(slots.get(queue, 0), 1) - taken[queue] for queue in QUEUES}
    if room["cpu"] <= 0 and (room["gpu"] <= 0 or not ("gpu" in slots or taken["gpu"])):
        return []
    line, longest = taken["gpu"], GPU_GAIN * slots.get("gpu", 0)
    unended = select(ChildRow.id, ChildRow.parent_id, ChildRow.phase).where(
        ChildRow.job_id == job.id, ~ChildRow.ended
    )
    children = session.execute(unended.order_by(ChildRow.position)).all()
    columns = select(StepRow.id, StepRow.phase, StepRow.stage, StepRow.device)
    waiting = columns.where(mine, StepRow.status == "waiting").order_by(StepRow.phase, StepRow.position)

    def ready(child_id: str) -> Iterator[Row[str, int, str, str]]:
        """The waiting steps of its first unfinished phase, and then those of the children in that phase."""
        steps = session.execute(
            waiting.where(StepRow.child_id == child_id).limit(max(room["cpu"], 0) + max(longest, 2))
        ).all()
        own = [child for child in children if child.parent_id == child_id]
        under_way = [step.phase for step in active if step.child_id == child_id]
        current = min([*under_way, *(one.phase for one in (*steps, *own))], default=0)
        yield from (step for step in steps if step.phase == current)
        for child in own:
            if child.phase == current:
                yield from ready(child.id)

    messages = []
    for step in list(ready(OWN)):
        queue = "gpu" if step.device == "gpu" or (step.device == "auto" and line < longest) else "cpu"
        line += queue == "gpu"
        if room[queue] <= 0:
            continue
        room[queue] -= 1
        queued = {"status": "queued", "queue": queue, "queued_at": Now(), "published_at": Now()}
        session.connection().execute(update(StepRow).where(StepRow.id == step.id).values(queued))
        messages.append(Message(step.id, queue))
        job.stage = step.stage
    if not (active or messages):
        end_job(session, job, "failed", error=problem("step-failed", "The job's steps left no result."))
    return messages


def end_job(
    session: Session, job: JobRow, status: str, *, result_id: str | None = None, error: Problem | None = None
) -> None:
    """Record the ending, and erase the request, the steps and all working data.

    What the job has made appears now, all at once, or else goes.
    """
    session.connection().execute(delete(StepRow).where(StepRow.job_id == job.id))
    session.execute(delete(ChildRow).where(ChildRow.job_id == job.id))
    blobs.discard(session, job.id)
    now = session.scalar(select(Now()))
    job.status, job.result_id, job.finished_at, job.request = status, result_id, now, None
    job.error = error.model_dump_json() if error else None
    if status == "succeeded":
        job.total, job.later = job.done, 0
        resources.reveal(session, job.id)
    else:
        resources.discard_hidden(session, job.id)


def fail_step(session: Session, job: JobRow, step: StepRow, problem: Problem) -> list[Message]:
    # The detail may quote a cell, and PostgreSQL's text can't hold a NUL.
    error = problem.detail.replace("\0", "\ufffd")
    failed = {"status": "failed", "lease_until": None, "finished_at": Now(), "error": error}
    session.execute(update(StepRow).where(StepRow.id == step.id).values(failed))
    record_time(session, job, step.id, "failed")
    if not step.optional:
        if (child := nearest_optional(session, step.child_id)) is None:
            end_job(session, job, "failed", error=problem)
            return []
        end_child(session, job, child, error=error)
    job.done += 1
    return release_steps(session, job)
