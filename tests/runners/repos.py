"""Scratch git repositories."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

_WHO = {f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}


class Repo:
    """Each commit is a minute after the last."""

    def __init__(self, path, branch="main", hashes="sha1"):
        self.path, self.time = path, datetime(2026, 1, 1, tzinfo=UTC)
        path.mkdir(parents=True)
        self.git("init", f"--initial-branch={branch}", f"--object-format={hashes}")

    def git(self, *arguments):
        dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), self.time.isoformat())
        env = os.environ | _WHO | dates | {"GIT_CONFIG_GLOBAL": os.devnull}
        done = subprocess.run(["git", *arguments], cwd=self.path, env=env, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    def commit(self, files=None, subject="Change something"):
        """`files` holds each file's text by its name."""
        self.time += timedelta(minutes=1)
        for name, text in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def pull_request(self, number, files=None):
        """A commit that only `refs/pull` reaches, as GitHub has one from a fork."""
        branch = self.git("branch", "--show-current")
        self.git("switch", "--detach")
        sha = self.commit(files)
        self.git("update-ref", f"refs/pull/{number}/head", sha)
        self.git("switch", branch)
        return sha
