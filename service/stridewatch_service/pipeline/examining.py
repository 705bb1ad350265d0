"""Shortly after runs of the default branch arrive: change points, and the alerts for them."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from stridewatch_service.alerts.from_changes import raise_alerts
from stridewatch_service.alerts.observations import runs_from
from stridewatch_service.alerts.opening import is_news
from stridewatch_service.fleet.bisection import queue_review
from stridewatch_service.jobs.background import Task, enqueue, enqueue_once
from stridewatch_service.jobs.models import Job
from stridewatch_service.memory import room_for
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.examining import examine
from stridewatch_service.verdicts.actions import judging_lane
from stridewatch_service.webhooks.actions import announce

EXAMINE = "examine"
# The wait has a burst of runs examined once. It grows with the job's cost, so that verdicts keep most of the CPU.
_DELAY = 2.0
_DELAY_A_SERIES = 0.001
_MOST_PUT_OFF = 30


def queue_examining(session: Session, row: RunRow) -> None:
    enqueue_once(session, row.project_id, EXAMINE, row.stream_id, _DELAY + _DELAY_A_SERIES * row.result_count)


def _do(session: Session, job: Job) -> None:
    """Someone waits for each verdict and nobody for this, so it gives way to them for a while."""
    stream_id, put_off = job.payload["stream"], job.payload.get("put_off", 0)
    judging = exists().where(Job.lane == judging_lane(stream_id), Job.state == "queued")
    if put_off < _MOST_PUT_OFF and session.scalar(select(judging)):
        enqueue(
            session, job.project_id, EXAMINE, {"stream": stream_id, "put_off": put_off + 1}, lane=job.lane, delay=_DELAY
        )
        return
    with room_for(sum(head.result_count for head in runs_from(session, stream_id, None, 1))):
        if opened := raise_alerts(session, *examine(session, stream_id)):
            announce(session, filter(is_news, opened))
            queue_review(session, opened[0].run)


TASK = Task(_do)
