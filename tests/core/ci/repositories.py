"""Real git repositories, and the checkouts that CI systems make of them."""

import json
import os
import subprocess
from pathlib import Path


class Repository:
    def __init__(self, path):
        self.path, self.count = Path(path), 0
        self.path.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        date = f"2026-01-01T00:{self.count:02}:00Z"
        env = {f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        env |= {"GIT_COMMITTER_DATE": date, "GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", "-C", str(self.path), *arguments]
        return subprocess.run(command, env=os.environ | env, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, name):
        self.count += 1
        (self.path / name).write_text(name)
        self.git("add", name)
        self.git("commit", "-qm", name)
        return self.git("rev-parse", "HEAD")


class Upstream(Repository):
    """`main` is first, fork_point, tip. Pull request 7 is `head` on top of fork_point, and `merge` is it with tip."""

    def __init__(self, path):
        super().__init__(path)
        self.first, self.fork_point = self.commit("first"), self.commit("fork_point")
        self.git("switch", "-qc", "feature")
        self.head = self.commit("head")
        self.git("switch", "-q", "main")
        self.tip = self.commit("tip")
        self.git("switch", "-q", "--detach")
        self.git("merge", "-q", "--no-ff", "-m", "merge", "feature")
        self.merge = self.git("rev-parse", "HEAD")
        self.git("update-ref", "refs/pull/7/merge", self.merge)
        self.git("switch", "-q", "main")

    def checkout(self, path, sha, shallow=True):
        """A detached HEAD, with one commit or with every branch."""
        clone = Repository(path)
        clone.git("remote", "add", "origin", self.path.as_uri())
        if not shallow:
            clone.git("fetch", "-q", "origin")
        clone.git("fetch", "-q", *(["--depth=1"] if shallow else []), "origin", sha)
        clone.git("switch", "-q", "--detach", sha)
        return clone

    def pull_request(self, branch="feature", owner="acme"):
        """The event's payload. Its `base.sha` is stale, as GitHub's can be."""
        head = {"sha": self.head, "ref": branch, "label": f"{owner}:{branch}", "repo": {"full_name": f"{owner}/lib"}}
        base = {"sha": self.fork_point, "ref": "main", "repo": {"full_name": "acme/lib"}}
        return {"pull_request": {"number": 7, "head": head, "base": base}}


def actions(folder, sha, ref, event=None):
    """The variables of a GitHub Actions job."""
    path = Path(folder) / "event.json"
    path.write_text(json.dumps(event or {}))
    return {"GITHUB_ACTIONS": "true", "GITHUB_SHA": sha, "GITHUB_REF": ref, "GITHUB_EVENT_PATH": str(path)}
