"""A roofline: arithmetic rate against arithmetic intensity, under the roof that copy bandwidth sets."""

from collections.abc import Mapping

from stridewatch.schema.run import Result
from stridewatch.units import TIME, format_value
from stridewatch_dashboards.figures.base import INK, Figure, axis, colours, figure, lines, text
from stridewatch_dashboards.views.sheet import Sheet

_SPAN = 4  # how far the roof reaches either side of the points


def roofline(sheet: Sheet, results: Mapping[int, Result]) -> Figure | None:
    """`results` are the impls of one task, by position. No run measures peak FLOP/s, so that roof is not drawn."""
    colour = colours(sheet.catalog.impls, sheet.heading.reference)
    traces, intensities, bandwidths = [], [], []
    for position, result in results.items():
        time_us = sheet.values[position]
        if not (result.flops and result.bytes and result.canonical_unit == TIME and time_us > 1e-9):
            continue
        impl, intensity, rate = result.case.impl, result.flops / result.bytes, result.flops / time_us * 1e6
        intensities.append(intensity)
        bandwidths.append(result.bytes / max(result.copy_us, 1e-9) / 1e3 if result.copy_us else 0)
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": text(impl, 40),
                "x": [intensity],
                "y": [rate / 1e9],
                "hovertext": [lines(impl, format_value(rate, "FLOP/s"), f"{intensity:.3g} FLOP a byte")],
                "marker": {"color": colour[impl], "size": 11},
            }
        )
    if not traces:
        return None
    if gbps := sheet.heading.copy_gbps or max(bandwidths):
        ends = [min(intensities) / _SPAN, max(intensities) * _SPAN]
        roof = {"type": "scatter", "mode": "lines", "x": ends, "y": [gbps * end for end in ends], "hoverinfo": "skip"}
        traces.append(roof | {"name": f"copy, {format_value(gbps * 1e9, 'B/s')}", "line": {"color": INK, "width": 1.5}})
    log = {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
    return figure(traces, 260, xaxis=axis("FLOP a byte", **log), yaxis=axis("GFLOP/s", **log))
