"""Which of a suite's cases a run was asked for, and the command that asks for them again."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Protocol

from stridewatch.cases import operand_layouts
from stridewatch.patterns import parse_pattern, selects
from stridewatch.schema.case import Case
from stridewatch.schema.run import Run

TESTS = "pytest:"  # and its packages: the suite of a run that the pytest plugin made

_FLAG: Sequence[str | None] = [None]  # an option that takes no value


class Scope(Protocol):
    """The fields of a run that say so."""

    @property
    def filters(self) -> Sequence[str]: ...
    @property
    def layouts(self) -> Sequence[str]: ...
    @property
    def narrowed(self) -> Mapping[str, Sequence[str]]: ...
    @property
    def shard(self) -> str | None: ...


def contains(scope: Scope, other: Scope) -> bool:
    """Whether a run of `scope` has the cases of a run of `other`, leaving aside what `other` added on request."""
    return (
        set(scope.filters) in (set(), set(other.filters))
        and scope.narrowed == other.narrowed
        and scope.shard in (None, other.shard)
    )


def asks_for(scope: Scope, case: Case, source: Scope) -> bool:
    """Whether a run of `scope` would have this case, which a run of `source` had, if the suite were unchanged."""
    if scope.shard or scope.narrowed != source.narrowed or not selects(scope.filters, case):
        return False
    # Some impls run only where a filter names them.
    if _names(source.filters, case) and not _names(scope.filters, case):
        return False
    added = {part.rpartition("=")[2] for entry in set(source.layouts) - set(scope.layouts) for part in entry.split(",")}
    return not added or added.isdisjoint(operand_layouts(case).values())


def _names(filters: Sequence[str], case: Case) -> bool:
    return any(
        pattern.matches(case) and any(term.name in ("impl", "id") and not term.negated for term in pattern.terms)
        for pattern in map(parse_pattern, filters)
    )


def is_renamed(shared: int, before: int, now: int) -> bool:
    """Whether two suites of different names are one, by their counts of cases and how many of those they share."""
    return 2 * shared > min(before, now)


def is_merged(taken: int, left: int) -> bool:
    """Whether a suite with no run has gone into a live one, by how many of its cases are new there and how many not."""
    return taken >= left


def bench_command(run: Run, *flags: str, **changes: str | None) -> str | None:
    """The command that measures a run again, with `changes` to its device, environment or shard."""
    if run.source != "measured":
        return None
    if run.suite and run.suite.startswith(TESTS):
        return _pytest_command(run.suite.removeprefix(TESTS).split(","), flags)
    options = {"device": run.device.kind, "environment": run.environment, "shard": run.shard} | changes
    given: list[tuple[str, str | None]] = [pair for pair in options.items() if pair[1] not in (None, "default")]
    given += [("filter", text) for text in run.filters] + [("layout", text) for text in run.layouts]
    given += [(name, value) for name, values in run.narrowed.items() for value in values or _FLAG]
    words = [word for name, value in given for word in (f"--{name}", value) if word is not None]
    return shlex.join(["stridewatch", "bench", run.suite or "SUITE", *words, *flags])


def _pytest_command(packages: Sequence[str], flags: Sequence[str]) -> str:
    """The plugin only writes a file, so a second command does what `bench` would with `flags`."""
    sweep = shlex.join(["pytest", *(f"--stridewatch={name}" for name in packages), "--stridewatch-out=swept.json"])
    judge = ["import"] if "--post" in flags else ["compare", *flags]
    return f"{sweep}; {shlex.join(['stridewatch', *judge, 'swept.json'])}"
