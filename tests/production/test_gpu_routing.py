"""Routing through the running service. A row in the table of workers plays a GPU worker that does nothing."""

from contextlib import contextmanager

from plurisk.jobs import workers
from tests.production.studies import model_request, noise_question
from tests.support.processes import wait_for


@contextmanager
def gpu_worker(stack):
    with stack.store.write() as session:
        workers.announce(session, "imagined", ["gpu"], 1, 3600)
    try:
        yield
    finally:
        with stack.store.write() as session:
            workers.withdraw(session, "imagined")


def test_a_gpu_is_refused_when_no_worker_has_one(stack, dataset):
    (fault,) = stack.api.refusal("/v1/models", model_request(dataset, device="gpu"))["errors"]
    assert fault["pointer"] == "/device"
    assert "no live worker serves the gpu queue" in fault["detail"]


def test_each_wish_when_the_gpu_worker_dies(stack, dataset, noise_dataset):
    api, logistic = stack.api, {"family": "logistic"}
    # Its trees could be deep enough to pay for a GPU, but the penalty allows no split.
    deep = {"family": "xgboost", "rounds": 300, "max_depth": 12, "max_bin": 1024, "reg_alpha": 1e9}
    with gpu_worker(stack):
        auto = api.start("/v1/models", noise_question(noise_dataset) | {"model": deep})
        gpu = api.start("/v1/models", model_request(dataset, device="gpu"))
        wait_for(lambda: stack.redis.client.llen("gpu") >= 4, "both jobs' folds on the gpu queue")
        for changes in ({"model": logistic}, {"device": "cpu"}, {"device": "auto"}):
            job = api.start("/v1/models", model_request(dataset, **changes))
            assert api.result(job)["device"] == "cpu"
            assert {step.queue for step in stack.ran(job)} == {"cpu"}
        assert api.refusal("/v1/models", model_request(dataset, model=logistic, device="gpu"))
        assert [step.queue for step in stack.steps(auto)] == ["gpu", "gpu", None]
        metrics = api.get("/metrics").text
        assert 'plurisk_queue_depth{queue="gpu"} 4.0' in metrics
        assert 'plurisk_queue_age_seconds{queue="gpu"} 0.0\n' not in metrics

    assert api.result(auto)["device"] == "cpu"
    assert "no live worker serves the gpu queue" in api.wait(gpu)["error"]["detail"]
