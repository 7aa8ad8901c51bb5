"""Recovery. Every API process sweeps, and sweeping twice does no harm."""

import logging

from sqlalchemy import ColumnElement, delete, func, or_, select, update
from sqlalchemy.orm import Session

from plurisk.jobs.broker import Broker
from plurisk.jobs.leases import GIVEN_UP
from plurisk.jobs.schedule import Message, fail_step, lock_job
from plurisk.jobs.workers import NO_GPU, lately_served, live_slots
from plurisk.schemas.problems import problem
from plurisk.settings import Settings
from plurisk.store.database import OUTAGE, Database, Now
from plurisk.store.room import DISK_FULL
from plurisk.store.tables import StepRow, WorkerRow

log = logging.getLogger(__name__)

_QUEUED, _RUNNING = StepRow.status == "queued", StepRow.status == "running"


class Sweeper:
    """Silence counts against a worker only over a whole lease in which the database was seen to answer.

    So after an outage, a restart or a sleep of the machine, workers get one lease to show that they live.
    """

    def __init__(self, settings: Settings, database: Database, broker: Broker) -> None:
        self._settings, self._database, self._broker = settings, database, broker
        self._lease = settings.lease_seconds
        self._watching_since = self._last_seen = 0.0

    def sweep(self) -> None:
        try:
            self._sweep()
        except OUTAGE:
            self._last_seen = 0
            raise
        self._broker.tidy()

    @property
    def _patient(self) -> bool:
        return self._last_seen - self._watching_since < self._lease

    def _sweep(self) -> None:
        with self._database.read() as session:
            now = session.execute(select(Now())).scalar_one()
            # A lease that was renewed on time can run out only in a gap as long as this.
            if now - self._last_seen > self._lease - self._settings.heartbeat:
                self._watching_since = now
            self._last_seen = now
            job_ids = session.scalars(select(StepRow.job_id).where(self._stuck(session)).distinct()).all()
            dead = WorkerRow.alive_until < now - 10 * self._lease
            any_dead = session.scalar(select(WorkerRow.id).where(dead).limit(1))
        for job_id in job_ids:
            with self._database.write() as session:
                messages = self._recover(session, job_id)
            self._broker.publish(messages)
        if any_dead:
            with self._database.write() as session:
                session.execute(delete(WorkerRow).where(dead))

    def _gpu_gone(self, session: Session) -> bool:
        """A worker that is only being restarted has a lease in which to come back."""
        return not self._patient and not lately_served(session, "gpu", self._lease)

    def _stuck(self, session: Session) -> ColumnElement[bool]:
        stuck = [_QUEUED & StepRow.published_at.is_(None), _RUNNING & (StepRow.lease_until == GIVEN_UP)]
        if self._patient:
            return or_(*stuck)
        stuck.append(_RUNNING & (StepRow.lease_until < Now()))
        slots = live_slots(session)
        for queue, count in slots.items():
            # Queues are first in, first out. A message is lost if a slot is idle, or a later one was taken.
            # Otherwise it is only behind long steps, and sending it again would pile up copies.
            running = select(func.count(), func.max(StepRow.published_at))
            busy, latest = session.execute(running.where(_RUNNING, StepRow.queue == queue)).one()
            old = _QUEUED & (StepRow.queue == queue) & (StepRow.published_at < Now() - self._lease)
            stuck.append(old if busy < count else old & (StepRow.published_at < (latest or 0)))
        if "gpu" not in slots:
            stranded = _QUEUED & (StepRow.queue == "gpu")
            stuck.append(stranded if self._gpu_gone(session) else stranded & (StepRow.device == "auto"))
        return or_(*stuck)

    def _recover(self, session: Session, job_id: str) -> list[Message]:
        if (job := lock_job(session, job_id)) is None:
            return []
        gpu_served, gpu_gone = "gpu" in live_slots(session), self._gpu_gone(session)
        messages: list[Message] = []
        stuck = select(StepRow).where(StepRow.job_id == job_id, self._stuck(session))
        for step in session.scalars(stuck.with_for_update()).all():
            session.refresh(step)
            if step.status == "cancelled":
                continue  # it went with its child, which an earlier step has just failed
            was_running = step.status == "running"
            step.lost += was_running
            fields = {"job_id": job_id, "step_id": step.id, "status": step.status, "lost": step.lost}
            log.warning("recovering a step", extra={"fields": fields})
            if step.device == "gpu" and gpu_gone:
                step.optional = False  # every other trial would fail likewise
                messages += fail_step(session, job, step, problem("unavailable", NO_GPU, "/device"))
            elif was_running and step.lost >= self._settings.max_attempts:
                detail = (
                    f"The worker was lost {step.lost} times during the step '{step.action}'. "
                    "The usual cause is that the system ends it for want of memory."
                )
                why = ("disk-full", DISK_FULL) if self._database.disk_is_full else ("step-failed", detail)
                messages += fail_step(session, job, step, problem(*why))
            else:
                queue = "gpu" if step.device == "gpu" or (step.queue == "gpu" and gpu_served) else "cpu"
                again = {"status": "queued", "queue": queue, "lease_until": None, "published_at": Now()}
                if was_running:
                    again["queued_at"] = Now()
                session.execute(update(StepRow).where(StepRow.id == step.id).values(again))
                messages.append(Message(step.id, queue))
            if job.finished_at is not None:
                return []
        return messages
