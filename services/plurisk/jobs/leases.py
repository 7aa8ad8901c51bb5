"""A worker's hold on a step: claiming it, renewing the lease, and committing exactly once."""

import json
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from plurisk.jobs.children import add_steps, end_child, find_child
from plurisk.jobs.plans import Child, StepResult
from plurisk.jobs.schedule import Message, end_job, fail_step, lock_job, release_steps
from plurisk.jobs.workers import record_time
from plurisk.schemas.problems import Problem
from plurisk.store import blobs, resources
from plurisk.store.database import Database, Now
from plurisk.store.resources import NewResource
from plurisk.store.tables import OWN, JobRow, StepRow

# The end of a lease whose holder is known to have stopped.
GIVEN_UP = 0.0


@dataclass(frozen=True)
class Claim:
    """In a child, `request` is the child's own, and `job_id` is still the outermost job's."""

    step_id: str
    attempt: int
    action: str
    arguments: dict[str, Any]
    phase: int
    queue: str
    job_id: str
    workspace: str
    request: str
    request_id: str
    child_id: str = OWN

    @property
    def held(self) -> ColumnElement[bool]:
        """False once the job has ended or the step has gone to another worker."""
        return (
            (StepRow.id == self.step_id) & (StepRow.status == "running") & (StepRow.attempt == self.attempt)
        )


def claim(session: Session, step_id: str, worker_id: str, lease: float) -> Claim | None:
    """None if the message was a duplicate, or the job has ended."""
    job_id = session.scalar(select(StepRow.job_id).where(StepRow.id == step_id, StepRow.status == "queued"))
    if job_id is None or (job := lock_job(session, job_id)) is None:
        return None
    taken = update(StepRow).where(StepRow.id == step_id, StepRow.status == "queued")
    taken = taken.values(
        status="running",
        attempt=StepRow.attempt + 1,
        worker_id=worker_id,
        started_at=Now(),
        lease_until=Now() + lease,
    )
    if (step := session.scalar(taken.returning(StepRow))) is None:
        return None
    if job.status == "queued":
        job.status, job.started_at = "running", step.started_at
    return Claim(
        step_id=step.id,
        attempt=step.attempt,
        action=step.action,
        arguments=json.loads(step.arguments),
        phase=step.phase,
        queue=step.queue or "cpu",
        job_id=job.id,
        workspace=job.workspace,
        request=(find_child(session, step.child_id) or job).request or "{}",
        request_id=job.request_id,
        child_id=step.child_id,
    )


def claim_instead(
    session: Session, step_id: str, woken_for: str, worker_id: str, lease: float
) -> Claim | None:
    """Use the message of the step `woken_for`, which the caller must then send again."""
    sent_at = session.scalar(select(StepRow.published_at).where(StepRow.id == woken_for))
    if (taken := claim(session, step_id, worker_id, lease)) is not None:
        # The sweeper reads from these times how far the queue has got.
        sent = update(StepRow).execution_options(synchronize_session=False)
        session.execute(sent.where(StepRow.id == step_id).values(published_at=sent_at))
        free = select(StepRow.id).where(StepRow.id == woken_for).with_for_update(skip_locked=True)
        session.execute(sent.where(StepRow.id.in_(free)).values(published_at=Now()))
    return taken


def give_way(session: Session, claim: Claim) -> list[Message]:
    """Queue the step again, without counting that against it. Its caller must stop it."""
    job = lock_job(session, claim.job_id)
    again = update(StepRow).where(claim.held)
    again = again.values(
        status="queued", lease_until=None, queued_at=Now(), published_at=Now(), yielded=StepRow.yielded + 1
    )
    if job is None or session.connection().scalar(again.returning(StepRow.id)) is None:
        return []
    record_time(session, job, claim.step_id, "yielded")
    return [Message(claim.step_id, claim.queue)]


def renew(session: Session, claim: Claim, lease: float) -> bool:
    """False means that the work is no longer wanted."""
    renewed = update(StepRow).where(claim.held).values(lease_until=Now() + lease)
    return session.scalar(renewed.returning(StepRow.id)) is not None


def finish(session: Session, claim: Claim, result: StepResult) -> list[Message] | None:
    """Commit a step's result and release what follows. None if the claim is no longer held."""
    if result.resources or result.adds or any(isinstance(one, Child) for one in chain(*result.then)):
        resources.lock_workspace(session, claim.workspace)
    job = lock_job(session, claim.job_id)
    done = {
        "status": "succeeded",
        "lease_until": None,
        "finished_at": Now(),
        "output": json.dumps(result.output),
    }
    ended = update(StepRow).where(claim.held).values(done).returning(StepRow.id)
    if job is None or session.connection().scalar(ended) is None:
        return None
    job.done += 1
    record_time(session, job, claim.step_id, "succeeded")
    child = find_child(session, claim.child_id)
    if result.request:
        job.request = result.request.model_dump_json()
    for name, blob in result.blobs.items():
        blobs.put(session, job.id, blobs.folder(claim.child_id) + name, blob)
    made = [*result.adds, *result.resources]
    if result.resources and child is None:
        made[-1] = _named(made[-1], job)
        job.dataset_id = job.dataset_id or resources.dataset_of(made[-1].body)
    for resource in made:
        resources.add(session, job.workspace, resource, hidden_in=claim.child_id)
    if result.resources:
        result_id = result.resources[-1].body.id
        if child is None:
            end_job(session, job, "succeeded", result_id=result_id)
            return []
        end_child(session, job, child, result_id=result_id)
    elif result.then:
        add_steps(session, job, result.then, claim.phase + 1, result.later, child)
    return release_steps(session, job)


def _named(result: NewResource, job: JobRow) -> NewResource:
    """The job's own result takes its name and labels."""
    labels = json.loads(job.asked or "{}").get("labels", {})
    body = result.body.model_copy(update={"name": result.body.name or job.name, "labels": labels})
    return replace(result, body=body)


def fail(session: Session, claim: Claim, problem: Problem) -> list[Message] | None:
    """Record a failure that another attempt would repeat. None if the claim is no longer held."""
    job = lock_job(session, claim.job_id)
    step = session.scalar(select(StepRow).where(claim.held).with_for_update())
    return None if job is None or step is None else fail_step(session, job, step, problem)


def give_up(session: Session, claim: Claim) -> None:
    """Leave the step to the next sweep. The attempt counts as lost."""
    session.execute(update(StepRow).where(claim.held).values(lease_until=GIVEN_UP))


def expire(session: Session, step_id: str | None, worker_id: str) -> None:
    """The process that ran the step, or all the worker's, is known to be dead, so no lease is waited for."""
    orphan = update(StepRow).where(_run_by(worker_id), *[StepRow.id == step_id] * bool(step_id))
    session.execute(orphan.values(lease_until=GIVEN_UP))


def hand_back(database: Database, worker_id: str) -> None:
    """Queue a stopping worker's steps again, without counting that against them.

    The worker may also have taken a message and not yet claimed its step, so queued steps are sent again.
    """
    with database.read() as session:
        step_ids = session.scalars(select(StepRow.id).where(_run_by(worker_id))).all()
    again = update(StepRow).values(status="queued", lease_until=None, queued_at=Now(), published_at=None)
    # One at a time: holding two steps without their job's lock could deadlock with the job's ending.
    for step_id in step_ids:
        with database.write() as session:
            session.execute(again.where(_run_by(worker_id), StepRow.id == step_id))
    with database.write() as session:
        mark_unsent(session, StepRow.status == "queued")


def mark_unsent(session: Session, which: ColumnElement[bool]) -> None:
    """The next sweep sends these steps. Locked rows are passed over, since waiting could deadlock."""
    free = select(StepRow.id).where(which).with_for_update(skip_locked=True)
    session.execute(update(StepRow).where(StepRow.id.in_(free)).values(published_at=None))


def _run_by(worker_id: str) -> ColumnElement[bool]:
    return (StepRow.status == "running") & (StepRow.worker_id == worker_id)
