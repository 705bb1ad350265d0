"""`stridewatch check`: the CI gate."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from stridewatch.ci import log
from stridewatch.ci.gate import Gate
from stridewatch.ci.github.reporter import Reporter, context_of
from stridewatch.ci.subject import find_subject
from stridewatch.cli.main import COULD_NOT_TELL
from stridewatch.cli.options import JsonOption, ProjectOption, StrictOption, UrlOption
from stridewatch.client import Client
from stridewatch.errors import StridewatchError
from stridewatch.reports.json_report import to_json
from stridewatch.reports.junit import to_junit
from stridewatch.reports.markdown import to_markdown
from stridewatch.reports.outcome import Outcome
from stridewatch.reports.terminal import exit_code
from stridewatch.reports.text import to_text

_TIMEOUT, _TIMEOUT_WAITING = 120, 1800

_reports = partial(typer.Option, rich_help_panel="Reports")


def command(
    commit: Annotated[str | None, typer.Option(help="A sha, branch or tag. Default: what is checked out.")] = None,
    suites: Annotated[
        list[str] | None, typer.Option("--suite", help="Judge only this suite, which must have a run. Repeatable.")
    ] = None,
    dirty: Annotated[
        bool | None,
        typer.Option("--dirty/--clean", help="Count runs of uncommitted changes. Default: if the checkout has some."),
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for a run to arrive, and to be confirmed.")] = False,
    timeout: Annotated[
        float | None,
        typer.Option(min=0, help=f"Seconds to wait. Default: {_TIMEOUT}, or {_TIMEOUT_WAITING} with --wait."),
    ] = None,
    strict: StrictOption = False,
    as_json: JsonOption = False,
    out_text: Annotated[Path | None, _reports(help="Write the text to a file.")] = None,
    out_json: Annotated[Path | None, _reports(help="Write JSON to a file.")] = None,
    out_markdown: Annotated[Path | None, _reports(help="Write Markdown to a file.")] = None,
    out_junit: Annotated[Path | None, _reports(help="Write JUnit XML to a file.")] = None,
    comment: Annotated[bool, _reports("--comment", help="Keep one comment on the GitHub pull request.")] = False,
    status: Annotated[bool, _reports("--commit-status", help="Set a commit status on GitHub.")] = False,
    project: ProjectOption = None,
    url: UrlOption = None,
) -> None:
    """Judge a commit by its runs. Exits 0 for a pass, 1 for a fail, 2 if it cannot tell."""
    if timeout is None:
        timeout = _TIMEOUT_WAITING if wait else _TIMEOUT
    subject = find_subject(Path.cwd(), commit)
    if dirty is not None:
        subject = replace(subject, dirty=dirty)
    with Client(url, project=project) as client:
        github = Reporter(subject, context_of(client.project, suites or ()), log.warn)
        gate = Gate(client, subject, suites or (), timeout)
        try:
            outcome = gate.wait(log.say) if wait else gate.look()
        except StridewatchError:
            if status:
                github.could_not_tell()
            raise
    _print(outcome, as_json, strict)
    formats = (out_text, to_text), (out_json, to_json), (out_markdown, to_markdown)
    written = [_write(path, render, outcome) for path, render in formats]
    written.append(_write(out_junit, partial(to_junit, strict=strict), outcome))
    log.add_to_summary(outcome)
    if status:
        github.status(outcome, strict)
    if comment:
        github.comment(outcome)
    raise typer.Exit(exit_code(outcome.runs[0].verdict, strict) or (0 if all(written) else COULD_NOT_TELL))


def _print(outcome: Outcome, as_json: bool, strict: bool) -> None:
    if as_json:
        typer.echo(to_json(outcome).encode(), nl=False)
    else:
        log.show(outcome)
    if outcome.status == "inconclusive" and not strict:
        log.warn("the verdict is inconclusive, which passes without --strict")
    if outcome.confirming:
        log.warn("a runner is still measuring again, so the verdict may change; see --wait and --timeout")


def _write(path: Path | None, render: Callable[[Outcome], str], outcome: Outcome) -> bool:
    """Returns False where a file was asked for and cannot be written."""
    if path is None:
        return True
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(render(outcome), encoding="utf-8")
    except OSError as error:
        log.say(f"stridewatch: cannot write {path}: {error.strerror}")
        return False
    return True
