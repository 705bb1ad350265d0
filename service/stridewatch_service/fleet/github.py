"""GitHub's signed push and pull-request events."""

import contextlib
import hashlib
import hmac
import secrets
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from urllib.parse import parse_qs

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.repositories import UnsafeName, check_revision, repository_key
from stridewatch.schema.base import Label, Name, Sha
from stridewatch.schema.fleet import GithubHook, JobInfo, NewTrigger
from stridewatch_service.errors import Unauthenticated
from stridewatch_service.fleet.models import GithubSecret, TriggerRow
from stridewatch_service.fleet.queries import fleet_jobs, job_info
from stridewatch_service.fleet.queueing import add_job, close_job, last_job_like, order_measuring
from stridewatch_service.jobs.models import Job
from stridewatch_service.projects.models import Project
from stridewatch_service.web.bodies import parse_body

_ACTOR = "github"


class _Repository(BaseModel):
    clone_url: Name


class _Push(BaseModel):
    ref: Name
    after: Sha
    deleted: bool = False
    repository: _Repository


class _End(BaseModel):
    ref: Label
    sha: Sha
    repo: _Repository | None = None  # a fork that was deleted has none


class _Ends(BaseModel):
    base: _End
    head: _End


class _PullRequest(BaseModel):
    action: str
    number: int = Field(gt=0, lt=2**31)
    pull_request: _Ends
    repository: _Repository


@dataclass(frozen=True)
class _Event:
    """`target` is the branch that was pushed, or that the pull request is for."""

    on: str
    repo: str
    target: str
    commit: str
    branch: str | None
    pull_request: int | None = None
    fork: bool = False


def renew_secret(session: Session, project: Project) -> GithubHook:
    secret = secrets.token_hex(32)
    new = insert(GithubSecret).values(project_id=project.id, secret=secret)
    session.execute(new.on_conflict_do_update(index_elements=["project_id"], set_={"secret": secret}))
    return GithubHook(path=f"/api/v1/projects/{project.name}/github", secret=secret)


def receive(session: Session, name: str, kind: str, signature: str, body: bytes) -> list[JobInfo]:
    """The jobs for one delivery. Nothing in it is read until its signature holds."""
    project = _signer(session, name, signature, body)
    if body.startswith(b"payload="):
        body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
    if kind == "push":
        event = _from_push(parse_body(_Push, body))
    elif kind == "pull_request":
        event = _from_pull_request(session, project, parse_body(_PullRequest, body))
    else:
        event = None
    return [job_info(job) for job in _queue(session, project, event)] if event else []


def _signer(session: Session, name: str, signature: str, body: bytes) -> Project:
    found = session.execute(select(Project, GithubSecret.secret).join(GithubSecret).where(Project.name == name)).first()
    if found:
        project: Project = found[0]
        expected = "sha256=" + hmac.new(found[1].encode(), body, hashlib.sha256).hexdigest()
        if hmac.compare_digest(expected.encode(), signature.encode(errors="replace")):
            return project
    raise Unauthenticated("the signature does not match; `stridewatch jobs github-secret` makes the secret")


def _from_push(push: _Push) -> _Event | None:
    if push.deleted or not push.ref.startswith("refs/heads/"):
        return None
    branch = push.ref.removeprefix("refs/heads/")
    return _Event("push", repository_key(push.repository.clone_url), branch, push.after, _usable(branch))


def _from_pull_request(session: Session, project: Project, pull: _PullRequest) -> _Event | None:
    base, head, repo = pull.pull_request.base, pull.pull_request.head, repository_key(pull.repository.clone_url)
    if pull.action == "closed":
        _cancel_waiting(session, project, repo, pull.number, None, "The pull request was closed.")
    if pull.action not in ("opened", "reopened", "synchronize"):
        return None
    _cancel_waiting(session, project, repo, pull.number, head.sha, f"The pull request moved on to {head.sha[:8]}.")
    fork = head.repo is None or head.repo.clone_url != pull.repository.clone_url
    return _Event("pull_request", repo, base.ref, head.sha, _usable(head.ref), pull.number, fork)


def _usable(branch: str) -> str | None:
    """Git allows a few names that a job does not. The runner then works the branch out."""
    with contextlib.suppress(UnsafeName):
        return check_revision(branch) if 0 < len(branch) < 256 else None
    return None


def _cancel_waiting(session: Session, project: Project, repo: str, number: int, keep: str | None, why: str) -> None:
    waiting = fleet_jobs(project.id).where(Job.state.in_(("held", "queued")), Job.created_by == _ACTOR)
    of_pull = waiting.where(Job.payload.contains({"pull_request": number}), Job.needs["repo"].astext == repo)
    for job in session.scalars(of_pull.order_by(Job.id).with_for_update(key_share=True)).all():
        if job.payload["commit"] != keep:
            close_job(session, job, "cancelled", why)


def _queue(session: Session, project: Project, event: _Event) -> list[Job]:
    jobs = []
    stored = select(TriggerRow.trigger).where(TriggerRow.project_id == project.id).order_by(TriggerRow.id)
    for trigger in map(NewTrigger.model_validate, session.scalars(stored).all()):
        if trigger.on != event.on or repository_key(trigger.repo).lower() != event.repo.lower():
            continue
        if fnmatchcase(event.target, trigger.branch) if trigger.branch else event.target == project.default_branch:
            order = replace(order_measuring(trigger, event.commit, event.branch, event.pull_request), held=event.fork)
            # GitHub may deliver an event twice, long apart.
            job = last_job_like(session, project.id, order)
            jobs.append(job if job and job.state == "done" else add_job(session, project.id, order, _ACTOR)[0])
    return jobs
