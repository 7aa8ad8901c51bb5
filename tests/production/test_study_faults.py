"""A study that is broken at stage after stage, on two workers, ends as an undisturbed one does on one."""

import pytest

from tests.production.stack import steps_of
from tests.production.studies import PATIENTS, question
from tests.support.processes import wait_for


def essence(api, job):
    study = api.result(job)
    found = api.fetch(f"/v1/rashomon-sets/{study['rashomon_set_id']}")
    return {
        "trials": found["trials"],
        "members": [member["trial"] for member in found["members"]],
        "findings": [finding["message"] for finding in study["findings"]],
        "stability": study["stability"],
        "predictions": api.answer(f"/v1/studies/{study['id']}/predictions", PATIENTS),
    }


@pytest.mark.acceptance
def test_a_study_survives_lost_workers_a_wiped_broker_and_a_killed_api(stack, dataset):
    request = question(dataset) | {"members": 4, "bootstraps": 60}
    undisturbed = essence(stack.api, stack.api.start("/v1/studies", request))
    other, job = stack.start_worker(), stack.api.start("/v1/studies", request)

    def reaches(action):
        def begun():
            return any(s.action == action and s.status != "waiting" for s in steps_of(stack.store, job))

        wait_for(begun, action, seconds=600)

    reaches("portfolio.path")
    stack.worker().kill()
    stack.worker()
    reaches("set.fit_member")
    stack.redis.client.flushall()
    reaches("consensus.resample")
    other.kill()
    stack.gateway.kill()
    stack.gateway.start()
    stack.wait_until_ready(stack.gateway)
    assert essence(stack.api, job) == undisturbed
    assert [one["job_id"] for one in stack.api.fetch("/v1/studies")["items"]].count(job["id"]) == 1
