"""One commit of a comparison: its probes, and the cases that it has."""

import subprocess
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field

from stridewatch.errors import InputError
from stridewatch.schema.case import Case
from stridewatch.schema.run import Result
from stridewatch_runners.cases.case import Group
from stridewatch_runners.checkouts.trees import Tree, Workshop
from stridewatch_runners.measure.processor import usable_cores
from stridewatch_runners.paired.probe import Answer, Ask


def useful_lanes(device: str) -> int:
    """How many pairs of processes to start at once. A CUDA context takes seconds to make, mostly on the host."""
    cores = usable_cores()
    return 1 if device == "cpu" or cores < 4 else 2 if cores < 8 else 4


class Probe:
    def __init__(self, tree: Tree, suite: str, device: str) -> None:
        self._sha = tree.sha
        self.process = subprocess.Popen(
            [tree.python, "-Pm", "stridewatch_runners.paired.probe", suite, device],
            cwd=tree.path,
            env=tree.variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def send(self, ask: Ask) -> None:
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):
            self.process.stdin.write(ask.model_dump_json().encode() + b"\n")
            self.process.stdin.flush()

    def receive(self) -> Answer:
        assert self.process.stdout is not None
        # An environment may print something of its own as Python starts.
        line = next((line for line in self.process.stdout if line.startswith(b"{")), None)
        return Answer.model_validate_json(line) if line else Answer(error="the measuring process died")

    def ask(self, ask: Ask) -> Answer:
        self.send(ask)
        if (answer := self.receive()).error:
            raise InputError(f"{answer.error}, at commit {self._sha[:8]}")
        return answer

    def wait(self) -> None:
        with suppress(BrokenPipeError), self.process:
            pass


class Side(AbstractContextManager["Side"]):
    """Its probes start loading at once. `plan` must come before any measuring."""

    def __init__(self, tree: Tree, suite: str, device: str, lanes: int) -> None:
        tree.require(suite)
        self.sha = tree.sha
        self.probes = [Probe(tree, suite, device) for _ in range(lanes)]
        self.cases: dict[str, Case] = {}
        self._groups: list[Group] = []

    def plan(self, filters: Sequence[str]) -> None:
        """Raises InputError where the suite does not load, or has no such case."""
        self._groups = self.probes[0].ask(Ask(action="plan", filters=list(filters))).groups
        self.cases = {case.id: case for group in self._groups for case in group.cases}

    def groups(self, ids: Collection[str]) -> list[Group]:
        narrowed = (group.only([case.impl for case in group.cases if case.id in ids]) for group in self._groups)
        return [group for group in narrowed if group.impls]

    def measure(self, ids: Collection[str], lane: int = 0) -> dict[str, Result]:
        """Check and time cases in a process that has measured nothing before."""
        results = self.probes[lane].ask(Ask(action="measure", groups=self.groups(ids))).results
        return {result.case.id: result for result in results}

    def __exit__(self, *details: object) -> None:
        for probe in self.probes:
            probe.process.terminate()
        for probe in self.probes:
            probe.wait()


@dataclass
class Sides(AbstractContextManager["Sides"]):
    """The two commits that were last asked for, kept loaded."""

    workshop: Workshop
    suite: str
    device: str
    filters: list[str]
    lanes: int
    untrusted: Collection[str] = ()
    _open: dict[str, tuple[Side, ExitStack]] = field(default_factory=dict)

    def get(self, *shas: str) -> list[Side]:
        """Raises InputError for a commit that does not build, or that has none of the cases."""
        for sha in [sha for sha in self._open if sha not in shas]:
            self._open.pop(sha)[1].close()
        for sha in dict.fromkeys(shas):
            if sha not in self._open:
                with ExitStack() as stack:
                    tree = stack.enter_context(self.workshop.tree(sha, trusted=sha not in self.untrusted))
                    side = stack.enter_context(Side(tree, self.suite, self.device, self.lanes))
                    self._open[sha] = side, stack.pop_all()
        sides = [self._open[sha][0] for sha in shas]
        for side in sides:
            if not side.cases:
                side.plan(self.filters)
        return sides

    def __exit__(self, *details: object) -> None:
        self.get()
