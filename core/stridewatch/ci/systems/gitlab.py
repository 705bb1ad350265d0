"""GitLab CI: branch, tag, merge request, merged results, merge train and external pull request pipelines."""

from pathlib import Path

from stridewatch.ci.build import Build, Variables, as_number, as_sha
from stridewatch.git import merge_base
from stridewatch.schema.run import Commit


def read(variables: Variables, commit: Commit, folder: Path) -> Build | None:
    built = variables.get("CI_COMMIT_SHA")
    if number := as_number(variables.get("CI_MERGE_REQUEST_IID")):
        return _merge_request(variables, commit, number)
    if commit.sha != built:
        return None
    if number := as_number(variables.get("CI_EXTERNAL_PULL_REQUEST_IID")):
        base = merge_base(folder, commit.sha, as_sha(variables.get("CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_SHA")))
        return Build(variables.get("CI_EXTERNAL_PULL_REQUEST_SOURCE_BRANCH_NAME"), base, number, commit.sha)
    return Build(variables.get("CI_COMMIT_BRANCH"), tag=variables.get("CI_COMMIT_TAG"))


def _merge_request(variables: Variables, commit: Commit, number: int) -> Build | None:
    built = variables.get("CI_COMMIT_SHA")
    # The source and target shas are set only where the pipeline builds their merge.
    head = as_sha(variables.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA")) or built
    if commit.sha == head:
        base = variables.get("CI_MERGE_REQUEST_DIFF_BASE_SHA")
    elif commit.sha == built:
        base = variables.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA")
    else:
        return None
    branch = variables.get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME")
    source = variables.get("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH")
    if source and source != variables.get("CI_MERGE_REQUEST_PROJECT_PATH", source):
        branch = f"{source}:{branch}"
    return Build(branch, as_sha(base), number, head)
