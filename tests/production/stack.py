"""A deployment on servers of its own, which tests may break and must mend."""

import json
import signal
from contextlib import contextmanager, suppress

import psutil
from sqlalchemy import select

from plurisk.store.tables import StepRow, StepTimeRow
from tests.support.processes import wait_for
from tests.support.service import Service

# Short, so that recovery is quick. On a starved machine a lease may lapse unprovoked, which must do no harm.
LEASES = {"lease_seconds": 3, "max_attempts": 20}


class Stack(Service):
    """One API and at most one standing worker, of one process."""

    def __init__(self, folder, postgres, redis):
        urls = {"database_url": postgres.new_database(), "broker_url": redis.url}
        super().__init__(
            folder, **urls, **LEASES, log_level="DEBUG", shutdown_seconds=1, max_unfinished_jobs=12
        )
        self.postgres, self.redis, self.store = postgres, redis, self.database()
        self._worker = self._worker_settings = None

    def start(self):
        self.gateway = self.deploy(workers=0)

    def worker(self, **settings):
        """The standing worker, replaced if it has ended or has other settings."""
        if self._worker is None or self._worker.popen.poll() is not None or settings != self._worker_settings:
            self.stop_worker()
            self._worker, self._worker_settings = self.start_worker(**settings), settings
        return self._worker

    def stop_worker(self):
        if self._worker is not None:
            self._worker.stop()
            self._worker = None

    def steps(self, job):
        return steps_of(self.store, job)

    def ran(self, job):
        return ran_in(self.store, job)

    def running_step(self, job):
        return wait_for(
            lambda: next((step for step in self.steps(job) if step.status == "running"), None), "a step"
        )

    def __exit__(self, *details):
        self.store.close()
        super().__exit__(*details)


def steps_of(database, job):
    query = select(StepRow).where(StepRow.job_id == job["id"]).order_by(StepRow.phase, StepRow.position)
    with database.read() as session:
        return session.scalars(query).all()


def ran_in(database, job):
    """The attempts that were committed, which outlast the job's steps."""
    query = select(StepTimeRow).where(StepTimeRow.job_id == job["id"]).order_by(StepTimeRow.finished_at)
    with database.read() as session:
        return session.scalars(query).all()


def records(text):
    """The JSON records of a log."""
    return [json.loads(line) for line in text.splitlines() if line.startswith("{") and line.endswith("}")]


def pool_process(worker):
    """The process that runs a worker's steps."""

    def find():
        for child in worker.descendants():
            with suppress(psutil.Error):
                if "spawn_main" in " ".join(child.cmdline()):
                    return child
        return None

    return wait_for(find, "the pool")


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def freeze(process):
    process.signal_all(signal.SIGSTOP)
    family = [psutil.Process(process.popen.pid), *process.descendants()]
    wait_for(lambda: all(has_ended(one) or one.status() == psutil.STATUS_STOPPED for one in family), "a stop")


def thaw(process):
    process.signal_all(signal.SIGCONT)


@contextmanager
def frozen(process):
    freeze(process)
    try:
        yield
    finally:
        thaw(process)
