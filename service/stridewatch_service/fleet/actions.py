"""What people do to the queue."""

from sqlalchemy.orm import Session

from stridewatch.schema.fleet import JobInfo, NewJob
from stridewatch_service.alerts.models import Alert
from stridewatch_service.alerts.queries import get_alert
from stridewatch_service.database.signals import signal
from stridewatch_service.errors import Conflict
from stridewatch_service.fleet.bisection import is_narrow, order_for_alert
from stridewatch_service.fleet.origins import Origin, find_origin
from stridewatch_service.fleet.queries import find_job, job_info
from stridewatch_service.fleet.queueing import TOPIC, add_job, order_measuring
from stridewatch_service.tokens.access import Access


def queue_job(session: Session, access: Access, new: NewJob) -> tuple[JobInfo, bool]:
    """Returns the job, and False where the same one was in the queue already."""
    order = order_measuring(new, new.commit, new.branch, new.pull_request, new.shard)
    job, created = add_job(session, access.project.id, order, access.actor)
    return job_info(job), created


def approve_job(session: Session, access: Access, job_id: int) -> JobInfo:
    """Let runners run a commit from a fork. It holds for that one commit."""
    job = find_job(session, access.project, job_id, lock=True)
    if job.state == "held":
        job.state, job.approved_by, job.error = "queued", access.actor, None
        signal(session, TOPIC)
    elif job.approved_by is None:
        raise Conflict(f"job {job_id} does not wait for approval: it is {job.state}")
    return job_info(job)


def confirm_alert(session: Session, access: Access, alert_id: int) -> JobInfo:
    """Measure an alert's cases again, at the two ends of its range."""
    alert = get_alert(session, access.project, alert_id)
    if alert.good_sha in (None, alert.bad_sha):
        raise Conflict(f"alert {alert_id} has no good commit to compare with; bisect it to look for one")
    order = order_for_alert(session, alert, _origin(session, alert), "confirm")
    return job_info(add_job(session, alert.project_id, order, access.actor)[0])


def bisect_alert(session: Session, access: Access, alert_id: int) -> JobInfo:
    alert = get_alert(session, access.project, alert_id)
    origin = _origin(session, alert)
    if is_narrow(session, alert):
        raise Conflict(f"alert {alert_id} is already narrowed to the commit {alert.bad_sha[:8]}")
    order = order_for_alert(session, alert, origin, "bisect")
    return job_info(add_job(session, alert.project_id, order, access.actor)[0])


def _origin(session: Session, alert: Alert) -> Origin:
    if (origin := find_origin(session, alert.run)) is None:
        raise Conflict(
            f"the fleet cannot measure alert {alert.id}: no finished job or trigger says which repository holds "
            "its suite; run `stridewatch queue` for that suite once"
        )
    return origin
