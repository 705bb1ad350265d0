"""The background job that delivers one message. Each webhook has a lane, so its messages arrive in order."""

import logging
import time
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from stridewatch_service.config import ServiceSettings
from stridewatch_service.jobs.background import Task, TryAgain
from stridewatch_service.jobs.models import Job
from stridewatch_service.webhooks.models import Webhook
from stridewatch_service.webhooks.posting import Undelivered, post
from stridewatch_service.webhooks.signing import signed_headers

log = logging.getLogger(__name__)

DELIVER = "webhook"
_PAUSES = (1, 5, 30, 120, 600, 1800, *[3600] * 24)
_STALE_AFTER = timedelta(days=1)
# The receiver objects to this very message. Trying it again would only hold up those behind it.
_FINAL = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
_SLACK_PACE_S = 1.0
# As a webhook's error this stops it, until a ping clears it.
_GONE = "the receiver answered 410 (gone), so nothing more is sent; ping the webhook to start again"


def lane_of(webhook_id: int) -> str:
    return f"{DELIVER}:{webhook_id}"


def failure_of(job: Job) -> str | None:
    return job.error and job.error.removeprefix(f"{TryAgain.__name__}: ")


def delivery_task(settings: ServiceSettings) -> Task:
    return Task(lambda session, job: _deliver(session, job, settings), _PAUSES, _give_up)


def _deliver(session: Session, job: Job, settings: ServiceSettings) -> None:
    webhook = session.get(Webhook, job.payload["webhook"])
    if webhook is None:
        return
    if webhook.error == _GONE:
        _drop(session, job, _GONE)
        return
    pace = _SLACK_PACE_S if webhook.kind == "slack" else 0
    if pace:
        _keep_pace(session, webhook)
    body = job.payload["body"].encode()
    headers = {"Content-Type": "application/json", "User-Agent": "stridewatch"}
    headers |= signed_headers(webhook.secret, job.payload["id"], int(time.time()), body)
    try:
        answer = post(webhook.url, headers, body, settings.webhook_allowed_networks, settings.webhook_timeout)
    except Undelivered as error:
        _failed(session, job, str(error), pace, final=False)
        return
    status = answer.status
    if status // 100 == 2:
        _hold_lane(session, job, pace)
        _record(session, job, delivered_at=func.clock_timestamp(), error=None)
    elif status == HTTPStatus.GONE:
        _drop(session, job, _GONE)
    else:
        redirect = ", and redirects are not followed" if status // 100 == 3 else ""
        wait = max(pace, min(answer.retry_after, _STALE_AFTER.total_seconds()))
        _failed(session, job, f"the receiver answered {status}{redirect}", wait, final=status in _FINAL)


def _failed(session: Session, job: Job, reason: str, wait: float, final: bool) -> None:
    if not (final or job.payload["type"] == "ping" or datetime.now(UTC) - job.created_at > _STALE_AFTER):
        raise TryAgain(reason, wait)
    _hold_lane(session, job, wait)
    _drop(session, job, reason)


def _hold_lane(session: Session, job: Job, seconds: float) -> None:
    """Have the messages behind this one wait, while other webhooks go on."""
    if seconds:
        behind = update(Job).where(Job.lane == job.lane, Job.state == "queued", Job.id > job.id)
        session.execute(behind.values(not_before=func.clock_timestamp() + timedelta(seconds=seconds)))


def _keep_pace(session: Session, webhook: Webhook) -> None:
    """For a message that no lane held back: it has just been queued, or another project writes to the same channel."""
    since = session.scalar(
        select(func.clock_timestamp() - func.max(Webhook.delivered_at)).where(Webhook.url == webhook.url)
    )
    if since is not None:
        time.sleep(min(max(_SLACK_PACE_S - since.total_seconds(), 0), _SLACK_PACE_S))


def _give_up(session: Session, job: Job) -> None:
    _drop(session, job, failure_of(job))
    session.delete(job)


def _drop(session: Session, job: Job, reason: str | None) -> None:
    log.warning("webhook %d: gave up on a message: %s", job.payload["webhook"], reason)
    _record(session, job, dropped=Webhook.dropped + 1, error=reason)


def _record(session: Session, job: Job, **values: object) -> None:
    """By a statement, since the webhook may have been removed meanwhile."""
    session.execute(update(Webhook).where(Webhook.id == job.payload["webhook"]).values(**values))
