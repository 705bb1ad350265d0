import pytest

from stridewatch.ci.commit import current_commit
from stridewatch.ci.subject import find_subject
from stridewatch.errors import InputError
from tests.core.ci.repositories import Repository, actions

MERGE_REF = "refs/pull/7/merge"


@pytest.fixture
def place(upstream, tmp_path, setenv):
    """Checks out a commit under some variables. Gives its branch, base, pull request and that request's head."""

    def placed(sha, variables, shallow=True, branch=None):
        clone = upstream.checkout(tmp_path / "clone", sha, shallow)
        if branch:
            clone.git("switch", "-qC", branch)
        setenv(variables)
        commit = current_commit(clone.path)
        assert commit.sha == sha
        return commit.branch, commit.base, commit.pull_request, find_subject(clone.path, None).head

    return placed


def on_branch(branch, base=None):
    return branch, base, None, None


def test_a_github_pull_request_is_its_merge_on_what_it_was_merged_into(place, upstream, tmp_path):
    job = actions(tmp_path, upstream.merge, MERGE_REF, upstream.pull_request())
    assert place(upstream.merge, job) == ("feature", upstream.tip, 7, upstream.head)


def test_a_container_without_the_payload_still_knows_the_pull_request(place, upstream, tmp_path):
    job = actions(tmp_path, upstream.merge, MERGE_REF) | {"GITHUB_EVENT_PATH": "absent", "GITHUB_HEAD_REF": "feature"}
    assert place(upstream.merge, job) == ("feature", upstream.tip, 7, upstream.head)


@pytest.mark.parametrize("shallow", [True, False])
def test_a_checkout_of_the_head_has_the_fork_point_where_git_can_tell(place, upstream, tmp_path, shallow):
    job = actions(tmp_path, upstream.merge, MERGE_REF, upstream.pull_request())
    assert place(upstream.head, job, shallow) == ("feature", None if shallow else upstream.fork_point, 7, upstream.head)


def test_a_forks_main_is_not_the_projects(place, upstream, tmp_path):
    job = actions(tmp_path, upstream.merge, MERGE_REF, upstream.pull_request("main", "fork"))
    assert place(upstream.head, job, branch="main") == ("fork:main", None, 7, upstream.head)


def test_nor_is_it_after_another_push(place, upstream, tmp_path):
    event = upstream.pull_request("main", "fork")
    event["pull_request"]["head"]["sha"] = "1" * 40
    assert place(upstream.head, actions(tmp_path, upstream.merge, MERGE_REF, event), branch="main") == on_branch(None)


def test_pull_request_target_builds_the_base_branch(place, upstream, tmp_path):
    job = actions(tmp_path, upstream.tip, "refs/heads/main", upstream.pull_request())
    assert place(upstream.tip, job) == on_branch("main")


def test_pull_request_target_may_check_out_the_merge(place, upstream, tmp_path):
    job = actions(tmp_path, upstream.tip, "refs/heads/main", upstream.pull_request())
    assert place(upstream.merge, job) == ("feature", upstream.tip, 7, upstream.head)


def test_a_merged_pull_request_is_on_the_base_branch(place, upstream, tmp_path):
    job = actions(tmp_path, upstream.merge, "refs/heads/main", upstream.pull_request())
    assert place(upstream.merge, job) == on_branch("main")


def test_a_merge_queue_is_based_on_its_target(place, upstream, tmp_path):
    queue = f"gh-readonly-queue/main/pr-7-{upstream.tip}"
    job = actions(tmp_path, upstream.merge, f"refs/heads/{queue}", {"merge_group": {"base_sha": upstream.tip}})
    assert place(upstream.merge, job) == on_branch(queue, upstream.tip)


@pytest.mark.parametrize("forced", [False, True])
def test_a_push_of_several_commits_names_where_it_began(place, upstream, tmp_path, forced):
    event = {"before": upstream.first, "forced": forced, "repository": {"default_branch": "main"}}
    job = actions(tmp_path, upstream.tip, "refs/heads/main", event)
    assert place(upstream.tip, job) == on_branch("main", None if forced else upstream.first)


def test_a_tag_is_no_branch_even_when_called_main(place, upstream, tmp_path):
    assert place(upstream.tip, actions(tmp_path, upstream.tip, "refs/tags/main")) == on_branch(None)
    assert current_commit(tmp_path / "clone").tags == ["main"]


def gitlab(sha, **merge_request):
    named = {f"CI_MERGE_REQUEST_{name.upper()}": value for name, value in merge_request.items()}
    return {"GITLAB_CI": "true", "CI_COMMIT_SHA": sha} | named


def test_a_gitlab_branch(place, upstream):
    assert place(upstream.tip, gitlab(upstream.tip) | {"CI_COMMIT_BRANCH": "main"}) == on_branch("main")


def test_a_gitlab_tag(place, upstream):
    job = gitlab(upstream.tip) | {"CI_COMMIT_TAG": "v1", "CI_COMMIT_REF_NAME": "v1"}
    assert place(upstream.tip, job) == on_branch(None)


def test_a_merge_request_from_a_fork(place, upstream):
    job = gitlab(upstream.head, iid=7, source_branch_name="main", diff_base_sha=upstream.fork_point)
    job |= gitlab(upstream.head, source_branch_sha="", source_project_path="fork/lib", project_path="acme/lib")
    assert place(upstream.head, job) == ("fork/lib:main", upstream.fork_point, 7, upstream.head)


def test_merged_results_are_based_on_the_target_not_the_diffs_base(place, upstream):
    job = gitlab(upstream.merge, iid=7, source_branch_name="feature", diff_base_sha=upstream.fork_point)
    job |= gitlab(upstream.merge, source_branch_sha=upstream.head, target_branch_sha=upstream.tip)
    assert place(upstream.merge, job) == ("feature", upstream.tip, 7, upstream.head)


def test_an_external_pull_request_on_gitlab(place, upstream):
    named = {"IID": 7, "SOURCE_BRANCH_NAME": "feature", "TARGET_BRANCH_SHA": upstream.tip}
    job = gitlab(upstream.head) | {f"CI_EXTERNAL_PULL_REQUEST_{name}": value for name, value in named.items()}
    assert place(upstream.head, job, shallow=False) == ("feature", upstream.fork_point, 7, upstream.head)


def buildkite(commit, branch, **others):
    named = {"commit": commit, "branch": branch, "pull_request": "false", "tag": ""} | others
    return {"BUILDKITE": "true"} | {f"BUILDKITE_{name.upper()}": value for name, value in named.items()}


def test_a_buildkite_pull_request(place, upstream):
    job = buildkite(upstream.head, "feature", pull_request=7, pull_request_base_branch="main")
    assert place(upstream.head, job, shallow=False) == ("feature", upstream.fork_point, 7, upstream.head)


@pytest.mark.parametrize("named", ["head", "merge"])
def test_a_buildkite_merge(place, upstream, named):
    job = buildkite(getattr(upstream, named), "feature", pull_request=7, pull_request_using_merge_refspec="true")
    assert place(upstream.merge, job) == ("feature", upstream.tip, 7, upstream.head)


def test_a_buildkite_merge_queue(place, upstream):
    job = buildkite(upstream.merge, "gh-readonly-queue/main/pr-7", merge_queue_base_commit=upstream.tip)
    assert place(upstream.merge, job) == on_branch("gh-readonly-queue/main/pr-7", upstream.tip)


def test_a_buildkite_tag(place, upstream):
    assert place(upstream.tip, buildkite(upstream.tip, "v1", tag="v1")) == on_branch(None)


@pytest.mark.parametrize(("folder", "branch"), [("clone", "main"), (".", None)])
def test_buildkites_head_means_its_own_checkout_alone(place, upstream, tmp_path, folder, branch):
    job = buildkite("HEAD", "main", build_checkout_path=tmp_path / folder)
    assert place(upstream.tip, job) == on_branch(branch)


def test_a_build_started_by_hand_cannot_put_a_commit_on_main(place, upstream):
    assert place(upstream.head, buildkite(upstream.head, "main", source="ui"), shallow=False) == on_branch("feature")


@pytest.mark.parametrize("system", ["github", "gitlab", "gitlab merge request", "buildkite"])
def test_variables_that_describe_another_commit_are_ignored(place, upstream, tmp_path, system):
    job = {
        "github": actions(tmp_path, upstream.merge, MERGE_REF, upstream.pull_request()),
        "gitlab": gitlab(upstream.tip) | {"CI_COMMIT_BRANCH": "main"},
        "gitlab merge request": gitlab(upstream.head, iid=7, source_branch_name="feature"),
        "buildkite": buildkite(upstream.head, "feature", pull_request=7),
    }[system]
    assert place(upstream.first, job, branch="mine") == on_branch("mine")


@pytest.mark.parametrize(("commit", "branch"), [("fork_point", "main"), ("head", "feature"), ("merge", None)])
def test_a_detached_head_is_on_the_branch_that_git_can_tell(place, upstream, commit, branch):
    assert place(getattr(upstream, commit), {}, shallow=False) == on_branch(branch)


def test_a_commit_that_was_merged_into_main_was_never_main(upstream, tmp_path):
    clone = upstream.checkout(tmp_path / "clone", upstream.merge, shallow=False)
    clone.git("update-ref", "refs/remotes/origin/main", upstream.merge)
    clone.git("update-ref", "-d", "refs/remotes/origin/feature")
    clone.git("update-ref", "refs/remotes/fork/main", upstream.head)
    clone.git("switch", "-q", "--detach", upstream.head)
    assert current_commit(clone.path).branch is None


def test_the_remotes_default_branch_comes_before_main(upstream, tmp_path):
    clone = upstream.checkout(tmp_path / "clone", upstream.first, shallow=False)
    clone.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/feature")
    assert current_commit(clone.path).branch == "feature"


def test_only_tracked_files_make_a_checkout_dirty(upstream, tmp_path):
    clone = upstream.checkout(tmp_path / "clone", upstream.tip)
    (clone.path / "report.xml").write_text("")
    assert not current_commit(clone.path).dirty
    (clone.path / "tip").write_text("edited")
    assert current_commit(clone.path).dirty


def test_a_branch_name_too_long_for_a_run_is_cut(place, upstream):
    name = "/".join(["x" * 100] * 3)
    assert place(upstream.tip, {}, branch=name) == on_branch(name[:255])


def test_a_repository_with_no_commit_is_an_input_error(tmp_path):
    with pytest.raises(InputError):
        current_commit(Repository(tmp_path / "empty").path)
