import pytest

from plurisk import Client
from tests.support.service import KEY


@pytest.fixture(scope="session")
def client(embedded):
    with Client(embedded.url, KEY, progress=False) as client:
        yield client
