"""Running one step: claim it, call its handler under a watchdog, commit, and publish what follows."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from plurisk.core.errors import PluriskError
from plurisk.jobs import fairness, leases
from plurisk.jobs.broker import Broker
from plurisk.jobs.leases import Claim
from plurisk.jobs.plans import StepResult
from plurisk.jobs.schedule import Message
from plurisk.logs import log_context
from plurisk.schemas.problems import Problem, problem, problem_of
from plurisk.settings import Settings
from plurisk.store.database import OUTAGE, Database
from plurisk.store.loader import Loader
from plurisk.store.room import is_disk_full
from plurisk.store.tables import StepRow
from plurisk.work.catalogue import run_action
from plurisk.work.step import Step
from plurisk_worker.watchdog import watched

log = logging.getLogger(__name__)

T = TypeVar("T")

# How long finished work is held for a database that is down.
_HOLD_SECONDS = 600


class Runner:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        broker: Broker,
        worker_id: str,
        lost_gpu: Callable[[], str | None] = lambda: None,
    ) -> None:
        self._lost_gpu = lost_gpu
        self._settings, self._database, self._broker = settings, database, broker
        self._holder = worker_id, settings.lease_seconds
        self.loader = Loader(database, settings.cache_bytes)

    def take_turn(self, step_id: str) -> None:
        """A message for this step has come. Run the step whose turn it is, which may be another job's."""
        with _left_to_its_lease(step_id):
            if claim := _despite_outages(lambda: self._claim_fairly(step_id)):
                self._run(claim)

    def run(self, step_id: str) -> None:
        """Run this very step."""
        with _left_to_its_lease(step_id):
            if claim := self._commit(lambda session: leases.claim(session, step_id, *self._holder)):
                self._run(claim)

    def _claim_fairly(self, step_id: str) -> Claim | None:
        while True:
            with self._database.read() as session:
                queued = select(StepRow.queue).where(StepRow.id == step_id, StepRow.status == "queued")
                if (queue := session.scalar(queued)) is None:
                    return None
                chosen = fairness.next_step(session, step_id, queue)
            with self._database.write() as session:
                if chosen == step_id:
                    return leases.claim(session, step_id, *self._holder)
                claim = leases.claim_instead(session, chosen, step_id, *self._holder)
            if claim:  # or another worker was quicker
                self._broker.publish([Message(step_id, queue)])
                return claim

    def _run(self, claim: Claim) -> None:
        def renew() -> bool:
            with self._database.write() as session:
                return leases.renew(session, claim, self._settings.lease_seconds)

        def settle(outcome: StepResult | Problem | Exception) -> None:
            error = outcome if isinstance(outcome, Exception) else None
            ending = _problem_with(claim, outcome) if isinstance(outcome, Exception) else outcome
            messages = self._commit(
                lambda session: (
                    leases.fail(session, claim, ending)
                    if isinstance(ending, Problem)
                    else leases.finish(session, claim, ending)
                )
            )
            self._broker.publish(messages or [])
            # A handler whose job has just ended finds its data gone, and that is no fault.
            if messages is not None and error and not isinstance(error, PluriskError | MemoryError):
                log.error("a step failed unexpectedly", exc_info=error)
            status = (
                "discarded" if messages is None else "failed" if isinstance(ending, Problem) else "succeeded"
            )
            fields = {"action": claim.action, "attempt": claim.attempt, "status": status}
            log.info("step", extra={"fields": fields | {"seconds": round(time.perf_counter() - start, 3)}})

        start = time.perf_counter()
        with log_context(job_id=claim.job_id, request_id=claim.request_id, step_id=claim.step_id):
            try:
                with watched(
                    self._settings,
                    renew,
                    lambda reason: settle(problem("step-failed", reason)),
                    lambda: self._keeps_its_slot(claim),
                ):
                    outcome = self._attempt(claim)
                    if claim.queue == "gpu" and (fault := self._lost_gpu()):
                        # Its fits failed through no fault of their own, so the step is left to a new process.
                        log.error("this process can't use the GPU any more, and ends: %s", fault)
                        os._exit(1)
            except OUTAGE:
                log.warning("the database went away during a step, which will run again")
                self._commit(lambda session: leases.give_up(session, claim))
                return
            try:
                settle(outcome)
            except OUTAGE:
                raise
            except Exception as error:
                # A result that can't be stored would fail again, and at last be taken for a lost worker.
                settle(error)

    def _attempt(self, claim: Claim) -> StepResult | Exception:
        try:
            return run_action(Step(claim, self._settings, self.loader))
        except OUTAGE:
            raise
        except Exception as error:
            return error

    def _keeps_its_slot(self, claim: Claim) -> bool:
        with self._database.read() as session:
            if session.scalar(select(StepRow.id).where(claim.held)) is None:
                return False
            if not fairness.must_give_way(
                session, claim.step_id, claim.queue, self._settings.give_way_seconds
            ):
                return True
        with self._database.write() as session:
            messages = leases.give_way(session, claim)
        self._broker.publish(messages)
        return False

    def _commit(self, work: Callable[[Session], T]) -> T:
        def attempt() -> T:
            with self._database.write() as session:
                return work(session)

        return _despite_outages(attempt)


def _despite_outages(attempt: Callable[[], T]) -> T:
    """Repeating a transaction whose commit was cut off is safe, since each is conditional."""
    retrying = Retrying(
        retry=retry_if_exception_type(OUTAGE),
        wait=wait_fixed(0.5),
        stop=stop_after_delay(_HOLD_SECONDS),
        reraise=True,
    )
    return retrying(attempt)


@contextmanager
def _left_to_its_lease(step_id: str) -> Iterator[None]:
    """Nothing is raised, since Celery would log the exception's message."""
    try:
        yield
    except Exception:
        log.exception("the step is left to its lease", extra={"fields": {"step_id": step_id}})


def _problem_with(claim: Claim, error: Exception) -> Problem:
    if isinstance(error, PluriskError):
        return problem_of(error)
    if is_disk_full(error):
        return problem("disk-full", "The worker's disk is full. Ask an operator to make room, and try again.")
    if isinstance(error, MemoryError):
        return problem("step-failed", "The step ran out of memory. Use less data, or a larger worker.")
    detail = f"The step '{claim.action}' failed with {type(error).__name__}. The worker's log says where."
    return problem("step-failed", detail)
