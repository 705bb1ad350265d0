"""What people decide, and what follows from it."""

from sqlalchemy.orm import Session

from stridewatch.schema.alerts import Triage
from stridewatch.schema.project import ProjectChange
from stridewatch.schema.rules import Rule, StoredRule
from stridewatch_service.alerts import actions as alerts
from stridewatch_service.alerts.models import Alert
from stridewatch_service.projects.models import Project
from stridewatch_service.projects.queries import get_in_project
from stridewatch_service.rules.models import RuleRow
from stridewatch_service.rules.queries import stored_rule
from stridewatch_service.runs.actions import redraw_mainline
from stridewatch_service.tokens.access import Access
from stridewatch_service.verdicts.actions import rejudge_latest
from stridewatch_service.webhooks.actions import announce


def add_rule(session: Session, access: Access, rule: Rule) -> StoredRule:
    row = RuleRow(project_id=access.project.id, rule=rule.model_dump(mode="json"), created_by=access.actor)
    session.add(row)
    session.flush()
    rejudge_latest(session, access.project.id)
    return stored_rule(row)


def remove_rule(session: Session, access: Access, rule_id: int) -> None:
    session.delete(get_in_project(session, access.project, RuleRow, "rule", rule_id))
    rejudge_latest(session, access.project.id)


def change_project(session: Session, project: Project, change: ProjectChange) -> None:
    if change.public is not None:
        project.public = change.public
    if "repository_url" in change.model_fields_set:
        project.repository_url = change.repository_url
    if change.default_branch and change.default_branch != project.default_branch:
        project.default_branch = change.default_branch
        redraw_mainline(session, project)
        rejudge_latest(session, project.id)


def triage(session: Session, access: Access, alert: Alert, wanted: Triage) -> None:
    announce(session, alerts.triage(session, alert, access.actor, wanted))
