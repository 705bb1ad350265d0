"""A stored run as a sheet, read from its summary and never from its results."""

import json
import threading
from collections import OrderedDict
from functools import cache

import numpy as np
from sqlalchemy import select, text
from sqlalchemy.orm import Session

from stridewatch.analysis.measurements.points import POINT
from stridewatch.schema.run import Result
from stridewatch_dashboards.views.sheet import Catalog, Entry, Heading, Params, Sheet
from stridewatch_service.database.packing import unpack
from stridewatch_service.runs.content import load_results
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.arrays import ID, run_points
from stridewatch_service.series.models import Roster, Summary

_MOST_CACHED_ENTRIES = 20_000
_SERIES = text("""
    SELECT id, op, impl, CAST(params AS text), unit, better, timer FROM series WHERE id = ANY(CAST(:ids AS int[]))
""")


class _Catalogs:
    """The catalogs of the rosters that were last looked at. A roster never changes, so none goes stale."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: OrderedDict[bytes, Catalog] = OrderedDict()

    def get(self, session: Session, digest: bytes, series_ids: bytes) -> Catalog:
        key = digest + series_ids
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
        catalog = _load_catalog(session, np.frombuffer(series_ids, ID).tolist())
        with self._lock:
            self._kept[key] = catalog
            while len(self._kept) > 1 and sum(len(one.entries) for one in self._kept.values()) > _MOST_CACHED_ENTRIES:
                self._kept.popitem(last=False)
        return catalog


_CATALOGS = _Catalogs()


def _load_catalog(session: Session, series_ids: list[int]) -> Catalog:
    params = cache(lambda stored: Params(json.loads(stored)))
    rows = session.execute(_SERIES, {"ids": f"{{{','.join(map(str, series_ids))}}}"}).all()
    entries = {
        key: Entry(key, op, impl, params(stored), unit, better, timer)
        for key, op, impl, stored, unit, better, timer in rows
    }
    return Catalog([entries[series_id] for series_id in series_ids])


def load_heading(session: Session, row: RunRow) -> Heading:
    stored = session.execute(select(RunRow.header).where(RunRow.id == row.id)).scalar_one()
    return Heading.model_validate_json(unpack(stored))


def load_sheet(session: Session, row: RunRow) -> Sheet | None:
    """None until the run is first judged."""
    query = select(Roster.digest, Roster.series_ids, Summary.points, Summary.of_copy).join(Summary)
    stored = session.execute(query.where(Summary.run_id == row.id)).one_or_none()
    if stored is None:
        return None
    digest, series_ids, points, of_copy = stored
    catalog = _CATALOGS.get(session, digest, series_ids)
    return Sheet(
        load_heading(session, row), catalog, np.frombuffer(points, POINT), np.frombuffer(of_copy, "<f4").tolist()
    )


def result_of_series(session: Session, row: RunRow, series_id: int) -> Result | None:
    stored = run_points(session, row.id)
    positions = np.flatnonzero(stored.series_ids == series_id).tolist() if stored else []
    return load_results(session, row, positions)[0] if positions else None
