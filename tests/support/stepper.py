"""The real API and a real runner in this process, with steps run one at a time, when a test says so."""

from contextlib import closing, contextmanager
from types import SimpleNamespace

from fastapi.testclient import TestClient
from sqlalchemy import select

from plurisk.jobs.broker import Broker
from plurisk.settings import Settings
from plurisk.store.database import Database
from plurisk.store.tables import StepRow
from plurisk.work.step import ACTIONS
from plurisk_api.app import create_app
from plurisk_migrations import migrate
from plurisk_worker.runner import Runner
from tests.support.api import Api, expect
from tests.support.service import KEY


class Stepper(TestClient):
    fetch, start, send_file, refusal = Api.fetch, Api.start, Api.send_file, Api.refusal

    def __init__(self, settings):
        super().__init__(create_app(settings), headers={"Authorization": f"Bearer {KEY}"})

    @property
    def backend(self):
        return self.app.state.backend

    def publish(self, messages):
        """It stands in for the broker, and needs no message to find a queued step."""

    def queued(self, job):
        query = select(StepRow).where(StepRow.job_id == job["id"], StepRow.status == "queued")
        with self.backend.database.read() as session:
            return session.scalars(query.order_by(StepRow.id)).all()

    def steps(self, job):
        """Gives each step of the job, and runs it when the next is asked for."""
        runner = Runner(self.backend.settings, self.backend.database, self, "worker")
        while queued := self.queued(job):
            yield queued[0]
            runner.run(queued[0].id)

    def finish(self, job):
        for _ in self.steps(job):
            pass
        return self.fetch(f"/v1/jobs/{job['id']}")

    def result(self, job):
        job = self.finish(job)
        assert job["status"] == "succeeded", job
        return self.fetch(job["result_url"])

    def upload(self, file):
        return self.result(expect(self.send_file(file), 202))


@contextmanager
def open_stepper(folder, **changes):
    settings = Settings(data_dir=folder, api_key=KEY, lease_seconds=1000, heartbeat_seconds=250, **changes)
    with closing(Database(settings.database)) as database:
        migrate(database)
        Broker(settings, database).prepare()
    with Stepper(settings) as stepper:
        stepper.backend.broker.publish = stepper.publish
        yield stepper


def declare(monkeypatch, name, work):
    """An action that runs `work(step, **arguments)`, for the length of a test."""

    def parsed(arguments):
        return SimpleNamespace(run=lambda step: work(step, **arguments))

    monkeypatch.setitem(ACTIONS, name, SimpleNamespace(model_validate=parsed))
