"""`softmax` in torch and torch.compile, over each dim."""

from functools import cache, partial
from typing import Any

import torch

from stridewatch import Operator


def inputs(shape: tuple[int, ...], dtype: torch.dtype, dim: int) -> tuple[torch.Tensor, int]:
    return torch.randn(shape, dtype=dtype), dim


# Not at import: loading torch.compile takes seconds, and a CPU run may never call it.
compile_once: Any = cache(torch.compile)


def compiled(*arguments: object) -> object:
    return compile_once(torch.softmax, dynamic=False)(*arguments)


suite = partial(
    Operator,
    "softmax",
    inputs=inputs,
    reference=torch.softmax,
    impls={"torch_compile": compiled},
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
