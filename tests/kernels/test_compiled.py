"""What needs a process outside the interpreter: compiling for an H100, and the package on a plain CPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def python(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def built():
    return json.loads(python("-m", "tests.kernels.sm90", "2"))


@pytest.mark.parametrize("case", ["transpose", "three channels", "mul", "select rows", "add rows", "add transposed"])
def test_aligned_cases_move_16_bytes_at_a_time(built, case):
    kernel = built[case][-1]
    assert 16 in kernel["loads"]
    assert 16 in kernel["stores"]
    assert 2 not in kernel["loads"] + kernel["stores"]


def test_a_transpose_of_odd_rows_goes_through_shared_memory(built):
    [kernel] = built["odd transpose"]
    assert kernel["loads"] == kernel["stores"] == [4]
    assert kernel["shared"] > 0


def test_adding_to_columns_stays_in_registers(built):
    assert built["add columns"][-1]["shared"] == 0


def test_nothing_spills(built):
    assert not {case for case, launches in built.items() for kernel in launches if kernel["spilled"] > 64}


def test_the_package_loads_lazily_and_explains_a_cpu_tensor():
    script = """
import sys, stridewatch_kernels
assert "triton" not in sys.modules and "torch" not in sys.modules
import torch
try:
    stridewatch_kernels.permute(torch.ones(2, 3), (1, 0))
except RuntimeError as error:
    print(error)
"""
    assert "TRITON_INTERPRET=1" in python("-c", script)
