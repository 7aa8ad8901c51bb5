from contextlib import closing

import pytest

from plurisk.store.database import Database
from plurisk_migrations import migrate
from tests.production.stack import Stack
from tests.production.studies import COHORT, Furnished, noise
from tests.support.servers import Postgres, Redis


@pytest.fixture(scope="session")
def bare_stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    with (
        closing(Postgres()) as postgres,
        closing(Redis(folder)) as redis,
        Stack(folder, postgres, redis) as stack,
    ):
        stack.start()
        yield stack


@pytest.fixture
def stack(bare_stack):
    """The deployment, with its ordinary worker."""
    bare_stack.worker()
    return bare_stack


@pytest.fixture(scope="session")
def dataset(bare_stack):
    bare_stack.worker()
    return bare_stack.api.upload(COHORT)


@pytest.fixture(scope="session")
def noise_dataset(bare_stack):
    bare_stack.worker()
    return bare_stack.api.upload(noise())


@pytest.fixture(scope="session")
def hospital(bare_stack):
    """A furnished workspace, from which no test deletes."""
    bare_stack.worker()
    with closing(bare_stack.api_for("hospital")) as api:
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
