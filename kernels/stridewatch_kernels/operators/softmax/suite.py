"""`softmax` in torch and torch.compile, over each dim."""

from functools import partial

import torch

from stridewatch import Operator
from stridewatch_kernels.shared.suites import Shape, compiled


def inputs(shape: Shape, dtype: torch.dtype, dim: int) -> tuple[torch.Tensor, int]:
    return torch.randn(shape, dtype=dtype), dim


suite = partial(
    Operator,
    "softmax",
    inputs=inputs,
    reference=torch.softmax,
    impls={"torch_compile": compiled(torch.softmax)},
    operands=["input", "dim"],
    layouts=["transposed", "padded", "offset"],
)

on_gpu = suite(
    params={"shape": [(8192, 8192)], "dtype": [torch.float16, torch.float32], "dim": [0, 1]}, devices=["cuda"]
)
on_cpu = suite(
    params={"shape": [(1000, 1000)], "dtype": [torch.float32], "dim": [0, 1]},
    on_request=["torch_compile"],
    devices=["cpu"],
)
