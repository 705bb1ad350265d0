"""Which commit made a case slow, wrong or crash."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from stridewatch.cases import describe_case
from stridewatch.errors import InputError
from stridewatch.git import git
from stridewatch.schema.fleet import Bisection, PairedCase, Symptom
from stridewatch.schema.sentences import describe_paired
from stridewatch.wording import counted, quote, sentence
from stridewatch_runners.checkouts.trees import Workshop
from stridewatch_runners.paired.comparing import compare
from stridewatch_runners.paired.search import Span, find_good, narrow
from stridewatch_runners.paired.sides import Sides, useful_lanes

_FURTHEST_BACK = 256
_LEAST_GAIN = 1.2  # with no good commit given, one must be this much faster to count as good
_CLEAN_PROCESSES = 3  # a race does not show every time


class _Slowness:
    """Tells commits apart by a paired comparison of the one case that changed most surely."""

    def __init__(self, sides: Sides, thresholds: Mapping[str, float]) -> None:
        self._sides, self._thresholds = sides, dict(thresholds)
        self._seen: dict[tuple[str, str], PairedCase] = {}
        self._good = ""

    def had_it(self, sha: str, bad: str) -> bool | None:
        cases = self._compare(sha, bad, {name: max(ratio, _LEAST_GAIN) for name, ratio in self._thresholds.items()})
        if (sha, bad) in self._seen:
            return False
        return True if any(paired.change in ("unchanged", "faster") for paired in cases) else None

    def calibrate(self, good: str, bad: str) -> bool:
        if (good, bad) not in self._seen:
            self._compare(good, bad, self._thresholds)
        if witness := self._seen.get((good, bad)):
            # A commit is bad from halfway between the two levels.
            self._good, self._thresholds = good, {witness.case.id: math.sqrt(witness.ratio or 1)}
        return witness is not None

    def is_bad(self, sha: str) -> bool | None:
        changes = [paired.change for paired in self._compare(self._good, sha, self._thresholds)]
        return {"slower": True, "unchanged": False, "faster": False}.get(changes[0]) if changes else None

    def evidence(self, good: str, bad: str) -> str | None:
        """What the two ends show when set against each other."""
        if (good, bad) not in self._seen:
            self._compare(good, bad, {name: math.sqrt(ratio) for name, ratio in self._thresholds.items()})
        if (paired := self._seen.get((good, bad))) is None:
            return None
        return sentence(f"{describe_case(paired.case)} is {describe_paired(paired)}", paired.detail)

    def _compare(self, base: str, head: str, thresholds: Mapping[str, float]) -> list[PairedCase]:
        before, after = self._sides.get(base, head)
        cases = compare(before, after, thresholds, self._sides.workshop.log).cases
        if slower := [paired for paired in cases if paired.change == "slower"]:
            self._seen[base, head] = max(slower, key=lambda paired: paired.interval or (0, 0))
        return cases


class _Wrongness:
    """A commit is bad if any of a few processes shows the fault, and good if none does."""

    def __init__(self, sides: Sides, ids: set[str], symptom: Symptom) -> None:
        self._sides, self._ids, self._symptom = sides, ids, symptom
        self._shown: dict[str, str] = {}
        self._answers: dict[str, bool | None] = {}

    def had_it(self, sha: str, bad: str) -> bool | None:
        return self.is_bad(sha)

    def calibrate(self, good: str, bad: str) -> bool:
        return self.is_bad(bad) is True and self.is_bad(good) is False

    def is_bad(self, sha: str) -> bool | None:
        if sha not in self._answers:
            self._answers[sha] = self._examine(sha)
        return self._answers[sha]

    def evidence(self, good: str, bad: str) -> str | None:
        return self._shown.get(bad)

    def _examine(self, sha: str) -> bool | None:
        [side] = self._sides.get(sha)
        for _ in range(_CLEAN_PROCESSES):
            results = side.measure(self._ids).values()
            if faulty := next((result for result in results if result.status == self._symptom), None):
                verb = "is wrong" if self._symptom == "incorrect" else "crashes"
                self._shown[sha] = sentence(f"{describe_case(faulty.case)} {verb}: {quote(faulty.message)}")
                return True
            if not results or any(result.status not in ("ok", "checked") for result in results):
                return None
        return False


@dataclass(frozen=True)
class Question:
    """With no `good`, one is looked for among the ancestors of `bad`."""

    suite: str
    good: str | None
    bad: str
    thresholds: Mapping[str, float]
    symptom: Symptom


def bisect(workshop: Workshop, device: str, question: Question) -> Bisection:
    """Follows first parents, so that a merge is named in place of the commits that it brought in."""
    span = f"{question.good}..{question.bad}" if question.good else f"--max-count={_FURTHEST_BACK + 1}"
    newest_first = git(workshop.source, "rev-list", "--first-parent", span, question.bad).split()
    commits = [*filter(None, [question.good]), *reversed(newest_first)]
    slow = question.symptom == "slow"
    filters = [f"id={name}" for name in question.thresholds]
    with Sides(workshop, question.suite, device, filters, useful_lanes(device) if slow else 1) as sides:
        ids = set(question.thresholds)
        oracle = _Slowness(sides, question.thresholds) if slow else _Wrongness(sides, ids, question.symptom)
        return _Search(workshop, oracle, commits).run(question.good, question.bad)


@dataclass(frozen=True)
class _Search:
    workshop: Workshop
    oracle: _Slowness | _Wrongness
    commits: list[str]

    def run(self, good: str | None, bad: str) -> Bisection:
        if good is None:
            start = find_good(self.commits, lambda sha: self._step(sha, bad))
            if (good := start.good) is None:
                return Bisection(good=None, bad=bad, message=self._always(start.bad))
        if not self.oracle.calibrate(good, bad):
            message = f"It does not show between {good[:8]} and {bad[:8]} on this card, so the range stands."
            return Bisection(good=None, bad=bad, message=message)
        span = narrow(self.commits[self.commits.index(good) :], self._step)
        if evidence := self.oracle.evidence(str(span.good), span.bad):
            message = f"{self._blame(span)} {evidence}"
            return Bisection(good=span.good, bad=span.bad, skipped=list(span.skipped), message=message)
        message = f"No one commit accounts for it. It grew between {good[:8]} and {bad[:8]}."
        return Bisection(good=good, bad=bad, message=f"{message} {self.oracle.evidence(good, bad)}")

    def _step(self, sha: str, bad: str | None = None) -> bool | None:
        try:
            answer = self.oracle.had_it(sha, bad) if bad else self.oracle.is_bad(sha)
        except InputError as error:
            self.workshop.log(f"Stepping over {sha[:8]}: {error}")
            return None
        self.workshop.log(f"{sha[:8]} {'gives no answer' if answer is None else 'is bad' if answer else 'is good'}")
        return answer

    def _always(self, oldest: str) -> str:
        if back := len(self.commits) - 1 - self.commits.index(oldest):
            return f"No good commit was found: it is there at {oldest[:8]} too, {counted(back, 'commit')} earlier."
        return f"No commit before {oldest[:8]} could be measured, so it may have come with its cases."

    def _blame(self, span: Span) -> str:
        if span.skipped:
            unknown = f"{counted(len(span.skipped), 'commit')} between them gave no answer"
            return f"It came after {str(span.good)[:8]} and no later than {span.bad[:8]}; {unknown}."
        subject = git(self.workshop.source, "log", "-1", "--format=%s", span.bad)[:200]
        return f'It came with {span.bad[:8]}, "{subject}".'
