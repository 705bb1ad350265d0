"""A program's tax in a terminal."""

from collections import Counter
from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from stridewatch.analysis.tax import Tax
from stridewatch.reports.plain import one_line
from stridewatch.units import TIME, format_value
from stridewatch.wording import counted

ROWS = 20
_NAMED = 5


def print_tax(tax: Tax, console: Console, rows: int = ROWS) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(Text(one_line(text), style), soft_wrap=True)

    def share(time_us: float) -> str:
        return f"{time_us / (tax.total_us or 1):.1%}"

    lost, net, total = (format_value(time_us, TIME) for time_us in (tax.lost_us, tax.net_us, tax.total_us))
    say(f"Strides cost {lost} of {total} ({share(tax.lost_us)}).", "bold")
    if tax.items:
        say(f"Copying operands to contiguous first, where that pays, would win back {net} ({share(tax.net_us)}).")
        names = (Column(name, overflow="fold") for name in ("operator", "source"))
        numbers = (Column(name, justify="right") for name in ("calls", "lost", "of total", "net of the copy"))
        table = Table(*names, *numbers, box=box.SIMPLE_HEAD)
        for item in tax.items[:rows]:
            times = format_value(item.lost_us, TIME), share(item.lost_us), format_value(item.net_us, TIME)
            table.add_row(Text(one_line(item.op)), Text(one_line(item.source)), f"{item.calls:,}", *times)
        console.print(table)
    if rest := tax.items[rows:]:
        say(f"The rest, {counted(len(rest), 'row')}, lose {share(sum(item.lost_us for item in rest))}.")
    say(f"The calls that were replayed took {tax.replayed_share:.1%} of the program's time in operators.")
    if tax.not_replayed:
        say(f"Not replayed, for reasons that the run file gives: {_listed(tax.not_replayed)}.")
    if tax.not_compared:
        say(f"Not timed on contiguous operands, so their loss is not known: {_listed(tax.not_compared)}.")


def _listed(counts: Mapping[str, int]) -> str:
    named = [f"{op} ({counted(count, 'call')})" for op, count in Counter(counts).most_common(_NAMED)]
    return ", ".join(named) + (f" and {len(counts) - _NAMED} more" if len(counts) > _NAMED else "")
