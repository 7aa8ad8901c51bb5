"""Starting a process sooner, and its repeating chores."""

import gc
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def for_good() -> Iterator[None]:
    """Around a process's first imports. They last as long as it does, so the collector can skip them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


log = logging.getLogger(__name__)


class Repeating(threading.Thread):
    """Runs a chore now and then every `seconds`, until stopped. A failure is only logged."""

    def __init__(self, name: str, seconds: float, chore: Callable[[], object]) -> None:
        super().__init__(name=name, daemon=True)
        self._seconds, self._chore, self._stopped = seconds, chore, threading.Event()

    def run(self) -> None:
        while not self._stopped.is_set():
            try:
                self._chore()
            except Exception:
                log.warning("%s failed", self.name, exc_info=True)
            self._stopped.wait(self._seconds)

    def stop(self) -> None:
        self._stopped.set()
        if self.is_alive():
            self.join(timeout=5)
