from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from stridewatch.patterns import parse_pattern
from stridewatch.schema.base import Page
from stridewatch.schema.case import Case
from stridewatch.schema.rules import Rule, StoredRule
from stridewatch_service.database.paging import Paging, page_of
from stridewatch_service.projects.models import Project
from stridewatch_service.rules.models import RuleRow

_OF_PROJECT = select(RuleRow).where(RuleRow.project_id == bindparam("project")).order_by(RuleRow.id)


def stored_rule(row: RuleRow) -> StoredRule:
    rule = Rule.model_validate(row.rule)
    expired = rule.expires is not None and rule.expires <= datetime.now(UTC)
    return StoredRule(id=row.id, rule=rule, created_by=row.created_by, expired=expired)


def list_rules(session: Session, project: Project, paging: Paging) -> Page[StoredRule]:
    return page_of(session, select(RuleRow).where(RuleRow.project_id == project.id), RuleRow.id, paging, stored_rule)


def rules_in_force(session: Session, project_id: int) -> list[Rule]:
    """Oldest first."""
    rows = session.scalars(_OF_PROJECT, {"project": project_id})
    return [stored.rule for stored in map(stored_rule, rows) if not stored.expired]


def silences(rules: Sequence[Rule], case: Case, kind: str, ratio: float | None) -> bool:
    """Whether a mute covers such a finding, or the last threshold for it is not passed."""
    own = [rule for rule in rules if (rule.kind or (kind if rule.mute else "regression")) == kind]
    own = [rule for rule in own if parse_pattern(rule.pattern).matches(case)]
    return any(rule.mute for rule in own) or bool(own and ratio and ratio <= (own[-1].threshold or 1))
