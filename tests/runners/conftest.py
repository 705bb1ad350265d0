import pytest

from tests.runners.repos import Repo


@pytest.fixture
def one_thread():
    """As in a worker. On a busy machine torch's threads spend their time waiting for each other."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "library")
