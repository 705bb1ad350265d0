"""The verdict on a run."""

from collections.abc import Iterable, Sequence
from typing import get_args

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.findings.kinds import DOUBTERS, FINDERS
from stridewatch.analysis.findings.notes import write_notes
from stridewatch.analysis.measurements.history import Baseline, EarlierRun, History
from stridewatch.analysis.measurements.points import Points, absent_points, summarize
from stridewatch.errors import InputError
from stridewatch.patterns import parse_pattern
from stridewatch.schema.rules import Rule
from stridewatch.schema.run import Result, Run
from stridewatch.schema.verdict import BaselineRef, Finding, Kind, Verdict, VerdictStatus

PEERS = frozenset({"torch", "torch_compile"})
# Findings with no ratio come before those with one, and improvements last.
_RANKS = dict.fromkeys(get_args(Kind), 3) | {"incorrect": 0, "crashed": 1, "missing": 2, "improvement": 4}


def judge(
    run: Run, baseline: Baseline | None = None, rules: Sequence[Rule] = (), *, points: Points | None = None
) -> Verdict:
    """Judge a run against itself, and against its baseline. `rules` are those in force, oldest first."""
    evidence = Evidence(run, summarize(run.results) if points is None else points, baseline, rules)
    findings = [finding for find in FINDERS for finding in find(evidence)]
    doubts = [finding for find in DOUBTERS for finding in find(evidence)]
    had = {(f.kind, f.case.id) for f in baseline.findings if _lasts(f.kind)} if baseline else set()
    harmless = PEERS | {run.reference}
    for finding in findings:
        if had and not finding.known and (finding.kind, finding.case.id) in had:
            finding.known = True
        if rules and _muted(finding, rules):
            finding.muted = True
        counts = finding.kind == "regression" or (finding.kind != "improvement" and finding.case.impl not in harmless)
        if counts and not finding.known and not finding.muted:
            finding.fails = True
    for doubt in doubts:
        doubt.muted = doubt.kind == "regression" and _muted(doubt, rules)
    return Verdict(
        status=decide(findings, doubts),
        findings=sorted(findings, key=_rank),
        doubts=sorted(doubts, key=_rank),
        baseline=baseline.ref if baseline else None,
        notes=write_notes(evidence),
    )


def decide(findings: Iterable[Finding], doubts: Iterable[Finding]) -> VerdictStatus:
    if any(finding.fails for finding in findings):
        return "fail"
    return "inconclusive" if any(not doubt.muted for doubt in doubts) else "pass"


def baseline_from(base: Run, run: Run, rules: Sequence[Rule] = ()) -> Baseline:
    """The baseline that one run makes for another. Raises InputError where the two cannot be compared."""
    for what, before, now in (
        ("timers", base.timer, run.timer),
        ("device models", base.device.model, run.device.model),
        ("environments", base.environment, run.environment),
    ):
        if before != now:
            raise InputError(f"the runs have different {what} ({before!r} and {now!r}), so they cannot be compared")
    points = summarize(base.results)
    rows = {_series(base, result): row for row, result in enumerate(base.results)}
    aligned = np.append(points, absent_points(1))[[rows.get(_series(run, result), -1) for result in run.results]]
    present = {result.case.id for result in run.results}
    same_suite = base.suite == run.suite or None in (base.suite, run.suite)
    sha, branch = (base.commit.sha, base.commit.branch) if base.commit else (None, None)
    return Baseline(
        BaselineRef(run_id=base.id, sha=sha, branch=branch, relation="chosen"),
        History([EarlierRun(sha, base.device.uuid, base.software)], aligned[None], np.zeros(len(aligned), np.intp)),
        findings=judge(base, rules=rules, points=points).findings,
        absent=[r.case for r in base.results if same_suite and r.status != "skipped" and r.case.id not in present],
    )


def _series(run: Run, result: Result) -> tuple[str, str, str]:
    return result.case.id, result.canonical_unit, result.timer or run.timer


def _lasts(kind: Kind) -> bool:
    """Whether a finding describes a state. One that describes a change is new each time that it shows."""
    return kind not in ("regression", "improvement", "missing")


def _muted(finding: Finding, rules: Sequence[Rule]) -> bool:
    return any(
        rule.mute and rule.kind in (None, finding.kind) and parse_pattern(rule.pattern).matches(finding.case)
        for rule in rules
    )


def _rank(finding: Finding) -> tuple[bool, bool, int, float]:
    size = max(finding.ratio, 1 / finding.ratio) if finding.ratio else np.inf
    return not finding.fails, finding.muted, _RANKS[finding.kind], -size
