"""GitHub Actions, from its variables and the event's payload."""

import json
import re
from pathlib import Path
from typing import Any

from stridewatch.ci.build import Build, Variables, as_number, as_sha, merged_into
from stridewatch.git import merge_base
from stridewatch.schema.run import Commit


class _Event:
    """The payload, whose fields differ by event. One that cannot be read has none."""

    def __init__(self, path: str) -> None:
        try:
            self._payload = json.loads(Path(path).read_bytes())
        except (OSError, ValueError):
            self._payload = None

    def get(self, path: str) -> Any:
        value = self._payload
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        return value


def read(variables: Variables, commit: Commit, folder: Path) -> Build | None:
    event = _Event(variables.get("GITHUB_EVENT_PATH", ""))
    if commit.sha == variables.get("GITHUB_SHA"):
        return _triggering_commit(variables, event, commit)
    return _other_commit(event, commit, folder)


def _triggering_commit(variables: Variables, event: _Event, commit: Commit) -> Build:
    # The ref decides, not the payload: `pull_request_target` and a merged pull request build a plain branch.
    ref = variables.get("GITHUB_REF", "")
    if ref.startswith("refs/tags/"):
        return Build(tag=ref.removeprefix("refs/tags/"))
    if pull := re.fullmatch(r"refs/pull/(\d+)/(merge|head)", ref):
        branch, number = _source_branch(event) or variables.get("GITHUB_HEAD_REF"), as_number(pull[1])
        if pull[2] == "head":
            return Build(branch, pull_request=number, head=commit.sha)
        # The payload's `base.sha` can be older than what was merged into. The parents cannot.
        if len(commit.parents) == 2:
            return Build(branch, commit.parents[0], number, commit.parents[1])
        return Build(branch, pull_request=number, head=as_sha(event.get("pull_request.head.sha")))
    branch = ref.removeprefix("refs/heads/")
    return Build(branch, as_sha(event.get("merge_group.base_sha")) or _before_push(event, commit, branch))


def _before_push(event: _Event, commit: Commit, branch: str) -> str | None:
    """A push of several commits leaves a gap between a shallow clone and the default branch's last run."""
    before = as_sha(event.get("before"))
    if branch != event.get("repository.default_branch") or event.get("forced") is not False:
        return None
    return None if before in commit.parents or before in commit.ancestry else before


def _other_commit(event: _Event, commit: Commit, folder: Path) -> Build | None:
    """The workflow chose what to check out, often the pull request's head or its merge."""
    number, head = as_number(event.get("pull_request.number")), as_sha(event.get("pull_request.head.sha"))
    if number is None:
        return None
    target, target_sha = event.get("pull_request.base.ref"), as_sha(event.get("pull_request.base.sha"))
    if commit.sha == head:
        base = merge_base(folder, commit.sha, f"refs/remotes/origin/{target}", target_sha)
        return Build(_source_branch(event), base, number, head)
    if base := merged_into(commit, head):
        return Build(_source_branch(event), base, number, head)
    if _from_fork(event) and commit.branch == event.get("pull_request.head.ref") and commit.sha != target_sha:
        # Perhaps a later push to a fork's `main`, which must not pass for this project's.
        return Build()
    return None


def _from_fork(event: _Event) -> bool:
    return bool(event.get("pull_request.head.repo.full_name") != event.get("pull_request.base.repo.full_name"))


def _source_branch(event: _Event) -> str | None:
    """A fork's is `owner:branch`."""
    name = event.get("pull_request.head.label") if _from_fork(event) else None
    name = name or event.get("pull_request.head.ref")
    return name if isinstance(name, str) else None
