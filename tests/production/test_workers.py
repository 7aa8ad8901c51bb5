"""Stopping steps and workers."""

import pytest

from tests.production.stack import has_ended, pool_process, records
from tests.production.studies import cancel, endless_request, model_request, noise_question
from tests.support.processes import wait_for


def test_cancelling_stops_the_running_fit_at_the_next_heartbeat(stack, noise_dataset, dataset):
    worker = stack.worker()
    job = stack.api.start("/v1/models", endless_request(noise_dataset))
    step, fitting = stack.running_step(job), pool_process(worker)
    seen = len(worker.output())

    assert cancel(stack.api, job)["status"] == "cancelled"

    # With the step gone, the very next renewal fails, and that is what ends the process.
    assert stack.steps(job) == []
    wait_for(lambda: has_ended(fitting), "the fit to stop")
    assert stack.api.run("/v1/models", model_request(dataset))
    since = records(worker.output()[seen:])
    assert [one["step_id"] for one in since if one["message"].startswith("stopping a step")] == [step.id]
    assert [one for one in since if one["level"] == "ERROR"] == []


def test_a_stopping_worker_hands_its_step_back(stack, noise_dataset):
    worker = stack.worker()
    job = stack.api.start("/v1/models", endless_request(noise_dataset))
    step, family = stack.running_step(job), worker.descendants()
    wait_for(lambda: stack.running_step(job).lease_until > step.lease_until, "a heartbeat")
    assert stack.redis.client.llen("cpu"), "A busy worker must leave the other fold to an idle one."

    worker.popen.terminate()

    assert worker.popen.wait(120) == 0
    wait_for(lambda: all(map(has_ended, family)), "the pool to end")
    after = next(one for one in stack.steps(job) if one.id == step.id)
    assert (after.status, after.lost) == ("queued", step.lost)
    assert 'plurisk_workers{queue="cpu"} 0.0' in stack.api.get("/metrics").text
    cancel(stack.api, job)


def test_a_step_out_of_time_fails_its_job_and_the_worker_lives_on(bare_stack, noise_dataset):
    worker = bare_stack.worker(step_seconds=0.5)
    for _ in range(2):
        error = bare_stack.api.failure(bare_stack.api.post("/v1/models", json=endless_request(noise_dataset)))
        assert "out of time: the limit is 0.5 s (PLURISK_STEP_SECONDS)" in error["detail"]
    assert worker.alive()


def test_a_trial_out_of_memory_fails_alone(bare_stack, noise_dataset):
    worker = bare_stack.worker(step_memory_bytes=700_000_000)
    settings = {"rounds": 3, "max_bin": 1024, "max_depth": {"values": [1, 2, 30]}, "eta": 0.1}
    settings |= dict.fromkeys(["subsample", "colsample_bytree", "colsample_bylevel"], 1)
    settings |= dict.fromkeys(["min_child_weight", "reg_lambda", "reg_alpha"], 0)
    search = {"trials": 20, "search_space": {"xgboost": settings}, "keep": {"rule": "top", "count": 1}}

    found = bare_stack.api.run(
        "/v1/rashomon-sets", noise_question(noise_dataset) | search | {"profile": {"points": 2}}
    )

    by_depth = {trial["settings"]["max_depth"]: trial for trial in found["trials"]}
    assert [by_depth[depth]["status"] for depth in (1, 2, 30)] == ["succeeded", "succeeded", "failed"]
    assert "out of memory: the limit is 700,000,000 bytes" in by_depth[30]["error"]
    assert worker.alive()


@pytest.fixture
def _no_cuda(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.mark.usefixtures("_no_cuda")
def test_a_worker_without_cuda_does_not_serve_the_gpu_queue(bare_stack):
    refused = bare_stack.run("worker", "--queues", "gpu")
    assert refused.returncode == 1
    assert "torch raised" in refused.stderr
    assert "XGBoost raised" in refused.stderr

    both = bare_stack.launch("worker", "--queues", "cpu,gpu", "--concurrency", 1)
    ready = wait_for(lambda: [one for one in records(both.output()) if "queues" in one], "the worker")
    assert ready[0]["queues"] == ["cpu"]
    assert both.stop() == 0
