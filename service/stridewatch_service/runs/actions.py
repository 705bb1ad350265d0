import hashlib
import json
from datetime import UTC, datetime

from sqlalchemy import and_, bindparam, event, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.schema.listing import Poster
from stridewatch.schema.run import Commit, PostedRun
from stridewatch_service.commits.actions import forget_other_parents, record_ancestry
from stridewatch_service.commits.queries import with_parents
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


def store_run(
    session: Session, project: Project, run: PostedRun | PackedRun, poster: Poster | None
) -> tuple[RunRow, bool]:
    """Returns its row, and False where the same run was there already."""
    packed = run if isinstance(run, PackedRun) else pack_run(run)
    values = _columns(session, project, packed.head) | {"result_count": packed.result_count, "header": packed.header}
    values["posted_by"] = poster and poster.model_dump()
    if not (trusted := poster is None or poster.role != "pull_request"):
        values |= {"mainline": False, "tags": []}
    created = write(session, _ADD_RUN, values).scalar() is not None
    row = get_run(session, project, packed.head.id)
    if created:
        write_blocks(session, row, packed.blocks)
        _record_graph(session, project, packed.head.commit, trusted)
        event.listen(session, "after_commit", lambda _: RESULTS.inc(row.result_count), once=True)
    elif not _is_same(packed, load_packed(session, row), row.posted_digest):
        raise Conflict(f"run {row.uuid} is already stored with other content; give this run a new id")
    return row, created


def _record_graph(session: Session, project: Project, commit: Commit, trusted: bool) -> None:
    """A pull request's word is taken only for commits of which nothing is known, and only until another is heard."""
    graph = {**commit.ancestry, commit.sha: commit.parents}
    if not trusted:
        in_history = select(RunRow.sha).where(RunRow.project_id == project.id, RunRow.mainline, RunRow.sha.in_(graph))
        known = {*session.scalars(in_history), *with_parents(session, project.id, list(graph))}
        graph = {child: parents for child, parents in graph.items() if child not in known}
    elif commit.parents:
        forget_other_parents(session, project.id, commit)
    record_ancestry(session, project.id, graph)


def is_history(project: Project, commit: Commit) -> bool:
    # A fork's pull request can come from a branch with the default branch's name.
    return commit.branch == project.default_branch and not commit.dirty and commit.pull_request is None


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
        "ordered_at": min(commit.time, datetime.now(UTC)),  # until it is placed among the others
        "dirty": commit.dirty,
        "subject": commit.subject,
        "tags": commit.tags,
        "pull_request": commit.pull_request,
        "mainline": is_history(project, commit) and not run.shard,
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
    on_branch = and_(RunRow.branch == project.default_branch, ~RunRow.dirty, RunRow.pull_request.is_(None))
    trusted = RunRow.posted_by["role"].astext.is_distinct_from("pull_request"), RunRow.retraction.is_(None)
    whole = update(RunRow).where(RunRow.project_id == project.id, RunRow.shard.is_(None))
    session.execute(whole.where(on_branch, *trusted).values(mainline=True))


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
