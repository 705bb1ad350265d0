"""What a CI system says of a commit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from stridewatch.schema.run import Commit

Variables = Mapping[str, str]


@dataclass(frozen=True)
class Build:
    """`head` is the pull request's own last commit, which differs from the one measured where CI builds a merge."""

    branch: str | None = None
    base: str | None = None
    pull_request: int | None = None
    head: str | None = None
    tag: str | None = None


def as_sha(value: object) -> str | None:
    """CI systems write all zeros, nothing or a name where there is no commit."""
    text = str(value).lower()
    return text if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text) and text.strip("0") else None


def as_number(value: object) -> int | None:
    return int(str(value)) if re.fullmatch(r"[1-9][0-9]{0,8}", str(value)) else None


def merged_into(commit: Commit, head: str | None) -> str | None:
    """Where the commit is a merge of `head`, what that was merged into."""
    return commit.parents[0] if commit.parents[1:] == [head] else None
