"""Choosing the runs that speak for a commit, and waiting for their verdicts."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from stridewatch.ci.subject import Subject
from stridewatch.client import Client
from stridewatch.errors import InputError, ServiceUnreachable, StridewatchError
from stridewatch.reports.outcome import JudgedRun, Outcome
from stridewatch.schema.fleet import JobInfo
from stridewatch.schema.listing import RunInfo
from stridewatch.wording import counted

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0


class NoRun(StridewatchError):
    """The commit has no run that counts, so far."""


class Gate:
    """With `suites`, only their runs count, and each must have one."""

    def __init__(self, client: Client, subject: Subject, suites: Sequence[str], timeout: float) -> None:
        self._client, self._subject, self._suites, self._timeout = client, subject, suites, timeout
        self._deadline = time.monotonic() + timeout
        self._load = cache(client.run)

    def look(self, *, complete: bool = False) -> Outcome:
        """The outcome of the runs that are there now. If `complete`, only a fail stands while more are to come."""
        awaited = self._awaited()  # first, so that a job that ends meanwhile has left its run
        everything = [run for run in self._client.runs(commit=self._subject.sha) if self._wants(run.suite)]
        if len({run.commit.sha for run in everything}) > 1:
            raise InputError(f"several commits start with {self._subject.sha}: give more of the sha")
        eligible = [run for run in everything if self._subject.dirty or not run.commit.dirty]
        self._require(eligible, everything)
        standing = [run for rivals in self._rivals(eligible) for run in self._standing(rivals)]
        runs = sorted(map(self._judged, standing), key=lambda each: (each.rank, each.title))
        sha = eligible[0].commit.sha
        head = self._subject.head if self._subject.head != sha else None
        outcome = Outcome(sha, runs, head, list(self._notes(standing, len(everything) - len(eligible), awaited)))
        if complete and awaited and (outcome.status != "fail" or self._left() > 0):
            raise NoRun(f"job {awaited[0].id} has not yet measured commit {sha[:12]}; see `stridewatch jobs list`")
        return outcome

    def wait(self, say: Callable[[str], None]) -> Outcome:
        """Also waits for runs to arrive and be confirmed. When time is up, unconfirmed verdicts stand as they are."""
        pause, said = _FIRST_PAUSE, None
        while True:
            last = self._left() == 0
            try:
                outcome = self.look(complete=True)
                if last or not outcome.confirming:
                    return outcome
                reason = "a runner is measuring again"
            except (NoRun, ServiceUnreachable) as error:
                # A service that restarts is worth waiting for. One that never answered is a wrong address.
                if said is None and isinstance(error, ServiceUnreachable):
                    raise
                if last:
                    raise type(error)(f"after waiting {self._timeout:g} s, {error}") from None
                reason = str(error)
            if reason != said:
                say(f"Waiting up to {self._left():.0f} s: {reason}.")
                said = reason
            time.sleep(min(pause, self._left()))
            pause = min(1.5 * pause, _LONGEST_PAUSE)

    def _left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def _wants(self, suite: str | None) -> bool:
        return not self._suites or suite in self._suites

    def _awaited(self) -> list[JobInfo]:
        """The fleet's jobs that are to give this commit a run."""
        jobs = [job for job in self._client.jobs(("queued", "running")) if job.kind == "measure"]
        sha = self._subject.sha
        return [job for job in jobs if (job.work.commit or "").startswith(sha) and self._wants(job.work.suite)]

    def _require(self, eligible: list[RunInfo], everything: list[RunInfo]) -> None:
        lacking = [suite for suite in self._suites if all(run.suite != suite for run in eligible)]
        if eligible and not lacking:
            return
        what = f"run of {' or '.join(map(repr, lacking))}" if lacking else "run"
        problem = f"project {self._client.project} has no {what} for commit {self._subject.sha[:12]}"
        if any(not lacking or run.suite in lacking for run in everything):
            raise NoRun(f"{problem}, except of uncommitted changes; --dirty counts those")
        if (head := self._subject.head) not in (None, self._subject.sha):
            raise NoRun(f"{problem}, the pull request's merge; if its head is what is measured, pass --commit {head}")
        raise NoRun(f"{problem}; `stridewatch bench SUITE --post` makes one")

    def _rivals(self, runs: list[RunInfo]) -> Iterator[list[RunInfo]]:
        """Runs that can replace one another, newest first.

        Those of different branches cannot. Off the default branch a commit of it is judged against itself, and
        passes whatever it broke. So the subject's own branch speaks where it has a run, and else every branch does.
        """
        streams: defaultdict[object, defaultdict[object, list[RunInfo]]] = defaultdict(lambda: defaultdict(list))
        for run in runs:
            stream = run.suite, run.device.kind, run.device.model, run.timer, run.environment
            streams[stream][run.commit.branch, run.commit.pull_request].append(run)
        own = self._subject.branch, self._subject.pull_request
        for branches in streams.values():
            has_own = any(own) and any(not run.filters for run in branches.get(own, ()))
            yield from [branches[own]] if has_own else branches.values()

    def _standing(self, rivals: list[RunInfo]) -> Iterator[RunInfo]:
        """A run is replaced by a newer one that has no filters, or the same ones."""
        for position, run in enumerate(rivals):
            newer = [other for other in rivals[:position] if set(other.filters) in (set(), set(run.filters))]
            if not newer or (run.status in ("fail", None) and self._left_out(run, newer)):
                yield run

    def _left_out(self, run: RunInfo, newer: list[RunInfo]) -> bool:
        """Whether a case fails in this run that the newer ones skipped, or that only this run's filters ask for."""
        failing = {finding.case.id for finding in self._judged(run).verdict.findings if finding.fails}
        skipped = set()
        for other in newer:
            for result in self._load(other.id).results if failing else ():
                if result.status == "skipped":
                    skipped.add(result.case.id)
                else:
                    failing.discard(result.case.id)
        only_here = run.filters and not any(other.filters for other in newer)
        return bool(failing if only_here else failing & skipped)

    def _judged(self, run: RunInfo) -> JudgedRun:
        verdict = self._client.verdict(run.id, wait=round(self._left(), 1))
        return JudgedRun(run, self._load(run.id), verdict, self._client.run_page(run.id))

    def _notes(self, standing: list[RunInfo], dirty: int, awaited: list[JobInfo]) -> Iterator[str]:
        if awaited:
            yield f"The fleet has {counted(len(awaited), 'unfinished job')} for this commit."
        if dirty:
            yield f"Left out: {counted(dirty, 'run')} of uncommitted changes."
        if self._subject.dirty and not any(run.commit.dirty for run in standing):
            yield "The checkout has uncommitted changes, which these runs did not measure."
