"""The API's page and the example pipelines, held against the product."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
import typer
import yaml

from stridewatch.cli.main import build_app
from stridewatch.client import Client
from tests.service_fixtures import ADMIN_TOKEN

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/api.md").read_text()


def examples(language):
    """Each block of code, with what the page says that it prints."""
    found = re.findall(rf"^```{language}\n(.*?)^```\n\n```text\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    assert 0 < len(found) == PAGE.count(f"```{language}\n")
    return found


@pytest.mark.skipif(not os.environ.get("CI") and not all(map(shutil.which, ("curl", "jq"))), reason="needs curl and jq")
def test_the_recipes_print_what_the_page_says(service, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("STRIDEWATCH_URL", service.url)
    monkeypatch.setenv("STRIDEWATCH_TOKEN", ADMIN_TOKEN)
    scripts, printed = zip(*examples("sh"), strict=True)
    command = ["bash", "-euo", "pipefail", "-c", "echo ---\n".join(scripts)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.stdout.split("---\n"), done.stderr, done.returncode) == (list(printed), "", 0)
    for code, expected in examples("python"):
        exec(code, {})
        assert capsys.readouterr().out == expected


def test_every_route_and_method_on_the_page_exists(service):
    paths = httpx.get(f"{service.url}/openapi.json", timeout=60).json()["paths"]
    routes = re.findall(r"^\| `([A-Z]+) (\S+)`", PAGE, re.MULTILINE)
    methods = re.findall(r"`(\w+)`", re.search(r"\| For \| Methods \|\n(.*?)\n\n", PAGE, re.DOTALL)[1])
    assert routes
    assert methods
    for method, path in routes:
        assert method.lower() in paths[f"/api/v1{path.replace('~', '/projects/{project}')}"]
    assert [name for name in methods if not hasattr(Client, name)] == []


@pytest.mark.parametrize("system", ["github", "gitlab", "buildkite"])
def test_an_example_pipeline_is_yaml_and_uses_flags_that_exist(system):
    text = (ROOT / f"examples/ci/{system}.yml").read_text()
    assert isinstance(yaml.safe_load(text), dict)
    [line] = re.findall(r"stridewatch check .*", text)
    check = typer.main.get_command(build_app("check")).commands["check"]
    known = {flag for parameter in check.params for flag in parameter.opts}
    assert {word for word in shlex.split(line) if word.startswith("--")} <= known
