"""History follows a case through renames, splits and merges of suites, and only along the commit's ancestry."""

import json

import pytest

from tests.core.ci.stories import CPU, WRONG

RENAMED = {"suite": "bench/ops.py"}
IN_A, IN_B, IN_C = ({"a": [1], "b": [2], "c": [3]} | {name: [0, op]} for op, name in enumerate("abc", 1))


def code(story, suites, changes=None):
    for suite, ops in suites.items():
        story.propose(changes, ops=ops, suite=suite)
    return story.check().code


@pytest.mark.parametrize("homes", [(IN_A, IN_B, IN_A), (IN_B, IN_A, IN_C)])
@pytest.mark.parametrize(("old", "latest", "expected"), [(10, 1, 1), (1, 10, 0), (WRONG, 1, 1)])
def test_a_case_is_judged_by_the_suite_that_had_it_last(served, homes, old, latest, expected):
    served.main_suites(homes[0], {0: old}).main_suites(homes[1], {0: latest}, count=2)
    assert code(served, homes[2], {0: latest if old == 1 else old}) == expected


@pytest.mark.parametrize("slowed", [0, 5])
def test_any_number_of_suites_can_be_merged(served, slowed):
    served.main_suites({f"op{op}.py": [op] for op in range(6)})
    assert code(served, {"all.py": range(6)}, {slowed: 10}) == 1


def test_every_merged_suite_is_expected_whole(served, filed):
    suites = {"a": [0, 1, 2, 3], "b": [4, 5, 6]}
    bases = [filed.run("m", None, "main", ops=ops, suite=suite) for suite, ops in suites.items()]
    filed.base.write_text("\n".join(map(json.dumps, bases)))
    for story in (served.main_suites(suites), filed):
        assert [code(story, {"c": range(count)}) for count in (6, 7)] == [1, 0]


@pytest.mark.parametrize(
    ("proposed", "expected"),
    [
        ({"a": range(6)}, 1),
        ({"a": range(7)}, 0),
        ({"a": range(6), "b": [6]}, 0),
        ({"a": range(6), "c": [6]}, 0),
        ({"a": range(5)}, 0),
    ],
    ids=["one dropped", "all merged", "one left behind", "one moved on", "one copied"],
)
def test_a_suite_that_is_merged_into_a_live_one_is_expected_whole(served, filed, proposed, expected):
    suites = {"a": [0, 1, 2, 3], "b": [4, 5, 6]}
    bases = [filed.run("m", None, "main", ops=ops, suite=suite) for suite, ops in suites.items()]
    filed.base.write_text("\n".join(map(json.dumps, bases)))
    for story in (served.main_suites(suites, count=2), filed):
        assert code(story, proposed) == expected
        assert ("op6" in story.check().out) == bool(expected)


def test_a_suite_that_ended_earlier_is_not_expected_with_the_cases_that_return(served):
    served.main_suites({"a": [0, 1, 2, 3], "b": [4, 5, 6]}).main_suites({"a": [0, 1, 2, 3]})
    assert code(served, {"a": range(6)}) == 0


def test_a_suite_that_is_split_and_joined_again_keeps_its_history(served):
    served.main_suites({"a": range(6)}, {4: 10}).main_suites({"b": [0, 1, 2], "c": [3, 4, 5]}, count=2)
    proposals = [(range(6), 1), (range(6), 10), (range(5), 1)]
    assert [code(served, {"a": ops}, {4: factor}) for ops, factor in proposals] == [0, 1, 1]


def test_a_smoke_suite_on_every_commit_leaves_the_nightly_one_its_history(served):
    served.main_suites({"all": range(6)}, count=2).main_suites({"smoke": [0, 1]}, count=2)
    proposals = [(range(6), 1), (range(6), 10), (range(5), 1)]
    assert [code(served, {"all": ops}, {4: factor}) for ops, factor in proposals] == [0, 1, 1]


@pytest.mark.parametrize("suite", ["ops.py", "third.py"])
def test_a_case_that_was_dropped_under_an_earlier_name_is_not_missed(served, suite):
    served.main(count=2).main(ops=range(3), **RENAMED)
    assert code(served, {suite: range(3)}) == 0
    assert code(served, {suite: range(4)}, {3: 10}) == 1


@pytest.mark.parametrize("suite", ["ops.py", RENAMED["suite"]])
@pytest.mark.parametrize(("later", "proposed", "expected"), [({"ops": range(5)}, 1, 0), ({"changes": {0: 10}}, 10, 1)])
def test_a_rename_after_the_fork_has_no_say(served, suite, later, proposed, expected):
    fork = served.main(count=2).tip
    served.main(count=2, **later, **RENAMED).tip = fork
    assert code(served, {suite: range(4)}, {0: proposed}) == expected


def test_a_case_with_a_timer_of_its_own_can_move(story):
    own_timer = {3: {"timer": "events-warm"}}
    assert code(story.main(own_timer), {"ops.py": range(3), "new.py": [3]}, own_timer) == 0


def test_a_rename_does_not_hide_a_lost_gpu(served):
    assert served.main(**CPU).main().propose(**CPU, **RENAMED).check().code == 2
