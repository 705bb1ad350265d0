"""Runs and their verdicts."""

import time
from collections.abc import Iterator
from http import HTTPStatus
from uuid import UUID

from stridewatch.client.transport import Transport
from stridewatch.errors import ServiceUnreachable
from stridewatch.schema.listing import Retract, RunInfo
from stridewatch.schema.run import Run
from stridewatch.schema.verdict import Verdict

_LONGEST_POLL = 30.0


class RunCalls(Transport):
    def post_run(self, run: Run) -> bool:
        """Store a run. Returns False where the service already had it."""
        return self.send("POST", self.in_project("/runs"), run, repeatable=True).status_code == HTTPStatus.CREATED

    def preview_verdict(self, run: Run) -> Verdict:
        """The verdict that a run would get if it were posted now. Nothing is stored."""
        return self.parse(Verdict, self.send("POST", self.in_project("/preview"), run, repeatable=True))

    def runs(
        self,
        *,
        commit: str | None = None,
        branch: str | None = None,
        suite: str | None = None,
        token: int | None = None,
        include_retracted: bool = False,
    ) -> Iterator[RunInfo]:
        """The project's runs, newest first. `token` is the id of the one that posted them."""
        search = {"commit": commit, "branch": branch, "suite": suite, "token": token}
        return self.pages(RunInfo, self.in_project("/runs"), search | {"include_retracted": include_retracted})

    def retract_run(self, run_id: UUID, reason: str | None = None) -> RunInfo:
        """Take a run out of history. What it was the baseline of is judged again."""
        path = self.in_project(f"/runs/{run_id}/retract")
        return self.parse(RunInfo, self.send("POST", path, Retract(reason=reason), repeatable=True))

    def run(self, run_id: UUID) -> Run:
        return self.parse(Run, self.send("GET", self.in_project(f"/runs/{run_id}")))

    def verdict(self, run_id: UUID, wait: float = 60) -> Verdict:
        """A run's verdict, waiting up to `wait` seconds for it."""
        deadline = time.monotonic() + wait
        while True:
            poll = min(max(deadline - time.monotonic(), 0), _LONGEST_POLL)
            path = self.in_project(f"/runs/{run_id}/verdict")
            response = self.send("GET", path, query={"wait": round(poll, 3)}, timeout=poll + 30)
            if response.status_code == HTTPStatus.OK:
                return self.parse(Verdict, response)
            if time.monotonic() >= deadline:
                raise ServiceUnreachable(f"run {run_id} has no verdict yet, after {wait:g} s")

    def run_page(self, run_id: UUID) -> str:
        """The address of a run's page."""
        return self.url + self.in_project(f"/runs/{run_id}")
