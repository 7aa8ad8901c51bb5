"""The thread that stays beside a running step: it renews the lease, and stops the step when it must."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context

import psutil

from plurisk.settings import Settings

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
# How often a step that has run for a while asks whether it may go on.
_ASK_SECONDS = 0.5
# The exit status of a process that its own watchdog ended.
STOPPED = 75


@contextmanager
def watched(
    settings: Settings,
    renew: Callable[[], bool],
    fail: Callable[[str], None],
    keeps_its_slot: Callable[[], bool] = lambda: True,
) -> Iterator[None]:
    """Nothing can interrupt a fit inside a library, so a step is stopped by ending its process.

    The pool starts another. Nothing is lost, since a step writes only when it commits.
    """
    finished = threading.Event()

    def watch() -> None:
        process, started = psutil.Process(), time.monotonic()
        renewed = asked = started
        while not finished.wait(_TICK_SECONDS):
            if reason := _overrun(settings, time.monotonic() - started, process.memory_info().rss):
                try:
                    fail(reason)
                finally:
                    os._exit(STOPPED)
            try:
                wanted, now = True, time.monotonic()
                if now - renewed >= settings.heartbeat:
                    renewed = now
                    wanted = renew()
                elif now - started >= settings.give_way_seconds and now - asked >= _ASK_SECONDS:
                    asked, wanted = now, keeps_its_slot()
            except Exception:
                asked = time.monotonic() + settings.heartbeat
                log.warning("the lease could not be renewed", exc_info=True)
                continue
            if not wanted and not finished.is_set():
                log.info("stopping a step that was cancelled, gave way or was given to another worker")
                os._exit(STOPPED)

    thread = threading.Thread(target=copy_context().run, args=[watch], name="watchdog", daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _overrun(settings: Settings, seconds: float, memory: int) -> str | None:
    if seconds > settings.step_seconds:
        return f"The step ran out of time: the limit is {settings.step_seconds:g} s (PLURISK_STEP_SECONDS)."
    if settings.step_memory_bytes and memory > settings.step_memory_bytes:
        return (
            f"The step ran out of memory: the limit is {settings.step_memory_bytes:,} bytes "
            "(PLURISK_STEP_MEMORY_BYTES)."
        )
    return None
