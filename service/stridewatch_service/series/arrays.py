"""Reading summaries back as arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select, text
from sqlalchemy.orm import Session

from stridewatch.analysis.points import POINT, Points, absent_points
from stridewatch_service.database.bulk import fetch_binary
from stridewatch_service.series.models import Roster, Summary

ID = np.dtype("<i4")
Ids = NDArray[np.int32]

_RUNS_A_FETCH = 64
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


def positions_in(roster: Ids, series_ids: Ids) -> NDArray[np.intp]:
    """Where each series stands in a roster, or -1."""
    order = np.argsort(roster)
    nearest = order[np.searchsorted(roster, series_ids, sorter=order).clip(max=len(roster) - 1)]
    return np.where(roster[nearest] == series_ids, nearest, -1)


def run_points(session: Session, run_id: int) -> RunPoints | None:
    """None until the run is first judged."""
    query = select(Roster.series_ids, Summary.points).join(Summary).where(Summary.run_id == run_id)
    stored = session.execute(query).one_or_none()
    return RunPoints(np.frombuffer(stored[0], ID), np.frombuffer(stored[1], POINT)) if stored else None


def of_copy(session: Session, run_id: int) -> NDArray[np.float32]:
    """For each result of a judged run, the fraction of copy bandwidth that it reached, or NaN."""
    return np.frombuffer(session.execute(select(Summary.of_copy).where(Summary.run_id == run_id)).scalar_one(), "<f4")


def point_matrix(session: Session, run_ids: Sequence[int], series_ids: Ids) -> Points:
    """A row a run and a column a series."""
    matrix = absent_points((len(run_ids), len(series_ids)))
    # Copying whole records as bytes is many times quicker than field by field.
    records = matrix.view(f"V{POINT.itemsize}")
    for start in range(0, len(run_ids), _RUNS_A_FETCH):
        row_of = {run_id: row for row, run_id in enumerate(run_ids[start : start + _RUNS_A_FETCH], start)}
        stored = _binary(session, "SELECT run_id, roster_id, points FROM summaries WHERE run_id = ANY(%s)", row_of)
        positions = _positions(session, {roster_id for _, roster_id, _ in stored}, series_ids)
        for run_id, roster_id, points in stored:
            present = positions[roster_id] >= 0
            records[row_of[run_id], present] = np.frombuffer(points, records.dtype)[positions[roster_id][present]]
    return matrix


def series_points(session: Session, run_ids: Sequence[int], series_id: int) -> Points:
    """One series' point in each run, reading only its own bytes of each summary."""
    rosters = _binary(session, "SELECT run_id, roster_id FROM summaries WHERE run_id = ANY(%s)", run_ids)
    positions = _positions(session, {roster_id for _, roster_id in rosters}, np.array([series_id], ID))
    starts = {run: int(at) * POINT.itemsize + 1 for run, roster in rosters if (at := positions[roster][0]) >= 0}
    slices = session.execute(_SLICES, {"runs": list(starts), "starts": list(starts.values()), "size": POINT.itemsize})
    found, absent = {run_id: data for run_id, data in slices}, absent_points(1).tobytes()  # noqa: C416
    return np.frombuffer(b"".join(found.get(run_id, absent) for run_id in run_ids), POINT)


def _positions(session: Session, roster_ids: Iterable[int], series_ids: Ids) -> dict[int, NDArray[np.intp]]:
    rosters = _binary(session, "SELECT id, series_ids FROM rosters WHERE id = ANY(%s)", roster_ids)
    return {roster_id: positions_in(np.frombuffer(ids, ID), series_ids) for roster_id, ids in rosters}


def _binary(session: Session, query: str, keys: Iterable[int]) -> list[Any]:
    return fetch_binary(session, query, list(keys))
