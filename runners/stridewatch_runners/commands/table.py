"""A run's results in a terminal: a table an operator, with a row a layout and a column an impl."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from stridewatch.cases import describe_params
from stridewatch.reports.plain import one_line
from stridewatch.reports.terminal import screen_rows
from stridewatch.schema.run import Result, Run
from stridewatch.units import TIME, format_value
from stridewatch.wording import counted

_STYLES = {"checked": "green", "incorrect": "bold red", "crashed": "bold red", "skipped": "dim"}
_NAMED_SKIPS = ("refused", "unsupported")
_MOST_COLUMNS = 5

Rows = dict[str, dict[str, Result]]


def print_results(run: Run, console: Console, everything: bool = True) -> int:
    """Short of `everything`, the first tables that fit half a screen, and at least one. Returns the rows taken."""
    points: dict[str, Rows] = defaultdict(lambda: defaultdict(dict))
    for result in run.results:
        params = dict(result.case.params)
        layout = describe_params({"layout": params.pop("layout", "")})
        points[f"{result.case.op}  {describe_params(params)}"][layout][result.case.impl] = result
    taken = 0
    for shown, (title, rows) in enumerate(points.items()):
        impls = list(dict.fromkeys(impl for row in rows.values() for impl in row))
        starts = range(0, len(impls), _MOST_COLUMNS)
        height = 1 + len(starts) * (len(rows) + 3)
        if shown and not everything and taken + height > screen_rows(console) // 2:
            console.print(Text(f"`--all` shows {counted(len(points) - shown, 'more table')}.", "dim"))
            taken += 1
            break
        taken += height
        console.print(Text(one_line(title), "bold"))
        for first in starts:
            console.print(_table(rows, impls[first : first + _MOST_COLUMNS], run.reference))
            console.print()
    bandwidth = f", copy {run.copy_gbps:,.0f} GB/s" if run.copy_gbps else ""
    console.print(Text(one_line(f"{run.device.model}, timer {run.timer}{bandwidth}"), "dim"), soft_wrap=True)
    return taken + 1


def _table(rows: Rows, impls: Sequence[str], reference: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    table.add_column("layout", overflow="fold")
    for impl in impls:
        table.add_column(Text(one_line(impl)), justify="right", overflow="fold")
    for layout, row in rows.items():
        table.add_row(Text(one_line(layout)), *(_cell(row, impl, reference) for impl in impls))
    return table


def _cell(row: Mapping[str, Result], impl: str, reference: str) -> Text:
    if (result := row.get(impl)) is None:
        return Text()
    if result.status != "ok":
        if result.cause == "fragile":
            return Text("fragile", "yellow")
        return Text(result.cause if result.cause in _NAMED_SKIPS else result.status, _STYLES[result.status])
    median = statistics.median(result.samples)
    cell = Text(format_value(median, TIME) + ("*" if result.timer else ""))
    against = row.get(reference)
    if impl != reference and against and against.timer == result.timer and any(against.samples):
        cell.append(f" {median / (statistics.median(against.samples) or max(against.samples)):5.2f}x", "dim")
    return cell.append(" fragile", "yellow") if result.cause == "fragile" else cell
