"""The routes for runners."""

from http import HTTPStatus
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Request
from sqlalchemy.orm import Session

from stridewatch.schema.fleet import Claim, Heartbeat, JobInfo, Lease, Offer, Outcome, Presence
from stridewatch_service.fleet import leases
from stridewatch_service.fleet.dispatch import Dispatcher
from stridewatch_service.pipeline import endings
from stridewatch_service.tokens.access import Access, Right
from stridewatch_service.tokens.dependencies import Secret, needs, needs_briefly
from stridewatch_service.web.bodies import parse_body, read_large_body, read_small_body
from stridewatch_service.web.dependencies import DatabaseDep, RowId
from stridewatch_service.web.openapi import body_of

router = APIRouter(prefix="/projects/{project}", tags=["runners"])


Runner = Annotated[Access, Depends(needs_briefly(Right.LEASE))]


@router.put("/runners/{runner_id}", status_code=HTTPStatus.NO_CONTENT)
async def announce_runner(database: DatabaseDep, access: Runner, runner_id: UUID, presence: Presence) -> None:
    """Register a card under an id of the runner's choosing, or say that it is in other use or gone."""
    await database.run(lambda session: endings.announce_runner(session, access.project, runner_id, presence))


@router.post("/runners/{runner_id}/claim")
async def claim_job(database: DatabaseDep, access: Runner, request: Request, runner_id: UUID, wanted: Claim) -> Offer:
    """Lease a job that fits the card, waiting for one if need be."""
    dispatcher: Dispatcher = request.app.state.dispatcher
    project, card, idle_for = access.project, wanted.card, wanted.idle_for
    unannounced = [Presence(card=card, state="idle")]

    def claim(session: Session) -> Lease | None:
        if unannounced:
            endings.announce_runner(session, project, runner_id, unannounced.pop())
        return leases.claim(session, project, runner_id, wanted)

    lease = await dispatcher.wait(project.id, card, lambda: database.run(claim), request.is_disconnected, wanted.wait)
    if lease or idle_for is None:
        return Offer(lease=lease)
    return Offer(pending=await database.run(lambda s: leases.is_pending(s, project, card, idle_for + wanted.wait)))


@router.post("/jobs/{job_id}/heartbeat", status_code=HTTPStatus.NO_CONTENT, openapi_extra=body_of(Heartbeat))
async def renew_lease(database: DatabaseDep, request: Request, secret: Secret, project: str, job_id: RowId) -> None:
    """Keep a lease and add to the log. 409 means that the job was cancelled or the lease has lapsed."""
    body = await read_small_body(request)

    def renew(session: Session) -> None:
        access = needs(Right.LEASE)(session, request, secret, project)
        leases.renew(session, access.project, job_id, parse_body(Heartbeat, body))

    await database.run(renew)


@router.post("/jobs/{job_id}/finish", openapi_extra=body_of(Outcome))
async def finish_job(database: DatabaseDep, access: Runner, request: Request, job_id: RowId) -> JobInfo:
    """End an attempt and store its result, both or neither. The body may be gzipped."""
    body = await read_large_body(request)
    return await database.run(lambda s: endings.finish_job(s, access, job_id, parse_body(Outcome, body)))
