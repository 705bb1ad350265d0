"""Writing to a CI job's log, and to GitHub's job summary."""

import os
import re
import secrets
import sys
from pathlib import Path

from rich.console import Console

from stridewatch.reports.markdown import to_markdown
from stridewatch.reports.outcome import Outcome
from stridewatch.reports.plain import one_line
from stridewatch.reports.terminal import print_outcome

_WORKFLOW_COMMAND = re.compile(r"^\s*::|##\[", re.MULTILINE)


def _in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def say(message: str) -> None:
    print(one_line(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """Under GitHub Actions this is an annotation, which shows beside a green check too."""
    if _in_actions():
        say(f"::warning title=Stridewatch::{message.replace('%', '%25')}")
    else:
        say(f"stridewatch: warning: {message}")


def show(outcome: Outcome, everything: bool) -> None:
    console = Console()
    with console.capture() as capture:
        print_outcome(outcome, console, everything=everything)
    text = capture.get()
    if _in_actions() and _WORKFLOW_COMMAND.search(text):  # a case's name must not give the runner orders
        token = secrets.token_hex(16)
        text = f"::stop-commands::{token}\n{text}::{token}::\n"
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)


def add_to_summary(outcome: Outcome) -> None:
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(path).open("a", encoding="utf-8") as summary:
            summary.write(f"\n{to_markdown(outcome)}")
    except OSError as error:
        warn(f"cannot write the job's summary to {path}: {error.strerror}")
