"""Many callers at once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.production.stack import frozen
from tests.production.studies import COHORT, cancel, model_request, search_request
from tests.support.processes import wait_for


def post_at_once(api, count, body, headers=None):
    gate = threading.Barrier(count)

    def post(_):
        gate.wait()
        return api.post("/v1/models", json=body, headers=headers)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(post, range(count)))


def test_twenty_submissions_with_one_key_make_one_job(stack):
    with closing(stack.api_for("twenty")) as api:
        answers = post_at_once(api, 20, model_request(api.upload(COHORT)), {"Idempotency-Key": "once"})
        assert {answer.status_code for answer in answers} == {202}
        (job_id,) = {answer.json()["id"] for answer in answers}
        assert [job["id"] for job in api.fetch("/v1/jobs")["items"] if job["kind"] == "model"] == [job_id]
        assert api.result(answers[0].json())


def test_the_cap_on_unfinished_jobs_holds_for_simultaneous_callers(stack, dataset):
    with closing(stack.api_for("capped")) as api:
        request = model_request(api.upload(COHORT))
        with frozen(stack.worker()):
            answers = post_at_once(api, stack.settings["max_unfinished_jobs"] + 4, request)
            refused = [answer for answer in answers if answer.status_code != 202]
            assert [(one.status_code, one.headers["retry-after"]) for one in refused] == [(429, "5")] * 4
            cancel(stack.api, stack.api.start("/v1/models", model_request(dataset)))
            for answer in answers:
                if answer.status_code == 202:
                    cancel(api, answer.json())
        assert api.run("/v1/models", request)


def test_a_small_job_overtakes_a_long_search_while_fifty_clients_poll(stack, dataset):
    api = stack.api
    search = api.start("/v1/rashomon-sets", search_request(dataset, trials=160, rounds=3))

    def poll(client):
        polls, pause = 1, threading.Event()
        while not api.fetch(f"/v1/jobs/{search['id']}", wait=client % 2)["finished_at"]:
            polls += 1
            pause.wait(1)
        return polls

    with ThreadPoolExecutor(50) as pool:
        clients = pool.map(poll, range(50))
        wait_for(lambda: api.fetch(f"/v1/jobs/{search['id']}")["progress"]["done"] > 5, "the trials")
        with frozen(stack.worker()):
            small = api.start("/v1/models", model_request(dataset))
        assert api.result(small)
        assert sum(clients) > 50

    assert [trial["status"] for trial in api.result(search)["trials"]] == ["succeeded"] * 160
    first, *_, last = (step.finished_at for step in stack.ran(small))
    ends = [step.finished_at for step in stack.ran(search) if step.action == "search.trial"]
    assert sum(first < end < last for end in ends) <= 10
    assert max(ends) > last
