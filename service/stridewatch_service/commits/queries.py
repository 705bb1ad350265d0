"""Walks over the commit graph. PostgreSQL stops a recursive query at its LIMIT, so each costs what it returns."""

from collections.abc import Sequence

from sqlalchemy import select, text
from sqlalchemy.orm import Session

from stridewatch_service.commits.models import Parentage

# OFFSET 0 keeps each step an index look-up, whatever the planner believes of the table's size.
_WALK = """
    WITH RECURSIVE walk(origin, target) AS (
        SELECT {origin}, {target} FROM parentage WHERE project_id = :project AND {origin} = ANY(:starts)
        UNION
        SELECT step.* FROM walk, LATERAL (
            SELECT {origin}, {target} FROM parentage WHERE project_id = :project AND {origin} = walk.target OFFSET 0
        ) AS step
    )
    SELECT origin, target FROM walk LIMIT :most
"""
_UP = text(_WALK.format(origin="child", target="parent"))
_DOWN = text(_WALK.format(origin="parent", target="child"))


def ancestor_edges(session: Session, project_id: int, starts: Sequence[str], most: int) -> list[tuple[str, str]]:
    """The nearest (child, parent) edges above some commits."""
    rows = session.execute(_UP, {"project": project_id, "starts": list(starts), "most": most})
    return [(child, parent) for child, parent in rows]


def descendants(session: Session, project_id: int, sha: str, most: int) -> set[str]:
    return {child for _, child in session.execute(_DOWN, {"project": project_id, "starts": [sha], "most": most})}


def with_parents(session: Session, project_id: int, shas: Sequence[str]) -> Sequence[str]:
    """Those of some commits whose parents are known."""
    return session.scalars(
        select(Parentage.child).where(Parentage.project_id == project_id, Parentage.child.in_(shas))
    ).all()
