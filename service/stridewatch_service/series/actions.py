"""Entering a run into its series."""

import hashlib

import numpy as np
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from stridewatch.analysis.points import Points, summarize
from stridewatch.schema.run import Result, Run
from stridewatch.units import TIME
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.arrays import ID, RunPoints
from stridewatch_service.series.models import Roster, Series, Summary


def series_digest(case_id: str, unit: str, timer: str) -> bytes:
    return hashlib.blake2b(f"{case_id}\0{unit}\0{timer}".encode(), digest_size=16).digest()


def enter_run(session: Session, row: RunRow, run: Run) -> RunPoints:
    """Store a run's summary, making any series that is new. Hold the stream's lock."""
    points, roster = summarize(run.results), _roster(session, row.stream_id, run)
    summary = {"roster_id": roster.id, "points": points.tobytes(), "of_copy": _of_copy(run, points).tobytes()}
    session.execute(insert(Summary).values(run_id=row.id, examined=not row.mainline, **summary))
    return RunPoints(np.frombuffer(roster.series_ids, ID), points)


def _roster(session: Session, stream_id: int, run: Run) -> Roster:
    digests = [series_digest(r.case.id, r.canonical_unit, r.timer or run.timer) for r in run.results]
    directions = "".join(result.direction[0] for result in run.results).encode()
    digest = hashlib.sha256(b"".join(digests) + directions).digest()
    roster = session.scalar(select(Roster).where(Roster.stream_id == stream_id, Roster.digest == digest))
    if roster is None:
        ids = _series_ids(session, stream_id, run, digests)
        roster = Roster(stream_id=stream_id, digest=digest, series_ids=np.array(ids, ID).tobytes())
        session.add(roster)
        session.flush()
    return roster


def _series_ids(session: Session, stream_id: int, run: Run, digests: list[bytes]) -> list[int]:
    stored = session.execute(select(Series.digest, Series.better, Series.id).where(Series.stream_id == stream_id))
    ids = {(digest, better): series_id for digest, better, series_id in stored}
    keys = [(digest, result.direction) for digest, result in zip(digests, run.results, strict=True)]
    new = [
        _series_values(stream_id, key[0], result, run.timer)
        for key, result in zip(keys, run.results, strict=True)
        if key not in ids
    ]
    if new:
        upsert = insert(Series)
        upsert = upsert.on_conflict_do_update(
            index_elements=["stream_id", "digest"], set_={"better": upsert.excluded.better}
        )
        made = session.execute(upsert.returning(Series.digest, Series.better, Series.id), new)
        ids |= {(digest, better): series_id for digest, better, series_id in made}
    return [ids[key] for key in keys]


def _series_values(stream_id: int, digest: bytes, result: Result, timer: str) -> dict[str, object]:
    case = result.case
    return {
        "stream_id": stream_id,
        "digest": digest,
        "case_id": case.id,
        "op": case.op,
        "impl": case.impl,
        "params": case.params,
        "unit": result.canonical_unit,
        "better": result.direction,
        "timer": result.timer or timer,
    }


def _of_copy(run: Run, points: Points) -> np.ndarray:
    def copy_time(result: Result) -> float:
        if result.canonical_unit != TIME:
            return np.nan
        if result.copy_us is None and result.bytes and run.copy_gbps:
            return result.bytes / run.copy_gbps / 1e3
        return result.copy_us or np.nan

    with np.errstate(all="ignore"):
        fractions: np.ndarray = (np.array([copy_time(result) for result in run.results]) / points["value"]).astype(
            "<f4"
        )
    fractions[~np.isfinite(fractions)] = np.nan
    return fractions
