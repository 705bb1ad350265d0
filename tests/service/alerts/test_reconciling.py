"""An alert's state follows from the runs and the rules."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from stridewatch.schema.webhooks import WebhookMessage
from stridewatch_service.alerts.models import AlertCaseRow
from stridewatch_service.jobs.models import Job
from stridewatch_service.pipeline import decisions
from stridewatch_service.rules.models import RuleRow
from stridewatch_service.webhooks.models import Webhook
from tests.builders import sha
from tests.service.in_process import WRONG, on_main, outcome

CRASHED, SKIPPED = {"status": "crashed"}, {"status": "skipped", "cause": "budget"}


def ranges(pipeline):
    return [(alert.good_sha, alert.bad_sha) for alert in pipeline.alerts("open")]


def active_cases(pipeline):
    return {
        (case.case.op, case.case.params.get("n"), case.kind): (alert.good_sha, alert.bad_sha)
        for alert in pipeline.alerts("open")
        for case in alert.cases
        if not case.fixed
    }


CASES = [("a", 1), ("a", 2), ("b", 1)]


@st.composite
def histories(draw):
    """Runs of a few commits, some with false dates and some to be retracted, and two orders for all that happens."""
    changes = st.sampled_from([100, WRONG, WRONG, CRASHED, SKIPPED, None])
    runs, kept = [], []
    for number in range(draw(st.integers(3, 6))):
        results = [outcome(change, op, n=n) for op, n in CASES if (change := draw(changes))]
        hour = draw(st.sampled_from([number, number, -500, 500, 900_000]))
        runs.append(on_main(number, outcome(100, "steady"), *results, hour=hour))
        kept.append(draw(st.integers(0, 5)) > 0)
    events = [*(("run", n) for n in range(len(runs))), *(("run", n) for n, keep in enumerate(kept) if not keep)]
    events += [("mute", "a")] * 2 + [("mute", "b")] * draw(st.integers(0, 2))
    return runs, kept, draw(st.permutations(events))


@settings(max_examples=12, phases=[Phase.generate])
@given(histories())
def test_the_order_of_events_cannot_matter(new_pipeline, history):
    """The second time that an event comes up, it is undone: the run is retracted, or the mute is removed."""
    runs, kept, events = history
    with new_pipeline() as shuffled:
        posted, mutes = set(), {}
        for what, which in events:
            if what == "run" and which in posted:
                shuffled.retract(runs[which]["id"])
            elif what == "run":
                shuffled.post(runs[which])
                posted.add(which)
            elif which in mutes:
                shuffled.remove_rule(mutes.pop(which))
            else:
                mutes[which] = shuffled.add_rule(pattern=which, mute=True)
        got = active_cases(shuffled)

    standing = [one for one, keep in zip(runs, kept, strict=True) if keep]
    expected = {}
    for one in standing:
        statuses = {(r["case"]["op"], r["case"]["params"].get("n")): r.get("status", "ok") for r in one["results"]}
        for case in (case for case in CASES if case[0] not in mutes):
            status = statuses.get(case, "deleted")
            if status in ("incorrect", "crashed"):
                expected.setdefault((*case, status), one["commit"]["sha"])
            elif status != "skipped":
                expected = {key: began for key, began in expected.items() if key[:2] != case}
    assert {key: bad for key, (_, bad) in got.items()} == expected
    with new_pipeline() as in_order:
        for pattern in mutes:
            in_order.add_rule(pattern=pattern, mute=True)
        for one in standing:
            in_order.post(one)
        assert got == active_cases(in_order)


@settings(max_examples=4, phases=[Phase.generate])
@given(st.permutations(range(8)))
def test_steps_come_out_the_same_in_any_order(new_pipeline, order):
    times = [(100, 100), (100, 100), (100, 100), (400, 100), (400, 100), (400, 400), (100, 400), (100, 400)]
    with new_pipeline() as pipeline:
        for number in order:
            pipeline.post(on_main(number, *(outcome(time, op) for time, op in zip(times[number], "ab", strict=True))))
        assert active_cases(pipeline) == {("b", None, "regression"): (sha(4), sha(5))}


@pytest.mark.parametrize("bad", [WRONG, 300], ids=["wrong", "slow"])
def test_an_alert_marked_fixed_returns_with_the_next_run_that_shows_it(pipeline, bad):
    for change in (100, 100, 100, bad):
        pipeline.commit(change, 100)
    pipeline.triage(pipeline.alerts()[0], "fixed")
    pipeline.add_rule(pattern="another", mute=True)
    pipeline.commit(SKIPPED, 100)
    assert pipeline.states() == ["fixed"]
    pipeline.commit(bad, 100)
    assert (pipeline.states(), ranges(pipeline)) == (["open"], [(sha(2), sha(3))])


def test_a_return_is_announced_and_so_is_the_next_fix(pipeline):
    hook = {"kind": "json", "url": "https://hooks.example/", "secret": "", "created_by": "a test"}  # never sent to
    pipeline.session.add(Webhook(project_id=pipeline.project.id, **hook))
    pipeline.commit(WRONG)
    pipeline.triage(pipeline.alerts()[0], "fixed")
    pipeline.commit(WRONG)
    pipeline.commit(WRONG)
    pipeline.commit(100)
    queued = pipeline.session.scalars(select(Job.payload).where(Job.kind == "webhook").order_by(Job.id))
    events = [WebhookMessage.model_validate_json(payload["body"]).type for payload in queued]
    assert events == ["alert.opened", "alert.fixed"] * 2


def test_an_alert_that_is_reopened_stays_open_until_a_later_run(pipeline):
    pipeline.commit(WRONG)
    pipeline.commit(100)
    pipeline.triage(pipeline.alerts()[0], "open")
    pipeline.add_rule(pattern="another", mute=True)
    assert pipeline.states() == ["open"]
    pipeline.commit(100)
    assert pipeline.states() == ["fixed"]


@pytest.mark.parametrize("bad", [WRONG, 300], ids=["wrong", "slow"])
@pytest.mark.parametrize("ending", ["removed", "expired"])
def test_a_relapse_during_a_mute_is_alerted_as_it_ends_with_the_commit_that_began_it(pipeline, bad, ending):
    for change in (100, 100, 100, bad, 100, 100, 100, 100):
        pipeline.commit(change)
    rule = pipeline.add_rule(pattern="op0", mute=True, expires=datetime.now(UTC) + timedelta(days=1))
    for _ in range(6):
        pipeline.commit(bad)
    assert pipeline.states() == ["fixed"]
    if ending == "removed":
        pipeline.remove_rule(rule)
    else:
        row = pipeline.session.get_one(RuleRow, rule)
        row.rule = row.rule | {"expires": "2020-01-01T00:00:00Z"}
        decisions.end_expired_rules(pipeline.session)
        pipeline.work()
    assert (pipeline.states(), ranges(pipeline)) == (["fixed", "open"], [(sha(7), sha(8))])


def test_a_mute_puts_an_alert_aside_and_its_triage_comes_back_with_it(pipeline):
    pipeline.commit(WRONG)
    pipeline.triage(pipeline.alerts()[0], "acknowledged")
    rule = pipeline.add_rule(pattern="op0", mute=True)
    assert pipeline.states() == ["muted"]
    pipeline.remove_rule(rule)
    assert pipeline.states() == ["acknowledged"]


@pytest.mark.parametrize("bad", [WRONG, 300], ids=["wrong", "slow"])
def test_an_alert_closes_when_its_operator_is_deleted_but_not_when_it_is_filtered_out(pipeline, bad):
    for change in (100, 100, bad):
        pipeline.commit(change, 100)
    for _ in range(4):
        pipeline.commit(None, 100, filters=["op1"])
    assert pipeline.states() == ["open"]
    pipeline.commit(None, 100)
    [alert] = pipeline.alerts("fixed")
    assert "left the suite" in alert.events[-1].note


def test_a_slow_case_that_falls_back_on_another_timer_is_not_fixed(pipeline):
    for time in (100, 100, 300):
        pipeline.commit(time)
    pipeline.post(on_main(3, outcome(300, "op0") | {"timer": "wall"}))
    assert pipeline.states() == ["open"]


def test_a_regression_that_came_with_another_direction_is_alerted_with_its_old_level(pipeline):
    for number, (time, better) in enumerate([(100, "lower")] * 2 + [(300, "higher")] * 2):
        pipeline.post(on_main(number, outcome(time) | {"better": better}))
    [alert] = pipeline.alerts("open")
    case = pipeline.session.scalars(select(AlertCaseRow).filter_by(alert_id=alert.id)).one()
    assert (alert.bad_sha, case.before, case.after) == (sha(2), pytest.approx(100, 0.01), pytest.approx(300, 0.01))


def test_an_accepted_fault_hides_no_new_one(pipeline):
    old, both = WRONG | {"faults": ["input_changed"]}, WRONG | {"faults": ["input_changed", "wrong_output"]}
    pipeline.commit(old)
    pipeline.triage(pipeline.alerts()[0], "accepted")
    for _ in range(6):
        pipeline.commit(both)
    assert (pipeline.states(), ranges(pipeline)) == (["accepted", "open"], [(sha(0), sha(1))])
    pipeline.commit(old)
    assert pipeline.states() == ["accepted", "fixed"]


def test_cases_that_turn_out_to_have_begun_elsewhere_take_their_triage_along(pipeline):
    def post(number, *changes):
        pipeline.post(on_main(number, *(outcome(change, n=n) for n, change in enumerate(changes))))

    post(0, 100, 100)
    post(2, WRONG, WRONG)
    pipeline.triage(pipeline.alerts()[0], "acknowledged")
    post(1, WRONG, 100)
    shown = [(one.state, one.bad_sha, one.case_count, one.title) for one in pipeline.alerts()]
    assert shown == [("acknowledged", sha(2), 1, "op [triton] (n 1)"), ("acknowledged", sha(1), 1, "op [triton] (n 0)")]


def test_a_run_that_comes_very_late_is_taken_into_account(pipeline, monkeypatch):
    monkeypatch.setattr("stridewatch_service.pipeline.alerting._MOST_BEHIND", 3)
    for number in (0, 2, 3, 4, 5, 6, 1):
        pipeline.post(on_main(number, outcome(WRONG if number else 100)))
    assert ranges(pipeline) == [(sha(0), sha(1))]


def test_one_run_opens_at_most_twenty_alerts_each_for_one_way_of_failing(pipeline):
    def library(broken):
        for op in range(60):
            for layout in ("contiguous", "input=transposed", "input=padded", f"input=rare{op}"):
                yield outcome(broken(op, layout) or 100, f"op{op}", layout=layout)

    def broken(op, layout):
        if op < 20 and layout == "input=transposed":
            return WRONG | {"faults": ["wrong_output"]}
        if 20 <= op < 30:
            return CRASHED | {"cause": "timeout"}
        return WRONG | {"faults": ["out_of_bounds"]} if op >= 30 and "rare" in layout else None

    pipeline.post(on_main(0, *library(lambda *_: None)))
    pipeline.post(on_main(1, *library(broken)))
    titles = {alert.title: alert.case_count for alert in pipeline.alerts()}
    assert (len(titles), sum(titles.values())) == (20, 20 + 40 + 30)
    assert titles["20 operators [triton]: wrong output on transposed inputs"] == 20
    assert titles["10 operators [triton]: timeout even on contiguous inputs"] == 40
    assert titles["13 operators [triton]: out of bounds on non-contiguous inputs"] == 13


def test_a_closed_alert_keeps_its_last_good_commit(pipeline):
    for change in (100, WRONG, *[100] * 5):
        pipeline.commit(change)
    assert [(alert.state, alert.good_sha) for alert in pipeline.alerts()] == [("fixed", sha(0))]


def test_an_alert_that_is_partly_fixed_leads_with_a_case_that_is_not(pipeline):
    for number, changes in enumerate([(100, 100), (900, 300), (100, 300), (100, 300)]):
        pipeline.post(on_main(number, *(outcome(change, n=n) for n, change in enumerate(changes))))
    [alert] = pipeline.alerts("open")
    assert (alert.message.startswith("op [triton] (n 1)"), alert.ratio) == (True, pytest.approx(3, 0.01))
    assert [case.fixed for case in alert.cases] == [False, True]


@pytest.mark.parametrize("state", ["open", "acknowledged"])
def test_triage_does_not_lift_a_mute(pipeline, state):
    pipeline.commit(WRONG)
    rule = pipeline.add_rule(pattern="op0", mute=True)
    pipeline.triage(pipeline.alerts()[0], state)
    assert pipeline.states() == ["muted"]
    pipeline.remove_rule(rule)
    assert pipeline.states() == [state]


@pytest.mark.parametrize("rerun_first", [False, True])
@pytest.mark.parametrize("bad", [WRONG, 300], ids=["wrong", "slow"])
def test_a_retracted_run_does_not_keep_an_alert_marked_fixed(pipeline, bad, rerun_first):
    *_, newest = [pipeline.commit(change) for change in (100, 100, bad, bad)]
    pipeline.triage(pipeline.alerts()[0], "fixed")
    steps = [lambda: pipeline.retract(newest.uuid), lambda: pipeline.post(on_main(2, outcome(bad, "op0")))]
    states = []
    for step in reversed(steps) if rerun_first else steps:
        step()
        states += pipeline.states()
    assert (states, ranges(pipeline)) == (["fixed", "open"], [(sha(1), sha(2))])


def test_no_run_that_came_before_a_decision_overrules_it(pipeline):
    _, newest, _ = [pipeline.post(on_main(number, outcome(WRONG if number else 100))) for number in (0, 2, 1)]
    pipeline.triage(pipeline.alerts()[0], "fixed")
    pipeline.retract(newest.uuid)
    assert pipeline.states() == ["fixed"]


def test_a_retracted_run_does_not_keep_an_alert_reopened(pipeline):
    *_, newest = [pipeline.commit(change) for change in (WRONG, 100, 100)]
    pipeline.triage(pipeline.alerts()[0], "open")
    pipeline.retract(newest.uuid)
    assert pipeline.states() == ["open"]
    pipeline.post(on_main(1, outcome(100, "op0")))
    assert pipeline.states() == ["fixed"]


@pytest.mark.parametrize(
    ("hidden", "triage", "states"),
    [
        (WRONG, "open", {"open": 20}),
        (CRASHED, "open", {"open": 20}),
        (300, "acknowledged", {"acknowledged": 19, "open": 1}),
        (WRONG, "accepted", {"accepted": 20, "open": 1}),
    ],
)
def test_what_a_mute_hid_joins_an_alert_of_a_run_that_has_twenty(pipeline, hidden, triage, states):
    rule = pipeline.add_rule(pattern="op20", mute=True)
    pipeline.commit(*[100] * 21)
    pipeline.commit(*[WRONG] * 20, hidden)
    for alert in pipeline.alerts():
        pipeline.triage(alert, triage)
    pipeline.remove_rule(rule)
    assert Counter(pipeline.states()) == states
    [alert] = [one for one in pipeline.alerts("open") if "op20" in one.title]
    assert "op20" in {case.case.op for case in alert.cases}
    pipeline.commit(*[100] * 20, hidden)
    assert [(one.id, one.message.split()[0]) for one in pipeline.alerts("open")] == [(alert.id, "op20")]


def test_a_late_run_splits_no_more_alerts_off_than_one_run_opens(pipeline):
    def post(number, *changes):
        results = (outcome(change, f"op{op}", n=n) for op in range(20) for n, change in enumerate(changes))
        pipeline.post(on_main(number, *results))

    post(0, 100, 100, 100)
    post(2, WRONG, WRONG, 100)
    post(1, WRONG, 100, CRASHED)
    post(3, WRONG, WRONG, 100)
    assert Counter(alert.bad_sha for alert in pipeline.alerts()) == {sha(1): 20, sha(2): 20}
    assert Counter(bad for _, bad in active_cases(pipeline).values()) == {sha(1): 20, sha(2): 20}
