from sqlalchemy import Text, cast, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.orm import Session

from stridewatch.schema.run import Commit
from stridewatch_service.commits.models import Parentage


def record_ancestry(session: Session, project_id: int, commit: Commit) -> None:
    graph = {**commit.ancestry, commit.sha: commit.parents}
    # Sorted, so that two posts that share edges take their locks in one order.
    edges = sorted({(child, parent) for child, parents in graph.items() for parent in parents})
    if edges:
        columns = [func.unnest(cast(list(shas), ARRAY(Text))) for shas in zip(*edges, strict=True)]
        rows = select(literal(project_id), *columns)
        session.execute(insert(Parentage).from_select(["project_id", "child", "parent"], rows).on_conflict_do_nothing())
