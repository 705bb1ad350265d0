"""Far more host time, syncs or peak memory than the reference, in the same run."""

from collections.abc import Iterator

from stridewatch.analysis.findings.costs import judged_metrics, sizes
from stridewatch.analysis.findings.evidence import Evidence
from stridewatch.schema.metrics import METRICS
from stridewatch.schema.verdict import Finding


def find(evidence: Evidence) -> Iterator[Finding]:
    found = [finding for reference in sorted(evidence.references) for finding in _against(evidence, reference)]
    return iter({(finding.position, finding.metric): finding for finding in found}.values())


def _against(evidence: Evidence, reference: str) -> Iterator[Finding]:
    results = evidence.run.results
    having = [position for position, result in enumerate(results) if result.metrics and result.status == "ok"]
    references = {evidence.memberships[at].task: results[at] for at in having if results[at].case.impl == reference}
    for position in having if references else ():
        result, rival = results[position], references.get(evidence.memberships[position].task)
        if rival is None or rival is result:
            continue
        for name, value in judged_metrics(result):
            limit, usual = METRICS[name].overhead, rival.metrics.get(name)
            # A call that syncs spends the device's time on the host too.
            if limit is None or usual is None or (name == "host_us" and result.host_syncs):
                continue
            if not limit.is_passed(value, usual, evidence.threshold("overhead", result.case, limit.ratio)):
                continue
            known = evidence.had("overhead", position, name) is not None
            # Noise near the limit, or a leaner reference, does not make it this commit's doing.
            [before] = [[]] if known else evidence.earlier_metrics([position])
            fails = bool(before) and name in before[-1] and METRICS[name].has_grown(value, before[-1][name])
            facts = sizes(name, value, usual) | {"known": known, "fails": fails and not evidence.is_peer(result.case)}
            yield evidence.finding("overhead", position, against=rival.case, **facts)
