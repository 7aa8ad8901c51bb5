"""A fatal CUDA error, played by a library whose every later call fails."""

import os
import sys

import pytest

from plurisk.jobs import workers
from plurisk_worker import gpu
from plurisk_worker.runner import Runner
from tests.support.cohorts import OUTCOMES, clinic
from tests.support.stepper import open_stepper


class Ended(BaseException):
    pass


def test_a_process_that_lost_its_gpu_ends_and_leaves_its_step_to_another(tmp_path, monkeypatch, caplog):
    def fail():
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    def end(_status):
        raise Ended

    monkeypatch.setattr(gpu, "_FITS", {"XGBoost": fail})
    monkeypatch.setattr(os, "_exit", end)
    with open_stepper(tmp_path) as api:
        question = {"dataset_id": api.upload(clinic(120))["id"], "outcome": OUTCOMES["binary"]}
        with api.backend.database.write() as session:
            workers.announce(session, "worker", ["gpu"], 1, 3600)
        job = api.start(
            "/v1/models", question | {"features": ["age"], "model": {"family": "xgboost"}, "device": "gpu"}
        )
        runner = Runner(api.backend.settings, api.backend.database, api, "worker", gpu.lost_gpu)
        with pytest.raises(Ended):
            runner.run(api.queued(job)[0].id)
        assert api.fetch(f"/v1/jobs/{job['id']}")["status"] == "running"
    assert "illegal memory access" in caplog.text
    monkeypatch.delitem(sys.modules, "xgboost")
    assert gpu.lost_gpu() is None
