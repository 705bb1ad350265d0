"""The background job that looks for change points, shortly after runs of the default branch arrive."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
from sqlalchemy import bindparam, delete, exists, func, select, update
from sqlalchemy.orm import Session

from stridewatch.analysis.changes import Change as Detected
from stridewatch.analysis.changes import detect_many
from stridewatch.analysis.measurements.history import History
from stridewatch.analysis.measurements.priors import Machine
from stridewatch_service.alerts.from_changes import raise_alerts
from stridewatch_service.database.bulk import copy_rows, is_among
from stridewatch_service.database.locks import Lock, hold
from stridewatch_service.jobs.background import Task, enqueue
from stridewatch_service.jobs.models import Job
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series import mainline
from stridewatch_service.series.arrays import ID, Ids, point_matrix
from stridewatch_service.series.found import Found, describe_found
from stridewatch_service.series.mainline import MainlineRun
from stridewatch_service.series.models import Change, Roster, Summary
from stridewatch_service.verdicts.actions import judging_lane

EXAMINE = "examine"
# The wait has a burst of runs examined once. It grows with the job's cost, so that verdicts keep most of the CPU.
_DELAY = 2.0
_DELAY_A_SERIES = 0.001
_MOST_PUT_OFF = 30
_CONTEXT = 200  # runs before the oldest new one
_MOST_RUNS = 10_000
_MOST_POINTS = 400_000  # held at once, which bounds the job's memory
_POINTS_A_PASS = 80_000
_EDGE = 30  # runs at the start of a window that has been cut, where a change is seen with too little before it
# The lock keeps a waiting job from starting before a new run is committed. One that has started is passed over.
_WAITING = (
    select(Job.id)
    .where(Job.lane == bindparam("lane"), Job.state == "queued")
    .limit(1)
    .with_for_update(read=True, skip_locked=True)
)


def queue_examining(session: Session, row: RunRow) -> None:
    lane = f"{EXAMINE}:{row.stream_id}"
    if session.scalar(_WAITING, {"lane": lane}) is None:
        delay = _DELAY + _DELAY_A_SERIES * row.result_count
        enqueue(session, row.project_id, EXAMINE, {"stream": row.stream_id}, lane=lane, delay=delay)


def examine(session: Session, stream_id: int) -> None:
    unexamined = select(RunRow.id, RunRow.commit_time).join(Summary)
    new = session.execute(unexamined.where(RunRow.stream_id == stream_id, ~Summary.examined)).all()
    if not new:
        return
    since_oldest = (RunRow.stream_id == stream_id, RunRow.mainline, RunRow.commit_time >= min(run[1] for run in new))
    wanted = _CONTEXT + session.execute(select(func.count()).where(*since_oldest)).scalar_one()
    depth = min(wanted, _MOST_RUNS)
    runs = mainline.newest(session, stream_id, depth)[::-1]
    edge = _EDGE if len(runs) == depth else 0
    found = [one for one in _find(session, stream_id, runs) if one.change.index >= edge]

    hold(session, Lock.STREAM, stream_id)
    _replace_changes(session, runs[edge:], found)
    raise_alerts(session, runs, found)
    session.execute(update(Summary).where(is_among(Summary.run_id, [run[0] for run in new])).values(examined=True))


def _series_of(session: Session, runs: list[MainlineRun]) -> Ids:
    used = select(Summary.roster_id).where(is_among(Summary.run_id, [run.id for run in runs]))
    rosters = session.scalars(select(Roster.series_ids).where(Roster.id.in_(used)).execution_options(yield_per=100))
    return reduce(np.union1d, (np.frombuffer(roster, ID) for roster in rosters), np.zeros(0, ID))


def _find(session: Session, stream_id: int, runs: list[MainlineRun]) -> Iterator[Found]:
    """Some series at a time, so that a long window costs time and not memory."""
    machine, past = mainline.machine_of(session, stream_id, runs[-1:]), [run.as_past() for run in runs]
    every = _series_of(session, runs)
    for series_ids in np.array_split(every, math.ceil(len(every) * len(runs) / _MOST_POINTS)):
        points = point_matrix(session, [run.id for run in runs], series_ids)
        history = History(past, points, np.zeros(len(series_ids), np.intp))
        yield from describe_found(session, runs, history, series_ids, dict(_detect(history, machine)))


def _detect(history: History, machine: Machine) -> Iterator[tuple[int, list[Detected]]]:
    passes = math.ceil(history.points.size / _POINTS_A_PASS)
    for columns in np.array_split(np.arange(history.points.shape[1]), passes):
        part = replace(history, points=history.points[:, columns], since=history.since[columns])
        yield from ((int(columns[column]), changes) for column, changes in detect_many(part, machine=machine).items())


def _replace_changes(session: Session, runs: list[MainlineRun], found: list[Found]) -> None:
    session.execute(delete(Change).where(is_among(Change.run_id, [run.id for run in runs])))
    rows = {
        (one.series.id, one.first.id): {
            "series_id": one.series.id,
            "run_id": one.first.id,
            "good_sha": one.last_good.sha,
            "kind": one.change.kind,
            "before": one.change.before,
            "after": one.change.after,
            "ratio": one.ratio,
            "software_change": one.software_change,
        }
        for one in found
    }
    copy_rows(session, Change.__tablename__, list(rows.values()))


def _do(session: Session, job: Job) -> None:
    """Someone waits for each verdict and nobody for this, so it gives way to them for a while."""
    stream_id, put_off = job.payload["stream"], job.payload.get("put_off", 0)
    judging = exists().where(Job.lane == judging_lane(stream_id), Job.state == "queued")
    if put_off < _MOST_PUT_OFF and session.scalar(select(judging)):
        enqueue(
            session, job.project_id, EXAMINE, {"stream": stream_id, "put_off": put_off + 1}, lane=job.lane, delay=_DELAY
        )
    else:
        examine(session, stream_id)


TASK = Task(_do)
