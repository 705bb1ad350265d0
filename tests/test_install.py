"""The distribution as users get it: built, installed elsewhere, and with only the extras that they asked for."""

import json
import re
import subprocess
import sys
import zipfile
from email import message_from_bytes
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from stridewatch.cli.registry import COMMANDS

ROOT = Path(__file__).resolve().parents[1]
HEAVY = ("torch", "triton", "fastapi", "sqlalchemy", "psycopg", "plotly", "jinja2")
LACKING = {None: HEAVY, "service": HEAVY[:2], "runner": HEAVY[2:]}

# Runs commands until one fails, where some packages cannot be imported.
COMMANDS_WITHOUT = """
import json, sys
lacking, commands = json.loads(sys.argv[1])
sys.modules.update(dict.fromkeys(lacking))
from stridewatch.cli.main import main
for command in commands:
    try:
        main(command)
    except SystemExit as stopped:
        if stopped.code:
            raise
"""


def installed_with(extra, *commands):
    command = [sys.executable, "-c", COMMANDS_WITHOUT, json.dumps([LACKING[extra], commands])]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(folder.iterdir())) as built:
        yield built


def test_the_wheel_holds_every_file_of_every_package(wheel):
    packages = [path.parent for path in ROOT.glob("*/stridewatch*/py.typed")]
    files = [(package, path) for package in packages for path in package.rglob("*") if path.is_file()]
    wanted = {str(path.relative_to(package.parent)) for package, path in files if "__pycache__" not in path.parts}
    assert len(packages) == 6
    assert wanted <= set(wheel.namelist())


def requirements(wheel):
    metadata = message_from_bytes(wheel.read(next(name for name in wheel.namelist() if name.endswith("/METADATA"))))
    return list(map(Requirement, metadata.get_all("Requires-Dist")))


def test_the_plain_install_requires_nothing_heavy(wheel):
    required = {one.name for one in requirements(wheel) if not one.marker}
    assert "httpx" in required
    assert required.isdisjoint(HEAVY)


def test_every_library_that_the_source_imports_is_declared(wheel):
    declared = {canonicalize_name(one.name) for one in requirements(wheel) if "dev" not in str(one.marker)}
    declared |= {"anyio", "starlette", "pydantic-core"}  # FastAPI's and pydantic's own, at the versions that they pick
    declared |= {"pytest"}  # only pytest loads the plugin
    source = "".join(wheel.read(name).decode() for name in wheel.namelist() if name.endswith(".py"))
    imported = set(re.findall(r"^(?:from (?=\S+ import)|import )(\w+)", source, re.MULTILINE)) - sys.stdlib_module_names
    owners = packages_distributions()
    libraries = {name: owners[name] for name in imported if not name.startswith("stridewatch")}
    assert "fastapi" in libraries
    assert [name for name, found in libraries.items() if declared.isdisjoint(map(canonicalize_name, found))] == []


def test_the_help_lists_every_command_in_a_plain_install():
    done = installed_with(None, ["--help"])
    assert done.returncode == 0
    assert all(f" {name} " in done.stdout for name in COMMANDS)
    assert {command.extra for command in COMMANDS.values()} == set(LACKING)


@pytest.mark.parametrize("extra", LACKING)
def test_every_command_loads_with_the_extra_that_it_declares(extra):
    names = [name for name, command in COMMANDS.items() if command.extra == extra]
    done = installed_with(extra, *([name, "--help"] for name in names))
    assert done.returncode == 0, done.stderr
    assert [name for name in names if f"stridewatch {name}" not in done.stdout] == []


@pytest.mark.parametrize(("arguments", "extra"), [(["serve"], "service"), (["bench", "mul"], "runner")])
def test_a_missing_extra_is_named(arguments, extra):
    done = installed_with(None, arguments)
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert f"stridewatch[{extra}]" in done.stderr


def test_compose_has_no_default_secret():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    settings = [item for service in services.values() for item in service["environment"].items()]
    secrets = [value for name, value in settings if "PASSWORD" in name or "TOKEN" in name]
    assert secrets
    assert all(":?" in value or value.endswith(":-}") for value in secrets)
