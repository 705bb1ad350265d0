"""The verdict on a run."""

from collections import defaultdict
from collections.abc import Sequence
from typing import get_args

import numpy as np

from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.analysis.findings.explain import explain_findings
from stridewatch.analysis.findings.fixed import find_fixed
from stridewatch.analysis.findings.kinds import DOUBTERS, FINDERS
from stridewatch.analysis.findings.lacks import find_lacks
from stridewatch.analysis.findings.mending import without_costs_of_mending
from stridewatch.analysis.findings.metric_changes import metric_changes
from stridewatch.analysis.findings.notes import write_notes
from stridewatch.analysis.measurements.arrays import Floats
from stridewatch.analysis.measurements.history import Baseline, EarlierRun, Elsewhere, History
from stridewatch.analysis.measurements.points import Points, absent_points, signs_of, summarize
from stridewatch.patterns import parse_pattern
from stridewatch.schema.rules import Rule
from stridewatch.schema.run import UNREACHED, Result, Run
from stridewatch.schema.verdict import BaselineRef, Finding, Kind, Verdict
from stridewatch.scope import asks_for, bench_command, is_renamed

# Findings with no ratio come before those with one, and improvements last.
_RANKS = dict.fromkeys(get_args(Kind), 4) | {"incorrect": 0, "crashed": 1, "missing": 2, "fragile": 3, "improvement": 5}


def judge(
    run: Run,
    baseline: Baseline | None = None,
    rules: Sequence[Rule] = (),
    *,
    points: Points | None = None,
    flags: Sequence[str] = (),
) -> Verdict:
    """Judge a run against itself, and against its baseline.

    `rules` are those in force, oldest first. `flags` end each `bench` command that the verdict suggests.
    """
    evidence = Evidence(run, summarize(run.results) if points is None else points, baseline, rules)
    findings = [finding for find in FINDERS for finding in find(evidence)]
    doubts = [finding for find in DOUBTERS for finding in find(evidence)]
    findings, doubts = without_costs_of_mending(evidence, findings, doubts)
    for finding in (*findings, *doubts):
        if rules and _muted(finding, rules):
            finding.muted = True
        if finding.fails and (finding.known or finding.muted):
            finding.fails = False
    explain_findings(evidence, [*findings, *doubts])
    verdict = Verdict(
        status="pass",
        findings=sorted(findings, key=_rank),
        doubts=sorted(doubts, key=_rank),
        lacks=list(find_lacks(evidence, flags)),
        fixed=sorted(find_fixed(evidence, findings), key=_rank),
        metrics=list(metric_changes(evidence)),
        baseline=baseline.ref if baseline and baseline.history.runs else None,
        notes=write_notes(evidence),
        rerun=bench_command(run, *flags),
    )
    return verdict.decided()


def baseline_from(base: Run, run: Run, rules: Sequence[Rule] = ()) -> Baseline:
    """The baseline that one run makes for another. Its history is empty where the two cannot be compared."""
    points = summarize(base.results)
    alike = (base.timer, base.device.model, base.environment) == (run.timer, run.device.model, run.environment)
    reached = [(row, result) for row, result in enumerate(base.results) if result.cause not in UNREACHED]
    rows = {_series(base, result): row for row, result in reached if alike}
    columns = [rows.get(_series(run, result), -1) for result in run.results]
    aligned = np.append(points, absent_points(1))[columns]
    present = {result.case.id for result in run.results}
    had = {r.case.id: r.case for r in base.results if r.status != "skipped" or r.cause in UNREACHED}
    same_suite = (
        base.suite in (run.suite, None)
        or run.suite is None
        or is_renamed(len(present & had.keys()), len(had), len(present))
    )
    matched = {r.case.id for r, row in zip(run.results, columns, strict=True) if row >= 0}
    if alike:  # a case that is timed for the first time may need another timer
        matched |= _timed(run) - _timed(base)
    sha, branch = (base.commit.sha, base.commit.branch) if base.commit else (None, None)

    def results(wanted: Sequence[int]) -> list[Result]:
        return [base.results[columns[column]] for column in wanted]

    def metrics(wanted: Sequence[int]) -> list[dict[str, float]]:
        return [result.metrics for result in results(wanted)]

    def signs(wanted: Sequence[int]) -> Floats:
        return signs_of(results(wanted))

    earlier = [EarlierRun(sha, base.device.uuid, base.software, metrics, results, signs, base.reference)] * alike
    return Baseline(
        BaselineRef(
            run_id=base.id,
            sha=sha,
            branch=branch,
            suite=base.suite if same_suite and base.suite != run.suite else None,
            relation="chosen",
        ),
        History(earlier, aligned[None][: len(earlier)], np.zeros(len(aligned), np.intp)),
        findings=judge(base, rules=rules, points=points).findings,
        absent=[
            case
            for case in had.values()
            if alike and same_suite and case.id not in present and asks_for(run, case, base)
        ],
        elsewhere=_elsewhere(base, run, matched),
    )


def _series(run: Run, result: Result) -> tuple[str, str, str]:
    return result.case.id, result.canonical_unit, result.timer or run.timer


def _timed(run: Run) -> set[str]:
    return {result.case.id for result in run.results if result.status == "ok"}


def _elsewhere(base: Run, run: Run, matched: set[str]) -> list[Elsewhere]:
    timers = {result.case.id: result.timer or base.timer for result in base.results if result.status != "skipped"}
    apart = {r.case.id: r.timer or run.timer for r in run.results if r.case.id in timers and r.case.id not in matched}
    cases = defaultdict(set)
    for case_id, own_timer in apart.items():
        cases[timers[case_id], own_timer].add(case_id)
    place = base.device.kind, base.device.model, base.environment
    return [Elsewhere(ids, *place, *pair) for pair, ids in cases.items()]


def _muted(finding: Finding, rules: Sequence[Rule]) -> bool:
    return any(
        rule.mute and rule.kind in (None, finding.kind) and parse_pattern(rule.pattern).matches(finding.case)
        for rule in rules
    )


def _rank(finding: Finding) -> tuple[bool, bool, int, float]:
    size = max(finding.ratio, 1 / finding.ratio) if finding.ratio else np.inf
    return not finding.fails, finding.muted, _RANKS[finding.kind], -size
