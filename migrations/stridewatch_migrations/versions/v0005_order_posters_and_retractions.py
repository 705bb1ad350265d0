"""The order of runs by ancestry, who posted each, and retractions."""

from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from graphlib import CycleError, TopologicalSorter

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0005"
down_revision = "0004"

_TICK = timedelta(microseconds=1)
_DAWN = datetime(1970, 1, 1, tzinfo=UTC)


def upgrade() -> None:
    op.add_column("runs", sa.Column("posted_by", postgresql.JSONB(), nullable=True))
    op.add_column("runs", sa.Column("retraction", postgresql.JSONB(), nullable=True))
    op.add_column("runs", sa.Column("ordered_at", sa.DateTime(timezone=True), nullable=True))
    op.drop_index("ix_runs_stream_id_commit_time", "runs")
    op.drop_index("ix_runs_mainline", "runs")
    op.execute("UPDATE runs SET ordered_at = least(commit_time, received_at)")
    op.alter_column("runs", "ordered_at", nullable=False)
    connection = op.get_bind()
    for project_id in connection.scalars(sa.text("SELECT id FROM projects")).all():
        _follow_ancestors(connection, project_id)
    op.create_index("ix_runs_stream_id_ordered_at", "runs", ["stream_id", "ordered_at"])
    op.create_index("ix_runs_mainline", "runs", ["stream_id", "ordered_at", "id"], postgresql_where=sa.text("mainline"))


def _follow_ancestors(connection: sa.Connection, project_id: int) -> None:
    project = {"project": project_id}
    dated = "SELECT sha, min(ordered_at) FROM runs WHERE project_id = :project GROUP BY sha"
    times: dict[str, datetime] = {sha: time for sha, time in connection.execute(sa.text(dated), project)}  # noqa: C416
    parents = defaultdict(list)
    for child, parent in connection.execute(
        sa.text("SELECT child, parent FROM parentage WHERE project_id = :project"), project
    ):
        parents[child].append(parent)
    ordered = dict(times)
    with suppress(CycleError):  # git has none, but a sender can claim one; that project goes by time
        for sha in TopologicalSorter(parents).static_order():
            floor = max((ordered[parent] for parent in parents.get(sha, ())), default=_DAWN)
            ordered[sha] = max(times[sha], floor + _TICK) if sha in times else floor
    move = """
        UPDATE runs SET ordered_at = moved.time
        FROM unnest(CAST(:shas AS text[]), CAST(:times AS timestamptz[])) AS moved(sha, time)
        WHERE project_id = :project AND runs.sha = moved.sha AND ordered_at <> moved.time
    """
    connection.execute(sa.text(move), project | {"shas": list(times), "times": [ordered[sha] for sha in times]})
