"""The process that supervises a command's own service, and erases it when the command ends, however it ends.

It leads a process group, and its standard input is a pipe from the command. The pipe closes even when the
command is killed outright.
"""

import os
import re
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from plurisk.core.parallel import core_count, share_cores
from plurisk.processes import for_good

_PATIENCE_SECONDS = 10


def erase(group: int, folder: Path) -> None:
    """End what is left of the process group, so that nothing writes again, and then remove the folder."""
    start = time.monotonic()
    while (left := _members(group)) and time.monotonic() - start < _PATIENCE_SECONDS:
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)
    shutil.rmtree(folder, ignore_errors=True)


def _members(group: int) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid not in (0, os.getpid()) and os.getpgid(pid) == group:
                process = psutil.Process(pid)
                found += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return found


def _stop_with_the_command() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _supervise_then_erase(folder: Path, port: int) -> None:
    try:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        threading.Thread(target=_stop_with_the_command, daemon=True).start()
        # The settings refuse anything else, but they load numpy.
        if re.fullmatch(r"[1-9]\d*", slots := os.environ.get("PLURISK_CONCURRENCY") or str(core_count())):
            share_cores(int(slots))
        with for_good():
            # Only now, since numpy's BLAS reads the number of threads as it loads.
            from plurisk.cli.processes.forked_service import serve_forked

        serve_forked(port)
    except Exception as error:
        from plurisk.cli.errors import exit_with

        exit_with(error)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        erase(os.getpid(), folder)


if __name__ == "__main__":
    _supervise_then_erase(Path(sys.argv[1]), int(sys.argv[2]))
