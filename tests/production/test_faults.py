"""A running search is broken in each way, and must end by itself as an undisturbed one does."""

import re
import signal
from collections import Counter
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import text

from tests.production.stack import LEASES, freeze, pool_process, ran_in, records, steps_of, thaw
from tests.production.studies import COHORT, PATIENTS, model_request, search_request
from tests.support.processes import wait_for
from tests.support.service import Service

TRIALS = 10


def start_search(api, dataset):
    return api.start("/v1/rashomon-sets", search_request(dataset, TRIALS, rounds=200))


def essence(api, job):
    """All of a study but its ids and times."""
    found = api.result(job)
    explanation = api.fetch(f"/v1/explanations/{found['explanation_id']}")
    return {
        "trials": found["trials"],
        "members": [(member["trial"], member["score"]) for member in found["members"]],
        "corrected_score": found["corrected_score"],
        "warnings": re.sub(r"mdl_\w+", "", str(found["warnings"] + explanation["warnings"])),
        "curves": [entry["features"] for entry in explanation["models"]],
        "distances": [one["sum"] for one in explanation["across_models"]["distances"]],
        "predictions": api.answer(f"/v1/rashomon-sets/{found['id']}/predictions", PATIENTS),
    }


@pytest.fixture(scope="module")
def undisturbed(bare_stack, dataset):
    bare_stack.worker()
    study = essence(bare_stack.api, start_search(bare_stack.api, dataset))
    assert [trial["status"] for trial in study["trials"]] == ["succeeded"] * TRIALS
    return study


def in_a_transaction(database):
    if database.embedded:
        return False
    others = "datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
    with database.read() as session:
        return session.scalar(
            text(f"SELECT count(*) FROM pg_stat_activity WHERE {others} AND state <> 'idle'")
        )


def caught_midway(service, database, worker, dataset):
    """A search, and its trials, with the worker frozen inside one: some are done, and some still wait."""
    job = start_search(service.api, dataset)

    def trials():
        return [step for step in steps_of(database, job) if step.action == "search.trial"]

    def midway(steps):
        return {"succeeded", "running", "queued", "waiting"} <= {step.status for step in steps}

    def catch():
        nonlocal job
        planned, steps = ran_in(database, job), trials()
        if planned and all(step.status != "waiting" for step in steps):
            service.api.wait(job)  # it got away
            job = start_search(service.api, dataset)
        elif midway(steps):
            freeze(worker)
            if not in_a_transaction(database) and midway(steps := trials()):
                return job, steps
            thaw(worker)
        return None

    return wait_for(catch, "a search to interrupt")


def assert_recovered(service, database, job, before, undisturbed):
    assert essence(service.api, job) == undisturbed
    after = {step.step_id: step for step in ran_in(database, job)}
    for step in before:
        if step.status == "succeeded":
            assert after[step.id].attempt == step.attempt
    logged = [
        one for one in records(service.logs()) if one["message"] == "step" and one["job_id"] == job["id"]
    ]
    assert set(Counter(one["step_id"] for one in logged if one["status"] == "succeeded").values()) == {1}
    ended = service.api.wait(job)
    assert ended["progress"]["done"] == len(after)
    assert [one["job_id"] for one in service.api.fetch("/v1/rashomon-sets")["items"]].count(job["id"]) == 1


@pytest.fixture
def interrupted(stack, dataset, undisturbed):
    """Gives the job and its frozen worker, to be broken. `lost` says whether the running trial is lost."""

    @contextmanager
    def interrupt(lost=None):
        worker = stack.worker()
        job, before = caught_midway(stack, stack.store, worker, dataset)
        try:
            yield job, worker
        finally:
            thaw(worker)
        assert_recovered(stack, stack.store, job, before, undisturbed)
        if lost:
            running = next(step for step in before if step.status == "running")
            again = next(step for step in stack.ran(job) if step.step_id == running.id)
            assert again.attempt > running.attempt
            assert again.lost > running.lost

    return interrupt


def test_a_killed_child(interrupted):
    with interrupted(lost=True) as (_, worker):
        pool_process(worker).kill()
    assert worker.alive()


def test_a_killed_worker(stack, interrupted):
    with interrupted(lost=True) as (_, worker):
        worker.kill()
        stack.worker()


def test_a_killed_api(stack, interrupted):
    with interrupted() as (job, worker):
        done = len(stack.ran(job))
        stack.gateway.kill()
        thaw(worker)
        wait_for(lambda: len(stack.ran(job)) > done, "more trials")
        stack.gateway.start()
        stack.wait_until_ready(stack.gateway)


def test_a_worker_frozen_past_its_lease(stack, interrupted, dataset):
    with interrupted(lost=True) as (job, worker):
        stale = stack.running_step(job)
        other = stack.start_worker()
        wait_for(
            lambda: any(step.step_id == stale.id and step.status == "succeeded" for step in stack.ran(job)),
            "the other worker to take the step",
        )
        thaw(worker)

        def last_words():
            return [one for one in records(worker.output()) if one.get("step_id") == stale.id]

        assert wait_for(last_words, "the woken worker")[-1].get("status") != "succeeded"
    assert other.stop() == 0
    assert stack.api.run("/v1/models", model_request(dataset))


def test_redis_wiped(stack, interrupted):
    with interrupted():
        stack.redis.client.flushall()


def test_redis_down_midway_and_at_submission(stack, interrupted, dataset, undisturbed):
    with interrupted() as (_, worker):
        stack.redis.process.kill()
        try:
            thaw(worker)
            late = start_search(stack.api, dataset)
            assert stack.api.get("/health/ready").status_code == 200
            assert stack.api.fetch(f"/v1/jobs/{late['id']}", wait=1)["status"] == "queued"
        finally:
            stack.redis.process.start()
            stack.redis.wait()
    assert_recovered(stack, stack.store, late, [], undisturbed)


def test_postgres_crashed_and_restarted(stack, interrupted):
    with interrupted() as (job, worker):
        seen = len(worker.output())
        stack.postgres.process.stop(signal.SIGQUIT)
        try:
            thaw(worker)
            assert stack.api.get("/health/live").status_code == 200
            for path in ("/health/ready", f"/v1/jobs/{job['id']}"):
                answer = stack.api.get(path)
                assert (answer.status_code, answer.headers["retry-after"]) == (503, "5")
            # Four heartbeats make a lease.
            wait_for(
                lambda: worker.output()[seen:].count("announcing the worker failed") > 4, "a long outage"
            )
        finally:
            stack.postgres.process.start()
            stack.postgres.wait()
    assert worker.alive()


def test_a_killed_embedded_service(tmp_path, undisturbed):
    with Service(tmp_path, **LEASES) as service:
        everything = service.serve()
        with closing(service.database()) as database:
            job, before = caught_midway(service, database, everything, service.api.upload(COHORT))
            everything.kill()
            service.serve()
            assert_recovered(service, database, job, before, undisturbed)
