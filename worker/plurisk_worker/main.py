"""A worker's main process: it announces itself, feeds the pool, and stops gracefully."""

import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil
from celery import signals

from plurisk.core.errors import InputError
from plurisk.jobs import leases, workers
from plurisk.jobs.broker import Broker
from plurisk.logs import configure_logs
from plurisk.repeating import Repeating
from plurisk.store.database import OUTAGE, Database
from plurisk.store.ids import new_id
from plurisk_worker.app import WORKER_ID, app, settings

log = logging.getLogger(__name__)


def run_worker(queues: Sequence[str], concurrency: int) -> int:
    configure_logs(settings.log_level)
    queues = _servable(queues)
    worker_id = os.environ[WORKER_ID] = new_id("worker")
    database = Database(settings.database, settings.lease_seconds)
    Broker(settings, database, app).prepare()

    def announce() -> None:
        with database.write() as session:
            workers.announce(session, worker_id, queues, concurrency, settings.lease_seconds)

    def leave() -> None:
        """End the steps that are still running, and give them to other workers."""
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                child.kill()
        with suppress(*OUTAGE), database.write() as session:
            leases.hand_back(session, worker_id)
            workers.withdraw(session, worker_id)

    presence = Repeating("announcing the worker", settings.heartbeat, announce)
    grace = threading.Timer(settings.shutdown_seconds, leave)
    grace.daemon = True

    @signals.worker_ready.connect
    def ready(**_: Any) -> None:
        presence.start()
        log.info(
            "worker ready", extra={"fields": {"worker_id": worker_id, "queues": queues, "slots": concurrency}}
        )

    @signals.worker_shutting_down.connect
    def stopping(**_: Any) -> None:
        if grace.ident is None:
            grace.start()

    worker = app.Worker(
        hostname=f"{worker_id}@{socket.gethostname()}",
        queues=queues,
        concurrency=concurrency,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    try:
        worker.start()
    finally:
        grace.cancel()
        presence.stop()
        leave()
    return worker.exitcode or 0


def _servable(queues: Sequence[str]) -> list[str]:
    """Without a device, serving the gpu queue would fail its steps, or record a GPU that wasn't used."""
    # In a process of its own, so that this one doesn't hold torch and a CUDA context for its whole life.
    probe = [sys.executable, "-c", "import sys, torch; sys.exit(not torch.cuda.is_available())"]
    if "gpu" not in queues or subprocess.run(probe, capture_output=True, check=False).returncode == 0:
        return list(queues)
    if "cpu" not in queues:
        raise InputError("This worker can't serve the gpu queue: torch finds no CUDA device.")
    log.warning("torch finds no CUDA device, so this worker serves only the cpu queue")
    return ["cpu"]
