"""`cumsum` along each dim, and along a dim too long for one program."""

from functools import partial

import torch

import stridewatch_kernels
from stridewatch import Operator
from stridewatch_kernels.shared.suites import compiled, point, tensor_and_dim

suite = partial(
    Operator,
    "cumsum",
    inputs=tensor_and_dim,
    reference=torch.cumsum,
    operands=["input", "dim"],
    layouts=["transposed", "padded", "offset"],
)

on_gpu = suite(
    impls={"torch_compile": compiled(torch.cumsum), "triton": stridewatch_kernels.cumsum},
    params=[
        *(point((8192, 8192), torch.bfloat16, dim=dim) for dim in (0, 1)),
        point((64, 256, 56, 56), torch.float16, dim=1),
        point((64, 1048576), torch.float32, dim=1),
    ],
    devices=["cuda"],
)
timed_on_cpu = suite(
    impls={"torch_compile": compiled(torch.cumsum)},
    on_request=["torch_compile"],
    params={"shape": [(1000, 1000)], "dtype": [torch.float32], "dim": [0, 1]},
    devices=["cpu"],
)
interpreted = suite(
    impls={"triton": stridewatch_kernels.cumsum},
    params=[point((20, 36), torch.float32, dim=0), point((5, 12, 7), torch.float16, dim=2)],
    devices=["cpu"],
    timed=False,
)
