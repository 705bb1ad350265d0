from collections.abc import Mapping, Sequence

from sqlalchemy import text
from sqlalchemy.orm import Session

from stridewatch.schema.run import Commit

_RECORD = text("""
    INSERT INTO parentage (project_id, child, parent)
    SELECT :project, * FROM unnest(CAST(:children AS text[]), CAST(:parents AS text[]))
    ON CONFLICT DO NOTHING
""")
_FORGET = text("DELETE FROM parentage WHERE project_id = :project AND child = :child AND parent <> ALL(:parents)")


def record_ancestry(session: Session, project_id: int, graph: Mapping[str, Sequence[str]]) -> None:
    # Sorted, so that two posts that share edges take their locks in one order.
    edges = sorted({(child, parent) for child, parents in graph.items() for parent in parents})
    if edges:
        children, parents = map(list, zip(*edges, strict=True))
        session.execute(_RECORD, {"project": project_id, "children": children, "parents": parents})


def forget_other_parents(session: Session, project_id: int, commit: Commit) -> None:
    session.execute(_FORGET, {"project": project_id, "child": commit.sha, "parents": commit.parents})
