"""A verdict in a terminal or a CI log, and its exit code."""

import re
from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from stridewatch.analysis.findings.grouping import Group, group
from stridewatch.reports.plain import one_line
from stridewatch.schema.case import Case
from stridewatch.schema.verdict import BaselineRef, Finding, Verdict
from stridewatch.wording import counted

_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}
_RELATIONS = {
    "parent": "the parent commit",
    "fork_point": "the fork point",
    "ancestor": "the nearest ancestor with a run",
    "same_commit": "an earlier run of this commit",
    "by_time": "chosen by commit time",
    "chosen": "as given",
}
_MOST_GROUPS = 12
_LOG_COMMAND = re.compile(r"(^\s*:(?=:)|##(?=\[))")


def exit_code(verdict: Verdict, strict: bool) -> int:
    return {"pass": 0, "fail": 1, "inconclusive": 3 if strict else 0}[verdict.status]


def print_verdict(verdict: Verdict, console: Console, cases: Sequence[Case] = ()) -> None:
    """With the run's `cases`, each group's title says what sets its cases apart."""
    failing = [finding for finding in verdict.findings if finding.fails]
    doubts = [doubt for doubt in verdict.doubts if not doubt.muted]
    others = [finding for finding in verdict.findings if not finding.fails and not finding.muted]
    _section(console, "Failing", "bold red", failing, cases, examples=3)
    _section(console, "In doubt", "bold yellow", doubts, cases, examples=3)
    _section(console, "Reported, failing nothing", "bold", [f for f in others if not f.known], cases, examples=1)
    _section(console, "Known: no worse than in the baseline", "bold", [f for f in others if f.known], cases, examples=1)
    if muted := sum(finding.muted for finding in (*verdict.findings, *verdict.doubts)):
        _line(console, f"Muted by rules: {counted(muted, 'finding')}.", "dim")
    for note in verdict.notes:
        _line(console, f"Note: {note}", "dim")
    if verdict.baseline:
        _line(console, _baseline(verdict.baseline))
    if verdict.confirming:
        _line(console, "A runner is measuring again, so the verdict may still change.")
    summary = {
        "pass": "no finding fails this run" if verdict.findings else "no findings",
        "fail": f"{counted(len(failing), 'finding fails', 'findings fail')} this run",
        "inconclusive": f"warning, the evidence leaves {counted(len(doubts), 'doubt')}",
    }[verdict.status]
    console.print(Text.assemble((verdict.status.upper(), _STYLES[verdict.status]), f": {summary}."))


def _section(
    console: Console, heading: str, style: str, findings: list[Finding], cases: Sequence[Case], examples: int
) -> None:
    if not findings:
        return
    _line(console, f"{heading} ({len(findings):,})", style)
    groups = group(findings, cases)
    for each in groups[:_MOST_GROUPS]:
        _group(console, each, examples, titled=bool(cases))
    if hidden := sum(len(each.findings) for each in groups[_MOST_GROUPS:]):
        _line(console, f"and {counted(hidden, 'more finding')}; the verdict's JSON has them all", "dim", indent=2)
    console.print()


def _group(console: Console, each: Group, examples: int, titled: bool) -> None:
    count, heading = len(each.findings), each.kind.replace("_", " ")
    if count > 1:
        heading += f": {each.title}" if titled else f": {count:,} findings"
    _line(console, heading, "bold", indent=2)
    for finding in each.findings[:examples]:
        _line(console, finding.message, indent=4)
    if count > examples:
        _line(console, f"and {count - examples:,} more{_span(each.findings[examples:])}", "dim", indent=4)
    if command := each.findings[0].reproduce:
        # Never wrapped, so that it can be copied.
        console.print(Text(f"    rerun: {_plain(command)}", "cyan"), soft_wrap=True)


def _span(findings: Sequence[Finding]) -> str:
    ratios = [finding.ratio for finding in findings if finding.ratio]
    if not ratios:
        return ""
    low, high = f"{min(ratios):.2f}x", f"{max(ratios):.2f}x"
    return f", at {low}" if low == high else f", from {low} to {high}"


def _baseline(baseline: BaselineRef) -> str:
    name = baseline.sha[:8] if baseline.sha else f"run {baseline.run_id}"
    branch = f" on {baseline.branch}" if baseline.branch else ""
    return (
        f"Baseline: {name}{branch}, {_RELATIONS[baseline.relation]}, with {counted(baseline.runs, 'run')} of history."
    )


def _line(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    if console.is_terminal:
        console.print(Padding(Text(_plain(text), style), (0, 0, 0, indent), expand=False))
    else:  # a log's reader wraps lines, and searches them
        console.print(Text(" " * indent + _plain(text), style), soft_wrap=True)


def _plain(text: str) -> str:
    """Users' text must not move the cursor, start a line or reorder one, nor pass for a CI runner's log command."""
    return _LOG_COMMAND.sub(r"\1\\", one_line(text))
