from functools import partial
from http import HTTPStatus
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import JSONResponse

from stridewatch.schema.run import PostedRun
from stridewatch.schema.verdict import Verdict
from stridewatch_service.database.turns import Turns
from stridewatch_service.pipeline.preview import preview_verdict
from stridewatch_service.runs.parsing import parse_run
from stridewatch_service.runs.queries import get_run
from stridewatch_service.tokens.access import Access, Right
from stridewatch_service.tokens.dependencies import Writer, needs_briefly
from stridewatch_service.verdicts import actions, comparing, queries
from stridewatch_service.web.bodies import read_large_body
from stridewatch_service.web.dependencies import DatabaseDep, SessionDep, SignalsDep
from stridewatch_service.web.openapi import body_of

router = APIRouter(prefix="/projects/{project}", tags=["verdicts"])

_LONGEST_WAIT = 300
# Each has a whole run in memory and keeps the interpreter busy, so two at once would be no quicker.
_COMPARISONS = Turns(1, patience=45)

BriefReader = Annotated[Access, Depends(needs_briefly(Right.READ))]
Named = Annotated[str, Query(description="A run id, a commit, a branch or a tag.")]


@router.get(
    "/runs/{run_id}/verdict", response_model=Verdict, responses={202: {"description": "The verdict is not ready."}}
)
async def read_verdict(
    database: DatabaseDep,
    signals: SignalsDep,
    access: BriefReader,
    run_id: UUID,
    wait: Annotated[float, Query(ge=0, description=f"Seconds to wait for it, up to {_LONGEST_WAIT}.")] = 5,
) -> Response:
    """The verdict, once ready."""
    look = partial(database.run, lambda session: queries.ready_verdict_json(session, access.project, run_id))
    verdict = await signals.wait_for(f"verdict:{run_id}", look, min(wait, _LONGEST_WAIT))
    if verdict is None:
        return JSONResponse({"status": "pending"}, HTTPStatus.ACCEPTED, {"Retry-After": "1"})
    return Response(verdict, media_type="application/json")


@router.post("/runs/{run_id}/verdict", status_code=HTTPStatus.ACCEPTED)
def judge_again(session: SessionDep, access: Writer, run_id: UUID) -> None:
    """Judge a run again, with today's rules and history."""
    actions.queue_judging(session, get_run(session, access.project, run_id))


@router.get("/compare", response_model=Verdict)
async def compare(database: DatabaseDep, access: BriefReader, base: Named, head: Named) -> Response:
    """The verdict on one run against another alone. Nothing is stored."""
    async with _COMPARISONS.take():
        spelled = await database.run(lambda s: comparing.compare(s, access.project, base, head).model_dump_json())
    return Response(spelled, media_type="application/json")


@router.post("/preview", response_model=Verdict, openapi_extra=body_of(PostedRun))
async def preview(
    database: DatabaseDep, access: Annotated[Access, Depends(needs_briefly(Right.POST_RUNS))], request: Request
) -> Response:
    """The verdict that a run would get if it were posted now. Nothing is stored."""
    body = await read_large_body(request)
    async with _COMPARISONS.take():
        spelled = await database.run(lambda s: preview_verdict(s, access.project, parse_run(body)).model_dump_json())
    return Response(spelled, media_type="application/json")
