"""Starting a process sooner."""

import gc
from collections.abc import Iterator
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
