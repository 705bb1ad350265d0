"""What a check found: the runs that count for a commit, each with its verdict."""

from dataclasses import dataclass, field

from stridewatch.schema.listing import RunInfo
from stridewatch.schema.run import Run
from stridewatch.schema.verdict import Verdict, VerdictStatus
from stridewatch.wording import counted

_WORST_FIRST: tuple[VerdictStatus, ...] = ("fail", "inconclusive", "pass")


@dataclass(frozen=True)
class JudgedRun:
    info: RunInfo
    run: Run
    verdict: Verdict
    url: str

    @property
    def title(self) -> str:
        """What tells this run from the commit's others: `index_add on NVIDIA H100 (cupti-cold, branch main)`."""
        info = self.info
        details = [
            info.timer,
            info.environment != "default" and f"environment {info.environment}",
            info.commit.branch and f"branch {info.commit.branch}",
            info.filters and f"only {' or '.join(info.filters)}",
            info.commit.dirty and "uncommitted changes",
            info.source != "measured" and info.source,
        ]
        return f"{info.suite or 'Run'} on {info.device.model} ({', '.join(str(each) for each in details if each)})"

    @property
    def rank(self) -> int:
        """Lower is worse."""
        return _WORST_FIRST.index(self.verdict.status)


@dataclass(frozen=True)
class Outcome:
    """`runs` is worst first, and never empty. `head` is the pull request's, where `sha` is its merge."""

    sha: str
    runs: list[JudgedRun]
    head: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def status(self) -> VerdictStatus:
        return self.runs[0].verdict.status

    @property
    def confirming(self) -> bool:
        return any(each.verdict.confirming for each in self.runs)

    @property
    def summary(self) -> str:
        """A few words with no text of the user's: `two findings fail, in one of three runs`."""
        total = counted(len(self.runs), "run")
        if self.status == "pass":
            return f"no finding fails, in {total}"
        worst = [each.verdict for each in self.runs if each.verdict.status == self.status]
        where = total if len(worst) == len(self.runs) else f"{len(worst)} of {len(self.runs)} runs"
        if self.status == "inconclusive":
            return f"the evidence does not settle {where}"
        failing = sum(finding.fails for verdict in worst for finding in verdict.findings)
        return f"{counted(failing, 'finding fails', 'findings fail')}, in {where}"
