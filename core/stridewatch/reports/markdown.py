"""A check's outcome as Markdown, for a pull request's comment or a job's summary."""

from collections.abc import Iterator

from stridewatch.analysis.findings.grouping import group
from stridewatch.reports.markup import code_block, escape, link
from stridewatch.reports.outcome import JudgedRun, Outcome
from stridewatch.schema.verdict import Finding
from stridewatch.wording import counted

_MARKS = {"pass": "✅", "fail": "❌", "inconclusive": "⚠️"}
_MOST_GROUPS = 12
_MOST_ROWS = 20
_LONGEST_COMMAND = 2_000
_CUT_SHORT = "\nThe rest does not fit here. Each run's page has all its findings.\n"


def to_markdown(outcome: Outcome, most_bytes: int = 1_000_000) -> str:
    """What matters most comes first, and whole pieces are left off the end to stay within `most_bytes`."""
    kept: list[str] = []
    room = most_bytes - len(_CUT_SHORT)
    for piece in _pieces(outcome):
        room -= len(piece.encode())
        if room < 0:
            return "".join([*kept, _CUT_SHORT])
        kept.append(piece)
    return "".join(kept)


def _pieces(outcome: Outcome) -> Iterator[str]:
    yield f"## {_MARKS[outcome.status]} Stridewatch: {outcome.summary}\n\n"
    measured = f"{outcome.head[:8]}, measured as the merge {outcome.sha[:8]}" if outcome.head else outcome.sha[:8]
    yield " ".join([f"Commit {measured}.", *map(escape, outcome.notes)]) + "\n\n"
    yield "| Verdict | Run | Results | Failing | Baseline |\n| --- | --- | ---: | ---: | --- |\n"
    yield from map(_row, outcome.runs[:_MOST_ROWS])
    if rest := outcome.runs[_MOST_ROWS:]:
        yield f"\nAnd {counted(len(rest), 'more run')}, none worse than these.\n"
    for each in outcome.runs:
        yield from _urgent(each)
    for each in outcome.runs:
        yield _background(each)


def _row(each: JudgedRun) -> str:
    verdict, baseline = each.verdict, each.verdict.baseline
    cells = [
        link(f"{_MARKS[verdict.status]} {verdict.status}", each.url) + (", confirming" if verdict.confirming else ""),
        escape(each.title, 200),
        f"{each.info.result_count:,}",
        f"{sum(finding.fails for finding in verdict.findings):,}",
        escape(f"{(baseline.sha or '')[:8]} ({baseline.relation.replace('_', ' ')})") if baseline else "none",
    ]
    return f"| {' | '.join(cells)} |\n"


def _urgent(each: JudgedRun) -> Iterator[str]:
    failing = [finding for finding in each.verdict.findings if finding.fails]
    doubts = [doubt for doubt in each.verdict.doubts if not doubt.muted]
    for heading, findings in (("Failing", failing), ("In doubt", doubts)):
        if findings:
            yield f"\n### {link(heading, each.url)}: {escape(each.title, 200)}\n"
            yield from _groups(each, findings, examples=3)


def _background(each: JudgedRun) -> str:
    """What fails nothing, folded away."""
    shown = [finding for finding in each.verdict.findings if not finding.fails and not finding.muted]
    parts = []
    for heading, known in (("Reported, failing nothing", False), ("Known: no worse than in the baseline", True)):
        if findings := [finding for finding in shown if finding.known == known]:
            parts += [f"\n#### {heading}\n", *_groups(each, findings, examples=1)]
    notes = list(each.verdict.notes)
    if muted := sum(finding.muted for finding in (*each.verdict.findings, *each.verdict.doubts)):
        notes.append(f"Muted by rules: {counted(muted, 'finding')}.")
    if notes:
        parts += ["\n#### Notes\n\n", *(f"- {escape(note)}\n" for note in notes)]
    if not parts:
        return ""
    counts = [counted(len(items), name) for items, name in ((shown, "other finding"), (notes, "note")) if items]
    summary = " and ".join(counts).capitalize()
    return f"\n<details><summary>{summary}</summary>\n\n{escape(each.title, 200)}\n{''.join(parts)}\n</details>\n"


def _groups(each: JudgedRun, findings: list[Finding], examples: int) -> Iterator[str]:
    groups = group(findings, [result.case for result in each.run.results])
    for one in groups[:_MOST_GROUPS]:
        count = len(one.findings)
        heading = f"**{one.kind.replace('_', ' ').capitalize()}**" + (f": {escape(one.title)}" if count > 1 else "")
        items = [escape(finding.message) for finding in one.findings[:examples]]
        if count > examples:
            items.append(f"and {count - examples:,} more")
        yield f"\n{heading}\n\n" + "".join(f"- {item}\n" for item in items)
        command = one.findings[0].reproduce
        if command and examples > 1 and len(command) <= _LONGEST_COMMAND:
            yield f"\n{code_block(command)}\n"
    if hidden := sum(len(one.findings) for one in groups[_MOST_GROUPS:]):
        yield f"\nAnd {link(counted(hidden, 'more finding'), each.url)}.\n"
