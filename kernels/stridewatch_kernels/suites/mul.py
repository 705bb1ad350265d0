"""`mul` with broadcasting, where the operands may disagree on the fastest dim."""

from functools import cache, partial
from typing import Any

import torch

from stridewatch import Operator
from stridewatch_kernels import mul

Shape = tuple[int, ...]


def inputs(shape: Shape, dtype: torch.dtype, other_shape: Shape | None = None) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.randn(shape, dtype=dtype), torch.randn(other_shape or shape, dtype=dtype)


# Not at import: loading torch.compile takes seconds, and a CPU run may never call it.
compile_once: Any = cache(torch.compile)


def compiled(*arguments: object) -> object:
    return compile_once(torch.mul, dynamic=False)(*arguments)


suite = partial(
    Operator,
    "mul",
    inputs=inputs,
    reference=torch.mul,
    operands=["input", "other"],
    layouts=["transposed", "padded", "offset", "expanded", "aliased"],
)
on_gpu = partial(suite, impls={"torch_compile": compiled, "triton": mul}, devices=["cuda"])

square = on_gpu(
    params=[{"shape": (8192, 8192), "dtype": torch.float16}, {"shape": (4096, 4096), "dtype": torch.float32}]
)
# Rotary tables against attention heads, with the strides at which nvFuser was reported to fault.
broadcast = on_gpu(
    params=[{"shape": (1, 32, 1024, 128), "dtype": torch.bfloat16, "other_shape": (1, 1024, 128)}],
    layouts=["contiguous", {"input": (4194304, 128, 4096, 1), "other": (131072, 1, 1024)}],
)

timed_on_cpu = suite(
    impls={"torch_compile": compiled},
    on_request=["torch_compile"],
    params=[{"shape": (1000, 1000), "dtype": torch.float32}],
    devices=["cpu"],
)
interpreted = suite(
    impls={"triton": mul},
    params=[
        {"shape": (20, 36), "dtype": torch.float32},
        {"shape": (3, 10, 6), "dtype": torch.float16, "other_shape": (10, 1)},
    ],
    devices=["cpu"],
    timed=False,
)
