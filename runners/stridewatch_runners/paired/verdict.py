"""A paired comparison as a verdict, by the rules that judge any run."""

import uuid
from collections.abc import Sequence

from stridewatch.analysis.findings.judge import baseline_from, judge
from stridewatch.analysis.findings.kinds.regression import tolerated_doubt
from stridewatch.schema.fleet import Comparison, PairedCase
from stridewatch.schema.run import Device, Result, Run
from stridewatch.schema.verdict import Finding, Lack, Verdict
from stridewatch.units import TIME

_OF_TIME = ("regression", "improvement", "slower_than_reference", "layout_cliff")


def verdict_on(comparison: Comparison, base: Sequence[Result], head: Sequence[Result], device: str) -> Verdict:
    """`base` and `head` hold a result a case. The pairs alone say whether a time has changed."""
    before, after = (_as_run(results, device) for results in (base, head))
    verdict, old = judge(after, baseline_from(before, after)), {result.case.id for result in base}

    def stands(finding: Finding) -> bool:
        return finding.kind not in _OF_TIME or finding.metric is not None or finding.case.id not in old

    tolerated = tolerated_doubt(device, "")
    suspects = [_regression(one, tolerated) for one in comparison.cases if one.change in ("slower", "undecided")]
    verdict.findings = [*filter(stands, verdict.findings), *(one for one in suspects if one.fails)]
    verdict.doubts = [*filter(stands, verdict.doubts), *(one for one in suspects if not one.fails)]
    verdict.rerun, verdict.lacks = None, [lack.model_copy(update={"command": None}) for lack in verdict.lacks]
    if not any(one.pairs for one in comparison.cases) and not verdict.lacks:
        verdict.lacks.append(Lack(cause="nothing", message="No case was timed at both commits."))
    return verdict.decided()


def _as_run(results: Sequence[Result], device: str) -> Run:
    return Run(id=uuid.uuid4(), device=Device(kind=device, model=device), timer="paired", results=list(results))


def _regression(paired: PairedCase, tolerated: float) -> Finding:
    sure, values = paired.change == "slower", (paired.head_us or 0, paired.base_us or 0)
    facts = {"ratio": paired.ratio, "interval": paired.interval, "values": values, "unit": TIME, "tolerated": tolerated}
    return Finding.model_validate(
        {"kind": "regression", "case": paired.case, "fails": sure, "doubtful": not sure} | facts
    )
