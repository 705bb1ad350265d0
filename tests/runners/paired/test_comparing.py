"""The order of a comparison's processes, and bisection by its answers, with sides that only pretend to measure."""

import contextlib
from types import SimpleNamespace

import pytest

from stridewatch.schema.case import Case
from stridewatch.schema.run import Result
from stridewatch_runners.paired import bisecting
from stridewatch_runners.paired.comparing import compare
from stridewatch_runners.paired.probe import Answer
from tests.builders import sha


class Scripted:
    """A side and its probes in one. `times` gives each op's time by the count of processes before, or a status."""

    def __init__(self, name, diary, lanes=1, room=True, **times):
        self.name, self.sha, self.diary, self.room, self.times = name, sha(name), diary, room, times
        self.probes = [self] * lanes
        self.cases = {case.id: case for case in (Case(op=op, impl="ours") for op in times)}

    def groups(self, ids):
        return [{"call": {"operator": 0, "point": 0, "op": "x"}}]

    def send(self, ask):
        self.diary.append(".")

    def receive(self):
        return Answer(error=None if self.room else "out of memory")

    def ask(self, ask):
        return Answer()

    def measure(self, ids, lane):
        number = sum(entry != "." for entry in self.diary)
        self.diary.append(self.name)
        return {name: self._result(self.cases[name], number) for name in ids}

    def _result(self, case, number):
        time = self.times[case.op]
        if isinstance(time, str):
            return Result(case=case, status=time)
        return Result(case=case, unit="us", samples=[float(time(number))] * 5)


def changes(base, head):
    compared = compare(base, head, dict.fromkeys(base.cases | head.cases, 1.01), print)
    return {paired.case.op: (paired.change, paired.pairs) for paired in compared.cases}


def test_a_drift_falls_on_both_sides_and_only_undecided_cases_go_on():
    diary, drifting = [], lambda number: 100 + 1.2 * number
    base = Scripted("A", diary, slow=lambda _: 100, drifts=drifting, wrong=lambda _: 1, gone=lambda _: 1)
    head = Scripted("B", diary, slow=lambda _: 102, drifts=drifting, wrong="incorrect")
    assert changes(base, head) == {
        "slow": ("slower", 4),
        "drifts": ("unchanged", 12),
        "wrong": ("incorrect", 0),
        "gone": ("untimed", 0),
    }
    assert "".join(diary) == "ABBABAABBAABABBABAABABBA"


def test_processes_start_together_unless_the_card_has_no_room():
    for room, order in ((True, "....ABBA....BAAB"), (False, "....ABBABAAB")):
        diary = []
        sides = [Scripted(name, diary, lanes=2, room=room, same=lambda _: 100) for name in "AB"]
        assert changes(*sides) == {"same": ("unchanged", 4)}
        assert "".join(diary) == order


@pytest.mark.parametrize(
    ("times", "ends", "words"),
    [
        ([100] * 11 + [105] * 6, (10, 11), "It came with"),
        ([100 * 1.003**n for n in range(17)], (0, 16), "No one commit accounts for it"),
    ],
    ids=["a step", "creep"],
)
def test_bisection_blames_a_commit_for_a_step_and_none_for_creep(repo, monkeypatch, times, ends, words):
    commits, workshop = [repo.commit() for _ in times], SimpleNamespace(source=repo.path, log=print)
    built = {
        commit: Scripted(commit, [], add=lambda _, time=time: time) for commit, time in zip(commits, times, strict=True)
    }
    sides = SimpleNamespace(workshop=workshop, get=lambda *wanted: [built[commit] for commit in wanted])
    monkeypatch.setattr(bisecting, "Sides", lambda *_: contextlib.nullcontext(sides))
    thresholds = dict.fromkeys(built[commits[0]].cases, 1.01)
    found = bisecting.bisect(
        workshop, "cpu", bisecting.Question("suite.py", commits[0], commits[-1], thresholds, "slow")
    )
    assert (commits.index(found.good), commits.index(found.bad)) == ends
    assert found.message.startswith(words)
