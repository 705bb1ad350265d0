import hashlib
import json

from sqlalchemy import and_, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.schema.run import PostedRun
from stridewatch_service.commits.actions import record_ancestry
from stridewatch_service.errors import Conflict
from stridewatch_service.projects.models import Project
from stridewatch_service.runs.content import content_digest, load_run, pack_blocks, pack_header
from stridewatch_service.runs.models import ResultBlock, RunRow, Stream
from stridewatch_service.runs.queries import get_run
from stridewatch_service.verdicts.actions import queue_judging, rejudge_latest


def accept_run(session: Session, project: Project, run: PostedRun) -> tuple[RunRow, bool]:
    """Store a run and queue its judging. Returns its row, and False where the same run was there already."""
    row, created = store_run(session, project, run)
    if created:
        queue_judging(session, row)
    return row, created


def store_run(session: Session, project: Project, run: PostedRun) -> tuple[RunRow, bool]:
    commit, header, blocks = run.commit, pack_header(run), pack_blocks(run.results)
    values = {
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
        "mainline": commit.branch == project.default_branch and not commit.dirty and commit.pull_request is None,
        "card": run.device.uuid,
        "filters": run.filters,
        "reference": run.reference,
        "source": run.source,
        "software": run.software,
        "result_count": len(run.results),
        "header": header,
    }
    created = session.scalar(insert(RunRow).on_conflict_do_nothing().returning(RunRow.id), values) is not None
    row = get_run(session, project, run.id)
    if created:
        rows = [{"run_id": row.id, "number": number, "data": data} for number, data in enumerate(blocks)]
        session.execute(insert(ResultBlock), rows)
        record_ancestry(session, project.id, commit)
    elif content_digest(run) not in (row.posted_digest, content_digest(load_run(session, row))):
        raise Conflict(f"run {run.id} is already stored with other content; give this run a new id")
    return row, created


def redraw_mainline(session: Session, project: Project) -> None:
    """Mark the runs that are history, after a change of default branch. Those of the old one stay history."""
    on_branch = and_(RunRow.branch == project.default_branch, ~RunRow.dirty, RunRow.pull_request.is_(None))
    session.execute(update(RunRow).where(RunRow.project_id == project.id, on_branch).values(mainline=True))
    rejudge_latest(session, project.id)


def _stream_id(session: Session, project: Project, run: PostedRun) -> int:
    fields = {
        "suite": run.suite,
        "device_kind": run.device.kind,
        "device_model": run.device.model,
        "timer": run.timer,
        "environment": run.environment,
    }
    digest = hashlib.sha256(json.dumps(list(fields.values())).encode()).digest()
    find = select(Stream.id).where(Stream.project_id == project.id, Stream.digest == digest)
    if (found := session.scalar(find)) is not None:
        return found
    session.execute(insert(Stream).values(project_id=project.id, digest=digest, **fields).on_conflict_do_nothing())
    return session.execute(find).scalar_one()
