"""The verdict on any two stored runs, computed on request."""

import contextlib
from uuid import UUID

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from stridewatch.analysis.findings.judge import baseline_from, judge
from stridewatch.schema.verdict import Verdict
from stridewatch_service.errors import Invalid, NotFound
from stridewatch_service.projects.models import Project
from stridewatch_service.rules.queries import rules_in_force
from stridewatch_service.runs.content import load_run
from stridewatch_service.runs.facts import load_facts
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series import mainline
from stridewatch_service.series.arrays import run_points
from stridewatch_service.verdicts.baselines import Lineage
from stridewatch_service.verdicts.history import load_baseline

_CANDIDATES = 100


def runs_named(session: Session, project: Project, name: str) -> list[RunRow]:
    """The newest runs that a run id, a branch, a tag, or a sha or its first seven digits stands for."""
    names: ColumnElement[bool] = or_(RunRow.branch == name, RunRow.tags.contains([name]))
    if len(name) >= 7:
        names = or_(names, RunRow.sha.startswith(name.lower(), autoescape=True))
    names &= RunRow.retraction.is_(None)
    with contextlib.suppress(ValueError):
        names = RunRow.uuid == UUID(name)
    query = select(RunRow).where(RunRow.project_id == project.id, names)
    rows = session.scalars(
        query.order_by(RunRow.dirty, RunRow.ordered_at.desc(), RunRow.id.desc()).limit(_CANDIDATES)
    ).all()
    if not rows:
        raise NotFound(f"project {project.name} has no run with the id, commit, branch or tag {name[:100]!r}")
    return list(rows)


def comparable_pair(session: Session, project: Project, base: str, head: str) -> tuple[RunRow, RunRow]:
    """The newest run of `head` that has a run of `base` in its stream, after that run."""
    bases = {row.stream_id: row for row in reversed(runs_named(session, project, base))}
    for row in runs_named(session, project, head):
        if row.stream_id in bases:
            return bases[row.stream_id], row
    raise Invalid("the two have no runs with the same suite, device model, timer and environment")


def compare(session: Session, project: Project, base: str, head: str) -> Verdict:
    before, after = comparable_pair(session, project, base, head)
    rules, own = rules_in_force(session, project.id), run_points(session, after.id)
    baseline = mainline.as_history(session, before.id)
    if own is None or baseline is None:
        whole = load_run(session, after)
        return judge(whole, baseline_from(load_run(session, before), whole, rules), rules)
    run = load_facts(session, after)
    # Stored points are quicker to read than samples, and outlast their thinning.
    chosen = load_baseline(session, Lineage([baseline], "chosen"), run, own)
    return judge(run, chosen, rules, points=own.points)
