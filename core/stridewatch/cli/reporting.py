"""What `check` and `compare` share: their options, their reports and their exit code."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from stridewatch.ci import log
from stridewatch.reports.json_report import to_json
from stridewatch.reports.junit import to_junit
from stridewatch.reports.markdown import to_markdown
from stridewatch.reports.outcome import Outcome
from stridewatch.reports.terminal import to_text
from stridewatch.schema.verdict import CANNOT_TELL, PASSES

_reports = partial(typer.Option, rich_help_panel="Reports")

OutText = Annotated[Path | None, _reports(help="Write the text to a file.")]
OutJson = Annotated[Path | None, _reports(help="Write JSON to a file.")]
OutMarkdown = Annotated[Path | None, _reports(help="Write Markdown to a file.")]
OutJunit = Annotated[Path | None, _reports(help="Write JUnit XML to a file.")]
CommentOption = Annotated[bool, _reports("--comment", help="Keep one comment on the GitHub pull request.")]
StatusOption = Annotated[bool, _reports("--commit-status", help="Set a commit status on GitHub.")]


def report(outcome: Outcome, files: tuple[Path | None, ...], *, as_json: bool, everything: bool) -> int:
    """Print an outcome, write it as text, JSON, Markdown and JUnit where `files` say, and return the exit code."""
    if as_json:
        typer.echo(to_json(outcome).encode(), nl=False)
    else:
        log.show(outcome, everything)
    _remark(outcome)
    renderers = to_text, to_json, to_markdown, to_junit
    written = [_write(path, render, outcome) for path, render in zip(files, renderers, strict=True) if path]
    log.add_to_summary(outcome)
    return outcome.code or (PASSES if all(written) else CANNOT_TELL)


def _remark(outcome: Outcome) -> None:
    """What must be seen even where the report goes to a file or a program."""
    lacks = outcome.shortfalls
    if outcome.code == CANNOT_TELL and lacks:
        remedy = f" To settle it: {lacks[0].command}" if lacks[0].command else ""
        log.say(f"stridewatch: cannot tell. {lacks[0].message}{remedy}")
    elif outcome.code == PASSES and outcome.status == "inconclusive":
        accepted = "the evidence is incomplete, which --partial accepts"
        log.warn(accepted if lacks else "the verdict is inconclusive, which passes without --strict")
    for warning in outcome.warnings:
        log.warn(warning)
    if outcome.confirming:
        log.warn("a runner is still measuring again, so the verdict may change; see --wait and --timeout")


def _write(path: Path, render: Callable[[Outcome], str], outcome: Outcome) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(render(outcome), encoding="utf-8")
    except OSError as error:
        log.say(f"stridewatch: cannot write {path}: {error.strerror}")
        return False
    return True
