"""What git says of a repository's branches."""

import pytest

from stridewatch.errors import InputError
from stridewatch.git import default_branch, remote_commit
from tests.runners.repos import Repo


def test_the_default_branch_is_origin_s_and_not_the_one_checked_out(tmp_path):
    origin = Repo(tmp_path / "origin", "trunk")
    origin.commit()
    origin.git("branch", "main")
    origin.git("clone", ".", "../clone")
    origin.git("-C", "../clone", "switch", "--create", "topic")
    assert default_branch(tmp_path / "clone") == "trunk"


@pytest.mark.parametrize(
    ("branches", "expected"), [(["develop"], "develop"), (["master", "topic"], "master"), (["one", "two"], None)]
)
def test_with_no_origin_it_is_a_usual_name_or_the_only_branch(tmp_path, branches, expected):
    repo = Repo(tmp_path / "repo", branches[0])
    repo.commit()
    for name in branches[1:]:
        repo.git("switch", "--create", name)
    assert (default_branch(repo.path), default_branch(tmp_path)) == (expected, None)


def test_a_name_is_resolved_without_a_clone(tmp_path):
    repo = Repo(tmp_path / "repo")
    first = repo.commit()
    repo.git("tag", "--annotate", "--message", "A release", "v1")
    repo.git("branch", "old/main")
    second, pulled = repo.commit(), repo.pull_request(7)
    found = [remote_commit(str(repo.path), name) for name in ("HEAD", "main", "v1", "refs/pull/7/head")]
    assert found == [(second, "main"), (second, "main"), (first, None), (pulled, None)]
    with pytest.raises(InputError, match="no branch or tag named v2"):
        remote_commit(str(repo.path), "v2")
