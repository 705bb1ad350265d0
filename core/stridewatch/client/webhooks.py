"""Where alerts are sent."""

from stridewatch.client.transport import Transport


class WebhookCalls(Transport):
    pass
