"""Impls side by side, by layout."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stridewatch_dashboards import rendering
from stridewatch_dashboards.figures.base import (
    INK,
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

_MOST_LAYOUTS, _MOST_PROBLEMS, _MOST_IMPLS = 24, 14, 8
_LOG_ABOVE = 100
_FAULTS = {"incorrect": "wrong", "crashed": "crash"}


@dataclass(frozen=True)
class _Bar:
    impl: str
    slot: int
    position: int


def impls_by_layout(sheet: Sheet, grid: Grid, row: str, case_url: Callable[[int], str | None]) -> Figure | None:
    """One row of the grid. Where there is one layout, that row and its neighbours instead, as lying bars."""
    if grid.flat:
        places = [(near, grid.columns[0]) for near in grid.rows_around(row, _MOST_PROBLEMS)]
        labels = [f"{text(near, 48)} " for near, _ in places]
    else:
        places = [(row, column) for column in grid.columns_of(row)[:_MOST_LAYOUTS]]
        labels = ["<br>".join(text(word, 20) for word in column.split(maxsplit=2)) or "default" for _, column in places]
    bars = [
        _Bar(impl, slot, position)
        for impl in grid.impls[:_MOST_IMPLS]
        for slot, place in enumerate(places)
        if (position := grid.cells.get((impl, *place))) is not None
    ]
    first = next((sheet.entries[bar.position] for bar in bars if sheet.statuses[bar.position] == "ok"), None)
    if first is None:
        return None
    bars = [bar for bar in bars if sheet.entries[bar.position].unit == first.unit]
    values = [sheet.values[bar.position] for bar in bars if sheet.statuses[bar.position] == "ok"]
    size, measure = _measure_axis(values, first.unit, first.better)
    bars = [bar for bar in bars if sheet.statuses[bar.position] in ("ok", *_FAULTS)]
    traces = [
        _trace(sheet, own, size, lying=grid.flat) | {"customdata": [case_url(bar.position) for bar in own]}
        for impl in grid.impls
        if (own := [bar for bar in bars if bar.impl == impl])
    ]
    ticks = {"ticklabeloverflow": "allow", "tickfont": {"size": 11}}
    if grid.flat:
        height = 100 + len(places) * (10 + 12 * len(traces))
        return figure(
            traces, height, xaxis=measure, yaxis=named_ticks(labels, range=[len(places) - 0.5, -0.5], **ticks)
        )
    margin = max(0.5, (5 - len(places)) / 2)
    layouts = named_ticks(labels, range=[-margin, len(places) - 1 + margin], **ticks)
    return figure(traces, 320, bargap=0.25, xaxis=layouts, yaxis=measure)


def _measure_axis(values: list[float], unit: str, better: str) -> tuple[float, dict[str, Any]]:
    """What to divide the values by, and their axis."""
    if not 0 < min(values) < max(values) / _LOG_ABOVE:
        name, size = axis_unit(values, unit)
        return size, axis(measure_title(name, unit, better))
    powers = range(math.floor(math.log10(min(values))), math.ceil(math.log10(max(values))) + 1)
    ticks = [10.0**power for power in powers if abs(power) < 100]
    labels = [text(rendering.value(tick, unit), 30) for tick in ticks]
    return 1.0, axis(measure_title("log scale", unit, better), type="log", tickvals=ticks, ticktext=labels)


def _trace(sheet: Sheet, bars: list[_Bar], size: float, lying: bool) -> dict[str, Any]:
    """A wrong or crashed result has a word in place of its bar."""
    impl, faults = bars[0].impl, [_FAULTS.get(sheet.statuses[bar.position], "") for bar in bars]
    lengths = [0 if fault else sheet.values[bar.position] / size for bar, fault in zip(bars, faults, strict=True)]
    slots = [bar.slot for bar in bars]
    return {
        "type": "bar",
        "name": text(impl, 40),
        **({"orientation": "h", "x": lengths, "y": slots} if lying else {"x": slots, "y": lengths, "textangle": -90}),
        "text": faults,
        "textposition": "outside",
        "constraintext": "none",
        "textfont": {"color": INK, "size": 11},
        "hovertext": [_hover(sheet, bar.position) for bar in bars],
        "marker": {"color": colours(sheet.catalog.impls, sheet.heading.reference)[impl]},
    }


def _hover(sheet: Sheet, position: int) -> str:
    entry, reference = sheet.entries[position], sheet.heading.reference
    of_copy, against = rendering.share(sheet.of_copy[position]), rendering.ratio(sheet.over_reference[position])
    value = rendering.value(sheet.values[position], entry.unit) or rendering.label(sheet.statuses[position])
    return lines(
        f"{entry.impl}: {value}",
        entry.params.words or entry.op,
        of_copy and f"{of_copy} of copy bandwidth",
        f"{against} {reference}" if against and entry.impl != reference else "",
    )
