import pytest

from tests.webhooks.loopback import Loopback


@pytest.fixture
def receiver():
    with Loopback() as server:
        yield server
