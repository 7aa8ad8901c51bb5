"""The real service, started by its own commands."""

import os
import subprocess
import sys
from contextlib import closing

import httpx

from plurisk.store import keys, sessions
from plurisk.store.database import Database
from tests.support.api import Api
from tests.support.processes import Process, free_port, wait_for

KEY = "a-key-for-tests"


class Service:
    """Settings are keyword arguments: `lease_seconds=2` sets PLURISK_LEASE_SECONDS."""

    def __init__(self, folder, command=(sys.executable, "-m", "plurisk"), **settings):
        self.folder, self.command, self.port, self.processes = folder, command, free_port(), []
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {"data_dir": folder / "data", "api_key": KEY} | settings
        self.api = Api(self.url, KEY)

    def environment(self, **settings):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PLURISK_")}
        return inherited | {
            f"PLURISK_{name.upper()}": str(value) for name, value in (self.settings | settings).items()
        }

    def run(self, *arguments, **settings):
        """Run a command to its end."""
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(
            command, env=self.environment(**settings), cwd=self.folder, capture_output=True, text=True
        )

    def launch(self, *arguments, **settings):
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        self.processes.append(
            Process([*self.command, *arguments], log, env=self.environment(**settings), cwd=self.folder)
        )
        return self.processes[-1]

    def serve(self, concurrency=1):
        """The embedded service."""
        return self.wait_until_ready(self.launch("serve", "--port", self.port, "--concurrency", concurrency))

    def start_api(self):
        return self.wait_until_ready(self.launch("api", "--port", self.port))

    def start_worker(self, concurrency=1, **settings):
        return self.launch("worker", "--concurrency", concurrency, **settings)

    def deploy(self, workers=1):
        """The parts, as in production. It needs `database_url` and `broker_url`."""
        migration = self.run("migrate")
        assert migration.returncode == 0, migration.stderr
        for _ in range(workers):
            self.start_worker()
        return self.start_api()

    def wait_until_ready(self, process):
        def ready():
            try:
                return self.api.get("/health/ready").status_code == 200
            except httpx.TransportError:
                return False

        wait_for(lambda: process.alive() and ready(), "the API")
        return process

    def database(self):
        return Database(
            self.settings.get("database_url") or f"sqlite:///{self.settings['data_dir']}/plurisk.db"
        )

    def api_for(self, workspace, role="write", **grants):
        """A client with a new key."""
        database = self.database()
        with database.write() as session:
            _, key = keys.create(session, workspace, role, **grants)
        database.close()
        return Api(self.url, key)

    def link_for(self, api):
        """What follows the `#` in a link that signs in with this client's key."""
        with closing(self.database()) as database, database.write() as session:
            return f"link={sessions.make_link(session, api.headers['Authorization'].removeprefix('Bearer '))}"

    def logs(self):
        return "".join(process.output() for process in self.processes)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.close()
        for process in self.processes:
            process.kill()
