"""The embedded store on a small disk of its own, in a mount namespace that ends with the test."""

import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.api import expect
from tests.support.stepper import open_stepper

APART = ["unshare", "--map-root-user", "--mount"]


def noise(megabytes, seed):
    return pd.DataFrame(np.random.default_rng(seed).random((5_000 * megabytes, 10))).add_prefix("x")


def assert_full(api, response):
    assert "disk is full" in expect(response, 507)["detail"].replace("of the service's temporary folder ", "")
    assert "disk is full" in expect(api.get("/health/ready"), 503)["detail"]


def fill(path):
    with suppress(OSError), path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def on_a_small_disk(disk):
    with open_stepper(disk / "data") as api:
        large, small = api.upload(noise(12, 0))["id"], api.upload(noise(1, 1))["id"]
        assert api.get("/health/ready").status_code == 200

        # Something else fills it to the last block, and the database's log has no room to give back.
        api.backend.database.erase_traces()
        fill(disk / "filler")
        assert_full(api, api.send_file(noise(1, 2)))
        assert len(api.fetch(f"/v1/datasets/{small}/rows", limit=5)["items"]) == 5
        expect(api.delete(f"/v1/datasets/{large}"), 204)
        assert api.get("/health/ready").status_code == 200
        assert api.upload(noise(1, 2))["row_count"] == 5_000

        # Now its own uploads do.
        (disk / "filler").unlink()
        jobs = []
        while (response := api.send_file(noise(5, 10 + len(jobs)))).status_code == 202:
            jobs.append(response.json())
        assert_full(api, response)
        for job in jobs[1:]:
            expect(api.post(f"/v1/jobs/{job['id']}/cancel"), 200)
        assert api.result(jobs[0])["row_count"] == 25_000
        assert api.get("/health/ready").status_code == 200

        fill(disk / "filler")
        tempfile.tempdir = str(disk)
        assert_full(api, api.send_file(noise(12, 3)))


def test_a_full_disk_is_named_and_deleting_frees_it(tmp_path):
    script = (
        'mount -t tmpfs -o size=48m none "$1" || exit 77; exec "$2" -m tests.production.test_full_disk "$1"'
    )
    if subprocess.run([*APART, "true"], capture_output=True).returncode if shutil.which("unshare") else True:
        pytest.skip("this system lets no test have a disk of its own")
    command = [*APART, "sh", "-c", script, "sh", tmp_path, sys.executable]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2], timeout=600)
    if done.returncode == 77:
        pytest.skip("this system lets no test have a disk of its own")
    assert done.returncode == 0, done.stderr[-4000:]
    assert "the disk is full" in done.stderr


if __name__ == "__main__":
    disk = Path(sys.argv[1])
    assert shutil.disk_usage(disk).total < 2**26
    on_a_small_disk(disk)
