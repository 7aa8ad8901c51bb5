"""Recovery. Every API process sweeps, and sweeping twice does no harm."""

import logging
import time

from sqlalchemy import ColumnElement, delete, false, or_, select, update
from sqlalchemy.orm import Session

from plurisk.jobs.broker import Broker
from plurisk.jobs.schedule import Message, fail_step, lock_job
from plurisk.jobs.workers import NO_GPU, live_slots
from plurisk.schemas.problems import problem
from plurisk.settings import Settings
from plurisk.store.database import OUTAGE, Database, Now
from plurisk.store.tables import StepRow, WorkerRow

log = logging.getLogger(__name__)


class Sweeper:
    def __init__(self, settings: Settings, database: Database, broker: Broker) -> None:
        self._settings, self._database, self._broker = settings, database, broker
        self._patient_until = 0.0

    def sweep(self) -> None:
        try:
            self._sweep()
        except OUTAGE:
            # No worker could renew its lease meanwhile, so they get one lease to show that they are alive.
            self._patient_until = time.monotonic() + self._settings.lease_seconds + self._settings.heartbeat
            raise
        self._broker.tidy()

    def _sweep(self) -> None:
        with self._database.read() as session:
            stuck = self._stuck(set(live_slots(session)))
            job_ids = session.scalars(select(StepRow.job_id).where(stuck).distinct()).all()
            dead = WorkerRow.alive_until < Now() - 10 * self._settings.lease_seconds
            any_dead = session.scalar(select(WorkerRow.id).where(dead).limit(1))
        for job_id in job_ids:
            with self._database.write() as session:
                messages = self._recover(session, job_id)
            self._broker.publish(messages)
        if any_dead:
            with self._database.write() as session:
                session.execute(delete(WorkerRow).where(dead))

    def _stuck(self, served: set[str]) -> ColumnElement[bool]:
        queued = StepRow.status == "queued"
        unsent = queued & StepRow.published_at.is_(None)
        if time.monotonic() < self._patient_until:
            return unsent
        return or_(
            unsent,
            (StepRow.status == "running") & (StepRow.lease_until < Now()),
            # Sending again to a queue that nobody serves would only pile up copies.
            queued
            & StepRow.queue.in_(served)
            & (StepRow.published_at < Now() - self._settings.lease_seconds),
            false() if "gpu" in served else queued & (StepRow.queue == "gpu"),
        )

    def _recover(self, session: Session, job_id: str) -> list[Message]:
        if (job := lock_job(session, job_id)) is None:
            return []
        served = set(live_slots(session))
        messages: list[Message] = []
        stuck = select(StepRow).where(StepRow.job_id == job_id, self._stuck(served))
        for step in session.scalars(stuck.with_for_update()).all():
            lost = step.lost + (step.status == "running")
            queue = "gpu" if step.queue == "gpu" and "gpu" in served else "cpu"
            fields = {"job_id": job_id, "step_id": step.id, "status": step.status, "lost": lost}
            log.warning("recovering a step", extra={"fields": fields})
            if step.device == "gpu" and queue != "gpu":
                step.optional = False  # every other trial would fail likewise
                messages += fail_step(session, job, step, problem("unavailable", NO_GPU, "/device"))
            elif lost >= self._settings.max_attempts:
                step.lost = lost
                detail = (
                    f"The worker was lost {lost} times during the step '{step.action}'. "
                    "The usual cause is that the system ends it for want of memory."
                )
                messages += fail_step(session, job, step, problem("step-failed", detail))
            else:
                again = {
                    "status": "queued",
                    "queue": queue,
                    "lost": lost,
                    "lease_until": None,
                    "published_at": Now(),
                }
                if step.status == "running":
                    again["queued_at"] = Now()
                session.execute(update(StepRow).where(StepRow.id == step.id).values(again))
                messages.append(Message(step.id, queue))
            if job.finished_at is not None:
                return []
        return messages
