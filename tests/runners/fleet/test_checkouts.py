import errno
import fcntl
import os
import shutil
import uuid

import pytest

from stridewatch.errors import InputError
from stridewatch.schema.fleet import Lease, Work
from stridewatch_runners.checkouts.cache import Cache
from stridewatch_runners.checkouts.faults import MachineFault, NeedsApproval
from stridewatch_runners.checkouts.locks import locked
from stridewatch_runners.checkouts.trees import Workshop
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


def test_locks_are_those_that_nfs_grants(tmp_path, monkeypatch):
    def as_on_nfs(descriptor, kind):
        refused = os.O_RDONLY if kind & fcntl.LOCK_EX else os.O_WRONLY
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == refused:
            raise OSError(errno.EBADF, "Bad file descriptor")
        flock(descriptor, kind)

    flock, path = fcntl.flock, tmp_path / "lock"
    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    with locked(path, shared=True), pytest.raises(BlockingIOError), locked(path, wait=False):
        pass
    with locked(path), pytest.raises(BlockingIOError), locked(path, shared=True, wait=False):
        pass


def test_a_repository_that_uses_sha256_is_checked_out(tmp_path, find):
    repo = Repo(tmp_path / "modern", hashes="sha256")
    root, tip = repo.commit(), repo.commit({"suite.py": "# here"})
    clone = Clone(tmp_path / "work", str(repo.path)).path
    # An earlier release left a clone with the other hash behind.
    repo.git("init", "--bare", str(clone))
    (clone / "ready").touch()
    commit = find(url=str(repo.path))
    assert (commit.sha, commit.parents, len(tip)) == (tip, [root], 64)
    with Workshop(tmp_path / "work", clone, str(repo.path), os.environ, print).tree(tip) as tree:
        assert (tree.path / "suite.py").read_text() == "# here"


@pytest.mark.skipif(not (os.environ.get("CI") or shutil.which("git-lfs")), reason="needs git-lfs")
def test_large_files_are_fetched_or_the_reason_is_given(tmp_path, repo, find, monkeypatch):
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.bin")
    first, second, third = (repo.commit({"weights.bin": text}) for text in ("1234", "5678", "9"))
    find()
    source = Clone(tmp_path / "work", str(repo.path)).path
    workshop = Workshop(
        tmp_path / "work", source, str(tmp_path / "public"), os.environ, print, private_url=str(repo.path)
    )
    with workshop.tree(first) as tree:
        assert (tree.path / "weights.bin").read_text() == "1234"
    shutil.rmtree(repo.path / ".git/lfs/objects")
    with pytest.raises(MachineFault, match="cannot fetch the files in Git LFS"), workshop.tree(second):
        pass
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git-lfs").write_text("#!/bin/sh\nexit 127\n")
    (tmp_path / "bin/git-lfs").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    with pytest.raises(MachineFault, match=r"keeps weights\.bin in Git LFS.*no git-lfs"), workshop.tree(third):
        pass
