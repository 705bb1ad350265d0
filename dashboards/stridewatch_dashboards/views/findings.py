"""A verdict's findings in sections, each gathered into groups with one cause."""

import shlex
from collections import defaultdict
from dataclasses import dataclass

from stridewatch.analysis.grouping import Group, group
from stridewatch.schema.verdict import Finding, Verdict
from stridewatch_dashboards.views.sheet import Catalog

STANDINGS = {
    "failing": "Failing",
    "doubt": "In doubt",
    "reported": "Reported, failing nothing",
    "known": "Known from the baseline",
    "improved": "Improved",
    "muted": "Muted by rules",
}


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


def sections(verdict: Verdict, catalog: Catalog) -> list[Section]:
    members = defaultdict(list)
    for one in listed(verdict):
        members[one.standing].append(one.finding)
    return [
        Section(standing, STANDINGS[standing], len(findings), group(findings, catalog.cases))
        for standing, findings in members.items()
    ]


def worst_position(verdict: Verdict | None) -> int | None:
    """The result that a reader should look at first."""
    positions = (one.finding.position for one in listed(verdict)) if verdict else ()
    return next((position for position in positions if position is not None), None)


def failing_positions(verdict: Verdict | None) -> set[int | None]:
    return {finding.position for finding in verdict.findings if finding.fails} if verdict else set()


def _standing(finding: Finding) -> str:
    if finding.fails:
        return "failing"
    if finding.muted:
        return "muted"
    if finding.kind == "improvement":
        return "improved"
    return "known" if finding.known else "reported"
