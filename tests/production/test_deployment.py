"""The compose file, run as local processes, and a backup restored."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import yaml

from plurisk.settings import Settings
from tests.production.studies import COHORT, PATIENTS, model_request
from tests.support.api import Api
from tests.support.processes import Process, free_port, wait_for
from tests.support.servers import Postgres, Redis, program
from tests.support.service import Service

ROOT = Path(__file__).parents[2]
COMPOSE = (ROOT / "docker-compose.yml").read_text()
PASSWORDS = {"POSTGRES_PASSWORD": "0a1b2c", "REDIS_PASSWORD": "3d4e5f"}


def services(replacements=None):
    """The file's services, with its variables filled in, and with local addresses for the containers'."""
    text = re.sub(r"\$\{(\w+):[-?]([^}]*)\}", lambda found: PASSWORDS.get(found[1], found[2]), COMPOSE)
    replacements = {"$$": "$"} | (replacements or {})
    text = re.sub("|".join(map(re.escape, replacements)), lambda found: replacements[found[0]], text)
    return yaml.safe_load(text)["services"]


def test_compose_accepts_the_file_only_with_both_passwords(tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    shutil.copy(ROOT / ".env.example", tmp_path / ".env")

    def check(passwords):
        command = [program("docker-compose"), "--profile", "gpu", "config", "-q"]
        environment = {"PATH": os.environ["PATH"], **passwords}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert (accepted := check(PASSWORDS)).returncode == 0, accepted.stderr
    for name in PASSWORDS:
        refused = check({other: value for other, value in PASSWORDS.items() if other != name})
        assert (refused.returncode != 0, "Set it in .env" in refused.stderr) == (True, True)


def test_only_the_api_is_published_and_nothing_runs_as_root():
    found = services()
    assert {name: one["ports"] for name, one in found.items() if "ports" in one} == {
        "api": ["127.0.0.1:8000:8000"]
    }
    assert [name for name, one in found.items() if "healthcheck" not in one] == ["migrate"]
    assert [name for name, one in found.items() if "profiles" in one] == ["gpu-worker"]
    assert re.findall(r"^USER (.+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]


def test_the_build_context_holds_all_that_the_package_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {
        *project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"],
        project["project"]["readme"],
    }
    allowed = set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert allowed == needed | {"LICENSE", "constraints.txt", "pyproject.toml"}


def test_every_setting_reaches_the_containers_and_is_documented():
    def variables(names):
        return {f"PLURISK_{name.upper()}" for name in names}

    passed = {name for name in services()["api"]["environment"] if name.startswith("PLURISK_")}
    assert passed == variables(Settings.model_fields.keys() - {"data_dir"})
    listed = re.findall(r"^\| `(PLURISK_\w+)`", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)
    assert set(listed) == variables(Settings.model_fields)


def test_the_compose_services_run_a_study_as_local_processes(tmp_path):
    declared, port = services(), free_port()
    path = [Path(sys.executable).parent, Path(program("pg_isready")).parent, os.environ["PATH"]]
    with ExitStack() as stack:
        password = declared["postgres"]["environment"]["POSTGRES_PASSWORD"]
        postgres = stack.enter_context(closing(Postgres(password, declared["postgres"]["command"][1:])))
        postgres.execute(f"CREATE DATABASE {declared['postgres']['environment']['POSTGRES_DB']}")
        arguments = declared["redis"]["command"][1:]
        redis = stack.enter_context(closing(Redis(tmp_path, PASSWORDS["REDIS_PASSWORD"], arguments)))
        local = services(
            {
                "@postgres:5432": f"@127.0.0.1:{postgres.port}",
                "@redis:": "@127.0.0.1:",
                "6379": str(redis.port),
                "8000": str(port),
                "0.0.0.0": "127.0.0.1",
                "/tmp/heartbeat": str(tmp_path / "heartbeat"),
            }
        )

        def options(name):
            given = {key: str(value) for key, value in local[name]["environment"].items() if value}
            own = {"PATH": os.pathsep.join(map(str, path)), "PGPORT": str(postgres.port)}
            return {"env": given | own, "cwd": tmp_path}

        def run(name, command):
            return subprocess.run(command, capture_output=True, text=True, **options(name))

        def healthy(name):
            kind, *command = local[name]["healthcheck"]["test"]
            return run(name, ["sh", "-c", *command] if kind == "CMD-SHELL" else command).returncode == 0

        assert [healthy(name) for name in ("postgres", "redis", "api", "worker")] == [
            True,
            True,
            False,
            False,
        ]
        assert "Run `plurisk migrate`" in run("api", local["api"]["command"]).stderr
        assert run("migrate", local["migrate"]["command"]).returncode == 0
        processes = {
            name: Process(local[name]["command"], tmp_path / f"{name}.log", **options(name))
            for name in ("worker", "api")
        }
        for process in processes.values():
            stack.callback(process.kill)
        for name, process in processes.items():
            wait_for(lambda name=name, process=process: process.alive() and healthy(name), name)

        key = run("api", ["plurisk", "keys", "create", "--workspace", "icu"]).stdout.strip()
        api = stack.enter_context(closing(Api(f"http://127.0.0.1:{port}", key)))
        model = api.run("/v1/models", model_request(api.upload(COHORT), model={"family": "logistic"}))
        assert model["metrics"]["roc_auc"]["value"] > 0.7
        logs = "".join(process.output() for process in processes.values())
        assert not any(secret in logs for secret in (key, *PASSWORDS.values()))


@pytest.mark.usefixtures("stack")
def test_a_dump_restored_into_a_new_database_serves_the_same_predictions(bare_stack, hospital, tmp_path):
    source, target = bare_stack.settings["database_url"], bare_stack.postgres.new_database()
    dump = tmp_path / "plurisk.dump"
    for command in (
        [program("pg_dump"), "-Fc", "-f", dump, source.replace("+psycopg", "")],
        [program("pg_restore"), "--single-transaction", "-d", target.replace("+psycopg", ""), dump],
    ):
        subprocess.run(command, check=True)

    with Service(tmp_path, database_url=target, metrics_key="for-prometheus") as restored:
        restored.start_api()
        restored.api.headers["Authorization"] = hospital.api.headers["authorization"]
        for route in ("/v1/models/{id}/predictions", "/v1/rashomon-sets/{id}/predictions"):
            there, here = (api.answer(hospital.path(route), PATIENTS) for api in (hospital.api, restored.api))
            assert here == there
            assert len({one["value"] for one in here["predictions"]}) > 1
        for path, resource_id in hospital.ids.items():
            assert restored.api.fetch(f"{path}/{resource_id}") == hospital.api.fetch(f"{path}/{resource_id}")

        assert restored.api.get("/metrics").status_code == 401
        assert restored.api.get("/metrics", headers={"Authorization": "Bearer for-prometheus"}).is_success
