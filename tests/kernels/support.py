"""Small tensors, and holding a call to torch's own answer."""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import stridewatch_kernels as kernels
from stridewatch_kernels.shared.plans.card import H100, Card
from stridewatch_kernels.shared.plans.geometry import Operand

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# By compute capability: an A100, an A10, an L4, an H100 and an RTX 5090.
CARDS = {
    80: Card(108, 2048, 163 * 1024, 40 * 2**20),
    86: Card(72, 1536, 99 * 1024, 6 * 2**20),
    89: Card(58, 1536, 99 * 1024, 48 * 2**20),
    90: H100,
    120: Card(170, 1536, 99 * 1024, 96 * 2**20),
}
REFUSALS = (RuntimeError, IndexError, TypeError)


def ones(*shape, dtype=torch.float32):
    return (torch.arange(math.prod(shape), device=DEVICE) + 1).to(dtype).view(shape)


def at(*values, dtype=torch.int64):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def counting(*shape, dtype=torch.float32):
    return (torch.arange(torch.Size(shape).numel(), device=DEVICE) % 127).to(dtype).view(shape)


def whole_numbers(*shape, dtype=torch.float32):
    return torch.randint(-8, 8, shape, device="cuda", dtype=torch.int8).to(dtype)


def contiguous(shape, size):
    return Operand(tuple(int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))), size)


class Torch:
    index_add, index_select, mul, index_add_ = torch.index_add, torch.index_select, torch.mul, torch.Tensor.index_add_

    softmax, sum, cumsum, layer_norm = torch.softmax, torch.sum, torch.cumsum, torch.nn.functional.layer_norm

    @staticmethod
    def permute(x, dims):
        return x.permute(dims).contiguous()


def python(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def forget_plans():
    modules = [module for name, module in sys.modules.items() if name.startswith("stridewatch_kernels.")]
    for value in (value for module in modules for value in vars(module).values() if hasattr(value, "cache_clear")):
        value.cache_clear()


def assert_taken(call):
    torch.testing.assert_close(call(kernels), call(Torch), rtol=0, atol=0)


def assert_refused(call):
    with pytest.raises(REFUSALS) as refusal:
        call(Torch)
    with pytest.raises(refusal.type if DEVICE == "cpu" else REFUSALS):  # torch's own type varies by device
        call(kernels)
