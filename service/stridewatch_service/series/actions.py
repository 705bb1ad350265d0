"""Entering a run into its series."""

import hashlib
import json

import msgspec
import numpy as np
from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.bandwidth import share_of_copy
from stridewatch.analysis.measurements.points import Points, signs_of, summarize
from stridewatch.schema.run import Result, Run
from stridewatch_service.database.bulk import copy_rows, fetch_binary, write
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series import mainline
from stridewatch_service.series.arrays import ID, RunPoints
from stridewatch_service.series.models import Roster, Series, Summary
from stridewatch_service.series.ordering import place_run

_ADD_SUMMARY = insert(Summary)
_ROSTER = select(Roster).where(Roster.stream_id == bindparam("stream"), Roster.digest == bindparam("digest"))


def series_digest(case_id: str, unit: str, timer: str) -> bytes:
    return hashlib.blake2b(f"{case_id}\0{unit}\0{timer}".encode(), digest_size=16).digest()


def enter_run(session: Session, row: RunRow, run: Run, points: Points | None = None) -> RunPoints:
    """Store a run's summary, making any series that is new. Hold the stream's lock."""
    points = summarize(run.results) if points is None else points
    roster = _roster(session, row.stream_id, run)
    place_run(session, row)
    if row.mainline and roster.id not in [last.roster_id for last in mainline.newest(session, row.stream_id, 1)]:
        _correct_directions(session, row.stream_id, run, roster)
    summary = {"roster_id": roster.id, "points": points.tobytes(), "of_copy": share_of_copy(run, points).tobytes()}
    write(session, _ADD_SUMMARY, summary | {"run_id": row.id, "examined": not row.mainline})
    return RunPoints(np.frombuffer(roster.series_ids, ID), points, roster.id)


def _roster(session: Session, stream_id: int, run: Run) -> Roster:
    keys = [(result.case.id, result.unit, result.better, result.timer) for result in run.results]
    digest = hashlib.sha256(msgspec.json.encode(keys)).digest()
    roster = session.scalar(_ROSTER, {"stream": stream_id, "digest": digest})
    if roster is None:
        ids = _series_ids(session, stream_id, run)
        signs = np.nan_to_num(signs_of(run.results)).astype(np.int8).tobytes()
        roster = Roster(stream_id=stream_id, digest=digest, series_ids=np.array(ids, ID).tobytes(), signs=signs)
        session.add(roster)
        session.flush()
    return roster


def _series_ids(session: Session, stream_id: int, run: Run) -> list[int]:
    results = {series_digest(r.case.id, r.canonical_unit, r.timer or run.timer): r for r in run.results}
    query = "SELECT digest, id FROM series WHERE stream_id = %s"
    ids = dict(fetch_binary(session, query, stream_id))
    if new := [key for key in results if key not in ids]:
        copy_rows(session, Series.__tablename__, (_series_values(stream_id, at, results[at], run.timer) for at in new))
        ids = dict(fetch_binary(session, query, stream_id))
    return [ids[key] for key in results]


def _correct_directions(session: Session, stream_id: int, run: Run, roster: Roster) -> None:
    """The default branch says which way is better."""
    stored = dict(fetch_binary(session, "SELECT id, better FROM series WHERE stream_id = %s", stream_id))
    series = zip(np.frombuffer(roster.series_ids, ID).tolist(), run.results, strict=True)
    if turned := [{"id": key, "better": result.direction} for key, result in series if stored[key] != result.direction]:
        session.execute(update(Series), turned)


def _series_values(stream_id: int, digest: bytes, result: Result, timer: str) -> dict[str, object]:
    case = result.case
    return {
        "stream_id": stream_id,
        "digest": digest,
        "case_id": case.id,
        "op": case.op,
        "impl": case.impl,
        "params": json.dumps(case.params),
        "unit": result.canonical_unit,
        "better": result.direction,
        "timer": result.timer or timer,
    }
