"""JSON logs that hold no patient data.

Our own records carry ids, counts and times. An exception's message may quote a cell, so only its class
and the places in the code are written. A library's message may too, so only the libraries that never see
a cohort keep theirs, and warnings are not written at all.
"""

import json
import logging
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any

_OURS = ("plurisk", "plurisk_api", "plurisk_worker")
# These handle step ids and connections. "multiprocessing" is the logger of Celery's pool.
_BLIND = ("celery", "kombu", "multiprocessing", "uvicorn")

log = logging.getLogger(__name__)

_context: ContextVar[Mapping[str, object]] = ContextVar("log_context", default=MappingProxyType({}))


@contextmanager
def log_context(**fields: object) -> Iterator[None]:
    """Add fields, such as a request's or a job's id, to every record made inside."""
    token = _context.set({**_context.get(), **fields})
    try:
        yield
    finally:
        _context.reset(token)


class JsonFormatter(logging.Formatter):
    """A record's own fields come from `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        trusted = record.name.partition(".")[0] in _OURS + _BLIND
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage() if trusted else f"withheld: {record.pathname}:{record.lineno}",
            **_context.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            entry["error"] = type(error).__name__
            frames = traceback.extract_tb(error.__traceback__)
            entry["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(entry, default=str)


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in _OURS:
        logging.getLogger(name).setLevel(level)
    warnings.showwarning = lambda *_, **__: None
    # Python itself would print these exceptions whole.
    threading.excepthook = sys.unraisablehook = _log_uncaught


def _log_uncaught(report: Any) -> None:
    log.error("an exception was not caught", exc_info=report.exc_value)
