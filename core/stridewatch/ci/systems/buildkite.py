"""Buildkite: branch, tag, pull request and merge queue builds."""

import re
from pathlib import Path

from stridewatch.ci.build import Build, Variables, as_number, as_sha, merged_into
from stridewatch.errors import InputError
from stridewatch.git import git, merge_base
from stridewatch.schema.run import Commit


def read(variables: Variables, commit: Commit, folder: Path) -> Build | None:
    number, branch = as_number(variables.get("BUILDKITE_PULL_REQUEST")), variables.get("BUILDKITE_BRANCH")
    merges = variables.get("BUILDKITE_PULL_REQUEST_USING_MERGE_REFSPEC") == "true"
    # A merge is made by the provider, or by a hook of the pipeline. BUILDKITE_COMMIT may still name the head.
    head = as_sha(variables.get("BUILDKITE_COMMIT"))
    if number and (base := merged_into(commit, head)):
        return Build(branch, base, number, head)
    if not _is_built(variables, commit, folder):
        return None
    if number and merges and len(commit.parents) == 2:
        return Build(branch, commit.parents[0], number, commit.parents[1])
    if number:
        target = f"refs/remotes/origin/{variables.get('BUILDKITE_PULL_REQUEST_BASE_BRANCH')}"
        return Build(branch, merge_base(folder, commit.sha, target), number, commit.sha)
    if tag := variables.get("BUILDKITE_TAG"):
        return Build(tag=tag)
    # Someone who starts a build by hand may name a commit that is not on the branch that they name.
    by_hand = variables.get("BUILDKITE_SOURCE") == "ui"
    if by_hand and merge_base(folder, commit.sha, f"refs/remotes/origin/{branch}") != commit.sha:
        return None
    return Build(branch, as_sha(variables.get("BUILDKITE_MERGE_QUEUE_BASE_COMMIT")))


def _is_built(variables: Variables, commit: Commit, folder: Path) -> bool:
    named = variables.get("BUILDKITE_COMMIT", "").lower()
    if re.fullmatch(r"[0-9a-f]{7,64}", named):
        return commit.sha.startswith(named)
    # A name such as HEAD stands for whatever the agent checked out.
    try:
        top, _, checked_out = git(folder, "rev-parse", "--show-toplevel", "HEAD").rpartition("\n")
        return checked_out == commit.sha and Path(top).samefile(variables["BUILDKITE_BUILD_CHECKOUT_PATH"])
    except (InputError, KeyError, OSError):
        return False
