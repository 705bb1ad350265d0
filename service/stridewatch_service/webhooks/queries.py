import httpx
from sqlalchemy import ColumnElement, and_, func, select
from sqlalchemy.orm import Session

from stridewatch.schema.base import Page
from stridewatch.schema.webhooks import WebhookInfo
from stridewatch_service.database.paging import Paging, page_of
from stridewatch_service.jobs.models import Job
from stridewatch_service.projects.models import Project
from stridewatch_service.webhooks.delivery import failure_of, lane_of
from stridewatch_service.webhooks.models import Webhook


def list_webhooks(session: Session, project: Project, paging: Paging) -> Page[WebhookInfo]:
    query = select(Webhook).where(Webhook.project_id == project.id)
    return page_of(session, query, Webhook.id, paging, lambda webhook: webhook_info(session, webhook))


def waiting_for(webhook: Webhook) -> ColumnElement[bool]:
    """The jobs that hold a webhook's pending messages."""
    return and_(Job.lane == lane_of(webhook.id), Job.state == "queued")


def webhook_info(session: Session, webhook: Webhook) -> WebhookInfo:
    oldest = select(Job, func.count().over()).where(waiting_for(webhook)).order_by(Job.id).limit(1)
    job, pending = session.execute(oldest).first() or (None, 0)
    session.refresh(webhook)  # after the jobs, so that a message that is no longer pending has left its mark
    derived = {
        "host": httpx.URL(webhook.url).netloc.decode(),
        "pending": pending,
        "error": (job and failure_of(job)) or webhook.error,
    }
    return WebhookInfo.model_validate(vars(webhook) | derived)
