"""The API's routes, a file a domain. They parse, call and return. Importing them declares every table."""

from stridewatch_service.api import (
    alerts,
    archive,
    fleet,
    projects,
    rules,
    runners,
    runs,
    series,
    tokens,
    verdicts,
    webhooks,
)

PREFIX = "/api/v1"
ROUTERS = [
    module.router
    for module in (projects, tokens, runs, verdicts, series, alerts, rules, archive, fleet, runners, webhooks)
]
