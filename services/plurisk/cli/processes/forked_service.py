"""A command's own service. Each library is imported once, and the API and the workers are forked from that.

This process opens no database and fits nothing, since neither SQLite's locks nor OpenMP's threads survive a
fork. For the same reason a worker can't fork a pool, so each slot is a worker of its own.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from plurisk.cli.main import main
from plurisk.cli.processes.startup import migrated, start_up
from plurisk.cli.processes.supervisor import Child, gpu_workers
from plurisk.core.parallel import core_count
from plurisk.jobs.broker import Broker, share_polling
from plurisk.processes import for_good
from plurisk.settings import Settings
from plurisk_worker.watchdog import STOPPED

# On macOS the system's own libraries don't survive a fork.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_FOR_ALL = ("plurisk_worker.runner", "pandas", "scipy.special")
_FOR_WORKERS = (
    "plurisk_worker.main",
    "celery.apps.worker",
    "plurisk.core.tables.reading",
    "sklearn.ensemble",
    "xgboost",
    "numba",
)


@dataclass(kw_only=True)
class _Forked(Child):
    work: Callable[[], object]

    def start(self) -> None:
        self._forked, self.started = _CONTEXT.Process(target=_run, args=[self.work]), time.monotonic()
        self._forked.start()

    def is_alive(self) -> bool:
        return bool(self._forked.is_alive())

    def revive(self) -> bool:
        status = self._forked.exitcode or 0
        if self.arguments == ["worker"] and (status == STOPPED or status < 0):
            # Its step was stopped or killed, which says nothing of the next.
            self.early_deaths = 0
        return super().revive()


def serve_forked(port: int) -> None:
    """Until a signal comes, or a part keeps stopping. The caller ends the processes."""
    slots = Settings().concurrency or core_count()
    _load(_FOR_ALL)
    migration = _CONTEXT.Event()
    children: list[Child] = [_Forked(["api"], work=partial(_api, port, migration))]
    children[0].start()
    _load(_FOR_WORKERS)
    while not migration.wait(0.2):
        if not children[0].revive():
            return
    for slot in range(slots):
        children.append(_Forked(["worker"], work=partial(_worker, f"worker_{slot}", slots)))
        children[-1].start()
    children += gpu_workers()
    while all(child.revive() for child in children):
        time.sleep(0.2)


def _load(modules: tuple[str, ...]) -> None:
    with for_good():
        for name in modules:
            import_module(name)


def _run(work: Callable[[], object]) -> None:
    def end_with_the_supervisor() -> None:
        _CONTEXT.parent_process().join()
        os._exit(1)

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_the_supervisor, daemon=True).start()
    work()


def _api(port: int, migration: Any) -> None:
    settings = Settings()
    with closing(migrated(settings)) as database:
        Broker(settings, database).prepare()
    migration.set()
    main(["api", f"--port={port}"])


def _worker(worker_id: str, slots: int) -> None:
    from plurisk_worker.main import run_worker

    start_up(supervised=False)
    share_polling(slots)
    run_worker(["cpu"], 1, worker_id)
