"""Leases, sweeps and routing, played move by move on each database, with no worker."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import select, text, update
from sqlalchemy.exc import OperationalError

from plurisk.core.tables.table import Table
from plurisk.core.values import Spec
from plurisk.jobs import leases, workers
from plurisk.jobs.plans import GPU_GAIN, Child, JobPlan, StepPlan, StepResult
from plurisk.jobs.removal import cancel
from plurisk.jobs.submission import submit
from plurisk.jobs.sweeper import Sweeper
from plurisk.schemas.kinds import MODEL
from plurisk.schemas.problems import problem
from plurisk.settings import Settings
from plurisk.store import blobs
from plurisk.store.database import OUTAGE, Database
from plurisk.store.loader import TABLE, Loader
from plurisk.store.tables import ChunkRow, JobRow, StepRow, WorkerRow
from plurisk_worker.runner import Runner
from tests.production.stack import steps_of
from tests.support.cohorts import clinic, table_of
from tests.support.processes import wait_for
from tests.support.stepper import declare

LEASE = 1000
SETTINGS = Settings(lease_seconds=LEASE, max_attempts=3)


class SettledSweeper(Sweeper):
    """One that has been watching for longer than a lease."""

    _patient = False


class Board:
    """It stands in for the broker too, and keeps what was sent."""

    def __init__(self, database):
        self.database, self.sent = database, []

    def publish(self, messages):
        self.sent += messages

    def tidy(self):
        pass

    def do(self, action, *arguments):
        with self.database.write() as session:
            return action(session, *arguments)

    def submit(self, *phases):
        job, messages = self.do(submit, "ward", JobPlan(MODEL, Spec(), phases), None, "req", 100)
        return job.id, messages

    def claim(self, message):
        return self.do(leases.claim, message.step_id, "worker", LEASE)

    def announce(self, queue, slots=1):
        self.do(workers.announce, queue, [queue], slots, 100 * LEASE)

    def sweep(self, kind=SettledSweeper):
        self.sent = []
        kind(SETTINGS, self.database, self).sweep()
        return self.sent

    def age(self, *columns):
        with self.database.write() as session:
            for column in columns or (StepRow.lease_until, StepRow.published_at):
                session.execute(update(column.class_).values({column: column - LEASE - 1}))

    def job(self, job_id):
        with self.database.read() as session:
            return session.get(JobRow, job_id)

    def statuses(self, job_id):
        return [step.status for step in steps_of(self.database, {"id": job_id})]


@pytest.fixture
def board(database):
    return Board(database)


def plan(device="cpu", optional=False):
    return StepPlan("work", "stage", device=device, optional=optional)


def at_once(action, items):
    gate = threading.Barrier(len(items))

    def run(item):
        gate.wait()
        return action(item)

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(run, items))


def test_doubled_messages_give_one_claim_and_last_finishers_one_join(board):
    board.announce("cpu", 4)
    _, messages = board.submit([plan()] * 4, [plan()])
    claims = [claim for claim in at_once(board.claim, messages * 2) if claim]
    assert sorted(claim.step_id for claim in claims) == sorted(message.step_id for message in messages)
    released = at_once(lambda claim: board.do(leases.finish, claim, StepResult()), claims)
    assert sorted(map(len, released)) == [0, 0, 0, 1]


def test_only_the_latest_attempt_commits(board):
    job_id, (message,) = board.submit([plan()], [plan()])
    stale = board.claim(message)
    board.age()
    assert board.sweep(Sweeper) == []  # it has only just started, so it knows nothing of the last lease
    assert board.sweep() == [message]
    fresh = board.claim(message)

    assert not board.do(leases.renew, stale, LEASE)
    assert board.do(leases.finish, stale, StepResult(blobs={"out": b"stale"})) is None
    assert board.do(leases.fail, stale, problem("step-failed", "stale")) is None
    assert board.do(leases.finish, fresh, StepResult(blobs={"out": b"fresh"}))
    assert board.do(leases.finish, fresh, StepResult(blobs={"out": b"twice"})) is None
    assert (Loader(board.database, 1).blob(job_id, "out"), board.job(job_id).done) == (b"fresh", 1)


@pytest.mark.parametrize("optional", [False, True])
def test_a_step_that_keeps_killing_its_process_fails_with_a_reason(board, optional):
    job_id, (message,) = board.submit([plan(optional=optional)], [plan()])
    for _ in range(SETTINGS.max_attempts):
        assert board.claim(message)
        board.do(leases.expire, message.step_id, "worker")
        board.sweep(Sweeper)
    assert board.statuses(job_id) == (["failed", "queued"] if optional else [])
    assert optional or "lost 3 times" in board.job(job_id).error


def test_an_optional_child_that_keeps_losing_its_workers_goes_with_all_its_steps(board):
    child = Child("part", JobPlan(MODEL, Spec(), [[plan(), plan()], [plan()]]), optional=True)
    job_id, messages = board.submit([child], [plan()])
    for _ in range(SETTINGS.max_attempts):
        for message in messages:
            assert board.claim(message)
            board.do(leases.expire, message.step_id, "worker")
        sent = board.sweep(Sweeper)
    assert sorted(board.statuses(job_id)) == ["cancelled", "cancelled", "failed", "queued"]
    assert (len(sent), board.job(job_id).done, board.job(job_id).total) == (1, 1, 2)


def test_a_backlog_is_not_taken_for_lost_messages(board):
    board.announce("cpu")
    _, (first, second) = board.submit([plan()] * 2)
    claim = board.claim(first)
    board.age(StepRow.published_at)
    assert board.sweep() == []

    _, (later,) = board.submit([plan()])
    board.do(leases.finish, claim, StepResult())
    claim = board.claim(later)
    assert board.sweep() == [second]  # it was overtaken

    board.do(leases.fail, claim, problem("step-failed", "no"))
    board.age()
    assert board.sweep() == [second]  # the worker is idle


def test_cancelling_while_steps_end_leaves_no_working_data(board):
    board.announce("cpu", 4)
    job_id, messages = board.submit([plan()] * 12)
    moves = [(leases.finish, board.claim(one), StepResult(1, {one.step_id: b"x"})) for one in messages[:5]]
    at_once(lambda move: board.do(*move), [*moves, (cancel, job_id)])
    assert board.statuses(job_id) == []
    with board.database.read() as session:
        assert session.scalars(select(ChunkRow)).all() == []


def test_a_result_that_cannot_be_stored_fails_its_job_at_once(board, monkeypatch):
    declare(monkeypatch, "work", lambda step: StepResult(output=object()))
    job_id, (message,) = board.submit([plan()])
    Runner(SETTINGS, board.database, board, "worker").run(message.step_id)
    assert "failed with TypeError" in board.job(job_id).error


def test_an_outage_inside_a_tables_reader_is_not_the_jobs_failure(board, monkeypatch):
    def cut_off(*_):
        raise OperationalError(None, None, ConnectionError())

    def work(step):
        parquet = io.BytesIO()
        table_of(clinic()).write(parquet)
        board.do(blobs.put, step.job_id, TABLE, parquet)
        table = Table.open(blobs.open_file(board.database, step.job_id, TABLE))
        monkeypatch.setattr(blobs._BlobFile, "readinto", cut_off)
        table.rows(0, 400)

    declare(monkeypatch, "work", work)
    job_id, (message,) = board.submit([plan()])
    Runner(SETTINGS, board.database, board, "worker").run(message.step_id)
    assert board.job(job_id).error is None
    assert board.sweep(Sweeper) == [message]


def test_an_error_may_quote_a_nul(board):
    job_id, (message,) = board.submit([plan()])
    board.do(leases.fail, board.claim(message), problem("invalid-input", "The cell 'a\0b' is no number."))
    assert board.job(job_id).status == "failed"


def test_a_frozen_transaction_loses_its_locks_and_wakes_to_an_outage(postgres):
    with closing(Database(postgres.new_database(), patience=0.1)) as database:

        def lock_is_free():
            with database.read() as session:
                return session.scalar(text("SELECT pg_try_advisory_xact_lock(1)"))

        def freeze_and_wake():
            with database.write() as session:
                session.execute(text("SELECT pg_advisory_xact_lock(1)"))
                wait_for(lock_is_free, "the lock")
                session.execute(text("SELECT 1"))

        with pytest.raises(OUTAGE):
            freeze_and_wake()


def test_steps_go_to_the_gpu_only_while_it_is_served(board):
    phase = [plan("auto"), plan("cpu")]
    assert [message.queue for message in board.submit(phase)[1]] == ["cpu", "cpu"]
    board.announce("gpu")
    _, messages = board.submit(phase)
    assert [message.queue for message in messages] == ["gpu", "cpu"]
    assert board.claim(messages[0]).queue == "gpu"

    board.do(workers.withdraw, "gpu")
    board.age()
    assert [(one.step_id, one.queue) for one in board.sweep()] == [(messages[0].step_id, "cpu")]


def test_the_cores_go_on_while_steps_wait_for_the_gpu(board):
    board.announce("cpu", 2)
    board.announce("gpu")
    job_id, messages = board.submit([*[plan("auto")] * (GPU_GAIN + 1), *[plan()] * 4])
    # The last `auto` step would wait for longer than a core takes.
    assert [message.queue for message in messages] == ["gpu"] * 2 + ["cpu"] * 4
    assert board.statuses(job_id)[: GPU_GAIN + 1] == ["queued"] * 2 + ["waiting"] * (GPU_GAIN - 2) + [
        "queued"
    ]
    for message in messages[1:3]:
        (released,) = board.do(leases.finish, board.claim(message), StepResult())
        assert released.queue == message.queue


def test_a_job_that_demands_a_gpu_outlasts_a_restart_but_not_a_loss(board):
    board.announce("gpu")
    job_id, messages = board.submit([plan("gpu", optional=True)] * 3)
    board.claim(messages[0])
    leases.hand_back(board.database, "worker")
    board.do(workers.withdraw, "gpu")
    assert set(board.sweep()) == set(messages)
    assert board.job(job_id).status == "running"

    board.age(WorkerRow.alive_until)
    board.sweep()
    assert "no live worker serves the gpu queue" in board.job(job_id).error
