"""`plurisk serve`: the API and a worker, and another for a GPU, as processes, started again if they die."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, field

import typer

from plurisk.cli.processes.startup import migrated
from plurisk.core.errors import InputError
from plurisk.jobs.broker import Broker
from plurisk.settings import Settings
from plurisk.store import keys, sessions
from plurisk.store.database import Database
from plurisk_worker.gpu import gpu_works

KEY_FILE = "api-key"

# A process that dies this often in a row, each time this soon after its start, won't get better.
_EARLY_DEATHS, _EARLY_SECONDS = 3, 30


@dataclass
class Child:
    arguments: list[str]
    early_deaths: int = 0
    process: "subprocess.Popen[bytes]" = field(init=False)
    started: float = field(init=False)

    def start(self) -> None:
        # -P: a user's own random.py or csv.py in the working folder must not stand in for Python's.
        command = [sys.executable, "-P", "-m", "plurisk", *self.arguments, "--supervised"]
        self.process, self.started = subprocess.Popen(command, stdin=subprocess.PIPE), time.monotonic()

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def revive(self) -> bool:
        """Start it again if it has died. False if that is hopeless, and the service needs it."""
        if self.is_alive() or self.early_deaths >= _EARLY_DEATHS:
            return True
        self.early_deaths = self.early_deaths + 1 if time.monotonic() - self.started < _EARLY_SECONDS else 0
        if self.early_deaths >= _EARLY_DEATHS:
            typer.echo(f"Error: the {self.arguments[0]} keeps stopping. Its log is above.", err=True)
            return "gpu" in self.arguments
        self.start()
        return True


def supervise(settings: Settings, host: str, port: int, concurrency: int | None) -> int:
    _check_port(host, port)
    database = migrated(settings)
    Broker(settings, database).prepare()
    key = _provide_key(settings, database)
    with database.write() as session:
        # Anything but a terminal is a log.
        link = sessions.make_link(session, key) if key and sys.stderr.isatty() else None
    database.close()

    stops: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _frame: stops.append(number))
    slots = ["--concurrency", str(concurrency)] if concurrency else []
    children = [Child(["api", "--host", host, "--port", str(port)]), Child(["worker", *slots])]
    for child in children:
        child.start()
    announce(host, port, link)
    children += gpu_workers()
    while not stops and all(child.revive() for child in children):
        time.sleep(0.2)

    for child in children:
        child.process.terminate()
    for child in children:
        try:
            child.process.wait(settings.shutdown_seconds + 15)
        except subprocess.TimeoutExpired:
            child.process.kill()
    return 0 if stops else 1


def gpu_workers() -> list[Child]:
    """One that has been started, if a GPU works here."""
    if not (shutil.which("nvidia-smi") and gpu_works()):
        return []
    child = Child(["worker", "--queues", "gpu", "--concurrency", "1"])
    child.start()
    return [child]


def _check_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InputError(
            f"Can't listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None


def announce(host: str, port: int, link: str | None) -> None:
    name = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    url = f"http://{name}:{port}"
    typer.echo(f"plurisk is starting at {url}, with its API docs at /docs.", err=True)
    if link:
        typer.echo(f"To sign in to the workbench, open {url}/#link={link}", err=True)
        typer.echo("That works once, for five minutes. `plurisk keys link` prints another.", err=True)


def _provide_key(settings: Settings, database: Database) -> str | None:
    """A key that works, if one is at hand."""
    if settings.api_key:
        return settings.api_key.get_secret_value()
    path = settings.data_file(KEY_FILE)
    with database.write() as session:
        if all(key.revoked_at for key in keys.listed(session)):
            _, key = keys.create(session, keys.DEFAULT_WORKSPACE, "write", "made by plurisk serve")
            path.unlink(missing_ok=True)
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(key + "\n")
        caller = keys.find(session, keys.digest(path.read_text().strip())) if path.exists() else None
    usable = caller and not caller.lapsed
    typer.echo(f"The API key is in {path}." if usable else "`plurisk keys create` makes API keys.", err=True)
    return path.read_text().strip() if usable else None
