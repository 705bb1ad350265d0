"""What the figures share. Colours are the style sheet's variables, which charts.js resolves for the theme."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

from stridewatch.analysis.findings.evidence import PEERS
from stridewatch.units import TIME, format_value, parse_unit
from stridewatch_dashboards.rendering import shorten

Figure = dict[str, Any]

INK, FAINT, RULE, PAPER = "var(--ink)", "var(--faint)", "var(--rule)", "var(--card)"
GOOD, BAD, BAND = "var(--series0)", "var(--series1)", "var(--band)"
_SERIES = 6


def text(words: str, most: int = 120) -> str:
    """Plotly reads tags, entities and `%{...}` in labels. This keeps users' names as they are."""
    return html.escape(shorten(words, most), quote=False).replace("%{", "&#37;{")


def lines(*parts: str) -> str:
    return "<br>".join(text(part) for part in parts if part)


def colours(impls: Sequence[str], reference: str) -> dict[str, str]:
    """The reference is always grey."""
    others = sorted((impl for impl in impls if impl != reference), key=PEERS.__contains__)
    return {impl: f"var(--series{index % _SERIES})" for index, impl in enumerate(others)} | {reference: "var(--grey)"}


def axis_unit(values: Iterable[float], unit: str) -> tuple[str, float]:
    """The multiple of a unit that suits these values, and its size."""
    name = format_value(max(map(abs, values), default=1.0) / 2, unit).partition(" ")[2]
    shown = parse_unit(name)
    return (name, shown.scale) if shown.canonical == unit and name != unit else (unit, 1.0)


def measure_title(name: str, unit: str, better: str) -> str:
    title = f"time, {name}" if unit == TIME else name
    return text(title if better == "neither" else f"{title} ({better} is better)", 50)


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    style = {"gridcolor": RULE, "linecolor": RULE, "zeroline": False, "automargin": True, "fixedrange": True}
    return style | {"title": {"text": title, "standoff": 10}} | settings


def named_ticks(labels: Sequence[str], **settings: Any) -> dict[str, Any]:
    """An axis of 0, 1, 2 with labels, so that names that look like numbers, or read alike, keep their places."""
    return axis(tickmode="array", tickvals=list(range(len(labels))), ticktext=list(labels), showgrid=False, **settings)


def figure(data: list[dict[str, Any]], height: int, **layout: Any) -> Figure:
    """A point whose `customdata` is an address opens it when clicked."""
    style = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        "font": {"family": "inherit", "size": 12, "color": FAINT},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "font": {"color": INK}},
        "hoverlabel": {"bgcolor": PAPER, "bordercolor": FAINT, "font": {"color": INK}, "align": "left"},
        "hovermode": "closest",
        "showlegend": True,
    }
    return {"data": [{"hoverinfo": "text"} | trace for trace in data], "layout": style | layout}
