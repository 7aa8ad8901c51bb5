"""Running one step: claim it, call its handler under a watchdog, commit, and publish what follows."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy.orm import Session
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from plurisk.core.errors import PluriskError
from plurisk.jobs import leases
from plurisk.jobs.broker import Broker
from plurisk.jobs.leases import Claim
from plurisk.jobs.plans import StepResult
from plurisk.logs import log_context
from plurisk.schemas.problems import Problem, problem, problem_of
from plurisk.settings import Settings
from plurisk.store.database import OUTAGE, Database
from plurisk.store.loader import Loader
from plurisk_worker.context import Step
from plurisk_worker.handlers import HANDLERS
from plurisk_worker.watchdog import watched

log = logging.getLogger(__name__)

T = TypeVar("T")

# How long finished work is held for a database that is down.
_HOLD_SECONDS = 600


class Runner:
    def __init__(self, settings: Settings, database: Database, broker: Broker, worker_id: str) -> None:
        self._settings, self._database, self._broker, self._worker_id = settings, database, broker, worker_id
        self.loader = Loader(database, settings.cache_bytes)

    def run(self, step_id: str) -> None:
        """Never raises, since Celery would log the exception's message."""
        try:
            claim = self._commit(
                lambda session: leases.claim(session, step_id, self._worker_id, self._settings.lease_seconds)
            )
            if claim is not None:
                with log_context(job_id=claim.job_id, request_id=claim.request_id, step_id=step_id):
                    self._run(claim)
        except Exception:
            log.exception("the step is left to its lease", extra={"fields": {"step_id": step_id}})

    def _run(self, claim: Claim) -> None:
        def renew() -> bool:
            with self._database.write() as session:
                return leases.renew(session, claim, self._settings.lease_seconds)

        def settle(outcome: StepResult | Problem) -> None:
            messages = self._commit(
                lambda session: (
                    leases.fail(session, claim, outcome)
                    if isinstance(outcome, Problem)
                    else leases.finish(session, claim, outcome)
                )
            )
            self._broker.publish(messages or [])
            status = (
                "discarded" if messages is None else "failed" if isinstance(outcome, Problem) else "succeeded"
            )
            fields = {"action": claim.action, "attempt": claim.attempt, "status": status}
            log.info("step", extra={"fields": fields | {"seconds": round(time.perf_counter() - start, 3)}})

        start = time.perf_counter()
        try:
            with watched(self._settings, renew, lambda reason: settle(problem("step-failed", reason))):
                outcome = self._attempt(claim)
        except OUTAGE:
            log.warning("the database went away during a step, which will run again")
            self._commit(lambda session: leases.give_up(session, claim))
            return
        try:
            settle(outcome)
        except OUTAGE:
            raise
        except PluriskError as error:
            settle(problem_of(error))
        except Exception as error:
            # A result that can't be stored would fail again, and at last be taken for a lost worker.
            settle(_unexpected(claim, error))

    def _attempt(self, claim: Claim) -> StepResult | Problem:
        try:
            return HANDLERS[claim.action](Step(claim, self._settings, self.loader), **claim.arguments)
        except OUTAGE:
            raise
        except PluriskError as error:
            return problem_of(error)
        except MemoryError:
            return problem("step-failed", "The step ran out of memory. Use less data, or a larger worker.")
        except Exception as error:
            return _unexpected(claim, error)

    def _commit(self, work: Callable[[Session], T]) -> T:
        """Repeating a transaction whose commit was cut off is safe, since each is conditional."""

        def attempt() -> T:
            with self._database.write() as session:
                return work(session)

        retrying = Retrying(
            retry=retry_if_exception_type(OUTAGE),
            wait=wait_fixed(0.5),
            stop=stop_after_delay(_HOLD_SECONDS),
            reraise=True,
        )
        return retrying(attempt)


def _unexpected(claim: Claim, error: Exception) -> Problem:
    log.error("a step failed unexpectedly", exc_info=error)
    detail = f"The step '{claim.action}' failed with {type(error).__name__}. The worker's log says where."
    return problem("step-failed", detail)
