"""A suite's alerts are the same whether or not, and whenever, its file is renamed."""

import pytest

from tests.builders import sha
from tests.service.in_process import WRONG, on_main, outcome


def post(pipeline, number, change, suite, **fields):
    return pipeline.post(on_main(number, outcome(change), outcome(100, "a"), outcome(100, "b"), suite=suite, **fields))


def shown(pipeline):
    return [(alert.state, alert.stream.suite, alert.good_sha, alert.bad_sha) for alert in pipeline.alerts()]


def test_alerts_follow_a_renamed_suite_with_their_triage(pipeline):
    for changes in ((100, 100, 100), (100, 100, 100), (WRONG, 300, WRONG)):
        pipeline.commit(*changes, 100, suite="old.py")
    pipeline.triage(pipeline.alerts()[0], "acknowledged")
    pipeline.commit(WRONG, 300, None, 100, suite="new.py")
    pipeline.add_rule(pattern="another", mute=True)
    states = [(alert.title, alert.state) for alert in pipeline.alerts()]
    assert sorted(states) == [("op0 [triton]", "acknowledged"), ("op1 [triton]", "open"), ("op2 [triton]", "fixed")]
    for _ in range(2):
        pipeline.commit(100, 100, None, 100, suite="new.py")
    assert pipeline.states() == ["fixed"] * 3


@pytest.mark.parametrize("bad", [WRONG, 300], ids=["wrong", "slow"])
@pytest.mark.parametrize(
    ("order", "dates"),
    [("01234", -1), ("01324", 1), ("03124", 1), ("01324", -1), ("01423", -1), ("34012", 1), ("43210", -1)],
)
def test_the_runs_around_a_rename_may_come_in_any_order(pipeline, order, dates, bad):
    for number in map(int, order):
        post(pipeline, number, bad if number > 1 else 100, "new.py" if number > 2 else "old.py", hour=dates * number)
    assert [one for one in shown(pipeline) if one[0] != "false_alarm"] == [("open", "new.py", sha(1), sha(2))]


@pytest.mark.parametrize(("bad", "began"), [(WRONG, 3), (300, 3), (300, 6)])
def test_a_trouble_that_a_mute_hid_across_a_rename_keeps_its_commits(pipeline, bad, began):
    rule = pipeline.add_rule(pattern="op", mute=True)
    for number in range(8):
        post(pipeline, number, bad if number >= began else 100, "new.py" if number >= 6 else "old.py")
    pipeline.remove_rule(rule)
    pipeline.examine()
    assert shown(pipeline) == [("open", "new.py", sha(began - 1), sha(began))]
    assert len(pipeline.alerts()[0].cases) == 1


@pytest.mark.parametrize("names", ["aab", "aaba"], ids=["a new name", "the old name again"])
def test_retracting_a_rename_gives_the_alerts_back(pipeline, names):
    for number, suite in enumerate(names):
        last = post(pipeline, number, WRONG if number else 100, suite)
    pipeline.retract(last.uuid)
    assert shown(pipeline) == [("open", names[-2], sha(0), sha(1))]
    post(pipeline, len(names), 100, names[-2])
    assert pipeline.states() == ["fixed"]


def test_retracting_a_run_of_the_old_name_moves_the_start(pipeline):
    runs = [post(pipeline, number, WRONG if number else 100, suite) for number, suite in enumerate("aaab")]
    pipeline.retract(runs[1].uuid)
    assert shown(pipeline) == [("open", "b", sha(0), sha(2))]


def test_each_part_of_a_split_suite_takes_its_alerts(pipeline):
    for change in (100, WRONG):
        pipeline.commit(change, change, 100, 100, suite="all.py")
    for alert in pipeline.alerts():
        pipeline.triage(alert, "acknowledged")
    for number, suite in enumerate(("x.py", "y.py")):
        pipeline.post(on_main(2, outcome(WRONG, f"op{number}"), outcome(100, f"op{number + 2}"), suite=suite))
    assert shown(pipeline) == [("acknowledged", suite, sha(0), sha(1)) for suite in ("x.py", "y.py")]


def test_a_filtered_first_run_under_the_new_name_fixes_nothing(pipeline):
    for number, change in enumerate((100, WRONG)):
        post(pipeline, number, change, "old.py")
    pipeline.post(on_main(2, outcome(100, "a"), suite="new.py", filters=["a"]))
    assert pipeline.states() == ["open"]
    post(pipeline, 3, WRONG, "new.py")
    assert shown(pipeline) == [("open", "new.py", sha(0), sha(1))]
