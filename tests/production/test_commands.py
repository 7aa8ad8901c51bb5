"""`plurisk serve` and `plurisk keys`, as an operator meets them."""

import stat
from contextlib import closing

import psutil
import pytest

from tests.production.stack import has_ended, pool_process, records
from tests.production.studies import PATIENTS, model_request
from tests.support.api import Api
from tests.support.processes import wait_for
from tests.support.service import Service


def test_serve_keeps_its_key_private_revives_its_parts_and_stops_cleanly(tmp_path):
    data = tmp_path / "ward 3? #data"
    data.mkdir(mode=0o755)
    # With so long a grace, only a worker that stops by itself ends within the test.
    with Service(tmp_path, api_key="", data_dir=data, shutdown_seconds=1000) as service:
        supervisor = service.serve()
        key = (data / "api-key").read_text().strip()
        service.api.headers["Authorization"] = f"Bearer {key}"
        assert service.api.upload(b"a,b\n1,2\n3,4\n")["row_count"] == 2
        assert {stat.S_IMODE(file.stat().st_mode) for file in data.iterdir()} == {0o600}
        assert str(data / "api-key") in supervisor.output()
        assert key not in supervisor.output()

        (api,) = [one for one in psutil.Process(supervisor.popen.pid).children() if "api" in one.cmdline()]
        api.kill()
        wait_for(lambda: has_ended(api), "the API to die")
        service.wait_until_ready(supervisor)

        family = supervisor.descendants()
        supervisor.popen.terminate()
        assert supervisor.popen.wait(120) == 0
        wait_for(lambda: all(map(has_ended, family)), "every process to end")
        assert [one for one in records(supervisor.output()) if one["level"] == "ERROR"] == []

        supervisor = service.serve()
        assert len(service.api.fetch("/v1/datasets")["items"]) == 1
        pool_process(supervisor)
        family = supervisor.descendants()
        supervisor.popen.kill()
        wait_for(lambda: all(map(has_ended, family)), "the orphans to end")


def test_keys_are_made_listed_and_revoked_and_never_stored(stack):
    made = stack.run("keys", "create", "--workspace", "keyed", "--role", "read", "--label", "ward app")
    (key,) = made.stdout.splitlines()
    with closing(Api(stack.url, key)) as api:
        assert api.get("/v1/models").status_code == 200
        assert stack.run("keys", "revoke", key).returncode == 0
        assert api.get("/v1/models").status_code == 401
    key_id, *fields = stack.run("keys", "list", "--workspace", "keyed").stdout.rstrip("\n").split("\t")
    assert key_id in made.stderr
    assert fields[:2] + fields[3:5] == ["keyed", "read", "revoked", "ward app"]
    with stack.store.reader.connect() as connection:
        assert key.removeprefix("plk_") not in str(connection.exec_driver_sql("SELECT * FROM api_keys").all())


@pytest.mark.parametrize("setting", ["broker_url", "database_url"])
def test_a_bad_address_is_named_and_not_shown(tmp_path, setting):
    with Service(tmp_path, **{setting: "user:secret@host"}) as service:
        refused = service.run("migrate")
    assert refused.returncode == 1
    assert refused.stderr.startswith(f"Error: PLURISK_{setting.upper()}")
    assert "secret" not in refused.stderr


def test_the_api_loads_no_xgboost_even_to_predict_and_a_worker_no_torch_to_fit_on_the_cpu(stack, hospital):
    network = model_request(hospital.dataset, model={"family": "neural_network"}, features=["age"])
    for model_id in (hospital.api.run("/v1/models", network)["id"], hospital.ids["/v1/models"]):
        assert hospital.api.answer(f"/v1/models/{model_id}/predictions", PATIENTS)["predictions"]

    def libraries(process):
        paths = " ".join(mapped.path for mapped in process.memory_maps())
        return {name for name in ("libtorch", "libxgboost", "numpy") if name in paths}

    if not hasattr(psutil.Process, "memory_maps"):
        pytest.skip("this system doesn't list a process's libraries")
    assert libraries(psutil.Process(stack.gateway.popen.pid)) == {"numpy"}
    assert libraries(pool_process(stack.worker())) == {"numpy", "libxgboost"}
