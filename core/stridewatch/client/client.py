"""The client, put together from one class a domain."""

from stridewatch.client.fleet import FleetCalls
from stridewatch.client.projects import ProjectCalls
from stridewatch.client.runs import RunCalls
from stridewatch.client.tracking import TrackingCalls
from stridewatch.client.webhooks import WebhookCalls


class Client(ProjectCalls, RunCalls, TrackingCalls, FleetCalls, WebhookCalls):
    """`with Client(url, token, project) as client: client.verdict(run_id)`"""
