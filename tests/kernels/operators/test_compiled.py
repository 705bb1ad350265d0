"""The code that the kernels compile to, which takes no GPU to read."""

import json

import pytest

from tests.kernels.support import (
    python,
)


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
