from sqlalchemy import delete
from sqlalchemy.orm import Session

from stridewatch.schema.rules import Rule, StoredRule
from stridewatch_service.errors import NotFound
from stridewatch_service.rules.models import RuleRow
from stridewatch_service.rules.queries import stored_rule
from stridewatch_service.tokens.access import Access


def add_rule(session: Session, access: Access, rule: Rule) -> StoredRule:
    row = RuleRow(project_id=access.project.id, rule=rule.model_dump(mode="json"), created_by=access.actor)
    session.add(row)
    session.flush()
    return stored_rule(row)


def remove_rule(session: Session, access: Access, rule_id: int) -> None:
    remove = delete(RuleRow).where(RuleRow.id == rule_id, RuleRow.project_id == access.project.id)
    if session.scalar(remove.returning(RuleRow.id)) is None:
        raise NotFound(f"project {access.project.name} has no rule {rule_id}")
