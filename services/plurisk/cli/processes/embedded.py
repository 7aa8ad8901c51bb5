"""A service for the length of one command, on a free loopback port, with its data in a private folder."""

import fcntl
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import httpx

from plurisk.cli.processes import erasing_supervisor
from plurisk.cli.terminal import say
from plurisk.client.errors import ProblemError, UnreachableError

_PREFIX = "plurisk-embedded-"
# Settings that would lead the cohort to a database or a broker that outlives the command.
_ELSEWHERE = ("PLURISK_DATABASE_URL", "PLURISK_BROKER_URL", "PLURISK_HEARTBEAT_FILE")
_START_SECONDS, _STOP_SECONDS, _LOG_LINES = 300, 30, 20


@contextmanager
def embedded_service() -> Iterator[tuple[str, str]]:
    """Its URL and its key. Its log is shown only if it fails."""
    _erase_abandoned()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, key = f"http://127.0.0.1:{port}", secrets.token_urlsafe(32)
    with ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile("a+", errors="replace"))
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        lock = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        supervisor = subprocess.Popen(
            [sys.executable, "-P", "-m", erasing_supervisor.__name__, folder, str(port)],
            env=_environment(folder, key),
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            # Out of reach of the terminal's signals, so that it is still there to clean up after them.
            start_new_session=True,
        )
        stack.callback(_stop, supervisor, folder)
        try:
            _wait_until_ready(supervisor, url)
            yield url, key
        except (UnreachableError, ProblemError) as error:
            if isinstance(error, UnreachableError) or error.status >= 500:
                _show_log(log)
            raise


def _environment(folder: Path, key: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name.upper() not in _ELSEWHERE}
    return inherited | {
        "PLURISK_DATA_DIR": str(folder / "data"),
        "PLURISK_API_KEY": key,
        "PLURISK_LOG_LEVEL": "WARNING",
        # A user's own random.py in the working folder must not stand in for Python's.
        "PYTHONSAFEPATH": "1",
        "TMPDIR": str(folder),
    }


def _wait_until_ready(supervisor: "subprocess.Popen[bytes]", url: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client(base_url=url, trust_env=False) as http:
        while supervisor.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if http.get("/health/ready").is_success:
                    return
            time.sleep(0.1)
    raise UnreachableError("The embedded service didn't start. Its log is above.")


def _stop(supervisor: "subprocess.Popen[bytes]", folder: Path) -> None:
    with suppress(subprocess.TimeoutExpired):
        supervisor.communicate(timeout=_STOP_SECONDS)
    # The supervisor has done this, unless it was killed itself.
    erasing_supervisor.erase(supervisor.pid, folder)
    supervisor.wait()


def _erase_abandoned() -> None:
    """After a power cut, nothing was left to clean up. A folder in use is locked before it holds data."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), ExitStack() as stack:
            lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, lock)
            if os.fstat(lock).st_uid == os.getuid() and (folder / "data").exists():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)


def _show_log(log: IO[str]) -> None:
    log.seek(0)
    for line in log.read().splitlines()[-_LOG_LINES:]:
        say(line)
