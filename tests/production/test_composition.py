"""A job of jobs, run step by step on each database. To its user it is one job."""

import pytest
from sqlalchemy import select

from plurisk.core.errors import FitError
from plurisk.jobs.plans import Child, JobPlan, StepPlan, StepResult
from plurisk.jobs.submission import submit
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.models import FittedModel
from plurisk.schemas.rashomon_sets import RashomonSet
from plurisk.schemas.requests import EvaluationRequest, ModelRequest, RashomonSetRequest
from plurisk.store.keys import DEFAULT_WORKSPACE
from plurisk.store.resources import NewResource
from plurisk.store.tables import ChildRow, ChunkRow, ResourceRow
from plurisk.work.evaluations import plan_evaluation
from plurisk.work.models import plan_model
from plurisk.work.search.plan import plan_search
from plurisk.work.step import id_for
from tests.production.studies import COHORT, cancel, ids_in, model_request, question
from tests.support.api import expect
from tests.support.stepper import declare, open_stepper

LISTS = ("models", "rashomon-sets", "explanations", "evaluations")


def fail(step):
    raise FitError("It broke.")


def begin(step):
    request = step.request(ModelRequest)
    search = request.model_dump(exclude={"model"}) | {"families": ["logistic", "ridge"], "trials": 2}
    children = [
        Child("set", plan_search(step, RashomonSetRequest(**search, profile={"points": 3})), "searching"),
        Child("benchmark", plan_model(step, request)),
    ]
    return StepResult(blobs={"draft": b"the parent's"}, then=[children, [StepPlan("test.copy", "own")]])


def copy_of(step, model_id):
    body = step.loader.body(model_id, FittedModel).model_copy(update={"id": id_for(MODEL)})
    stored = {name: step.loader.blob(model_id, name) for name in ("model", "validation", "family")}
    return NewResource(body, [model_id], stored)


def copy(step):
    made = copy_of(step, step.loader.body(step.result_of("set"), RashomonSet).base_model_id)
    return StepResult(adds=[made], then=[[StepPlan("test.judge", "own", {"model_id": made.body.id})]])


def judge(step, model_id):
    evaluation = plan_evaluation(step, EvaluationRequest(model_ids=[model_id, step.result_of("benchmark")]))
    request = step.request(ModelRequest)
    failing = JobPlan(MODEL, request, [[StepPlan("test.fail", "own")] * 2], later=5)
    doomed = JobPlan(MODEL, request, [[Child("model", plan_model(step, request))], [Child("last", failing)]])
    return StepResult(then=[[Child("evaluation", evaluation), Child("doomed", doomed, optional=True)]])


def end(step):
    assert (step.child("doomed").result_id, step.child("doomed").error) == (None, "It broke.")
    assert step.blobs("") == {"draft": b"the parent's"}
    return StepResult(resources=[copy_of(step, step.result_of("benchmark"))])


@pytest.fixture
def api(tmp_path, database_url, database, monkeypatch):
    for handler in (begin, copy, judge, end, fail):
        declare(monkeypatch, f"test.{handler.__name__}", handler)
    with open_stepper(tmp_path, database_url=database_url, max_unfinished_jobs=2) as api:
        api.dataset = api.upload(COHORT)
        yield api


def start(api, last="test.end"):
    request = ModelRequest(**question(api.dataset), model={"family": "logistic"})
    phases = [[StepPlan("test.begin", "own")], [StepPlan(last, "own")]]
    with api.backend.database.write() as session:
        job, _ = submit(session, DEFAULT_WORKSPACE, JobPlan(MODEL, request, phases), None, "req", 2)
    return {"id": job.id}


def listed(api):
    return {name: api.fetch(f"/v1/{name}")["items"] for name in LISTS}


def made_by(api, job):
    with api.backend.database.read() as session:
        return session.scalars(select(ResourceRow.id).where(ResourceRow.job_id == job["id"])).all()


def assert_nothing_left(api):
    with api.backend.database.read() as session:
        assert set(session.scalars(select(ResourceRow.id))) <= {api.dataset["id"]}
        assert set(session.scalars(select(ChunkRow.resource_id))) <= {api.dataset["id"]}
        assert session.scalars(select(ChildRow)).all() == []


def run_until(api, job, action):
    assert any(step.action == action for step in api.steps(job))


def test_it_is_one_job_whose_results_appear_at_once(api):
    job, stages = start(api), set()
    for done, step in enumerate(api.steps(job)):
        progress = api.fetch(f"/v1/jobs/{job['id']}")["progress"]
        assert done == progress["done"] < progress["total"]
        assert len(api.queued(job)) <= 2
        assert not any(listed(api).values())
        stages.add(step.stage)
    assert progress["total"] == done + 1
    assert stages == {"own", "searching", "folds", "fit", "evaluate", "summarise"}

    ended, found = api.finish(job), listed(api)
    assert (ended["status"], ended["progress"]["total"]) == ("succeeded", done + 1)
    # Two members, the benchmark and two copies. The failed child's model went with it.
    assert [len(found[name]) for name in LISTS] == [5, 1, 1, 1]
    assert {one["job_id"] for items in found.values() for one in items} == {job["id"]}
    assert [one["id"] for one in api.fetch("/v1/jobs")["items"]] == [job["id"], api.dataset["job_id"]]
    assert found["explanations"][0]["rashomon_set_id"] == found["rashomon-sets"][0]["id"]


def test_a_failure_at_the_end_leaves_nothing(api):
    assert api.finish(start(api, "test.fail"))["error"]["detail"] == "It broke."
    assert_nothing_left(api)


def test_a_grandchilds_failure_is_the_jobs(api, monkeypatch):
    declare(monkeypatch, "explanation.summarise", lambda step, **_: fail(step))
    assert api.finish(start(api))["error"]["detail"] == "It broke."
    assert_nothing_left(api)


def test_what_it_has_made_is_hidden_and_goes_when_it_is_cancelled(api):
    job = start(api)
    run_until(api, job, "explanation.explain")
    hidden = made_by(api, job)
    assert len(hidden) >= 2
    for model_id in hidden:
        expect(api.get(f"/v1/models/{model_id}"), 404)
        expect(api.delete(f"/v1/models/{model_id}"), 404)
        expect(api.post("/v1/evaluations", json={"model_ids": [model_id]}), 404)
    assert ids_in(expect(api.delete(f"/v1/datasets/{api.dataset['id']}"), 409)["detail"]) == {job["id"]}

    # It takes one of the two places under the cap.
    other = api.start("/v1/models", model_request(api.dataset))
    expect(api.post("/v1/models", json=model_request(api.dataset)), 429)
    assert [cancel(api, one)["status"] for one in (job, other)] == ["cancelled"] * 2
    assert api.queued(job) == []
    assert_nothing_left(api)


def test_deleting_its_dataset_cancels_it(api):
    job = start(api)
    run_until(api, job, "explanation.explain")
    expect(api.delete(f"/v1/datasets/{api.dataset['id']}?cascade=true"), 204)
    assert api.finish(job)["status"] == "cancelled"
    assert_nothing_left(api)


def test_a_job_whose_steps_leave_no_result_fails_and_does_not_hang(api, monkeypatch):
    for name in ("test.begin", "test.end"):
        declare(monkeypatch, name, lambda step: StepResult())
    assert "left no result" in api.finish(start(api))["error"]["detail"]
