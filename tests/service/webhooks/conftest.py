import pytest

from tests.service.webhooks.loopback import Loopback


@pytest.fixture
def receiver():
    with Loopback() as server:
        yield server
