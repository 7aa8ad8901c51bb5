"""Processes that tests start, wait for and stop."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress

import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, what, seconds=120):
    """The condition's first true value. The time is a guard against hanging, not a target."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.05)
    return value


class Process:
    """A command in a session of its own, so that it and its descendants can be signalled together."""

    def __init__(self, command, log, **options):
        self.command, self.log, self._options = [str(part) for part in command], log, options
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._options,
            )

    def output(self):
        return self.log.read_text(errors="replace")

    def alive(self):
        """True, or an error that shows why it ended."""
        if self.popen.poll() is not None:
            raise RuntimeError(f"{self.command} ended with {self.popen.returncode}:\n{self.output()[-3000:]}")
        return True

    def descendants(self):
        return psutil.Process(self.popen.pid).children(recursive=True)

    def signal_all(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)

    def kill(self):
        self.signal_all(signal.SIGKILL)
        self.popen.wait()

    def stop(self, number=signal.SIGTERM):
        """Ask it to stop, and return its exit status."""
        self.popen.send_signal(number)
        try:
            return self.popen.wait(60)
        finally:
            self.kill()
