"""Impls side by side, by layout."""

from collections.abc import Callable

from stridewatch_dashboards import rendering
from stridewatch_dashboards.figures.base import (
    Figure,
    axis,
    axis_unit,
    colours,
    figure,
    lines,
    measure_title,
    named_ticks,
    text,
)
from stridewatch_dashboards.views.grid import Grid
from stridewatch_dashboards.views.sheet import Sheet

MOST_GROUPS = 24
_MOST_IMPLS = 8
_LOG_ABOVE = 100


def impls_by_layout(sheet: Sheet, grid: Grid, row: str, case_url: Callable[[int], str | None]) -> Figure | None:
    """One row of the grid. Where there is one layout, that row and its neighbours instead."""
    if grid.flat:
        start = max(0, min(grid.rows.index(row) - MOST_GROUPS // 2, len(grid.rows) - MOST_GROUPS))
        places = [(near, grid.columns[0]) for near in grid.rows[start : start + MOST_GROUPS]]
        labels = [text(near, 36) for near, _ in places]
    else:
        places = [(row, column) for column in grid.columns[:MOST_GROUPS]]
        labels = ["<br>".join(text(word, 20) for word in column.split(maxsplit=2)) or "default" for _, column in places]
    timed = [
        (impl, slot, position)
        for impl in grid.impls[:_MOST_IMPLS]
        for slot, place in enumerate(places)
        if (position := grid.cells.get((impl, *place))) is not None and sheet.statuses[position] == "ok"
    ]
    if not timed:
        return None
    first = sheet.entries[timed[0][2]]
    timed = [bar for bar in timed if sheet.entries[bar[2]].unit == first.unit]
    values = [sheet.values[position] for _, _, position in timed]
    name, size = axis_unit(values, first.unit)
    colour = colours(sheet.catalog.impls, sheet.heading.reference)
    traces = [
        {
            "type": "bar",
            "name": text(impl, 40),
            "x": [slot for slot, _ in bars],
            "y": [sheet.values[position] / size for _, position in bars],
            "hovertext": [_hover(sheet, position) for _, position in bars],
            "customdata": [case_url(position) for _, position in bars],
            "marker": {"color": colour[impl]},
        }
        for impl in grid.impls
        if (bars := [(slot, position) for owner, slot, position in timed if owner == impl])
    ]
    spread = {"type": "log", "dtick": 1} if 0 < min(values) < max(values) / _LOG_ABOVE else {}
    margin = max(0.5, (4 - len(places)) / 2)
    return figure(
        traces,
        420 if grid.flat else 320,
        bargap=0.25,
        xaxis=named_ticks(labels, range=[-margin, len(places) - 1 + margin]),
        yaxis=axis(measure_title(name, first.unit, first.better), **spread),
    )


def _hover(sheet: Sheet, position: int) -> str:
    entry, reference = sheet.entries[position], sheet.heading.reference
    of_copy, against = rendering.share(sheet.of_copy[position]), rendering.ratio(sheet.over_reference[position])
    return lines(
        f"{entry.impl}: {rendering.value(sheet.values[position], entry.unit)}",
        entry.params.words or entry.op,
        of_copy and f"{of_copy} of copy bandwidth",
        f"{against} {reference}" if against and entry.impl != reference else "",
    )
