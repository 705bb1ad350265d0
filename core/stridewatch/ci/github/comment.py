"""One comment on a pull request, updated in place."""

import hashlib
import os
from http import HTTPStatus

from pydantic import AliasPath, BaseModel, Field

from stridewatch.ci.github.api import GitHub, GitHubError, parse
from stridewatch.reports.markdown import to_markdown
from stridewatch.reports.outcome import Outcome

_LONGEST_COMMENT = 65_536
_LOGIN_VARIABLE = "STRIDEWATCH_GITHUB_LOGIN"
_ACTIONS_LOGIN = "github-actions[bot]"


class _User(BaseModel):
    login: str


class _Comment(BaseModel):
    id: int
    author: str = Field("", validation_alias=AliasPath("user", "login"))
    body: str = ""


class _PullRequest(BaseModel):
    head: str = Field(validation_alias=AliasPath("head", "sha"))


def write_comment(github: GitHub, number: int, context: str, outcome: Outcome) -> str | None:
    """Each `context` has a comment of its own. Returns a warning, if there is one."""
    head = parse(_PullRequest, github.send("GET", f"{github.repository}/pulls/{number}")).head
    if head != (outcome.head or outcome.sha):
        return f"the comment was left as it is, since pull request {number} has moved on to {head[:8]}"
    marker = f"<!-- stridewatch {hashlib.sha256(context.encode()).hexdigest()[:16]} -->"
    body = f"{marker}\n{to_markdown(outcome, _LONGEST_COMMENT - len(marker) - 1)}"
    comments, login = f"{github.repository}/issues/{number}/comments", _own_login(github).lower()
    # Anyone can write the marker, and a token that may write can edit anyone's comment. The author settles it.
    ours = [c for c in github.pages(_Comment, comments) if c.body.startswith(marker) and c.author.lower() == login]
    # Jobs that finish together can each make one. None of those may go stale.
    if [each for each in ours if _update(github, each, body)]:
        return None
    made = parse(_Comment, github.send("POST", comments, {"body": body}, repeatable=False))
    if made.author.lower() not in ("", login):
        return f"set {_LOGIN_VARIABLE} to {made.author}, or each check will add another comment"
    return None


def _own_login(github: GitHub) -> str:
    if login := os.environ.get(_LOGIN_VARIABLE):
        return login
    try:
        return parse(_User, github.send("GET", "/user")).login
    except GitHubError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return _ACTIONS_LOGIN  # an app's token, as a workflow's is, may not ask who it is


def _update(github: GitHub, comment: _Comment, body: str) -> bool:
    """Returns False where the comment has just been deleted."""
    try:
        if comment.body.strip() != body.strip():
            github.send("PATCH", f"{github.repository}/issues/comments/{comment.id}", {"body": body})
    except GitHubError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return False
    return True
