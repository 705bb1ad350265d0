"""Where alerts are sent."""

from collections.abc import Iterator

from stridewatch.client.transport import Transport
from stridewatch.schema.webhooks import IssuedWebhook, NewWebhook, WebhookInfo


class WebhookCalls(Transport):
    def add_webhook(self, webhook: NewWebhook) -> IssuedWebhook:
        return self.parse(IssuedWebhook, self.send("POST", self.in_project("/webhooks"), webhook))

    def webhooks(self) -> Iterator[WebhookInfo]:
        return self.pages(WebhookInfo, self.in_project("/webhooks"))

    def ping_webhook(self, webhook_id: int) -> None:
        """Queue a test message, and have those that wait before it tried again at once."""
        self.send("POST", self.in_project(f"/webhooks/{webhook_id}/pings"))

    def remove_webhook(self, webhook_id: int) -> None:
        self.send("DELETE", self.in_project(f"/webhooks/{webhook_id}"))
