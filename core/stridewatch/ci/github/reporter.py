"""What a check sends to GitHub. Whatever goes wrong here is a warning, since the verdict stands without it."""

import hashlib
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus

from stridewatch.ci.github.api import GitHub, GitHubError
from stridewatch.ci.github.comment import write_comment
from stridewatch.ci.subject import Subject
from stridewatch.reports.outcome import Outcome
from stridewatch.schema.verdict import CANNOT_TELL, PASSES

_LONGEST_SUITES = 100


def context_of(project: str, suites: Sequence[str]) -> str:
    """The name of a check, so that one of other suites never overwrites its status or its comment."""
    names = ",".join(sorted(set(suites)))
    if len(names) > _LONGEST_SUITES or not re.fullmatch(r"[ -~]*", names):
        names = hashlib.sha256(names.encode(errors="replace")).hexdigest()[:12]
    return "/".join(filter(None, ["stridewatch", project, names]))


@dataclass(frozen=True)
class Reporter:
    subject: Subject
    context: str
    warn: Callable[[str], None]

    def comment(self, outcome: Outcome) -> None:
        """Does nothing outside a pull request, so that one command serves for pushes too."""
        if number := self.subject.pull_request:
            self._attempt("comment", "pull-requests", lambda api: write_comment(api, number, self.context, outcome))

    def status(self, outcome: Outcome) -> None:
        state = {PASSES: "success", CANNOT_TELL: "error"}.get(outcome.code, "failure")
        fields = {"state": state, "description": f"{outcome.status.capitalize()}: {outcome.summary}"}
        link = {"target_url": url} if (url := outcome.runs[0].url) else {}
        self._set_status(outcome.sha or self.subject.sha, fields | link)

    def could_not_tell(self) -> None:
        self._set_status(self.subject.sha, {"state": "error", "description": "No verdict; the job's log says why"})

    def _set_status(self, sha: str, fields: dict[str, str]) -> None:
        def post(api: GitHub) -> None:
            # A status on a merge commit would show nowhere.
            api.send(
                "POST", f"{api.repository}/statuses/{self.subject.head or sha}", fields | {"context": self.context}
            )

        self._attempt("commit status", "statuses", post)

    def _attempt(self, what: str, permission: str, work: Callable[[GitHub], str | None]) -> None:
        try:
            with closing(GitHub()) as api:
                warning = work(api)
        except GitHubError as error:
            warning = f"the {what} was not written, and the exit code is still the check's own: {error}"
            if error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                warning += f". The token needs `{permission}: write`, which it never has in a fork's pull request"
        if warning:
            self.warn(warning)
