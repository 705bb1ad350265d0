from dataclasses import replace
from types import SimpleNamespace

import pytest

from stridewatch.ci.commit import current_commit
from stridewatch.ci.github import api
from stridewatch.ci.github.reporter import Reporter, context_of
from stridewatch.ci.subject import Subject
from stridewatch.schema.verdict import Finding, Verdict
from tests.builders import run, sha
from tests.core.ci.github_mock import BOT, NOT_FOUND, TOKEN, GitHubMock, primary_limit, secondary_limit
from tests.core.ci.repositories import actions
from tests.core.ci.runs import at, fast, judged, outcome_of, slow
from tests.service.webhooks.loopback import Answer, Loopback

NOW = 1_800_000_000
PASSING, FAILING = outcome_of(judged(fast())), outcome_of(judged(slow()))


@pytest.fixture
def github(setenv, monkeypatch):
    with GitHubMock(sha("a")) as mock:
        setenv(mock.env)
        mock.waits, mock.warnings = [], []
        monkeypatch.setattr(api, "time", SimpleNamespace(time=lambda: NOW, sleep=mock.waits.append))
        yield mock


@pytest.fixture
def reporter(github):
    return Reporter(Subject(sha("a"), pull_request=7), "stridewatch/p", github.warnings.append)


@pytest.fixture
def pull_request(github, check, upstream, tmp_path, setenv, monkeypatch):
    """The commit of a job that builds a pull request's merge."""
    monkeypatch.chdir(upstream.checkout(tmp_path / "job", upstream.merge).path)
    setenv(actions(tmp_path, upstream.merge, "refs/pull/7/merge", upstream.pull_request()))
    github.head = upstream.head
    return current_commit(tmp_path / "job")


def test_a_pull_request_gets_one_comment_and_a_status_on_its_head(project, check, github, pull_request, upstream):
    for results, code, state, words in ((slow(), 1, "failure", "9.0x"), (fast(), 0, "success", "no finding fails")):
        posted = at(pull_request, results)
        project.post(posted)
        done = check("--comment", "--commit-status")
        assert (done.code, done.err) == (code, "")
        [comment], status = github.comments, github.statuses[-1]
        assert words in comment["body"]
        assert (status["sha"], status["state"]) == (upstream.head, state)
        assert status["target_url"] == project.client.run_page(posted["id"])


def test_a_job_with_no_checkout_reports_on_the_merge_that_it_names(
    project, check, github, pull_request, upstream, tmp_path, monkeypatch
):
    project.post(at(pull_request, slow()))
    monkeypatch.chdir(tmp_path)
    assert check("--commit", upstream.merge, "--comment", "--commit-status").code == 1
    assert (len(github.comments), github.statuses[0]["sha"]) == (1, upstream.head)


@pytest.mark.parametrize(("results", "code"), [(fast(), 0), (slow(), 1)])
def test_a_forks_read_only_token_warns_and_leaves_the_verdict(project, check, github, pull_request, results, code):
    project.post(at(pull_request, results))
    github.read_only = True
    done = check("--comment", "--commit-status")
    assert done.code == code
    assert [line.startswith("::warning") for line in done.err.splitlines()] == [True, True]
    assert "pull-requests: write" in done.err
    assert "statuses: write" in done.err
    assert TOKEN not in done.out + done.err


def test_no_run_is_an_error_status(check, github, pull_request, upstream):
    done = check("--comment", "--commit-status")
    assert (done.code, f"pass --commit {upstream.head}" in done.err) == (2, True)
    assert ([status["state"] for status in github.statuses], github.comments) == (["error"], [])


def test_a_push_gets_a_status_and_no_comment(project, check, github):
    project.post(run(fast()))
    assert check("--commit", sha("a")).code == 0
    assert not github.requests
    assert check("--commit", sha("a"), "--comment", "--commit-status").err == ""
    assert ([status["sha"] for status in github.statuses], github.comments) == ([sha("a")], [])


@pytest.mark.parametrize(
    ("ratio", "strict", "state"), [(1.1, False, "success"), (1.1, True, "failure"), (2, False, "error")]
)
def test_an_inconclusive_status_agrees_with_the_exit_code(github, reporter, ratio, strict, state):
    doubt = Finding(kind="regression", case=fast()[1]["case"], ratio=ratio)
    reporter.status(outcome_of(judged(fast(), Verdict(status="inconclusive", doubts=[doubt])), strict=strict))
    assert github.statuses[0]["state"] == state


@pytest.mark.parametrize("login", [BOT, "a-machine-user"])
def test_only_our_own_comment_is_edited_on_whatever_page_it_is(github, reporter, login):
    github.login = login
    reporter.comment(FAILING)
    body = github.comments.pop()["body"]
    for author in ("someone", None, "another-app[bot]") * 80:
        github.add_comment(author, body)
    quoting, ours = github.add_comment(login, f"> {body}"), github.add_comment(login, body)
    reporter.comment(PASSING)
    assert [comment for comment in github.comments if "9.0x" not in comment["body"]] == [ours]
    assert (github.comments[-2:], github.warnings) == ([quoting, ours], [])


def test_an_app_is_told_to_name_itself(github, reporter, setenv):
    github.login = "our-app[bot]"
    reporter.comment(FAILING)
    assert "STRIDEWATCH_GITHUB_LOGIN to our-app[bot]" in github.warnings[0]
    setenv({"STRIDEWATCH_GITHUB_LOGIN": "our-app[bot]"})
    reporter.comment(PASSING)
    assert len(github.comments) == 1


def test_checks_of_other_suites_keep_their_own_comments(github, reporter):
    for suites in (["a"], ["b", "c"], ["c", "b"], ["--> 🐢" * 50]):
        replace(reporter, context=context_of("p", suites)).comment(FAILING)
    assert len(github.comments) == 3


def test_a_late_job_does_not_overwrite_a_later_pushs_comment(github, reporter):
    github.head = sha("later")
    reporter.comment(FAILING)
    assert not github.comments
    assert "moved on" in github.warnings[0]


def test_a_comment_that_was_just_deleted_is_made_again(github, reporter):
    reporter.comment(FAILING)
    github.interruptions["PATCH", "/1000"] = [NOT_FOUND]
    reporter.comment(PASSING)
    assert "no finding fails" in github.comments[1]["body"]


def test_a_long_report_fits_the_limit(github, reporter):
    results = [each for op in range(15) for each in slow(f"{op}{'x' * 900}")]
    reporter.comment(outcome_of(*(judged(results, suite=f"suite{number}") for number in range(20))))
    assert 60_000 < len(github.comments[0]["body"]) <= 65_536


@pytest.mark.parametrize(
    ("answers", "waits"),
    [
        ([primary_limit(NOW + 20)], [21]),
        ([secondary_limit(403, retry_after=7), secondary_limit(429, retry_after=9)], [7, 9]),
        ([secondary_limit(403)], [60]),
    ],
)
def test_rate_limits_are_waited_out(github, reporter, answers, waits):
    github.interruptions["POST", "/comments"] = list(answers)
    reporter.comment(FAILING)
    assert (github.waits, len(github.comments), github.warnings) == (waits, 1, [])


def test_a_long_rate_limit_is_a_warning_and_is_not_taken_for_an_apps_token(github, reporter):
    github.interruptions["GET", "/user"] = [primary_limit(NOW + 3000)]
    reporter.comment(FAILING)
    assert (github.waits, github.comments) == ([], [])
    assert "rate limit lasts another 3001 s" in github.warnings[0]


def test_an_outage_is_retried_unless_that_could_comment_twice(github, reporter):
    github.interruptions["POST", sha("a")] = [Answer(502), lambda connection: None]
    github.interruptions["POST", "/comments"] = [Answer(502)]
    reporter.status(FAILING)
    reporter.comment(FAILING)
    assert (len(github.statuses), github.comments, len(github.warnings)) == (1, [], 1)


def test_the_token_goes_to_no_host_that_a_link_or_a_redirect_names(github, reporter):
    with Loopback() as elsewhere:
        github.links_to = elsewhere.url
        for _ in range(150):
            github.add_comment("someone", "hello")
        reporter.comment(FAILING)
        reporter.comment(PASSING)
        github.interruptions["POST", sha("a")] = [Answer(307, headers={"Location": f"{elsewhere.url}/statuses"})]
        reporter.status(FAILING)
    assert (elsewhere.requests, len(github.comments)) == ([], 151)
    assert "redirected" in github.warnings[0]


def test_a_renamed_repository_is_followed(github, reporter):
    moved = f"{github.url}/api/v3/repositories/1/statuses/{sha('a')}"
    github.interruptions["POST", sha("a")] = [Answer(307, {"message": "Moved Permanently"}, {"Location": moved})]
    reporter.status(FAILING)
    assert len(github.statuses) == 1


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"GITHUB_TOKEN": ""}, "GITHUB_TOKEN"),
        ({"GITHUB_TOKEN": "two\nlines"}, "GITHUB_TOKEN"),
        ({"GITHUB_TOKEN": "wrong"}, "Bad credentials"),
        ({"GITHUB_REPOSITORY": "lib"}, "OWNER/NAME"),
    ],
)
def test_bad_settings_are_named(github, reporter, setenv, variables, words):
    setenv(variables)
    reporter.comment(FAILING)
    assert words in github.warnings[0]


def test_an_answer_that_is_not_githubs_is_a_warning(github, reporter):
    github.interruptions["GET", "/pulls/7"] = [Answer(200, "<html>sign in</html>")]
    reporter.comment(FAILING)
    assert "did not answer as GitHub does" in github.warnings[0]
