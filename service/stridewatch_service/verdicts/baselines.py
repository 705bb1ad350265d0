"""Which runs a run is judged against: those of the default branch, at and before its fork point."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Text, and_, any_, cast, exists, or_, select, tuple_
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Session, aliased

from stridewatch.schema.verdict import Relation
from stridewatch_service.commits.ordering import nearest_first
from stridewatch_service.commits.queries import ancestor_edges, descendants
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series import mainline
from stridewatch_service.series.mainline import MainlineRun
from stridewatch_service.verdicts.models import VerdictRow

HISTORY_RUNS = 60
_WALKS = (100, 1_000, 10_000)  # edges; a longer walk is made only while history is short
_DESCENDANTS = 500
_MOST_REJUDGED = 50


@dataclass(frozen=True)
class Lineage:
    """`runs` is nearest first, so it starts with the baseline."""

    runs: list[MainlineRun]
    relation: Relation


def find_lineage(session: Session, row: RunRow) -> Lineage | None:
    for most in _WALKS:
        edges = ancestor_edges(session, row.project_id, [row.sha, row.base_sha or row.sha], most)
        to_base = [(row.sha, row.base_sha)] if row.base_sha and row.base_sha != row.sha else []
        runs = _ancestors_runs(session, row, edges + to_base)
        if len(runs) >= HISTORY_RUNS or len(edges) < most:
            break
    if runs:
        # Past the end of what is known of the graph, older runs of the branch still tell the noise.
        older = RunRow.commit_time < min(row.commit_time, *(run.commit_time for run in runs))
        runs += _by_time(session, row, HISTORY_RUNS - len(runs), older)
        return Lineage(runs[:HISTORY_RUNS], _relation(row, runs[0], edges))
    # A run that names its parents may share their second with its children, so a tie says nothing of order.
    earlier = tuple_(RunRow.commit_time, RunRow.id) < (row.commit_time, 0 if edges and row.mainline else row.id)
    runs = _by_time(session, row, HISTORY_RUNS, earlier)
    return Lineage(runs, "by_time") if runs else None


def outdated_by(session: Session, row: RunRow) -> list[RunRow]:
    """The judged runs for which this run of the default branch, arriving late, is a better baseline."""
    below = [row.sha, *descendants(session, row.project_id, row.sha, _DESCENDANTS)]
    descends = or_(_sha_in(below), RunRow.base_sha == row.sha)
    later = (RunRow.stream_id == row.stream_id, or_(descends, RunRow.commit_time > row.commit_time))
    if not session.scalar(select(exists().where(*later, RunRow.id != row.id, VerdictRow.run_id == RunRow.id))):
        return []  # as for every run that arrives in order
    baseline = aliased(RunRow)
    older_baseline = or_(baseline.id.is_(None), baseline.commit_time <= row.commit_time)
    judged = (
        select(RunRow)
        .join(VerdictRow, VerdictRow.run_id == RunRow.id)
        .outerjoin(baseline, baseline.id == VerdictRow.baseline_id)
        .where(RunRow.stream_id == row.stream_id, RunRow.id != row.id, or_(RunRow.sha != row.sha, ~RunRow.mainline))
        .order_by(RunRow.commit_time, RunRow.id)
        .limit(_MOST_REJUDGED)
    )
    skipped_it = or_(~VerdictRow.by_ancestry, and_(baseline.sha.not_in(below), older_baseline))
    guessed = and_(~VerdictRow.by_ancestry, RunRow.commit_time > row.commit_time, older_baseline)
    found = [*session.scalars(judged.where(descends, skipped_it)), *session.scalars(judged.where(guessed))]
    return list(dict.fromkeys(found))


def _sha_in(shas: list[str]) -> ColumnElement[bool]:
    return RunRow.sha == any_(cast(shas, ARRAY(Text)))


def _ancestors_runs(session: Session, row: RunRow, edges: list[tuple[str, str]]) -> list[MainlineRun]:
    # A rerun on the default branch is judged as its first run was, so that it cannot clear a regression.
    # Any other run at a commit of that branch, such as one from a dirty tree, is judged against that commit.
    shas = {parent for _, parent in edges} - {row.sha} | (set() if row.mainline else {row.sha})
    in_project = RunRow.project_id == row.project_id
    runs = mainline.newest(session, row.stream_id, 4 * HISTORY_RUNS, in_project, _sha_in(sorted(shas)))
    order = nearest_first(edges, {run.sha: run.commit_time.timestamp() for run in runs})
    rank = {sha: position for position, sha in enumerate(order)}
    return sorted(runs, key=lambda run: (rank[run.sha], -run.id))


def _by_time(session: Session, row: RunRow, most: int, condition: ColumnElement[bool]) -> list[MainlineRun]:
    return mainline.newest(session, row.stream_id, most, RunRow.sha != row.sha, condition) if most > 0 else []


def _relation(row: RunRow, baseline: MainlineRun, edges: list[tuple[str, str]]) -> Relation:
    if baseline.sha == row.sha:
        return "same_commit"
    if not row.mainline:
        return "fork_point" if row.base_sha in (None, baseline.sha) else "ancestor"
    return "parent" if (row.sha, baseline.sha) in edges else "ancestor"
