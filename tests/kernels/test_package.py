import pkgutil

import pytest

import stridewatch_kernels as kernels
from tests.kernels.support import (
    python,
)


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


@pytest.mark.parametrize("name", kernels.__all__)
def test_no_folder_shadows_a_function(name):
    assert name not in {module.name for module in pkgutil.iter_modules(kernels.__path__)}
    assert getattr(kernels, name).__name__ == name
