from contextlib import closing

import pytest

from plurisk.store.database import Database
from plurisk_migrations import migrate
from tests.production.stack import Stack
from tests.production.studies import COHORT, Furnished, noise
from tests.support.servers import Postgres, Redis


@pytest.fixture(scope="session")
def _stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    with (
        closing(Postgres()) as postgres,
        closing(Redis(folder)) as redis,
        Stack(folder, postgres, redis) as stack,
    ):
        stack.start()
        yield stack


@pytest.fixture
def stack(_stack):
    """The deployment, with its ordinary worker."""
    _stack.worker()
    return _stack


@pytest.fixture(scope="session")
def dataset(_stack):
    _stack.worker()
    return _stack.api.upload(COHORT)


@pytest.fixture(scope="session")
def noise_dataset(_stack):
    _stack.worker()
    return _stack.api.upload(noise())


@pytest.fixture(scope="session")
def hospital(_stack):
    """A furnished workspace, from which no test deletes."""
    _stack.worker()
    with closing(_stack.api_for("hospital")) as api:
        yield Furnished(api)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """Of an empty database."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/test.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as database:
        migrate(database)
        yield database
