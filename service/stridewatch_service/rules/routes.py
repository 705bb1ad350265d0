from fastapi import APIRouter

from stridewatch.schema.base import Page
from stridewatch.schema.rules import Rule, StoredRule
from stridewatch_service.rules import actions, queries
from stridewatch_service.tokens.dependencies import Reader, Writer
from stridewatch_service.web.dependencies import RowId, SessionDep
from stridewatch_service.web.paging import PagingDep

router = APIRouter(prefix="/projects/{project}/rules", tags=["rules"])


@router.post("", status_code=201)
def add_rule(session: SessionDep, access: Writer, rule: Rule) -> StoredRule:
    """Add a mute or a threshold. The newest run of each recent branch is judged again."""
    return actions.add_rule(session, access, rule)


@router.get("")
def list_rules(session: SessionDep, access: Reader, paging: PagingDep) -> Page[StoredRule]:
    return queries.list_rules(session, access.project, paging)


@router.delete("/{rule_id}", status_code=204)
def remove_rule(session: SessionDep, access: Writer, rule_id: RowId) -> None:
    actions.remove_rule(session, access, rule_id)
