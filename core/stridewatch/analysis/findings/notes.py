"""What a reader should know about a verdict, beyond its findings."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.wording import counted, quote, sentence

_FEW_RUNS = 8
_MOST_WARNINGS = 5
_SKIPS = {
    "refused": "refused cleanly, which is not a wrong answer",
    "unsupported": "skipped as declared unsupported",
    "budget": "skipped when the time budget ran out",
}


def write_notes(evidence: Evidence) -> list[str]:
    notes = [*_on_baseline(evidence), *_on_results(evidence), *_on_warnings(evidence)]
    return [sentence(note[0].upper() + note[1:]) for note in notes]


def _cases(count: int) -> str:
    return f"{counted(count, 'case')} {'was' if count == 1 else 'were'}"


def _on_baseline(evidence: Evidence) -> Iterator[str]:
    baseline, assessment = evidence.baseline, evidence.assessment
    if baseline is None or assessment is None:
        yield "there is no baseline, so the run was judged against itself alone"
        return
    if evidence.software_changes:
        yield f"changed since the baseline: {evidence.software_changes}"
    if turned := int(evidence.turned.sum()):
        yield f"{_cases(turned)} given another direction than the baseline's, and judged by both"
    if others := evidence.references - {evidence.run.reference}:
        yield f"the baseline's reference is {quote(others.pop())} and this run's another, so both count"
    if baseline.ref.relation == "by_time":
        yield "the fork point is unknown, so only what is slower than every recent level fails"
    retimed = np.array([bool(result.retimes) for result in evidence.run.results])
    if cleared := np.count_nonzero(retimed & assessment.compared & ~assessment.suspect):
        yield f"{_cases(int(cleared))} slower at first, and cleared by measuring again"
    if unsure := np.count_nonzero(assessment.slower & (assessment.weight < 1)):
        yield f"the card is shared or has spiked before, and {_cases(int(unsure))} measured once and may be a spike"
    if not assessment.compared.any():
        return
    if assessment.new_card[assessment.compared].all():
        yield "this card has no run at the baseline's level, so only a change larger than cards differ by fails"
    if (runs := len(baseline.history.runs)) < _FEW_RUNS:
        yield f"with {counted(runs, 'run')} of history the noise is mostly assumed, so only a large change fails"
    if fresh := np.count_nonzero(evidence.rankable & ~assessment.compared):
        yield f"{_cases(int(fresh))} timed with no earlier timing to compare with"


def _on_results(evidence: Evidence) -> Iterator[str]:
    run = evidence.run
    skips = Counter(
        _SKIPS.get(r.cause or "") or _skipped(r.message or r.cause) for r in run.results if r.status == "skipped"
    )
    for why, count in skips.most_common(_MOST_WARNINGS):
        yield f"{_cases(count)} {why}"
    for timer, count in Counter(r.timer for r in run.results if r.timer not in (None, run.timer)).items():
        yield f"{_cases(count)} timed by {timer}, and compared only with results of that timer"


def _skipped(reason: str | None) -> str:
    return f"skipped: {text}" if (text := quote(reason)) else "skipped"


def _on_warnings(evidence: Evidence) -> Iterator[str]:
    for warning in evidence.run.warnings[:_MOST_WARNINGS]:
        yield warning if evidence.run.source == "imported" and warning else f"the runner warned: {quote(warning)}"
    warnings = Counter(warning for result in evidence.run.results for warning in result.warnings)
    for warning, count in warnings.most_common(_MOST_WARNINGS):
        yield f"the runner warned of {counted(count, 'case')}: {quote(warning)}"
