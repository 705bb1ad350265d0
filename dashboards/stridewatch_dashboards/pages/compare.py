"""Any two commits, runs, impls or device models."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Response

from stridewatch_dashboards.pages.sheets import load_sheet
from stridewatch_dashboards.views.comparison import Ruler, compare_sheets
from stridewatch_dashboards.views.tables import Table
from stridewatch_dashboards.web.visits import Reading, Visit
from stridewatch_service.errors import Invalid, NotFound
from stridewatch_service.runs.models import RunRow
from stridewatch_service.series.latest import latest_runs
from stridewatch_service.verdicts.comparing import runs_named

router = APIRouter()


@dataclass(frozen=True)
class _Match:
    base: RunRow
    head: RunRow


@router.get("/projects/{project}/compare")
def compare(visit: Reading) -> Response:
    latest = latest_runs(visit.session, visit.project)
    sheet = load_sheet(visit.session, latest[0]) if latest else None
    context: dict[str, Any] = {
        "models": sorted({run.stream.device_model for run in latest}),
        "impls": sheet.catalog.impls if sheet else [],
        "comparison": None,
        "problem": None,
    }
    if any(visit.here.get(f"{side}{part}") for side in ("base", "head") for part in ("", "_model", "_impl")):
        try:
            context |= _compared(visit)
        except (NotFound, Invalid) as error:
            return visit.page("compare.html", error.status, **context | {"problem": str(error)})
    return visit.page("compare.html", **context)


def _compared(visit: Visit) -> dict[str, Any]:
    here, matches = visit.here, list(_matches(visit))
    if not matches:
        raise Invalid("the two sides have no runs of the same suite with the same timer and environment")
    match = next((one for one in matches if str(one.head.stream_id) == here.get("stream")), matches[0])
    base, head = load_sheet(visit.session, match.base), load_sheet(visit.session, match.head)
    if base is None or head is None:
        raise NotFound("one of the runs is still being judged; reload in a moment")
    base_impl, head_impl = here.get("base_impl").strip(), here.get("head_impl").strip()
    comparison = compare_sheets(base, head, base_impl, head_impl, here.get("q"))
    table = Table("comparison", comparison.columns(), comparison.pairs, here)
    return {
        "matches": matches,
        "match": match,
        "comparison": comparison,
        "table": table,
        "ruler": Ruler.around(list(table.shown)),
        "impls": list(dict.fromkeys([*head.catalog.impls, *base.catalog.impls])),
    }


def _newest(visit: Visit, side: str) -> list[RunRow]:
    """One side's newest run in each stream. With no name, it is the latest."""
    name, model = visit.here.get(side).strip(), visit.here.get(f"{side}_model")
    latest = name in ("", visit.project.default_branch)
    rows = latest_runs(visit.session, visit.project, name) if latest else runs_named(visit.session, visit.project, name)
    newest: dict[int, RunRow] = {}
    for row in sorted(rows, key=lambda row: bool(row.filters)):
        if model in ("", row.stream.device_model):
            newest.setdefault(row.stream_id, row)
    return list(newest.values())


def _matches(visit: Visit) -> Iterator[_Match]:
    """A run meets the other side's run in its own stream. Only where no stream is shared does it meet another's."""
    bases, heads = _newest(visit, "base"), _newest(visit, "head")
    shared = {row.stream_id for row in bases} & {row.stream_id for row in heads}
    lone = len(bases) == len(heads) == 1
    for head in heads:
        for base in bases:
            ours, theirs = head.stream, base.stream
            alike = lone or (ours.suite, ours.environment) == (theirs.suite, theirs.environment)
            if ours.id == theirs.id or (not shared and alike and ours.timer == theirs.timer):
                yield _Match(base, head)
                break
