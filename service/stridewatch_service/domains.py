"""Every domain. Importing this module also declares every table."""

from stridewatch_service.alerts import routes as alerts
from stridewatch_service.archive import routes as archive
from stridewatch_service.domain import Domain
from stridewatch_service.fleet import domain as fleet
from stridewatch_service.projects import routes as projects
from stridewatch_service.rules import routes as rules
from stridewatch_service.runs import routes as runs
from stridewatch_service.series import examining
from stridewatch_service.series import routes as series
from stridewatch_service.tokens import routes as tokens
from stridewatch_service.verdicts import judging
from stridewatch_service.verdicts import routes as verdicts
from stridewatch_service.verdicts.actions import JUDGE
from stridewatch_service.webhooks import domain as webhooks

DOMAINS = (
    Domain([projects.router]),
    Domain([tokens.router]),
    Domain([runs.router]),
    Domain([verdicts.router], {JUDGE: judging.TASK}),
    Domain([series.router], {examining.EXAMINE: examining.TASK}),
    Domain([alerts.router]),
    Domain([rules.router]),
    Domain([archive.router]),
    fleet.DOMAIN,
    webhooks.DOMAIN,
)
