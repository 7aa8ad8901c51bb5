"""Connections to SQLite or PostgreSQL, which behave alike from here up."""

import logging
import math
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Double, Engine, create_engine, event, exc, inspect, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.sql.functions import FunctionElement

from plurisk.core.errors import InputError
from plurisk.store.room import FULL_SECONDS, Room, is_disk_full
from plurisk.store.tables import Base

log = logging.getLogger(__name__)

# The database can't be reached or written just now, and trying again may work.
OUTAGE = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)

_RESTED_SECONDS = 0.25
_SQLITE_SECONDS = 60
_PAGES_AT_ONCE = 32
# A statement prepared on one server connection is unknown to the next, behind a pooler such as PgBouncer.
_POSTGRESQL = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "prepare_threshold": None}


class Now(FunctionElement[float]):
    """The database's clock, the only one that all processes share."""

    type = Double()
    inherit_cache = True


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


class Database:
    """`patience` is how many seconds PostgreSQL lets a frozen process hold its locks."""

    def __init__(self, url: str, patience: float = 60) -> None:
        self.embedded = make_url(url).get_backend_name() == "sqlite"
        self._writing = threading.Lock()
        self._room = Room(Path(make_url(url).database or "")) if self.embedded else None
        self._full_at = -math.inf
        if self.embedded:
            _check_sqlite()
        arguments = {"timeout": _SQLITE_SECONDS} if self.embedded else _POSTGRESQL
        options = {"connect_args": arguments, "hide_parameters": True}
        # Two pools, so that reading spends no round trips on BEGIN and ROLLBACK.
        self.reader = create_engine(
            url, isolation_level="AUTOCOMMIT", pool_size=10, max_overflow=5, **options
        )
        self.writer = create_engine(
            url, pool_size=5, max_overflow=5, pool_pre_ping=not self.embedded, **options
        )
        if self.embedded:
            begin = "BEGIN IMMEDIATE"
            for engine in (self.reader, self.writer):
                event.listen(engine, "connect", _configure_sqlite)
        else:
            begin = f"SET LOCAL idle_in_transaction_session_timeout = {int(patience * 1000)}"
            event.listen(self.writer, "handle_error", _disconnection_as_outage)
            _ping_after_rest(self.reader)
        event.listen(self.writer, "begin", lambda connection: connection.exec_driver_sql(begin))

    @contextmanager
    def read(self) -> Iterator[Session]:
        """A session in which each statement stands alone."""
        with Session(self.reader) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction. SQLite's takes the write lock at once, where PostgreSQL's locks rows as asked."""
        try:
            with self._turn():
                self._tend_room()
                own = Session(self.writer, expire_on_commit=False, info={"room": self._room})
                with own as session, session.begin():
                    yield session
        except exc.OperationalError as error:
            if is_disk_full(error):
                self.note_full_disk()
            raise

    def _tend_room(self) -> None:
        if self._room:
            self._room.tend()
            if self._room.is_short:
                self._empty_log()

    def note_full_disk(self) -> None:
        if time.monotonic() - self._full_at > FULL_SECONDS:
            self._full_at = time.monotonic()
            log.error("the disk is full, so nothing new can be stored")
        if self._room:
            self._room.give_up_reserve()

    @property
    def disk_is_full(self) -> bool:
        """PostgreSQL's disk shows only in its refusals."""
        return self._room.is_full if self._room else time.monotonic() - self._full_at < FULL_SECONDS

    @property
    def is_short_of_room(self) -> bool:
        return self._room is not None and self._room.is_short

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """SQLite's waiters only look now and then, so a run of long writes would starve a short one."""
        queued = self.embedded and self._writing.acquire(timeout=_SQLITE_SECONDS)
        try:
            yield
        finally:
            if queued:
                self._writing.release()

    def close(self) -> None:
        self.reader.dispose()
        self.writer.dispose()

    def schema_version(self) -> str | None:
        """The last migration that was applied."""
        with self.reader.connect() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.scalar(text("SELECT version_num FROM alembic_version"))

    def erase_traces(self) -> None:
        """After a deletion, empty SQLite's write-ahead log, which still holds the old pages."""
        if self.embedded:
            self._empty_log()

    def reclaim(self) -> None:
        """After a deletion, give a disk that is short of room the pages that SQLite would keep for itself."""
        self.erase_traces()
        self._full_at, unused = -math.inf, math.inf
        with self.reader.connect() as connection:
            while self.is_short_of_room and 0 < (left := _pragma(connection, "freelist_count")) < unused:
                # As a script, since the driver would run it for one page alone.
                driver: Any = connection.connection.driver_connection
                driver.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
                self._empty_log()
                unused = left
        if self._room:
            self._room.room_was_made()

    def _empty_log(self) -> None:
        with self.reader.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def require_room(session: Session, adding: int) -> None:
    if room := session.info.get("room"):
        size, pages, unused = (
            _pragma(session.connection(), one) for one in ("page_size", "page_count", "freelist_count")
        )
        room.require(adding, size * pages, size * unused)


def _pragma(connection: Connection, name: str) -> int:
    return connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()


def insert_into(session: Session, table: type[Base]) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can say what to do on a conflict."""
    return (sqlite if session.get_bind().dialect.name == "sqlite" else postgresql).insert(table)


def _ping_after_rest(engine: Engine) -> None:
    """As `pool_pre_ping`, but sparing connections that have just answered: a ping costs as much as a poll."""

    @event.listens_for(engine, "checkin")
    def rest(_connection: Any, record: Any) -> None:
        record.info["since"] = time.monotonic()

    @event.listens_for(engine, "checkout")
    def wake(connection: Any, record: Any, _proxy: Any) -> None:
        if time.monotonic() - record.info.get("since", math.inf) > _RESTED_SECONDS:
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error as error:
                raise exc.InvalidatePoolError from error


def _disconnection_as_outage(context: ExceptionContext) -> Exception | None:
    """A process that wakes to find its idle transaction ended gets an InternalError, yet may try again."""
    if context.is_disconnect and isinstance(context.sqlalchemy_exception, exc.InternalError):
        return exc.OperationalError(None, None, context.original_exception, connection_invalidated=True)
    return None


def _check_sqlite() -> None:
    if sqlite3.sqlite_version_info < (3, 35):  # the first with RETURNING
        raise InputError(
            f"plurisk needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}. Use a Python "
            "from conda-forge or uv, or the Docker image, or set PLURISK_DATABASE_URL to use PostgreSQL."
        )


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # or the driver would begin transactions in its own way
    # Only a new file takes the page size. Larger pages store an upload in half the processor time.
    new = not connection.execute("PRAGMA page_count").fetchone()[0]
    first = ("page_size=16384", "auto_vacuum=INCREMENTAL") if new else ()
    # The log stays smaller than the reserve, which may have to take its pages.
    log_size = ("wal_autocheckpoint=256", f"journal_size_limit={2**23}")
    for pragma in (*first, "journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON", *log_size):
        connection.execute(f"PRAGMA {pragma}")
