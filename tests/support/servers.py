"""Throwaway PostgreSQL and Redis servers, from the installed binaries."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest
import redis

from tests.support.processes import Process, free_port, wait_for


def program(name):
    """Its path, or a skip. With PLURISK_REQUIRE_PROGRAMS set, as in CI, a missing program fails the test."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if path := (debian[-1] if debian else shutil.which(name) or shutil.which(name, path="/usr/sbin")):
        return str(path)
    (pytest.fail if os.environ.get("PLURISK_REQUIRE_PROGRAMS") else pytest.skip)(f"{name} is not installed")
    return None


class Postgres:
    """With a `password`, it lets nobody in without it. `arguments` are added to the server's own."""

    def __init__(self, password=None, arguments=()):
        initdb, postgres = program("initdb"), program("postgres")
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="plurisk-postgres-")), free_port()
        options = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid}
        data = self.folder / "data"
        self.password, access = password, ["-A", "trust"]
        if password:
            (self.folder / "password").write_text(password)
            access = ["-A", "scram-sha-256", "--pwfile", self.folder / "password"]
        command = [initdb, "-D", data, "-U", "plurisk", *access, "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(command, check=True, capture_output=True, **options)
        listen = ["-h", "127.0.0.1", "-p", self.port, "-k", self.folder]
        self.process = Process([postgres, "-D", data, *listen, *arguments], self.folder / "log", **options)
        self.wait()

    def wait(self):
        wait_for(lambda: self.process.alive() and self._answers(), "PostgreSQL")

    def _answers(self):
        try:
            self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True

    def execute(self, statement):
        with psycopg.connect(
            f"postgresql://plurisk@127.0.0.1:{self.port}/postgres", password=self.password, autocommit=True
        ) as connection:
            connection.execute(statement)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        return f"postgresql+psycopg://plurisk@127.0.0.1:{self.port}/{name}"

    def close(self):
        self.process.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)


class Redis:
    def __init__(self, folder, password=None, arguments=("--save", "")):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, password=password)
        listen = ["--bind", "127.0.0.1", "--port", self.port]
        command = [program("redis-server"), *arguments, *listen, "--dir", folder]
        self.process = Process(command, folder / "redis.log")
        self.wait()

    def wait(self):
        wait_for(lambda: self.process.alive() and self._answers(), "Redis")

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def close(self):
        self.process.kill()
