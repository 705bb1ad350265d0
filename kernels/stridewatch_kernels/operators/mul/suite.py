"""`mul` with broadcasting, where the operands may disagree on the fastest dim."""

from functools import partial

import torch

from stridewatch import Operator
from stridewatch_kernels import mul
from stridewatch_kernels.shared.suites import Shape, compiled, point


def inputs(shape: Shape, dtype: torch.dtype, other_shape: Shape | None = None) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.randn(shape, dtype=dtype), torch.randn(other_shape or shape, dtype=dtype)


suite = partial(
    Operator,
    "mul",
    inputs=inputs,
    reference=torch.mul,
    operands=["input", "other"],
    layouts=["transposed", "padded", "offset", "expanded", "aliased"],
)
on_gpu = partial(suite, impls={"torch_compile": compiled(torch.mul), "triton": mul}, devices=["cuda"])

square = on_gpu(params=[point((8192, 8192), torch.float16), point((4096, 4096), torch.float32)])
# Rotary tables against attention heads, with the strides at which nvFuser was reported to fault.
broadcast = on_gpu(
    params=[point((1, 32, 1024, 128), torch.bfloat16, other_shape=(1, 1024, 128))],
    layouts=["contiguous", {"input": (4194304, 128, 4096, 1), "other": (131072, 1, 1024)}],
)

timed_on_cpu = suite(
    impls={"torch_compile": compiled(torch.mul)},
    on_request=["torch_compile"],
    params=[point((1000, 1000), torch.float32)],
    devices=["cpu"],
)
interpreted = suite(
    impls={"triton": mul},
    params=[point((20, 36), torch.float32), point((3, 10, 6), torch.float16, other_shape=(10, 1))],
    devices=["cpu"],
    timed=False,
)
