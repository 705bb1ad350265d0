"""The client, put together from one class a domain."""

from stridewatch.client.projects import ProjectCalls
from stridewatch.client.runs import RunCalls


class Client(ProjectCalls, RunCalls):
    """`with Client(url, token, project) as client: client.verdict(run_id)`"""
