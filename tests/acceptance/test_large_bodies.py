"""Every list and object of every request, as large as the limits let it be."""

import re
from pathlib import Path

import psutil
import pytest

from tests.support.bodies import places
from tests.support.cohorts import OUTCOMES, clinic
from tests.support.service import Service

pytestmark = pytest.mark.acceptance


def test_any_invalid_body_is_refused_within_a_second_and_100_mb(tmp_path):
    with Service(tmp_path) as service:
        assert service.run("migrate").returncode == 0
        gateway, worker, api = service.start_api(), service.start_worker(1), service.api
        known = {"dataset_id": api.upload(clinic(200))["id"], "outcome": OUTCOMES["binary"]}
        question = known | {"features": ["age", "ward"], "folds": 2}
        ids = {
            "datasets": known["dataset_id"],
            "models": api.run("/v1/models", question | {"model": {"family": "logistic"}})["id"],
            "rashomon-sets": api.run("/v1/rashomon-sets", question | {"families": ["ridge"], "trials": 3})[
                "id"
            ],
        }
        known["model_ids"] = [ids["models"]]
        worker.stop()
        process, folder = psutil.Process(gateway.popen.pid), Path(f"/proc/{gateway.popen.pid}")

        def megabytes(name):
            return int(re.search(rf"{name}:\s*(\d+)", (folder / "status").read_text())[1]) / 1000

        # The smaller size is just within the limit on names.
        found = []
        for place in places(api.fetch("/openapi.json")):
            path = place.path.format(id=ids.get(place.path.split("/")[2], "none"), name="none")
            for item, body in [*place.bodies(990_000, known), [*place.bodies(95_000, known)][-1]]:
                (folder / "clear_refs").write_text("5")  # which resets the peak
                memory, start = megabytes("VmRSS"), sum(process.cpu_times()[:4])
                answer = api.request(place.method, path, content=body)
                cost = sum(process.cpu_times()[:4]) - start, megabytes("VmHWM") - memory, megabytes("VmHWM")
                if answer.status_code == 202:
                    api.post(f"/v1/jobs/{answer.json()['id']}/cancel")
                found.append((*cost, answer.status_code, place.path, place.pointer, item[:40]))
    refused = [one for one in found if one[3] >= 400]
    print(f"\n{len(refused)} of {len(found)} bodies were refused. The most seconds, growth and memory:")
    print(*(max(refused, key=lambda one: one[k]) for k in range(3)), sep="\n")
    costly = [one for one in refused if one[0] >= 1 or one[1] >= 100 or one[3] >= 500]
    assert not costly, "\n".join(map(str, costly))
    assert max(one[2] for one in found) < 1000
