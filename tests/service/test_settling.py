"""A job's question is settled once, by its route or, for a large cohort, by its first step."""

import pytest

from plurisk.core.cohort import settling
from plurisk.work import planner
from tests.support.cohorts import FEATURES, OUTCOMES, clinic
from tests.support.stepper import open_stepper


@pytest.fixture
def api(tmp_path):
    with open_stepper(tmp_path) as api:
        api.question = {
            "dataset_id": api.upload(clinic(150))["id"],
            "outcome": OUTCOMES["binary"],
            "features": FEATURES,
        }
        yield api


def test_a_study_and_all_its_children_settle_once(api, monkeypatch):
    calls = []

    def counted(module, name):
        own = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: calls.append(name) or own(*given))

    counted(planner, "settle_cohort")
    counted(settling, "check_leaks")
    study = api.result(api.start("/v1/studies", api.question | {"members": 2, "bootstraps": 2, "folds": 2}))
    api.result(api.start(f"/v1/rashomon-sets/{study['rashomon_set_id']}/consensus", {"bootstraps": 0}))
    assert calls == ["settle_cohort", "check_leaks"]


def test_a_cohort_too_large_for_a_route_gets_the_same_result_from_a_worker(api, monkeypatch):
    request = api.question | {"model": {"family": "logistic"}}
    at_once = api.result(api.start("/v1/models", request))
    monkeypatch.setattr("plurisk_api.access.MOST_SCREENED_CELLS", 10)
    job = api.start("/v1/models", request)
    assert job["progress"]["stage"] == "screening"
    later = api.result(job)
    for field in ("coefficients", "metrics", "warnings"):
        assert later[field] == at_once[field]
    assert api.post("/v1/models", json=request | {"features": ["absent"]}).status_code == 422
