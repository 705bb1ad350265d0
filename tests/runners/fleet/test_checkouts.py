import os
import uuid
from contextlib import ExitStack

import pytest

from stridewatch.errors import InputError
from stridewatch.schema.fleet import Lease, Work
from stridewatch_runners.checkouts.cache import Cache
from stridewatch_runners.checkouts.faults import MachineFault, NeedsApproval
from stridewatch_runners.checkouts.trees import Workshop
from stridewatch_runners.fleet import cards
from stridewatch_runners.fleet.clones import Clone
from tests.runners.repos import Repo


@pytest.fixture
def find(tmp_path, repo):
    def commit_of(approved=False, url=str(repo.path), **work):
        job = {"job_id": 1, "token": uuid.uuid4(), "kind": "measure", "default_branch": "main", "approved": approved}
        return Clone(tmp_path / "work", url).find(Lease(work=Work(suite="a.py", repo=url, **work), **job)).commit

    return commit_of


def test_a_commit_is_placed_on_its_branch(repo, find):
    root, fork = repo.commit(), repo.commit()
    repo.git("tag", "v1")
    repo.git("switch", "--create", "faster")
    side = repo.commit()
    assert (find().sha, find().branch, find().base) == (side, "faster", fork)
    repo.git("switch", "main")
    tip = repo.commit()
    head = find(url=repo.path.as_uri())
    assert (head.sha, head.branch, head.parents, head.ancestry) == (tip, "main", [fork], {fork: [root]})
    assert [find(commit=name).branch for name in (root, side[:10], "v1", "faster")] == ["main", "faster"] * 2
    repo.git("merge", "--no-ff", "faster", "--message=Merge")
    assert find(commit=side).branch == "faster"


def test_a_detached_head_and_a_shallow_clone_can_be_measured(tmp_path, repo, find):
    repo.commit(), repo.commit()
    repo.git("clone", "--depth=1", repo.path.as_uri(), str(tmp_path / "shallow"))
    shallow = find(url=str(tmp_path / "shallow"))
    assert (shallow.branch, len(shallow.parents)) == ("main", 1)
    source = Clone(tmp_path / "work", str(tmp_path / "shallow")).path
    with Workshop(tmp_path / "work", source, str(repo.path), os.environ, print).tree(shallow.sha) as tree:
        assert (tree.path / ".git").is_dir()
    repo.git("switch", "--detach")
    loose = repo.commit()
    assert (find().sha, find().branch) == (loose, None)


def test_a_forks_commit_needs_approval_however_it_is_named(repo, find):
    base = repo.commit()
    sha = repo.pull_request(7)
    for work in ({"pull_request": 7}, {"commit": sha}, {"commit": sha, "branch": "main"}):
        with pytest.raises(NeedsApproval, match=sha[:8]):
            find(**work)
    approved = find(approved=True, pull_request=7)
    assert (approved.sha, approved.base, approved.pull_request) == (sha, base, 7)
    with pytest.raises(InputError, match="is not on the branch main"):
        find(approved=True, commit=sha, branch="main")


def test_a_missing_commit_is_the_jobs_fault_and_a_missing_repository_the_machines(tmp_path, repo, find):
    repo.commit()
    with pytest.raises(InputError, match="has no commit, branch or tag"):
        find(commit="0" * 40)
    with pytest.raises(InputError, match="has no commits"):
        find(url=str(Repo(tmp_path / "empty").path))
    with pytest.raises(MachineFault, match="cannot fetch"):
        find(url=str(tmp_path / "absent"))


@pytest.fixture
def workshop(tmp_path, repo):
    return Workshop(tmp_path / "work", repo.path, str(repo.path), os.environ, print)


def output(tree, code):
    lines = []
    tree.run("the check", [tree.python, "-Pc", code], lines.append)
    return lines[-1]


def test_commits_with_the_same_inputs_share_one_set_up(tmp_path, repo, workshop):
    install = "import shutil, sysconfig; shutil.copy('needs.py', sysconfig.get_path('purelib'))"
    recipe = f'''[tool.stridewatch]
        setup = """ls >> {tmp_path}/set-ups; python -c "{install}" """
        inputs = ["needs.py"]
        build = "echo built >> {tmp_path}/builds"
    '''
    shas = [
        repo.commit({"pyproject.toml": recipe, "needs.py": "V = 1"}),
        repo.commit(),
        repo.commit({"needs.py": "V = 2"}),
    ]
    seen = []
    for sha in [*shas, shas[0]]:
        with workshop.tree(sha) as tree:
            seen.append(output(tree, "import needs, stridewatch; print(needs.V)"))
    assert seen == ["1", "1", "2", "1"]
    assert (tmp_path / "set-ups").read_text().split() == ["needs.py"] * 2
    assert (tmp_path / "builds").read_text().split() == ["built"] * 3
    with workshop.tree(shas[1], trusted=False):
        assert "pyproject.toml" in (tmp_path / "set-ups").read_text()


def test_pip_is_that_of_the_commits_own_environment(repo, workshop):
    sha = repo.commit({"stridewatch.toml": 'setup = "command -v pip > which; pip --version"'})
    with workshop.tree(sha) as tree:
        assert (tree.path / "which").read_text().startswith(tree.variables["VIRTUAL_ENV"])


@pytest.mark.parametrize(
    ("recipe", "reason"),
    [
        ('setup = "echo no compiler; exit 3"', "the set-up command failed at .*: no compiler"),
        ('set_up = "true"', "stridewatch.toml, line 1: set_up"),
        ("setup = ", "cannot read stridewatch.toml"),
        ('setup = "true"\ninputs = ["../x"]', "leads out of the repository"),
        ("", "'suite.py' leads out of the repository"),
    ],
)
def test_a_commit_that_cannot_be_run_says_why(tmp_path, repo, workshop, recipe, reason):
    (tmp_path / "outside.py").touch()
    (repo.path / "suite.py").symlink_to(tmp_path / "outside.py")
    with pytest.raises(InputError, match=reason), workshop.tree(repo.commit({"stridewatch.toml": recipe})) as tree:
        tree.require("suite.py")


def test_the_cache_drops_what_is_old_but_not_what_is_in_use(tmp_path):
    cache, paths = Cache(tmp_path / "cache", kept=2), []
    with cache.folder("held", lambda path: None) as held:
        for key in range(3):
            with cache.folder(key, lambda path: None) as path:
                paths.append(path)
            os.utime(path.with_suffix(".ready"), (2**31 + key, 2**31 + key))
        assert [path.exists() for path in (held, *paths)] == [True, False, True, True]


def test_a_card_is_taken_by_one_job_and_only_while_no_process_uses_it(monkeypatch):
    processes, card = ["training"], cards.LocalCard("cuda", "H100", f"GPU-{uuid.uuid4()}")
    monkeypatch.setattr(cards.pynvml, "nvmlDeviceGetHandleByUUID", lambda name: name)
    monkeypatch.setattr(cards.pynvml, "nvmlDeviceGetComputeRunningProcesses", lambda handle: processes)
    with card.taken() as free:
        assert not free
    processes.clear()
    with ExitStack() as stack:
        assert [stack.enter_context(card.taken()) for _ in range(2)] == [True, False]
