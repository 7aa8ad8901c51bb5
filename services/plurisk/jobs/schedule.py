"""Moving a job along: adding steps, releasing them to the queues, and ending it.

Every function here needs the job's row locked. Otherwise two last finishers could each see one step left.
"""

import json
from dataclasses import dataclass

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from plurisk.jobs.plans import Phases
from plurisk.jobs.workers import live_slots
from plurisk.schemas.problems import Problem
from plurisk.store import blobs
from plurisk.store.database import Now
from plurisk.store.ids import new_id
from plurisk.store.tables import JobRow, StepRow

UNFINISHED = ("waiting", "queued", "running")


@dataclass(frozen=True)
class Message:
    """To be published once the transaction that made it has committed."""

    step_id: str
    queue: str


def lock_job(session: Session, job_id: str) -> JobRow | None:
    """The job, unless it has ended."""
    query = select(JobRow).where(JobRow.id == job_id, JobRow.finished_at.is_(None))
    return session.scalar(query.with_for_update(key_share=True).execution_options(populate_existing=True))


def add_steps(session: Session, job: JobRow, phases: Phases, first_phase: int, later: int) -> None:
    rows = [
        {
            "id": new_id("step"),
            "job_id": job.id,
            "key": f"{phase}.{position}",
            "action": plan.action,
            "arguments": json.dumps(plan.arguments),
            "stage": plan.stage,
            "phase": phase,
            "position": position,
            "optional": plan.optional,
            "device": plan.device,
            "status": "waiting",
            "attempt": 0,
            "lost": 0,
        }
        for phase, plans in enumerate(phases, first_phase)
        for position, plan in enumerate(plans)
    ]
    session.execute(insert(StepRow), rows)
    job.total, job.later = job.total - job.later + len(rows) + later, later


def release_steps(session: Session, job: JobRow) -> list[Message]:
    """Queue the next steps, up to a window of twice the workers' slots.

    The window keeps every worker fed, lets a short job overtake a long search, and keeps queues so short
    that a step which stays queued for a whole lease has probably lost its message.
    """
    mine = StepRow.job_id == job.id
    active = session.scalars(
        select(StepRow.phase).where(mine, StepRow.status.in_(["queued", "running"]))
    ).all()
    slots = live_slots(session)
    room = 2 * max(sum(slots.values()), 1) - len(active)
    if room <= 0:
        return []
    columns = select(StepRow.id, StepRow.phase, StepRow.stage, StepRow.device)
    waiting = columns.where(mine, StepRow.status == "waiting").order_by(StepRow.phase, StepRow.position)
    steps = session.execute(waiting.limit(room)).all()
    current = min([*active, *(step.phase for step in steps)], default=0)
    messages = []
    for step in steps:
        if step.phase == current:
            queue = "gpu" if step.device == "gpu" or (step.device == "auto" and "gpu" in slots) else "cpu"
            queued = {"status": "queued", "queue": queue, "queued_at": Now(), "published_at": Now()}
            session.connection().execute(update(StepRow).where(StepRow.id == step.id).values(queued))
            messages.append(Message(step.id, queue))
            job.stage = step.stage
    return messages


def end_job(
    session: Session, job: JobRow, status: str, *, result_id: str | None = None, error: Problem | None = None
) -> None:
    """Record the ending, and erase the request and all working data. Running steps lose their leases."""
    mine = update(StepRow).where(StepRow.job_id == job.id).execution_options(synchronize_session=False)
    session.execute(mine.where(StepRow.status.in_(UNFINISHED)).values(status="cancelled", lease_until=None))
    session.execute(mine.values(arguments="{}", output=None, error=None))
    blobs.discard(session, job.id)
    now = session.scalar(select(Now()))
    job.status, job.result_id, job.finished_at, job.request = status, result_id, now, None
    job.error = error.model_dump_json() if error else None
    if status == "succeeded":
        job.total, job.later = job.done, 0


def fail_step(session: Session, job: JobRow, step: StepRow, problem: Problem) -> list[Message]:
    # The detail may quote a cell, and PostgreSQL's text can't hold a NUL.
    error = problem.detail.replace("\0", "\ufffd")
    failed = {"status": "failed", "lease_until": None, "finished_at": Now(), "error": error}
    session.execute(update(StepRow).where(StepRow.id == step.id).values(failed))
    if not step.optional:
        end_job(session, job, "failed", error=problem)
        return []
    job.done += 1
    return release_steps(session, job)
