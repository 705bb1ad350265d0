"""The systemd unit and the GitHub workflow, as far as they can be run without systemd or GitHub."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
JOBS = yaml.safe_load((ROOT / "examples/ci/github.yml").read_text())["jobs"]


def test_the_unit_makes_the_device_files_before_it_gives_up_privileges():
    lines = (ROOT / "deploy/systemd/stridewatch-runner.service").read_text().splitlines()
    as_root = [line.removeprefix("ExecStartPre=-+").split()[0] for line in lines if line.startswith("ExecStartPre=")]
    assert as_root == ["nvidia-smi", "nvidia-modprobe"]
    assert not [line for line in lines if line.startswith(("PrivateNetwork", "PrivateDevices"))]


@pytest.mark.parametrize(
    ("bench", "token", "words"),
    [
        ("skipped", "", "fork"),
        ("failure", "", "Dependabot"),
        ("cancelled", "sw_1", "cancelled"),
        ("success", "sw_1", ""),
    ],
)
def test_the_check_fails_unless_the_commit_was_measured(bench, token, words):
    assert JOBS["check"]["if"] == "${{ always() }}"
    env = {"PATH": os.defpath, "BENCH": bench, "STRIDEWATCH_TOKEN": token}
    done = subprocess.run(["bash", "-ec", JOBS["check"]["steps"][0]["run"]], env=env, capture_output=True, check=False)
    assert (done.returncode, words in done.stdout.decode()) == (int(bench != "success"), True)


def test_a_fork_is_told_by_its_name_and_only_a_push_can_write_history():
    assert "head.repo.full_name == github.repository" in JOBS["bench"]["if"]
    assert JOBS["bench"]["environment"].startswith("${{ github.event_name == 'push' &&")
    assert "secrets.STRIDEWATCH_TOKEN" not in str(JOBS["check"])
