"""A stored run as a sheet, read from its summary and never from its results."""

import json
import threading
from functools import cache

from cachetools import LRUCache, cached

from stridewatch_dashboards.views.review import Review, review_of
from stridewatch_dashboards.views.sheet import Catalog, Entry, Params, Sheet
from stridewatch_service.memory import CACHES
from stridewatch_service.runs.content import load_head, load_run
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.arrays import RunPoints, of_copy, run_points
from stridewatch_service.series.queries import series_columns
from stridewatch_service.verdicts.queries import load_verdict, verdict_version
from stridewatch_service.web.dependencies import SessionDep

_MOST_CACHED_ENTRIES = 20_000
_MOST_CACHED_FINDINGS = 15_000


@cached(
    LRUCache(_MOST_CACHED_ENTRIES, lambda catalog: min(len(catalog.entries), _MOST_CACHED_ENTRIES)),
    key=lambda session, stored: (session.bind, stored.roster_id),
    condition=threading.Condition(),
)
def _catalog(session: SessionDep, stored: RunPoints) -> Catalog:
    """A roster never changes, so its catalog never goes stale."""
    params = cache(lambda spelled: Params(json.loads(spelled)))
    rows = series_columns(session, stored.series_ids)
    return Catalog([Entry(key, op, impl, params(spelled), *rest) for key, _, op, impl, spelled, *rest in rows])


def load_sheet(session: SessionDep, row: RunRow) -> Sheet | None:
    """None until the run is first judged."""
    if (stored := run_points(session, row.id)) is None:
        return None
    shares = of_copy(session, row.id).tolist()
    return Sheet(load_head(session, row), _catalog(session, stored), stored.points, shares)


def _size(review: Review) -> int:
    """A result takes about a tenth of a finding's memory."""
    return min(50 + len(review.listed) + len(review.sheet.entries) // 10, _MOST_CACHED_FINDINGS)


@cached(
    LRUCache(_MOST_CACHED_FINDINGS, _size),
    key=lambda session, row, version: (session.bind, row.id, version),
    condition=threading.Condition(),  # so that many readers of a new run wait for one of them
)
def _review(session: SessionDep, row: RunRow, version: object) -> Review:
    sheet, verdict = load_sheet(session, row), load_verdict(session, row.id)
    assert sheet is not None
    assert verdict is not None
    return review_of(sheet, verdict, lambda: load_run(session, row))


CACHES.extend([_catalog.cache_clear, _review.cache_clear])


def load_review(session: SessionDep, row: RunRow) -> Review | None:
    """None until the run is first judged, or where judging failed."""
    version = verdict_version(session, row.id)
    return _review(session, row, version) if version and run_points(session, row.id) else None
