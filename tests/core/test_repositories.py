import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.repositories import (
    UnsafeName,
    allowed_url,
    check_repository,
    check_revision,
    check_suite,
    repository_key,
)
from stridewatch.schema.fleet import names_model


@pytest.mark.parametrize(
    "url",
    [
        "https://git.example/acme/kernels",
        "https://GIT.example/acme/kernels.git/",
        "ssh://git@git.example/acme/kernels.git",
        "git@git.example:acme/kernels.git",
    ],
)
def test_the_spellings_of_a_repository_share_a_key(url):
    assert repository_key(url) == "git.example/acme/kernels"


@pytest.mark.parametrize("name", ["models/calls.json", "calls.json.gz"])
def test_a_calls_file_is_a_suite(name):
    assert check_suite(name) == name


def test_an_audit_is_a_suite_and_takes_only_names():
    assert check_suite("audit:my.library:Ops.enable") == "audit:my.library:Ops.enable"
    for name in ("audit:library", "audit:library:enable()", "audit:-m:x", "audit:a:b\n"):
        with pytest.raises(UnsafeName):
            check_suite(name)


def test_a_folder_has_one_key():
    spellings = ["/srv/my kernels", "/srv/my kernels/", "/srv/my kernels/.git", "file:///srv/my%20kernels"]
    assert set(map(repository_key, spellings)) == {"/srv/my kernels"}


@pytest.mark.parametrize(
    "url",
    [
        "--upload-pack=x",
        "ext::sh -c x",
        "ext::x",
        "ssh://-oProxyCommand=x/repo",
        "-x@git.example:repo",
        "git.example:-x",
        "relative/path",
        "/srv/allowed/../other",
        "https://git.example/acme/%2e%2e/other",
        "file:///srv/a%0Ab",
        "https://user:password@git.example/repo",
        "https://token@git.example/repo",
        "ftp://git.example/repo",
    ],
)
def test_a_job_cannot_name(url):
    with pytest.raises(UnsafeName):
        check_repository(url)


def test_the_allow_list_gives_its_own_spelling():
    allowed = ["git@git.example:acme/kernels.git", "https://git.example/lab/*"]
    assert allowed_url(allowed, "http://git.example/acme/kernels") == allowed[0]
    assert allowed_url(allowed, "ssh://other@git.example/lab/fft.git") == "https://git.example/lab/fft"
    for url in ("acme/kernels-2", "acme/kernels/sub", "lab/group/fft", "lab", "laboratory/fft"):
        assert allowed_url(allowed, f"https://git.example/{url}") is None


@pytest.mark.parametrize("name", ["--all", "main..other", "main~1", "a b", "+main:other", "HEAD@{1}", "*"])
def test_a_revision_is_only_a_name(name):
    with pytest.raises(UnsafeName):
        check_revision(name)


@given(st.text("ab./-py \n", max_size=12))
def test_a_suite_never_leaves_the_checkout_or_looks_like_an_option(text):
    try:
        name = check_suite(f"{text}.py")
    except UnsafeName:
        return
    assert name[0] not in "-/"
    assert ".." not in name.split("/")
    assert check_suite(name) == name


def test_a_model_matches_by_whole_words():
    assert names_model("h100", "NVIDIA H100 80GB HBM3")
    assert names_model("A100 80GB", "NVIDIA A100-SXM4-80GB")
    assert not names_model("A10", "NVIDIA A100-SXM4-80GB")
