"""Webhooks: where a project's alerts are sent, and what is sent."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from stridewatch.schema.alerts import AlertInfo
from stridewatch.schema.base import Label, Reply, Request
from stridewatch.schema.project import WebUrl

WebhookKind = Literal["json", "slack"]
Event = Literal["alert.opened", "alert.fixed", "ping"]


class NewWebhook(Request):
    url: WebUrl = Field(repr=False, description="Never shown again, since it may hold a credential, as Slack's does.")
    kind: WebhookKind = "json"
    name: Label | None = Field(None, description="Tells it from others on its host, such as `#kernels`.")


class WebhookInfo(Reply):
    id: int
    name: str | None = None
    kind: WebhookKind
    host: str = Field(description="All that is shown of the URL.")
    created_by: str
    created_at: datetime
    delivered_at: datetime | None = Field(description="When a message last got through.")
    pending: int = Field(description="How many messages wait to be sent.")
    dropped: int = Field(description="How many were given up on.")
    error: str | None = Field(description="Why the last attempt failed, if it did.")


class IssuedWebhook(WebhookInfo):
    secret: str | None = Field(repr=False, description="The signing secret, shown this once. Slack needs none.")


class WebhookMessage(Reply):
    """The body that a `json` webhook receives."""

    type: Event
    timestamp: datetime = Field(description="When it happened.")
    project: str
    alert: AlertInfo | None = Field(None, description="As it was then. A ping has none.")
    url: str | None = Field(None, description="The alert's page, where the service knows its public URL.")
