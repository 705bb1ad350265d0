"""`stridewatch compare`: the verdict on run files."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from stridewatch.analysis.findings.accepting import accepted_here
from stridewatch.ci import log
from stridewatch.ci.github.reporter import Reporter
from stridewatch.ci.subject import find_subject
from stridewatch.cli import reporting
from stridewatch.cli.comparison import judge_files
from stridewatch.cli.options import AllOption, BaseOption, JsonOption, PartialOption, StrictOption


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="[BASE] RUN", help="Each is a run file, other tools' results, a folder, or all shards."),
    ],
    bases: BaseOption = None,
    partial: PartialOption = False,
    strict: StrictOption = False,
    everything: AllOption = False,
    as_json: JsonOption = False,
    out_text: reporting.OutText = None,
    out_json: reporting.OutJson = None,
    out_markdown: reporting.OutMarkdown = None,
    out_junit: reporting.OutJunit = None,
    comment: reporting.CommentOption = False,
    status: reporting.StatusOption = False,
) -> None:
    """Judge RUN against itself and against BASE. Exits 0 for a pass, 1 for a fail, 2 if it cannot tell."""
    outcome = replace(judge_files(files, bases or [], accepted_here()), strict=strict, partial=partial)
    github = Reporter(find_subject(Path.cwd(), outcome.sha), "stridewatch", log.warn) if comment or status else None
    if github:
        subject = github.subject
        outcome = replace(outcome, sha=subject.sha, head=subject.head if subject.head != subject.sha else None)
    reports = out_text, out_json, out_markdown, out_junit
    code = reporting.report(outcome, reports, as_json=as_json, everything=everything)
    if github and status:
        github.status(outcome)
    if github and comment:
        github.comment(outcome)
    raise typer.Exit(code)
