"""Where a call's time goes: its launches as a stacked bar, beside those of the results that it is compared with."""

from collections.abc import Sequence
from itertools import accumulate

from stridewatch.schema.run import Launch, Result
from stridewatch.units import TIME, format_value
from stridewatch_dashboards.figures.base import (
    BAD,
    GOOD,
    INK,
    PAPER,
    Figure,
    axis,
    axis_unit,
    figure,
    lines,
    named_ticks,
    text,
)

_MARKERS: dict[str, dict[str, object]] = {
    "kernel": {"color": GOOD},
    "layout copy": {"color": BAD, "pattern": {"shape": "/", "fillmode": "overlay", "fgcolor": PAPER, "solidity": 0.2}},
    "memcpy or memset": {"color": "var(--grey)"},
}


def _role(launch: Launch) -> str:
    return "layout copy" if launch.layout_copy else "kernel" if launch.kind == "kernel" else "memcpy or memset"


def launch_bars(named: Sequence[tuple[str, Result]]) -> Figure | None:
    """The first is the case itself."""
    if not named[0][1].launches:
        return None
    rows = [(name, result.launches) for name, result in named if result.launches]
    totals = [sum(launch.time_us for launch in launches) for _, launches in rows]
    unit, size = axis_unit(totals, TIME)
    segments = [
        (row, start, launch)
        for row, (_, launches) in enumerate(rows)
        for start, launch in zip(accumulate((each.time_us for each in launches), initial=0.0), launches, strict=False)
    ]
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": role,
            "y": [row for row, _, _ in own],
            "base": [start / size for _, start, _ in own],
            "x": [launch.time_us / size for _, _, launch in own],
            "hovertext": [lines(f"{role}: {format_value(one.time_us, TIME)}", one.name) for _, _, one in own],
            "marker": marker | {"line": {"color": PAPER, "width": 1.5}},
            "width": 0.66,
        }
        for role, marker in _MARKERS.items()
        if (own := [segment for segment in segments if _role(segment[2]) == role])
    ]
    at_end = {"showarrow": False, "xanchor": "left", "xshift": 4, "font": {"color": INK}}
    return figure(
        traces,
        90 + 38 * len(rows),
        barmode="overlay",
        xaxis=axis(f"device time, {unit}", range=[0, 1.18 * max(totals) / size or 1]),
        yaxis=named_ticks([f"{text(name, 30)} " for name, _ in rows], range=[len(rows) - 0.5, -0.5]),
        annotations=[
            at_end | {"x": total / size, "y": row, "text": format_value(total, TIME)}
            for row, total in enumerate(totals)
        ],
    )
