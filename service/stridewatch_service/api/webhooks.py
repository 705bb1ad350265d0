from fastapi import APIRouter

from stridewatch.schema.base import Page
from stridewatch.schema.webhooks import IssuedWebhook, NewWebhook, WebhookInfo
from stridewatch_service.tokens.dependencies import Admin
from stridewatch_service.web.dependencies import PagingDep, RowId, SessionDep
from stridewatch_service.webhooks import actions, queries

router = APIRouter(prefix="/projects/{project}/webhooks", tags=["webhooks"])


@router.post("", status_code=201)
def add_webhook(session: SessionDep, access: Admin, new: NewWebhook) -> IssuedWebhook:
    """Send new and fixed alerts to a URL. Neither the URL nor the secret is shown again."""
    return actions.add_webhook(session, access, new)


@router.get("")
def list_webhooks(session: SessionDep, access: Admin, paging: PagingDep) -> Page[WebhookInfo]:
    return queries.list_webhooks(session, access.project, paging)


@router.post("/{webhook_id}/pings", status_code=202)
def ping_webhook(session: SessionDep, access: Admin, webhook_id: RowId) -> None:
    """Queue a test message, and have those that wait before it tried again at once."""
    actions.ping_webhook(session, access, webhook_id)


@router.delete("/{webhook_id}", status_code=204)
def remove_webhook(session: SessionDep, access: Admin, webhook_id: RowId) -> None:
    actions.remove_webhook(session, access, webhook_id)
