import hashlib
import json

from sqlalchemy import and_, bindparam, event, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.schema.run import PostedRun
from stridewatch_service.commits.actions import record_ancestry
from stridewatch_service.database.bulk import write
from stridewatch_service.errors import Conflict
from stridewatch_service.metrics import RESULTS
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.content import PackedRun, load_packed, pack_run
from stridewatch_service.runs.models import ResultBlock, RunRow, Stream
from stridewatch_service.runs.queries import get_run

_ADD_RUN = insert(RunRow).on_conflict_do_nothing().returning(RunRow.id)
_ADD_BLOCK = insert(ResultBlock)
_STREAM = select(Stream.id).where(Stream.project_id == bindparam("project"), Stream.digest == bindparam("digest"))


def store_run(session: Session, project: Project, run: PostedRun | PackedRun) -> tuple[RunRow, bool]:
    """Returns its row, and False where the same run was there already."""
    packed = run if isinstance(run, PackedRun) else pack_run(run)
    values = _columns(session, project, packed.head) | {"result_count": packed.result_count, "header": packed.header}
    created = write(session, _ADD_RUN, values).scalar() is not None
    row = get_run(session, project, packed.head.id)
    if created:
        write_blocks(session, row, packed.blocks)
        record_ancestry(session, project.id, packed.head.commit)
        event.listen(session, "after_commit", lambda _: RESULTS.inc(row.result_count), once=True)
    elif not _is_same(packed, load_packed(session, row), row.posted_digest):
        raise Conflict(f"run {row.uuid} is already stored with other content; give this run a new id")
    return row, created


def write_blocks(session: Session, row: RunRow, blocks: list[bytes]) -> None:
    write(session, _ADD_BLOCK, [{"run_id": row.id, "number": n, "data": data} for n, data in enumerate(blocks)])


def _is_same(posted: PackedRun, stored: PackedRun, before_thinning: bytes | None) -> bool:
    if (posted.header, posted.blocks) == (stored.header, stored.blocks):
        return True
    return posted.digest() in (before_thinning, stored.digest())


def _columns(session: Session, project: Project, run: PostedRun) -> dict[str, object]:
    commit = run.commit
    return {
        "project_id": project.id,
        "uuid": run.id,
        "stream_id": _stream_id(session, project, run),
        "sha": commit.sha,
        "base_sha": commit.base,
        "branch": commit.branch,
        "commit_time": commit.time,
        "dirty": commit.dirty,
        "subject": commit.subject,
        "tags": commit.tags,
        "pull_request": commit.pull_request,
        # A fork's pull request can come from a branch with the default branch's name.
        "mainline": commit.branch == project.default_branch
        and not commit.dirty
        and not (commit.pull_request or run.shard),
        "card": run.device.uuid,
        "filters": run.filters,
        "layouts": run.layouts,
        "narrowed": run.narrowed,
        "shard": run.shard,
        "reference": run.reference,
        "source": run.source,
        "software": run.software,
    }


def redraw_mainline(session: Session, project: Project) -> None:
    """Mark the runs that are history, after a change of default branch. Those of the old one stay history."""
    on_branch = and_(
        RunRow.branch == project.default_branch, ~RunRow.dirty, RunRow.pull_request.is_(None), RunRow.shard.is_(None)
    )
    session.execute(update(RunRow).where(RunRow.project_id == project.id, on_branch).values(mainline=True))


def _stream_id(session: Session, project: Project, run: PostedRun) -> int:
    fields = {
        "suite": run.suite,
        "device_kind": run.device.kind,
        "device_model": run.device.model,
        "timer": run.timer,
        "environment": run.environment,
    }
    digest = hashlib.sha256(json.dumps(list(fields.values())).encode()).digest()
    key = {"project": project.id, "digest": digest}
    if (found := session.scalar(_STREAM, key)) is not None:
        return found
    session.execute(insert(Stream).values(project_id=project.id, digest=digest, **fields).on_conflict_do_nothing())
    return session.execute(_STREAM, key).scalar_one()
