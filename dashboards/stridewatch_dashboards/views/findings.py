"""A verdict's findings in sections, each gathered into groups with one cause."""

import shlex
from collections import defaultdict
from dataclasses import dataclass

from stridewatch.analysis.findings.grouping import Group, group
from stridewatch.schema.verdict import Finding, Verdict
from stridewatch.wording import counted
from stridewatch_dashboards.views.sheet import Catalog

STANDINGS = {
    "failing": "Failing",
    "doubt": "In doubt",
    "reported": "Reported, failing nothing",
    "known": "Known from the baseline",
    "improved": "Improved",
    "muted": "Muted by rules",
}
_SMALL_RUN = 600
_MOST_CASES_STUDIED = 1_500


@dataclass(frozen=True)
class Listed:
    standing: str
    finding: Finding


@dataclass(frozen=True)
class Section:
    standing: str
    title: str
    count: int
    groups: list[Group]

    @staticmethod
    def pattern(each: Group) -> str:
        """The search that narrows this section's findings of the group's kind to the group."""
        ops, impls = ({getattr(finding.case, name) for finding in each.findings} for name in ("op", "impl"))
        return shlex.join(f"{name}={min(names)}" for name, names in (("op", ops), ("impl", impls)) if len(names) == 1)


def listed(verdict: Verdict) -> list[Listed]:
    """Every finding and doubt, the most pressing first."""
    found = [Listed(_standing(finding), finding) for finding in verdict.findings]
    found += [Listed("muted" if doubt.muted else "doubt", doubt) for doubt in verdict.doubts]
    order = list(STANDINGS)
    return sorted(found, key=lambda one: order.index(one.standing))


def sections(everything: list[Listed], catalog: Catalog) -> list[Section]:
    members = defaultdict(list)
    for one in everything:
        members[one.standing].append(one.finding)
    grouper = _Grouper(catalog)
    return [
        Section(standing, STANDINGS[standing], len(findings), grouper.groups(findings))
        for standing, findings in members.items()
    ]


class _Grouper:
    """Naming what a group's cases share takes a look at every case beside them, so a page has a budget of those.

    The most pressing findings spend it first. Past it, a group is named by its count alone.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._budget = catalog, _MOST_CASES_STUDIED

    def groups(self, findings: list[Finding]) -> list[Group]:
        if len(self._catalog.entries) <= _SMALL_RUN:
            return group(findings, self._catalog.cases)
        by_kernel = defaultdict(list)
        for finding in findings:
            by_kernel[finding.kind, finding.case.op, finding.case.impl].append(finding)
        return self._named(findings) or [
            each for own in by_kernel.values() for each in self._named(own) or [_counted(own)]
        ]

    def _named(self, findings: list[Finding]) -> list[Group] | None:
        kernels = {(finding.case.op, finding.case.impl) for finding in findings}
        positions = [position for kernel in kernels for position in self._catalog.kernels.get(kernel, ())]
        if (cost := max(len(positions), len(findings))) > self._budget:
            return None
        self._budget -= cost
        return group(findings, [self._catalog.entries[position].case for position in positions])


def _counted(findings: list[Finding]) -> Group:
    first = findings[0]
    return Group(first.kind, findings, f"{first.case.op} [{first.case.impl}]: {counted(len(findings), 'case')}")


def _standing(finding: Finding) -> str:
    if finding.fails:
        return "failing"
    if finding.muted:
        return "muted"
    if finding.kind == "improvement":
        return "improved"
    return "known" if finding.known else "reported"
