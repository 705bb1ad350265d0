"""Reading summaries back as arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select, text
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.arrays import Floats
from stridewatch.analysis.measurements.points import POINT, Points, absent_points
from stridewatch_service.database.bulk import fetch_binary
from stridewatch_service.series.models import Summary

ID = np.dtype("<i4")
Ids = NDArray[np.int32]

_RUNS_A_FETCH = 64
_BYTES_A_FETCH = 2**20
_ABSENT = absent_points(1).tobytes()
_SLICES = text("""
    SELECT run_id, substring(points FROM wanted.start FOR :size)
    FROM unnest(CAST(:runs AS int[]), CAST(:starts AS int[])) AS wanted(run_id, start)
    JOIN summaries USING (run_id)
""")


@dataclass(frozen=True)
class RunPoints:
    """A run's points and their series, in the order of its results."""

    series_ids: Ids
    points: Points
    roster_id: int

    @classmethod
    def read(cls, series_ids: bytes, points: bytes, roster_id: int) -> "RunPoints":
        return cls(np.frombuffer(series_ids, ID), np.frombuffer(points, POINT), roster_id)


def positions_in(roster: Ids, series_ids: Ids) -> NDArray[np.intp]:
    """Where each series stands in a roster, or -1."""
    order = np.argsort(roster)
    nearest = order[np.searchsorted(roster, series_ids, sorter=order).clip(max=len(roster) - 1)]
    return np.where(roster[nearest] == series_ids, nearest, -1)


def is_entered(session: Session, run_id: int) -> bool:
    return bool(fetch_binary(session, "SELECT 1 FROM summaries WHERE run_id = %s", run_id))


def run_points(session: Session, run_id: int) -> RunPoints | None:
    """None until the run is first judged."""
    query = "SELECT series_ids, points, id FROM summaries JOIN rosters ON rosters.id = roster_id WHERE run_id = %s"
    return next((RunPoints.read(*stored) for stored in fetch_binary(session, query, run_id)), None)


def of_copy(session: Session, run_id: int) -> NDArray[np.float32]:
    """For each result of a judged run, the fraction of copy bandwidth that it reached, or NaN."""
    return np.frombuffer(session.execute(select(Summary.of_copy).where(Summary.run_id == run_id)).scalar_one(), "<f4")


def point_matrix(session: Session, run_ids: Sequence[int], series_ids: Ids, own_roster: int | None = None) -> Points:
    """A row a run and a column a series. `own_roster` is one that is known to hold just these series, in order."""
    matrix = absent_points((len(run_ids), len(series_ids)))
    # Copying whole records as bytes is many times quicker than field by field.
    records = matrix.view(f"V{POINT.itemsize}")
    start, largest = 0, max(len(series_ids), 1) * POINT.itemsize
    while start < len(run_ids):
        end = start + min(1 + _BYTES_A_FETCH // largest, _RUNS_A_FETCH)
        row_of = {run_id: row for row, run_id in enumerate(run_ids[start:end], start)}
        stored = _binary(session, "SELECT run_id, roster_id, points FROM summaries WHERE run_id = ANY(%s)", row_of)
        others = {roster_id for _, roster_id, _ in stored if roster_id != own_roster}
        positions = _positions(session, others, series_ids) if others else {}
        for run_id, roster_id, points in stored:
            if roster_id == own_roster:
                records[row_of[run_id]] = np.frombuffer(points, records.dtype)
            else:
                # A series that the run lacks is at -1, which takes the absent point put last.
                records[row_of[run_id]] = np.frombuffer(points + _ABSENT, records.dtype).take(positions[roster_id])
            largest = max(largest, len(points))
        start = end
    return matrix


def series_points(session: Session, run_ids: Sequence[int], series_id: int) -> Points:
    """One series' point in each run, reading only its own bytes of each summary."""
    rosters = _binary(session, "SELECT run_id, roster_id FROM summaries WHERE run_id = ANY(%s)", run_ids)
    positions = _positions(session, {roster_id for _, roster_id in rosters}, np.array([series_id], ID))
    starts = {run: int(at) * POINT.itemsize + 1 for run, roster in rosters if (at := positions[roster][0]) >= 0}
    slices = session.execute(_SLICES, {"runs": list(starts), "starts": list(starts.values()), "size": POINT.itemsize})
    found = {run_id: data for run_id, data in slices}  # noqa: C416
    return np.frombuffer(b"".join(found.get(run_id, _ABSENT) for run_id in run_ids), POINT)


def roster_signs(session: Session, roster_id: int, series_ids: Ids) -> Floats:
    """Which way a roster's runs say is better for some of its series, as `signs_of` gives it."""
    [(ids, stored)] = _binary(session, "SELECT series_ids, signs FROM rosters WHERE id = ANY(%s)", [roster_id])
    signs = np.frombuffer(stored, np.int8)[positions_in(np.frombuffer(ids, ID), series_ids)]
    return np.where(signs, signs, np.nan)


def _positions(session: Session, roster_ids: Iterable[int], series_ids: Ids) -> dict[int, NDArray[np.intp]]:
    rosters = _binary(session, "SELECT id, series_ids FROM rosters WHERE id = ANY(%s)", roster_ids)
    return {roster_id: positions_in(np.frombuffer(ids, ID), series_ids) for roster_id, ids in rosters}


def _binary(session: Session, query: str, keys: Iterable[int]) -> list[Any]:
    return fetch_binary(session, query, list(keys))
