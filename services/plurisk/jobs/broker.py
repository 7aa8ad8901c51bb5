"""Celery's part: carrying step ids to workers.

Messages are acknowledged on arrival and may be lost or doubled. Leases in the database do the recovery.
"""

import logging
import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from celery import Celery
from kombu.transport import sqlalchemy as sql_transport
from sqlalchemy import NullPool, create_engine

from plurisk.jobs.workers import QUEUES
from plurisk.settings import Settings
from plurisk.store.database import OUTAGE, Database
from plurisk.store.tables import StepRow

if TYPE_CHECKING:
    from plurisk.jobs.schedule import Message

log = logging.getLogger(__name__)

TASK = "plurisk.step"

_SQL_SCHEME = "sqla+"
_TIMEOUT_SECONDS = 2

# This transport takes no such option: it would pass it on to SQLAlchemy.
sql_transport.Transport.polling_interval = _POLL_SECONDS = 0.05


def share_polling(workers: int) -> None:
    """For one of so many workers on the embedded broker, where each look takes the lock on writing."""
    sql_transport.Transport.polling_interval = _POLL_SECONDS * max(workers / 4, 1)


def celery_app(settings: Settings) -> Celery:
    # Celery prefers these to anything that it is given, and they are likely to be another program's.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    embedded = settings.broker.startswith(_SQL_SCHEME)
    timeouts = {"socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": _TIMEOUT_SECONDS}
    app = Celery("plurisk", broker=settings.broker, set_as_current=False)
    app.conf.update(
        task_default_queue="cpu",
        task_ignore_result=True,
        task_acks_late=False,
        task_publish_retry=False,
        broker_transport_options={"connect_args": {"timeout": 30}} if embedded else timeouts,
        broker_connection_timeout=_TIMEOUT_SECONDS,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        worker_prefetch_multiplier=1,
        # A busy worker would otherwise hold a step that an idle one could run. Only Redis has this option.
        worker_disable_prefetch=not embedded,
        # A dead process's slot is free again after this long. Its step sends no result worth waiting for.
        worker_lost_wait=0.5,
        # Without remote control, a worker stops consuming for good after a Redis outage.
        worker_enable_remote_control=not embedded,
        # Forking hangs once torch or XGBoost has started threads, and CUDA can't fork at all.
        worker_pool_start_method="spawn",
        worker_proc_alive_timeout=120,
    )
    return app


class Broker:
    def __init__(self, settings: Settings, database: Database, app: Celery | None = None) -> None:
        self._url, self._database, self._app = settings.broker, database, app or celery_app(settings)
        self._rest_until = 0.0

    def publish(self, messages: Sequence["Message"]) -> None:
        """Never fails: a step that couldn't be sent is marked, and the sweeper sends it later."""
        unsent = [message.step_id for message in messages if not self._send(message)]
        if unsent:
            # It loads every schema, which a process that only prepares the broker would wait for.
            from plurisk.jobs.leases import mark_unsent

            try:
                with self._database.write() as session:
                    mark_unsent(session, StepRow.id.in_(unsent))
            except OUTAGE:
                log.warning("unsent steps will wait for one lease")

    def _send(self, message: "Message") -> bool:
        # After a failure the broker is left alone for a while, so that callers don't each wait for it.
        if time.monotonic() < self._rest_until:
            return False
        try:
            with self._app.producer_or_acquire() as producer:
                producer.connection.ensure_connection(max_retries=0)
                self._app.send_task(TASK, [message.step_id], queue=message.queue, producer=producer)
        except Exception:
            log.warning("the broker is unreachable", exc_info=True)
            self._rest_until = time.monotonic() + _TIMEOUT_SECONDS
            return False
        return True

    def prepare(self) -> None:
        """Make the embedded broker's tables and queues, which two starting processes would race to do."""
        if self._url.startswith(_SQL_SCHEME):
            self._execute("PRAGMA journal_mode=WAL")
            with self._app.connection_for_write() as connection:
                for queue in QUEUES:
                    connection.default_channel.queue_declare(queue)

    def tidy(self) -> None:
        """Delete delivered messages, which the embedded broker would keep for ever."""
        if self._url.startswith(_SQL_SCHEME):
            self._execute("DELETE FROM kombu_message WHERE NOT visible")

    def _execute(self, statement: str) -> None:
        engine = create_engine(
            self._url.removeprefix(_SQL_SCHEME), poolclass=NullPool, isolation_level="AUTOCOMMIT"
        )
        with engine.connect() as connection:
            connection.exec_driver_sql(statement)
