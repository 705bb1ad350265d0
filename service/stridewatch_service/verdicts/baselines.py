"""Which runs a run is judged against: those of the default branch, at and before its fork point."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Text, and_, any_, bindparam, exists, or_, select, tuple_
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Session, aliased

from stridewatch.schema.verdict import Relation
from stridewatch.scope import contains
from stridewatch_service.commits.ordering import nearest_first
from stridewatch_service.commits.queries import ancestor_edges, descendants
from stridewatch_service.runs.models import RunRow, Stream
from stridewatch_service.series import mainline
from stridewatch_service.series.mainline import MainlineRun
from stridewatch_service.series.models import Series
from stridewatch_service.verdicts.models import VerdictRow

HISTORY_RUNS = 60
_MOST_POINTS = 1_200_000  # of history, so that a run of over 20,000 results has fewer runs behind it
_MOST_FETCHED = 4 * HISTORY_RUNS
_FEWEST_COVERING = 10  # runs that had all of the judged run's cases
_WALKS = (100, 1_000, 10_000)  # edges; a longer walk is made only while history is short
_DESCENDANTS = 500
_MOST_REJUDGED = 50

_AT_ANY = RunRow.sha == any_(bindparam("shas", type_=ARRAY(Text)))
_AT_COMMITS = mainline.NEWEST.where(RunRow.project_id == bindparam("project"), _AT_ANY)
_BEFORE = mainline.NEWEST.where(
    RunRow.sha != bindparam("sha"), tuple_(RunRow.ordered_at, RunRow.id) < tuple_(bindparam("time"), bindparam("run"))
)
_DESCENDS = or_(_AT_ANY, RunRow.base_sha == bindparam("sha"))
_ANY_LATER = select(
    exists().where(
        RunRow.stream_id == bindparam("stream"),
        or_(_DESCENDS, RunRow.ordered_at > bindparam("time")),
        RunRow.id != bindparam("run"),
        VerdictRow.run_id == RunRow.id,
    )
)
# Later runs in other streams, as of a renamed suite, with a baseline from this stream or with a case of it.
# Those of history take in others' cases only while they have no baseline, or each late run would reach every suite.
_FOLLOWED, _THEIRS = aliased(RunRow), aliased(Series)
_SHARES_A_CASE = exists().where(
    _THEIRS.stream_id == RunRow.stream_id, Series.stream_id == bindparam("stream"), Series.digest == _THEIRS.digest
)
_ASTRAY = (
    select(RunRow)
    .join(VerdictRow, VerdictRow.run_id == RunRow.id)
    .outerjoin(_FOLLOWED, _FOLLOWED.id == VerdictRow.baseline_id)
    .where(
        RunRow.project_id == bindparam("project"),
        RunRow.stream_id.in_(select(Stream.id).filter_by(project_id=bindparam("project")).correlate(None)),
        RunRow.stream_id != bindparam("stream"),
        _DESCENDS,
        or_(~RunRow.mainline, RunRow.sha != bindparam("sha")),
        or_(
            _FOLLOWED.stream_id == bindparam("stream"),
            and_(~RunRow.mainline, _FOLLOWED.id.is_(None)),
            and_(or_(~RunRow.mainline, _FOLLOWED.id.is_(None)), _SHARES_A_CASE),
        ),
    )
    .order_by(RunRow.ordered_at, RunRow.id)
    .limit(_MOST_REJUDGED)
)
# The runs of history whose baseline is in another stream, as it is only where their suite took a new name.
FORMER = aliased(RunRow)
RENAMINGS = (
    select(FORMER.stream_id)
    .select_from(RunRow)
    .join(VerdictRow, VerdictRow.run_id == RunRow.id)
    .join(FORMER, FORMER.id == VerdictRow.baseline_id)
    .where(RunRow.mainline, RunRow.stream_id != FORMER.stream_id)
)
_HEIRS = (
    RENAMINGS.with_only_columns(RunRow.stream_id)
    .where(FORMER.stream_id == bindparam("stream"), FORMER.sha == bindparam("sha"))
    .distinct()
)


@dataclass(frozen=True)
class Lineage:
    """`runs` is nearest first, so it starts with the baseline."""

    runs: list[MainlineRun]
    relation: Relation


def fork_point(row: RunRow) -> str | None:
    """Where a branch says that it left the default one. That stays so when its own commits are merged."""
    return None if row.mainline or row.dirty or (row.pull_request and row.base_sha == row.sha) else row.base_sha


def find_lineage(session: Session, row: RunRow, stream_id: int) -> Lineage | None:
    """Among the runs of a stream, which need not be the run's own."""
    fork, depth = fork_point(row), min(HISTORY_RUNS, _MOST_POINTS // row.result_count)
    for most in _WALKS:
        edges = ancestor_edges(session, row.project_id, [fork or row.sha, row.base_sha or row.sha], most)
        to_base = [(row.sha, row.base_sha)] if row.base_sha and row.base_sha != row.sha else []
        runs = _ancestors_runs(session, row, stream_id, edges + to_base)
        covering = [run for run in runs if contains(run, row)][:_FEWEST_COVERING]
        enough = depth if len(covering) == _FEWEST_COVERING else _MOST_FETCHED
        if len(runs) >= enough or len(edges) < most:
            break
    if runs:
        # Past the end of what is known of the graph, older runs of the branch still tell the noise.
        oldest = min(row.ordered_at, *(run.ordered_at for run in runs))
        runs += _by_time(session, row, stream_id, depth - len(runs), oldest, 0)
        return Lineage(_nearest_with(covering, runs, depth), _relation(row, runs[0], edges))
    # A run that names its parents may share their second with its children, so a tie says nothing of order.
    runs = _by_time(session, row, stream_id, depth, row.ordered_at, 0 if edges and row.mainline else row.id)
    return Lineage(runs, "by_time") if runs else None


def corrected(found: Lineage | None, by: Lineage | None) -> Lineage | None:
    """A guess by time, less what ancestry in another stream rules out: that passed every later ancestor on its way."""
    if found and found.relation == "by_time" and by and by.relation != "by_time":
        earlier = [run for run in found.runs if run.ordered_at <= by.runs[0].ordered_at]
        return Lineage(earlier, "by_time") if earlier else None
    return found


def has_heirs(session: Session, row: RunRow, own: Lineage) -> bool:
    """Whether the run's own stream may have been carried on under another name, between its last run and this one."""
    last = own.runs[0].sha
    is_nearest = own.relation in ("parent", "same_commit") or last == fork_point(row)
    return not is_nearest and bool(heir_streams(session, row.stream_id, last))


def heir_streams(session: Session, stream_id: int, sha: str) -> list[int]:
    """Those in which the default branch carried on a stream's history from a commit, as after a rename."""
    return list(session.scalars(_HEIRS, {"stream": stream_id, "sha": sha}))


def outdated_by(session: Session, row: RunRow) -> list[RunRow]:
    """The judged runs for which this run of the default branch, arriving late, is a better baseline."""
    below = [row.sha, *descendants(session, row.project_id, row.sha, _DESCENDANTS)]
    commits = {"shas": below, "sha": row.sha}
    astray = list(session.scalars(_ASTRAY, commits | {"project": row.project_id, "stream": row.stream_id}))
    if not session.scalar(_ANY_LATER, commits | {"stream": row.stream_id, "time": row.ordered_at, "run": row.id}):
        return astray  # none, as for every run that arrives in order
    baseline = aliased(RunRow)
    older_baseline = or_(baseline.id.is_(None), baseline.ordered_at <= row.ordered_at)
    others = or_(RunRow.sha != row.sha, RunRow.dirty, RunRow.base_sha == row.sha)
    judged = (
        select(RunRow)
        .join(VerdictRow, VerdictRow.run_id == RunRow.id)
        .outerjoin(baseline, baseline.id == VerdictRow.baseline_id)
        .where(RunRow.stream_id == row.stream_id, RunRow.id != row.id, others)
        .order_by(RunRow.ordered_at, RunRow.id)
        .limit(_MOST_REJUDGED)
    )
    was_partial = or_(
        baseline.filters != row.filters, baseline.narrowed != row.narrowed, baseline.status == "inconclusive"
    )
    adds_to_it = and_(baseline.sha == row.sha, was_partial)
    skipped_it = or_(~VerdictRow.by_ancestry, and_(baseline.sha.not_in(below), older_baseline), adds_to_it)
    guessed = and_(~VerdictRow.by_ancestry, RunRow.ordered_at > row.ordered_at, older_baseline)
    found = [*session.scalars(judged.where(_DESCENDS, skipped_it), commits), *session.scalars(judged.where(guessed))]
    return list(dict.fromkeys([*found, *astray]))


def _ancestors_runs(session: Session, row: RunRow, stream_id: int, edges: list[tuple[str, str]]) -> list[MainlineRun]:
    # A commit is not its own baseline, or a rerun or a merge would clear it. Changes on top of it are judged by it.
    on_top = row.dirty or fork_point(row) == row.sha
    shas = {parent for _, parent in edges} - {row.sha} | ({row.sha} if on_top else set())
    runs = mainline.fetch(session, _AT_COMMITS, stream_id, _MOST_FETCHED, project=row.project_id, shas=sorted(shas))
    if not (row.mainline or row.dirty or row.base_sha) and (later := {run.sha for run in runs if run.id > row.id}):
        # The branch's own earlier commits, which have been merged since.
        own = RunRow.project_id == row.project_id, RunRow.branch == row.branch, ~RunRow.mainline, RunRow.shard.is_(None)
        merged = set(session.scalars(select(RunRow.sha).where(*own, RunRow.sha.in_(later))))
        runs = [run for run in runs if run.sha not in merged]
    order = nearest_first(edges, {run.sha: run.ordered_at.timestamp() for run in runs})
    rank = {sha: position for position, sha in enumerate(order)}
    return sorted(runs, key=lambda run: (rank[run.sha], -run.id))


def _nearest_with(covering: list[MainlineRun], runs: list[MainlineRun], most: int) -> list[MainlineRun]:
    """Where each commit runs a subset and the whole suite is rare, the nearest runs alone would lack most cases."""
    kept = {run.id for run in covering}
    kept.update([run.id for run in runs if run.id not in kept][: most - len(kept)])
    return [run for run in runs if run.id in kept]


def _by_time(
    session: Session, row: RunRow, stream_id: int, most: int, time: datetime, run_id: int
) -> list[MainlineRun]:
    """The newest runs of other commits before a time, or at that time and stored before `run_id`."""
    if most <= 0:
        return []
    return mainline.fetch(session, _BEFORE, stream_id, most, sha=row.sha, time=time, run=run_id)


def _relation(row: RunRow, baseline: MainlineRun, edges: list[tuple[str, str]]) -> Relation:
    if baseline.sha == row.sha:
        return "same_commit"
    if not row.mainline:
        return "fork_point" if row.base_sha in (None, baseline.sha) else "ancestor"
    return "parent" if (row.sha, baseline.sha) in edges else "ancestor"
