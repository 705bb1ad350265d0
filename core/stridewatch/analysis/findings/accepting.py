"""The findings that a repository accepts, in its `[[accept]]` entries."""

import re
import shlex
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from stridewatch.analysis.findings.kinds.broken import faults_of
from stridewatch.patterns import Pattern, PatternError, parse_pattern, spell
from stridewatch.repository_settings import nearest_settings_file, read_settings
from stridewatch.schema.base import MAX_NAME
from stridewatch.schema.case import Case
from stridewatch.schema.rules import Acceptance
from stridewatch.schema.verdict import Finding, Verdict

_ROOM = 1.1  # what noise may add to an accepted regression


def accepted_here() -> list[Acceptance]:
    return read_settings(nearest_settings_file(Path.cwd())).accept


def accepting(verdict: Verdict, entries: Sequence[Acceptance] | None = None) -> Verdict:
    """The verdict with these entries' findings muted. By default they are those of the current folder's repository."""
    entries = accepted_here() if entries is None else entries
    if not entries:
        return verdict
    parsed = [(parse_pattern(entry.pattern), entry) for entry in entries]

    @cache
    def of_operator(op: str) -> list[tuple[Pattern, Acceptance]]:
        return [
            pair for pair in parsed if all(t.name != "op" or bool(t.glob.match(op)) != t.negated for t in pair[0].terms)
        ]

    def revised(finding: Finding) -> Finding:
        if any(
            _covers(entry, finding) and pattern.matches(finding.case) for pattern, entry in of_operator(finding.case.op)
        ):
            return finding.model_copy(update={"muted": True, "fails": False})
        return finding

    return verdict.revised(map(revised, verdict.findings), map(revised, verdict.doubts))


def _covers(entry: Acceptance, finding: Finding) -> bool:
    return (
        entry.kind in (None, finding.kind)
        and (entry.faults is None or faults_of(finding) <= set(entry.faults))
        and (entry.up_to is None or (finding.ratio or 0) <= entry.up_to)
    )


def entries_for(findings: Iterable[Finding], cases: Iterable[Case], reason: str) -> list[Acceptance]:
    """An entry a finding, which covers no other of the run's `cases`, nor anything worse in its own."""
    names: dict[tuple[str, str], set[frozenset[str]]] = {}
    for case in cases:
        names.setdefault((case.op, case.impl), set()).add(frozenset(case.params))
    entries = []
    for finding in findings:
        case, limits = finding.case, {}
        has_longer_twin = any(others > case.params.keys() for others in names.get((case.op, case.impl), ()))
        if finding.kind == "incorrect":
            limits["faults"] = sorted(faults_of(finding))
        up_to = round(finding.ratio * _ROOM, 2) if finding.kind == "regression" and finding.ratio else None
        pattern = _pattern(case, has_longer_twin)
        entries.append(
            Acceptance.model_validate(
                {"pattern": pattern, "kind": finding.kind, "reason": reason, "up_to": up_to} | limits
            )
        )
    return entries


def _pattern(case: Case, needs_id: bool) -> str:
    """One that a reviewer can read, with the case's id where that alone would match others."""
    terms = [f"op={case.op}", f"impl={case.impl}", *(f"{name}={spell(value)}" for name, value in case.params.items())]
    text = " ".join(shlex.quote(term) if re.search(r"""[\s"'\\]""", term) else term for term in terms)
    if needs_id or "*" in text or "?" in text:
        text += f" id={case.id}"
    try:
        return text if len(text) <= MAX_NAME and parse_pattern(text).matches(case) else f"id={case.id}"
    except PatternError:
        return f"id={case.id}"
