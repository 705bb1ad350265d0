from fastapi import APIRouter

from stridewatch.schema.base import Page
from stridewatch.schema.rules import Rule, StoredRule
from stridewatch_service.pipeline import decisions
from stridewatch_service.rules import queries
from stridewatch_service.tokens.dependencies import Reader, Writer
from stridewatch_service.web.dependencies import PagingDep, RowId, SessionDep

router = APIRouter(prefix="/projects/{project}/rules", tags=["rules"])


@router.post("", status_code=201)
def add_rule(session: SessionDep, access: Writer, rule: Rule) -> StoredRule:
    """Add a mute or a threshold. The newest run of each recent branch is judged again."""
    return decisions.add_rule(session, access, rule)


@router.get("")
def list_rules(session: SessionDep, access: Reader, paging: PagingDep) -> Page[StoredRule]:
    return queries.list_rules(session, access.project, paging)


@router.delete("/{rule_id}", status_code=204)
def remove_rule(session: SessionDep, access: Writer, rule_id: RowId) -> None:
    decisions.remove_rule(session, access, rule_id)
