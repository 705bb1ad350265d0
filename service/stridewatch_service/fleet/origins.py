"""How a run can be measured again: from which repository, and on which cards."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import bindparam, or_, select
from sqlalchemy.orm import Session

from stridewatch.analysis.paired import default_threshold
from stridewatch.patterns import parse_pattern
from stridewatch.schema.case import Case
from stridewatch.schema.fleet import Needs, NewTrigger, Work
from stridewatch.schema.run import parse_shard
from stridewatch_service.fleet.models import TriggerRow
from stridewatch_service.fleet.queries import fleet_jobs, runner_fits, work_of
from stridewatch_service.fleet.queueing import Order, order_measuring
from stridewatch_service.jobs.models import Job
from stridewatch_service.rules.queries import rules_in_force
from stridewatch_service.runs.models import RunRow

_MEASURED = fleet_jobs(bindparam("project")).where(Job.kind == "measure", Job.state == "done")
_OF_RUN = _MEASURED.where(Job.run_id == bindparam("run")).limit(1)
_OF_SUITE = _MEASURED.where(Job.payload["suite"].astext == bindparam("suite")).order_by(Job.id.desc()).limit(1)
_OF_SHARD = _OF_SUITE.where(
    Job.payload["commit"].astext == bindparam("commit"), Job.payload["shard"].astext.is_not(None)
)
_TRIGGER = (
    select(TriggerRow.trigger)
    .where(TriggerRow.project_id == bindparam("project"), TriggerRow.trigger["suite"].astext == bindparam("suite"))
    .order_by(TriggerRow.id.desc())
    .limit(1)
)
_USES_FLEET = select(or_(_MEASURED.exists(), _TRIGGER.exists()))


@dataclass(frozen=True)
class Origin:
    """`work` measures the run's own commit. `at_hand` says that a runner that fits can be counted on."""

    work: Work
    needs: Needs
    priority: int
    approved_by: str | None
    at_hand: bool


def find_origin(session: Session, row: RunRow) -> Origin | None:
    """From the job that made the run, or else from the last job or trigger that names its suite."""
    stream = row.stream
    if row.dirty or row.retraction or row.shard:  # what shards show is settled once, for the run that they make
        return None
    if row.source != "measured" or stream.suite is None or stream.device_kind not in ("cpu", "cuda"):
        return None
    suite = {"project": row.project_id, "suite": stream.suite}
    if not session.scalar(_USES_FLEET, suite):
        return None
    own = session.scalar(_OF_RUN, {"project": row.project_id, "run": row.id})
    own = own or session.scalar(_OF_SHARD, suite | {"commit": row.sha})
    if job := own or session.scalar(_OF_SUITE, suite):
        like = Order("measure", work_of(job), Needs.model_validate(job.needs), job.priority)
    elif trigger := session.scalar(_TRIGGER, suite):
        like = order_measuring(NewTrigger.model_validate(trigger), None, None)
    else:
        return None
    model = own.card["model"] if own and own.card else stream.device_model
    needs = like.needs.model_copy(update={"device": stream.device_kind, "model": model, "exact_model": True})
    facts = {"commit": row.sha, "branch": None, "pull_request": row.pull_request, "filters": sorted(set(row.filters))}
    timeout = like.work.timeout * (parse_shard(like.work.shard)[1] if like.work.shard else 1)
    work = like.work.model_copy(update=facts | {"environment": stream.environment, "shard": None, "timeout": timeout})
    at_hand = own is not None or runner_fits(session, row.project_id, needs)
    return Origin(work, needs, like.priority, own.approved_by if own else None, at_hand)


def thresholds_of(session: Session, row: RunRow, cases: Iterable[Case]) -> dict[str, float]:
    """The ratio from which each case counts as slower: that of the last rule for it, or else the gate's own."""
    rules = [rule for rule in rules_in_force(session, row.project_id) if rule.kind in (None, "regression")]
    default = default_threshold(row.stream.device_kind)

    def threshold(case: Case) -> float:
        given = (rule.threshold for rule in reversed(rules) if parse_pattern(rule.pattern).matches(case))
        return next(filter(None, given), default)

    return {case.id: threshold(case) for case in cases}
