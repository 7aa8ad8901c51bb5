import os

# Tests run side by side, and threads that spin would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import Postgres, Redis
from tests.support.service import Service

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Their files share servers and studies that are slow to set up, so one process runs each of these folders.
SHARING = ("production", "reports")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        file = item.nodeid.partition("::")[0]
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(folder if folder in SHARING else file))


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    """`plurisk serve` with one worker process, shared by the tests that don't disturb it."""
    with Service(tmp_path_factory.mktemp("embedded")) as service:
        service.serve()
        yield service


@pytest.fixture(scope="session")
def deployed(tmp_path_factory, postgres):
    """`migrate`, `api` and two workers on PostgreSQL and Redis, likewise shared."""
    folder = tmp_path_factory.mktemp("deployed")
    with (
        closing(Redis(folder)) as redis,
        Service(folder, database_url=postgres.new_database(), broker_url=redis.url) as service,
    ):
        service.deploy(workers=2)
        yield service


@pytest.fixture(scope="session", params=["embedded", "deployed"])
def service(request):
    """A test that asks for this runs in both modes."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def api(embedded):
    """For what doesn't depend on the mode."""
    return embedded.api
