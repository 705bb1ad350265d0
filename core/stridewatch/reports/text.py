"""A check's outcome as a log shows it."""

from io import StringIO

from rich.console import Console
from rich.text import Text

from stridewatch.reports.outcome import Outcome
from stridewatch.reports.plain import one_line
from stridewatch.reports.terminal import print_verdict


def print_outcome(outcome: Outcome, console: Console) -> None:
    """The worst run comes last, where a reader of a log looks first."""

    def line(text: str, style: str = "") -> None:
        console.print(Text(one_line(text), style), soft_wrap=True)

    for each in reversed(outcome.runs):
        line(each.title, "bold underline")
        print_verdict(each.verdict, console, [result.case for result in each.run.results])
        line(each.url)
        line("")
    for note in outcome.notes:
        line(f"Note: {note}", "dim")
    line(f"Commit {outcome.sha[:8]}: {outcome.status.upper()}, {outcome.summary}.", "bold")


def to_text(outcome: Outcome) -> str:
    written = StringIO()
    print_outcome(outcome, Console(file=written, force_terminal=False))
    return written.getvalue()
