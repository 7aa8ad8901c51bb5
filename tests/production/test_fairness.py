"""How the workers are shared, played move by move. Nothing here is timed: the tests set the clock's marks."""

from collections import Counter

import pytest
from sqlalchemy import update

from plurisk.core.values import Spec
from plurisk.jobs import fairness, leases
from plurisk.jobs.plans import JobPlan, StepResult
from plurisk.jobs.removal import cancel
from plurisk.jobs.submission import TooManyJobsError, submit
from plurisk.schemas.kinds import MODEL
from plurisk.store.keys import Caller
from plurisk.store.tables import StepRow
from plurisk_worker.runner import Runner
from tests.production.stack import records
from tests.production.studies import COHORT, endless_request, model_request
from tests.production.studies import cancel as cancel_job
from tests.production.test_recovery import SETTINGS, Board, plan
from tests.support.stepper import declare

PATIENCE = 100


class Hospital(Board):
    """`sent` is the broker's queue, first in and first out."""

    def __init__(self, database, slots):
        super().__init__(database)
        self.announce("cpu", slots)
        self.runner = Runner(SETTINGS, database, self, "worker")

    def start(self, workspace, *sizes, role="write", cap=100):
        job_plan = JobPlan(MODEL, Spec(), [[plan()] * size for size in sizes])
        job, messages = self.do(submit, workspace, job_plan, None, "req", cap, Caller(role, workspace, role))
        self.publish(messages)
        return job.id

    def take(self):
        while not (claim := self.runner._claim_fairly(self.sent.pop(0).step_id)):
            pass
        return claim

    def back(self, column, which, seconds):
        with self.database.write() as session:
            session.execute(update(StepRow).where(which).values({column: column - seconds}))

    def end(self, claim, seconds):
        self.back(StepRow.started_at, StepRow.id == claim.step_id, seconds)
        self.publish(self.do(leases.finish, claim, StepResult()))
        return claim.job_id

    def wait(self, seconds=PATIENCE):
        self.back(StepRow.queued_at, StepRow.status == "queued", seconds)
        self.back(StepRow.started_at, StepRow.status == "running", seconds)

    def giving_way(self, claims):
        return [one for one in claims if self.do(fairness.must_give_way, one.step_id, "cpu", PATIENCE)]


def test_a_small_job_runs_straight_through_another_workspaces_backlog(database):
    hospital = Hospital(database, 1)
    for _ in range(10):
        hospital.start("busy", 5)
    hospital.end(hospital.take(), 30)
    small = hospital.start("quiet", 5, 1)
    assert [hospital.end(hospital.take(), 1) for _ in range(6)] == [small] * 6


def test_slots_go_to_workspaces_first_and_then_to_their_jobs(database):
    hospital = Hospital(database, 6)
    many, one = [hospital.start("many", 12) for _ in range(3)], hospital.start("one", 12)
    assert Counter(hospital.take().job_id for _ in range(6)) == {**dict.fromkeys(many, 1), one: 3}


def test_no_step_is_lost_or_run_twice_when_messages_serve_other_steps(database):
    hospital = Hospital(database, 1)
    for workspace in "aab":
        hospital.start(workspace, 3, 1)
    ran = []
    for seconds in range(12):
        ran.append(claim := hospital.take())
        hospital.end(claim, seconds % 5)
    assert len({claim.step_id for claim in ran}) == 12
    assert [hospital.runner._claim_fairly(one.step_id) for one in hospital.sent] == [None] * len(
        hospital.sent
    )


def test_a_read_keys_jobs_fill_neither_the_cap_nor_the_workers(database):
    hospital = Hospital(database, 1)
    for _ in range(5):
        hospital.start("ward", 1, role="read", cap=5)
    with pytest.raises(TooManyJobsError, match="read keys"):
        hospital.start("ward", 1, role="read", cap=5)
    hospital.end(hospital.take(), 30)
    written = hospital.start("ward", 2, 1, cap=5)
    assert [hospital.end(hospital.take(), 1) for _ in range(3)] == [written] * 3


def test_the_youngest_long_step_gives_way_to_a_workspace_that_has_waited(database):
    hospital = Hospital(database, 2)
    long = hospital.start("long", 9)
    older = hospital.take()
    hospital.wait(1)
    claims = [older, younger := hospital.take()]
    hospital.start("long", 1)
    hospital.wait()
    assert hospital.giving_way(claims) == []  # only its own workspace waits

    small = hospital.start("small", 9)
    assert hospital.giving_way(claims) == []
    hospital.wait()
    assert hospital.giving_way(claims) == [younger]

    hospital.publish(hospital.do(leases.give_way, younger))
    assert hospital.do(leases.finish, younger, StepResult()) is None
    assert hospital.giving_way([older]) == []  # a slot is free
    other = hospital.take()
    hospital.wait()
    assert (other.job_id, hospital.giving_way([older, other])) == (small, [])
    assert (hospital.job(long).status, hospital.job(long).done) == ("running", 0)


def test_the_only_slot_is_given_up_less_readily_each_time(database):
    hospital = Hospital(database, 1)
    hospital.start("long", 1)
    for waits in (1, 2, 4):
        claim, small = hospital.take(), hospital.start("small", 1)
        for _ in range(waits):
            assert hospital.giving_way([claim]) == []
            hospital.wait()
        assert hospital.giving_way([claim]) == [claim]
        hospital.publish(hospital.do(leases.give_way, claim))
        taken = hospital.take()
        hospital.wait()
        assert (taken.job_id, hospital.giving_way([taken])) == (small, [])
        hospital.end(taken, -PATIENCE)


def test_a_handler_that_trips_over_its_cancelled_job_logs_no_error(database, monkeypatch, caplog):
    hospital = Hospital(database, 1)

    def work(step):
        hospital.do(cancel, step.job_id)
        raise TypeError

    declare(monkeypatch, "work", work)
    job_id = hospital.start("ward", 3)
    hospital.runner.take_turn(hospital.sent[0].step_id)
    assert (hospital.job(job_id).status, hospital.statuses(job_id)) == ("cancelled", [])
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_a_real_fit_gives_way_and_starts_again(stack, noise_dataset):
    with stack.api_for("waiting") as api:
        request = model_request(api.upload(COHORT), model={"family": "logistic"})
        endless = stack.api.start("/v1/models", endless_request(noise_dataset))
        step = stack.running_step(endless)
        assert api.run("/v1/models", request)
    again = next(one for one in stack.steps(endless) if one.id == step.id)
    assert again.yielded > 0
    assert cancel_job(stack.api, endless)["status"] == "cancelled"
    assert [one for one in records(stack.worker().output()) if one.get("step_id") == step.id][-1][
        "level"
    ] == "INFO"
