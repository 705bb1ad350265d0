"""Where in a stream's history a date, span, tag or commit lies."""

import re
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from stridewatch.moments import parse_moment
from stridewatch_service.commits.models import Parentage
from stridewatch_service.commits.queries import ancestor_edges, descendants
from stridewatch_service.errors import NotFound
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series import mainline
from stridewatch_service.series.mainline import MainlineRun

_MOST_EDGES = 2_000


@dataclass(frozen=True)
class Since:
    """A moment, or a commit with its relatives. A commit's time counts only where none of those was measured."""

    time: datetime | None
    ancestors: tuple[str, ...] = ()  # itself among them
    descendants: tuple[str, ...] = ()

    def last_run(self, session: Session, stream_id: int, *kept: ColumnElement[bool]) -> MainlineRun | None:
        """None where the stream began later."""

        def newest(condition: ColumnElement[bool]) -> MainlineRun | None:
            return next(iter(mainline.newest(session, stream_id, 1, condition, *kept)), None)

        if self.ancestors and (run := newest(RunRow.sha.in_(self.ancestors))):
            return run
        if self.descendants and (run := mainline.oldest(session, stream_id, RunRow.sha.in_(self.descendants), *kept)):
            return newest(RunRow.ordered_at < run.ordered_at)
        return newest(RunRow.ordered_at <= self.time) if self.time else None


def resolve_since(session: Session, project: Project, since: str) -> Since:
    """A commit need not have been measured, if a run has named it among its ancestors."""
    if moment := parse_moment(since):
        return Since(moment)
    is_sha, names = re.fullmatch(r"[0-9a-f]{7,64}", since.lower()), RunRow.tags.contains([since])
    named = select(RunRow.sha, RunRow.base_sha, RunRow.ordered_at).where(
        RunRow.project_id == project.id, or_(names, RunRow.sha.startswith(since.lower())) if is_sha else names
    )
    sha, fork_point, time = session.execute(named.order_by(RunRow.id.desc()).limit(1)).first() or (None, None, None)
    if sha is None and is_sha:
        known = Parentage.project_id == project.id, Parentage.parent.startswith(since.lower())
        sha = session.scalar(select(Parentage.parent).where(*known).limit(1))
    if sha is None:
        raise NotFound(f"{since[:100]!r} is no date or span, and no run has it as its tag, commit or ancestor")
    starts = [sha, fork_point or sha]
    above = {*starts, *(parent for _, parent in ancestor_edges(session, project.id, starts, _MOST_EDGES))}
    return Since(time, tuple(above), tuple(descendants(session, project.id, sha, _MOST_EDGES)))
