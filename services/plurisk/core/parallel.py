"""Threads for numerical kernels.

Kernels are compiled with `nogil=True` and run on plain threads. Unlike numba's own `parallel=True`,
that is safe to call from several of the API's threads, and leaves a worker's heartbeat running.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")

_borrowed: ContextVar[int | None] = ContextVar("borrowed threads", default=None)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_cores(slots: int) -> None:
    """Before any library loads. More threads than cores, spinning as they wait, slow fits manyfold."""
    os.environ.setdefault("OMP_NUM_THREADS", str(max(core_count() // slots, 1)))
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ["PLURISK_CONCURRENCY"] = str(slots)


def thread_count() -> int:
    """This process's share of the cores, which a worker sets for each of its children."""
    return _borrowed.get() or int(os.environ.get("OMP_NUM_THREADS") or core_count())


@contextmanager
def shares_of(slots: int) -> Iterator[None]:
    """Use the threads of all of a worker's slots, for short work that can't be split into steps."""
    token = _borrowed.set(min(thread_count() * slots, core_count()))
    try:
        yield
    finally:
        _borrowed.reset(token)


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def map_blocks(work: Callable[[slice], T], count: int, size: int) -> Iterator[T]:
    """Yield `work(rows)` for each block of `size` rows, in order.

    Blocks don't depend on the number of threads, so neither does a sum over them.
    """
    parts = blocks(count, size)
    threads = min(thread_count(), len(parts))
    if threads <= 1:
        yield from map(work, parts)
        return
    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, parts)
