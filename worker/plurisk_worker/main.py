"""A worker's main process: it announces itself, feeds the pool, and stops gracefully."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil
from celery import signals
from celery.exceptions import WorkerShutdown

from plurisk.core.errors import InputError
from plurisk.jobs import leases, workers
from plurisk.jobs.broker import Broker
from plurisk.processes import Repeating
from plurisk.store.database import OUTAGE, Database
from plurisk.store.ids import new_id
from plurisk.store.tables import StepRow
from plurisk_worker.app import WORKER_ID, app, settings
from plurisk_worker.gpu import gpu_fault
from plurisk_worker.watchdog import STOPPED

log = logging.getLogger(__name__)


def run_worker(queues: Sequence[str], concurrency: int, slot_id: str | None = None) -> int:
    """With a `slot_id` it has no pool but runs steps itself, in place of the last worker with that id."""
    queues = _servable(queues)
    worker_id = os.environ[WORKER_ID] = slot_id or new_id("worker")
    database = Database(settings.database, settings.lease_seconds)
    Broker(settings, database, app).prepare()
    if slot_id:
        with database.write() as session:
            leases.expire(session, None, slot_id)
            # The last may have died with a message in hand.
            leases.mark_unsent(session, StepRow.status == "queued")

    def announce() -> None:
        with database.write() as session:
            workers.announce(session, worker_id, queues, concurrency, settings.lease_seconds)
        if settings.heartbeat_file:
            settings.heartbeat_file.touch()

    def leave() -> None:
        """End the steps that are still running, and give them to other workers."""
        leaving.set()
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                # The one child that is spared removes the pool's semaphores when this process ends.
                if "spawn_main" in " ".join(child.cmdline()):
                    child.kill()
        presence.stop()
        with suppress(*OUTAGE):
            leases.hand_back(database, worker_id)
            with database.write() as session:
                workers.withdraw(session, worker_id)

    def expire(step_id: str) -> None:
        with suppress(*OUTAGE), database.write() as session:
            leases.expire(session, step_id, worker_id)
        if "gpu" in queues and (fault := gpu_fault()):
            log.error("the GPU no longer works in a new process either, so this worker stops: %s", fault)
            without_gpu.set()
            os.kill(os.getpid(), signal.SIGTERM)

    leaving, without_gpu = threading.Event(), threading.Event()
    presence = Repeating("announcing the worker", settings.heartbeat, announce)
    grace = threading.Timer(settings.shutdown_seconds, leave)
    grace.daemon = True

    @signals.worker_ready.connect
    def ready(**_: Any) -> None:
        presence.start()
        log.info(
            "worker ready", extra={"fields": {"worker_id": worker_id, "queues": queues, "slots": concurrency}}
        )

    @signals.task_failure.connect
    def process_died(args: Sequence[str], exception: Exception, **_: Any) -> None:
        # A process that stopped itself held no step any more. Another of this worker's may hold it now.
        if not leaving.is_set() and not _stopped_itself(str(exception)):
            threading.Thread(target=expire, args=args, daemon=True).start()

    # Celery would report each cancelled step as a crash.
    for name in ("celery.worker.request", "multiprocessing"):
        logging.getLogger(name).addFilter(lambda record: not _stopped_itself(record.getMessage()))

    @signals.worker_shutting_down.connect
    def stopping(**_: Any) -> None:
        if grace.ident is None:
            grace.start()
            if settings.broker_url is None and presence.is_alive():
                # On SQLite, Celery would go on polling, and taking steps, for up to four seconds.
                raise WorkerShutdown(0)

    worker = app.Worker(
        hostname=f"{worker_id}@{socket.gethostname()}",
        queues=queues,
        concurrency=concurrency,
        pool_cls="solo" if slot_id else "prefork",
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    try:
        worker.start()
    finally:
        grace.cancel()
        leave()
    return worker.exitcode or int(without_gpu.is_set())


def _stopped_itself(report: str) -> bool:
    """The pool gives a lost process's exit code only as text: its `WorkerLostError` has no field for it."""
    return f"exitcode {STOPPED}" in report


def _servable(queues: Sequence[str]) -> list[str]:
    """Without a device that works, serving the gpu queue would only fail its steps."""
    if "gpu" not in queues or (fault := gpu_fault()) is None:
        return list(queues)
    if "cpu" not in queues:
        raise InputError(f"This worker can't serve the gpu queue: {fault}")
    log.warning("this worker serves only the cpu queue: %s", fault)
    return ["cpu"]
