"""The Celery application. Each of the pool's processes imports it afresh."""

import os
from functools import cache
from typing import Any

from celery import signals

from plurisk.jobs.broker import TASK, Broker, celery_app
from plurisk.logs import configure_logs
from plurisk.processes import Repeating, for_good
from plurisk.settings import Settings
from plurisk.store.database import Database
from plurisk_worker.gpu import lost_gpu

WORKER_ID = "PLURISK_WORKER_ID"

settings = Settings()
app = celery_app(settings)
app.conf.imports = [__name__]


@cache
def _runner() -> Any:
    with for_good():
        from plurisk_worker.runner import Runner

    database = Database(settings.database, settings.lease_seconds)
    runner = Runner(settings, database, Broker(settings, database, app), os.environ[WORKER_ID], lost_gpu)
    Repeating("emptying the cache", settings.heartbeat, runner.loader.forget_deleted).start()
    return runner


@app.task(name=TASK, shared=False)
def run_step(step_id: str) -> None:
    _runner().take_turn(step_id)


@signals.setup_logging.connect
def _set_up_logs(**_: Any) -> None:
    configure_logs(settings.log_level)


@signals.worker_process_init.connect
def _warm_up(**_: Any) -> None:
    configure_logs(settings.log_level)
    _runner()
