"""Jobs, the runners that lease them, and what queues them."""

import re
from datetime import datetime
from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from stridewatch.repositories import check_repository, check_revision, check_suite, is_sha, key_allows
from stridewatch.schema.base import Amount, Label, Moment, Name, Reply, Request, Sha, Text
from stridewatch.schema.case import Case, PatternText
from stridewatch.schema.run import PostedRun, Shard

MAX_LOG_CHUNK = 100_000
MAX_LOG = 1_000_000  # characters, for each attempt

JobKind = Literal["measure", "confirm", "bisect"]
JobState = Literal["held", "queued", "running", "done", "failed", "cancelled"]
DeviceKind = Literal["cpu", "cuda"]
Symptom = Literal["slow", "incorrect", "crashed"]
Change = Literal["slower", "faster", "unchanged", "undecided", "incorrect", "crashed", "untimed"]

Repository = Annotated[Name, AfterValidator(check_repository)]
Revision = Annotated[Label, AfterValidator(check_revision)]
SuiteName = Annotated[Label, AfterValidator(check_suite)]
Labels = Annotated[list[Label], Field(max_length=50)]
LogText = Annotated[str, StringConstraints(max_length=MAX_LOG_CHUNK, pattern=r"^[^\x00]*$")]
Small = Annotated[int, Field(ge=0, lt=2**31)]


class JobSpec(Request):
    """What to measure, and on which cards."""

    suite: SuiteName
    repo: Repository
    filters: list[PatternText] = Field(default_factory=list, max_length=100)
    environment: Label = "default"
    device: DeviceKind | None = None
    model: Label | None = Field(None, description="Whole words of the card's name, such as `H100`.")
    labels: Labels = Field(default_factory=list, description="The runner must have all of them.")
    priority: int = Field(0, ge=-1000, le=1000, description="Higher goes first.")
    timeout: float = Field(3600, ge=1, le=7 * 86400, description="Seconds for one attempt, set-up included.")


class NewJob(JobSpec):
    commit: Revision | None = Field(None, description="Default: the tip of the pull request, the branch or HEAD.")
    branch: Revision | None = None
    pull_request: Annotated[int, Field(gt=0, lt=2**31)] | None = None
    shard: Shard | None = Field(None, description="Such as `2/4`. Queue every shard, each for the same sha.")

    @model_validator(mode="after")
    def _shards_share_a_commit(self) -> Self:
        if self.shard and not is_sha(self.commit):
            raise ValueError("commit: a shard needs a full sha, since a branch can move on between its jobs")
        return self


class NewTrigger(JobSpec):
    """Queues a job on a schedule, or when GitHub reports a push or a pull request."""

    on: Literal["schedule", "push", "pull_request"]
    branch: Label | None = Field(
        None, description="A schedule's branch, or a glob for the pushed or target branch. Default: the project's."
    )
    every: float | None = Field(None, ge=60, le=366 * 86400, description="A schedule's period, in seconds.")
    start: Moment | None = Field(None, description="A schedule's first time. Default: now.")

    @model_validator(mode="after")
    def _timed_if_scheduled(self) -> Self:
        if (self.on == "schedule") != (self.every is not None) or (self.start and not self.every):
            raise ValueError("a schedule needs `every`, and only a schedule takes `every` or `start`")
        if self.on == "schedule" and self.branch:
            check_revision(self.branch)
        return self


class TriggerInfo(Reply):
    id: int
    trigger: NewTrigger
    next_at: datetime | None
    created_by: str


class GithubHook(Reply):
    path: str = Field(description="The payload URL, after the service's own.")
    secret: str = Field(description="Shown this once.")


class Card(Request):
    """What a runner offers. A daemon with several cards is one runner for each."""

    name: Label
    device: DeviceKind
    model: Label
    uuid: Label | None = None
    labels: Labels = Field(default_factory=list)
    repos: list[Name] = Field(max_length=1_000, description="Its allow list, as repository keys.")


class Needs(Reply):
    """What a job asks of a runner."""

    repo: str
    device: DeviceKind | None = None
    model: str | None = None
    exact_model: bool = False
    labels: list[str] = Field(default_factory=list)

    def fit(self, card: Card) -> bool:
        return (
            self.device in (None, card.device)
            and set(self.labels) <= set(card.labels)
            and any(key_allows(entry, self.repo) for entry in card.repos)
            and self._is_model(card.model)
        )

    def _is_model(self, name: str) -> bool:
        if self.model is None or self.exact_model:
            return self.model in (None, name)
        return names_model(self.model, name)


def names_model(words: str, name: str) -> bool:
    """Whether a card's name has all these words: `H100` names `NVIDIA H100 PCIe`, but `A10` no `A100`."""
    wanted, present = (set(re.split(r"[\s_-]+", text.lower())) for text in (words, name))
    return wanted <= present


class Work(Reply):
    """What a runner does for a job."""

    suite: SuiteName
    repo: Repository
    commit: Revision | None = None
    branch: Revision | None = None
    pull_request: int | None = None
    filters: list[str] = Field(default_factory=list)
    shard: str | None = None
    environment: str = "default"
    timeout: float = 3600
    base: Sha | None = Field(None, description="What a confirmation compares with, or a bisection's good commit.")
    thresholds: dict[str, float] = Field(default_factory=dict, description="The cases to measure again, by id.")
    symptom: Symptom = "slow"


class PairedCase(Reply):
    """One case at two commits. Times are in microseconds, and a ratio above 1 is slower."""

    case: Case
    change: Change
    pairs: Small = Field(description="How many pairs of processes timed it.")
    ratio: Amount | None = None
    interval: tuple[Amount, Amount] | None = Field(None, description="A 95% interval for `ratio`.")
    base_us: Amount | None = None
    head_us: Amount | None = None
    detail: Text | None = Field(None, description="Where the time goes, or why there is none.")


class Comparison(Reply):
    base: Sha
    head: Sha
    cases: list[PairedCase]


class Bisection(Reply):
    """The trouble came after `good` and no later than `bad`. With no `good`, it was not narrowed."""

    good: Sha | None
    bad: Sha
    bad_time: Moment | None = Field(None, description="The date of `bad`.")
    skipped: list[Sha] = Field(default_factory=list, description="Commits between the two that gave no answer.")
    message: Text


class JobInfo(Reply):
    id: int
    kind: JobKind
    state: JobState
    work: Work
    needs: Needs
    priority: int
    attempts: int
    runner: str | None
    message: str | None = Field(description="What it found, or why it failed, waits or was tried again.")
    run_id: UUID | None = Field(description="The run that it made, or that it confirms.")
    alert_id: int | None
    created_by: str
    approved_by: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    comparison: Comparison | None = None
    bisection: Bisection | None = None


class JobLog(Reply):
    text: str
    next: int = Field(description="Pass as `after` for what follows.")
    ended: bool


class Presence(Request):
    card: Card
    state: Literal["idle", "waiting", "gone"] = Field(description="`waiting`: another process has the card.")


class RunnerInfo(Reply):
    id: UUID
    name: str
    device: DeviceKind
    model: str
    uuid: str | None
    labels: list[str]
    state: Literal["idle", "busy", "waiting", "offline"]
    job_id: int | None
    seen_at: datetime


class Claim(Request):
    card: Card
    wait: float = Field(0, ge=0, le=30, description="Seconds to wait for a job.")
    lease: float = Field(30, ge=2, le=3600, description="Seconds that the lease lasts without a heartbeat.")
    idle_for: float | None = Field(None, ge=0, le=1e7, description="Seconds since its last job. Asks for `pending`.")


class Lease(Reply):
    job_id: int
    token: UUID
    kind: JobKind
    work: Work
    default_branch: str
    approved: bool = Field(description="The commit may come from a fork.")


class Offer(Reply):
    lease: Lease | None = None
    pending: bool = Field(False, description="A job for this runner may yet come of the work in hand.")


class Heartbeat(Request):
    token: UUID
    number: Small = Field(0, description="Counts the log's chunks, so that one sent twice is stored once.")
    log: LogText = ""


class Outcome(Request):
    """How an attempt ended. Only a machine's fault, or a job handed back, leads to another."""

    token: UUID
    ending: Literal["done", "code_fault", "machine_fault", "handed_back", "needs_approval"]
    message: Text | None = None
    commit: Sha | None = Field(None, description="The commit that needs approval.")
    log: LogText = Field("", description="The end of the log.")
    run: PostedRun | None = None
    comparison: Comparison | None = None
    bisection: Bisection | None = None
