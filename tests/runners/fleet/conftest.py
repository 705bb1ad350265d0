import pytest

from tests.runners.fleet.daemons import Daemons


@pytest.fixture
def daemons(tmp_path):
    started = Daemons(tmp_path)
    yield started
    started.kill_all()


@pytest.fixture
def quick(repo, daemons):
    """A repository whose measurement takes no time, and waits while `daemons.gate` is closed."""
    repo.commit(daemons.gate.files)
    return repo
