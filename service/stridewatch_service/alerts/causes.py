"""Sorting one run's new findings into few enough alerts, each of which is one thing to act on."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from stridewatch.analysis.findings.grouping import Group, group
from stridewatch.cases import CONTIGUOUS, operand_layouts
from stridewatch.schema.case import Case
from stridewatch.schema.verdict import Finding
from stridewatch.wording import counted

MOST_ALERTS = 20  # that one run opens
# One slow change often shows as several of these. The first that an impl has leads its alert, and the others join it.
_SLOW_KINDS = ("regression", "slower_than_reference", "layout_cliff", "overhead")
_MOST_NAMED = 3


def by_cause(findings: Sequence[Finding], cases: Sequence[Case], most: int = MOST_ALERTS) -> list[Group]:
    """A group for each kernel where `most` allows, else for each way of failing. `cases` are all those of the run."""
    leading: dict[tuple[str, str], str] = {}
    for kind in reversed(_SLOW_KINDS):
        leading |= {_kernel(finding): kind for finding in findings if finding.kind == kind}
    leaders, followers = [], defaultdict(list)
    for finding in findings:
        if finding.kind in _SLOW_KINDS and finding.kind != leading[_kernel(finding)]:
            followers[_kernel(finding)].append(finding)
        else:
            leaders.append(finding)
    groups = _fewer(group(leaders, cases), most)
    for each in groups:
        if each.kind in _SLOW_KINDS:
            for kernel in dict.fromkeys(map(_kernel, each.findings)):
                each.findings.extend(followers.pop(kernel, []))
    return groups


def _kernel(finding: Finding) -> tuple[str, str]:
    return finding.case.op, finding.case.impl


def _symptom(each: Group) -> str:
    said = {word for one in each.findings for word in one.faults or [one.metric or one.cause or ""]}
    return " and ".join(sorted(said - {"", "wrong", each.kind})).replace("_", " ")


def _inputs(each: Group) -> str:
    """The layouts that bring it out. A kernel that fails on contiguous inputs does not need any."""
    layouts = [set(operand_layouts(one.case).values()) for one in each.findings]
    return " or ".join(sorted(set.intersection(*layouts) or set.union(*layouts))) if all(layouts) else CONTIGUOUS


# From the finest way to tell groups of one kind apart, to the coarsest.
_LIKENESSES: tuple[Callable[[str, str, str], Hashable], ...] = (
    lambda impl, symptom, inputs: (impl, symptom, inputs),
    lambda impl, symptom, inputs: (impl, symptom, inputs == CONTIGUOUS),
    lambda impl, symptom, inputs: symptom,
    lambda impl, symptom, inputs: None,
)


def _fewer(groups: list[Group], most: int) -> list[Group]:
    """The commonest ways of failing keep the finest alerts, and only the rare ones are lumped together."""
    if len(groups) <= most:
        return groups
    traits = {id(each): (each.findings[0].case.impl, _symptom(each), _inputs(each)) for each in groups}

    def alike(some: list[Group], likeness: Callable[[str, str, str], Hashable]) -> list[list[Group]]:
        sets = defaultdict(list)
        for each in some:
            sets[each.kind, likeness(*traits[id(each)])].append(each)
        return sorted(sets.values(), key=len, reverse=True)

    finest = alike(groups, _LIKENESSES[0])
    for likeness in _LIKENESSES:
        for kept in range(min(most, len(finest)), -1, -1):
            sets = finest[:kept] + alike([each for rare in finest[kept:] for each in rare], likeness)
            if len(sets) <= most:
                return [_merged(members, [traits[id(each)] for each in members]) for members in sets]
    return [_merged(members, [traits[id(each)] for each in members]) for members in sets]


def _merged(members: list[Group], traits: list[tuple[str, str, str]]) -> Group:
    if len(members) == 1:
        return members[0]
    findings = [finding for each in members for finding in each.findings]
    ops = sorted({finding.case.op for finding in findings})
    impls, symptoms, inputs = (sorted(set(values)) for values in zip(*traits, strict=True))
    subject = ", ".join(ops) if len(ops) <= _MOST_NAMED else f"{len(ops):,} operators"
    subject += f" [{', '.join(impls) if len(impls) <= _MOST_NAMED else counted(len(impls), 'impl')}]"
    what = symptoms[0] if len(symptoms) == 1 and symptoms[0] else members[0].kind.replace("_", " ")
    if inputs == [CONTIGUOUS]:
        what += " even on contiguous inputs"
    elif CONTIGUOUS not in inputs:
        what += f" on {inputs[0] if len(inputs) == 1 else 'non-contiguous'} inputs"
    return Group(members[0].kind, findings, f"{subject}: {what}")
