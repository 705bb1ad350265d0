"""What the service does with a suspected regression, a missing baseline and a wide alert."""

from datetime import UTC, datetime

import pytest
from sqlalchemy import create_engine, text

from stridewatch.errors import ServiceRefused
from stridewatch.schema.fleet import Presence
from tests.builders import result, run, sha
from tests.service.fleet.stand_in import StandIn, queue
from tests.service.in_process import WRONG, outcome
from tests.service_fixtures import eventually


def timed(time, commit, parents=(), hour=0, **fields):
    return run([result(time), result(100, impl="torch")], commit, parents, hour=hour, suite="suite.py", **fields)


class Fleet:
    """A project whose first commit is measured."""

    def __init__(self, project):
        self.project, self.client, self.runner = project, project.client, StandIn(project.client)
        self.measure(timed(100, "a"))

    def measure(self, posted, **job):
        queue(self.client, commit=posted["commit"]["sha"], **job)
        self.runner.finish(self.runner.claim(), run=posted)
        return self.client.verdict(posted["id"])

    def answer(self, change, ratio):
        """Confirm or clear the one suspect."""
        lease = self.runner.claim(wait=30)
        assert (lease.kind, len(lease.work.thresholds)) == ("confirm", 1)
        times = {"ratio": ratio, "interval": (ratio - 0.002, ratio + 0.002), "base_us": 100.0, "head_us": 100 * ratio}
        paired = {"case": result()["case"], "change": change, "pairs": 8, **times}
        return self.runner.finish(
            lease, comparison={"base": lease.work.base, "head": lease.work.commit, "cases": [paired]}
        )


@pytest.fixture
def fleet(project):
    return Fleet(project)


def test_a_regression_raises_one_alert_and_only_once_it_is_confirmed(fleet):
    head = timed(300, "b", ["a"], 1)
    waiting = fleet.measure(head)
    assert (waiting.status, waiting.confirming, list(fleet.client.alerts())) == ("fail", True, [])
    job = fleet.answer("slower", 2.9)
    verdict = fleet.client.verdict(head["id"])
    assert (job.work.base, verdict.status, verdict.confirming) == (sha("a"), "fail", False)
    [regression] = [finding for finding in verdict.findings if finding.kind == "regression"]
    assert regression.ratio == 2.9
    assert "it is 2.9x slower (290 us against 100 us, in eight pairs of processes)" in regression.message
    assert [(alert.kind, alert.bad_sha) for alert in fleet.client.alerts()] == [("regression", sha("b"))]
    eventually(lambda: not fleet.runner.offer(idle_for=0).pending)
    assert [job.kind for job in fleet.client.jobs()] == ["confirm", "measure", "measure"]
    assert len(list(fleet.client.runs())) == 2


@pytest.mark.parametrize(
    ("time", "change", "ratio", "status"),
    [
        (130, "unchanged", 1.001, "pass"),
        (103.5, "slower", 1.035, "fail"),
        (103.5, "undecided", 1.01, "inconclusive"),
        (130, "undecided", 1.0, "inconclusive"),
        (130, "undecided", 1.3, "fail"),
    ],
)
def test_the_answer_settles_the_verdict(fleet, time, change, ratio, status):
    head = timed(time, "b", ["a"], 1)
    assert fleet.measure(head).confirming
    fleet.answer(change, ratio)
    verdict = fleet.client.verdict(head["id"])
    assert (verdict.status, verdict.confirming) == (status, False)
    assert len(list(fleet.client.alerts())) == (status == "fail")
    assert not any("may be" in finding.message for finding in verdict.findings)


def test_a_gap_that_a_spike_opened_is_cleared_with_it(fleet):
    head = timed(300, "b", ["a"], 1)
    assert [finding.fails for finding in fleet.measure(head).findings] == [True, True]
    fleet.answer("unchanged", 1.0)
    assert fleet.client.verdict(head["id"]).status == "pass"


def test_a_regression_that_came_with_new_software_is_not_cleared(project):
    fleet = Fleet(project)
    fleet.measure(timed(100, "b", ["a"], 1, software={"triton": "3.6"}))
    head = timed(130, "c", ["b"], 2, software={"triton": "3.7"})
    fleet.measure(head)
    fleet.answer("unchanged", 1.0)
    assert "The cause may be triton 3.6 to 3.7, and not the commit" in next(
        finding.message for finding in fleet.client.verdict(head["id"]).findings if finding.fails
    )


@pytest.mark.parametrize("ending", ["cancelled", "code_fault", "expired"])
def test_a_confirmation_with_no_answer_leaves_the_first_verdict(fleet, ending):
    head = timed(130, "b", ["a"], 1)
    fleet.measure(head)
    job = next(fleet.client.jobs())
    if ending == "cancelled":
        fleet.client.cancel_job(job.id)
    elif ending == "code_fault":
        fleet.runner.finish(fleet.runner.claim(), ending)
    else:
        fleet.client.announce_runner(fleet.runner.id, Presence(card=fleet.runner.card, state="gone"))
        engine = create_engine(fleet.project.service.env["STRIDEWATCH_DATABASE_URL"])
        with engine.begin() as connection:
            connection.execute(text("UPDATE jobs SET expires_at = now() WHERE id = :id"), {"id": job.id})
        engine.dispose()
        eventually(lambda: fleet.client.job(job.id).state == "failed")
    verdict = fleet.client.verdict(head["id"])
    assert (verdict.status, verdict.confirming) == ("fail", False)
    assert any("gave no answer" in note for note in verdict.notes)


def test_a_posted_run_waits_only_where_a_runner_can_measure_it(fleet):
    assert fleet.project.post(timed(130, "b", ["a"], 1, branch="one")).confirming
    fleet.client.announce_runner(fleet.runner.id, Presence(card=fleet.runner.card, state="gone"))
    verdict = fleet.project.post(timed(130, "c", ["a"], 1, branch="two"))
    assert (verdict.status, verdict.confirming) == ("fail", False)


@pytest.mark.parametrize("pushed", [False, True])
def test_a_pull_request_waits_for_its_fork_point(fleet, pushed):
    head = timed(130, "c", ["b"], 2, branch="faster")
    head["commit"] |= {"base": sha("b"), "pull_request": 7, "ancestry": {sha("b"): [sha("a")]}}
    if pushed:
        queue(fleet.client, commit=sha("b"), priority=-1)
    assert fleet.measure(head, pull_request=7).confirming
    lease = fleet.runner.claim()
    assert (lease.kind, lease.work.commit, lease.work.pull_request) == ("measure", sha("b"), None)
    base = timed(130, "b", ["a"], 1)
    fleet.runner.finish(lease, run=base)
    verdict = eventually(lambda: (v := fleet.client.verdict(head["id"])).baseline.sha == sha("b") and v)
    assert verdict.baseline.relation == "fork_point"
    assert [job.kind for job in fleet.client.jobs()].count("measure") == 3


def test_a_wide_alert_is_bisected_and_stays_narrow(fleet):
    head = timed(130, "d", ["c"], 3)
    head["commit"]["ancestry"] = {sha("c"): [sha("b")], sha("b"): [sha("a")]}
    fleet.measure(head)
    fleet.answer("slower", 1.3)
    lease = fleet.runner.claim(wait=30)
    assert (lease.kind, lease.work.base, lease.work.commit) == ("bisect", sha("a"), sha("d"))
    job = fleet.runner.finish(lease, bisection={"good": sha("c"), "bad": sha("d"), "message": "It came with d."})
    fleet.project.http.post(f"/runs/{head['id']}/verdict").raise_for_status()
    eventually(lambda: not fleet.runner.offer(idle_for=0).pending)
    alert = fleet.client.alert(job.alert_id)
    assert (alert.good_sha, alert.bad_sha) == (sha("c"), sha("d"))
    assert alert.events[-1].note == f"Job {job.id} bisected it. It came with d."
    with pytest.raises(ServiceRefused, match="already narrowed"):
        fleet.client.bisect_alert(alert.id)
    fleet.client.confirm_alert(alert.id)
    fleet.answer("unchanged", 1.0)
    assert fleet.client.alert(alert.id).state == "false_alarm"


@pytest.mark.parametrize(("suite", "bases"), [("audit:library:enable", ["b"]), ("more.py", ["b", None])])
def test_what_a_first_audit_finds_is_not_bisected_unasked(fleet, suite, bases):
    first = run([outcome(WRONG, "sqrt"), outcome(100, "floor")], "b", ["a"], hour=1, suite=suite)
    later = run([outcome(WRONG, "sqrt"), outcome(WRONG, "floor")], "d", ["c"], hour=2, suite=suite)
    later["commit"]["ancestry"] = {sha("c"): [sha("b")]}
    for posted in (first, later):
        fleet.measure(posted, suite=suite)

    def bisected_from():
        return [job.work.base for job in fleet.client.jobs() if job.kind == "bisect"]

    eventually(lambda: sha("b") in bisected_from())
    assert bisected_from() == [base and sha(base) for base in bases]
    assert fleet.client.bisect_alert(min(alert.id for alert in fleet.client.alerts())).work.base is None


def holding(peak, time, *commit):
    return run([result(time) | {"metrics": {"peak_bytes": peak}}], *commit, hour=len(commit), suite="suite.py")


def test_an_alert_about_memory_is_not_confirmed_by_timing_it(fleet):
    fleet.measure(holding(1e7, 100, "a"))
    fleet.measure(holding(1e9, 100, "b", ["a"]))
    [alert] = fleet.client.alerts()
    with pytest.raises(ServiceRefused, match="runners compare nothing else"):
        fleet.client.confirm_alert(alert.id)


def test_an_unchanged_time_clears_no_alert_that_is_about_memory_too(fleet):
    fleet.measure(holding(1e7, 100, "a"))
    head = holding(1e9, 130, "b", ["a"])
    fleet.measure(head)
    fleet.answer("slower", 1.3)
    fleet.client.verdict(head["id"])
    [alert] = fleet.client.alerts()
    fleet.client.confirm_alert(alert.id)
    fleet.answer("unchanged", 1.0)
    assert fleet.client.alert(alert.id).state == "open"


@pytest.mark.parametrize("dated", [True, False])
def test_a_bisected_alert_has_the_guilty_commits_date_and_never_the_runs(fleet, dated):
    head = timed(130, "d", ["c"], 72)
    head["commit"]["ancestry"] = {sha("c"): [sha("b")], sha("b"): [sha("a")]}
    fleet.measure(head)
    fleet.answer("slower", 1.3)
    date = datetime(2021, 3, 4, tzinfo=UTC) if dated else None
    found = {"good": sha("a"), "bad": sha("b"), "bad_time": date, "message": "It came with b."}
    alert = fleet.client.alert(fleet.runner.finish(fleet.runner.claim(wait=30), bisection=found).alert_id)
    assert (alert.bad_sha, alert.bad_time) == (sha("b"), date)
    pages = f"{fleet.project.service.url}/projects/{fleet.project.name}"
    for page in ("alerts", f"alerts/{alert.id}"):
        shown = fleet.project.http.get(f"{pages}/{page}").text
        assert ("2021-03-04" in shown, head["commit"]["time"][:10] in shown.partition("<script")[0]) == (dated, False)


def test_an_alert_that_history_raises_is_bisected_with_no_further_run(fleet):
    for n in range(50):
        level = 100 * 1.001 ** max(n - 20, 0)
        assert fleet.project.post(timed(level, n, [n - 1] if n else ["a"], n + 1)).status == "pass"
    lease = fleet.runner.claim(wait=30)
    assert (lease.kind, fleet.client.job(lease.job_id).alert_id) == ("bisect", next(fleet.client.alerts()).id)


def test_an_alert_with_no_known_repository_says_so(project):
    project.post(timed(100, "a"))
    assert project.post(timed(130, "c", ["b"], 2)).status == "fail"
    with pytest.raises(ServiceRefused, match="which repository holds its suite"):
        project.client.bisect_alert(next(project.client.alerts()).id)
