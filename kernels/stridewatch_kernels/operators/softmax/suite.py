"""`softmax` along each dim."""

from functools import partial

import torch

from stridewatch import Operator
from stridewatch_kernels import softmax
from stridewatch_kernels.shared.suites import compiled, point, tensor_and_dim

suite = partial(
    Operator,
    "softmax",
    inputs=tensor_and_dim,
    reference=torch.softmax,
    operands=["input", "dim"],
    layouts=["transposed", "padded", "offset"],
)

on_gpu = suite(
    impls={"torch_compile": compiled(torch.softmax), "triton": softmax},
    params={"shape": [(8192, 8192)], "dtype": [torch.float16, torch.float32], "dim": [0, 1]},
    devices=["cuda"],
)
timed_on_cpu = suite(
    impls={"torch_compile": compiled(torch.softmax)},
    on_request=["torch_compile"],
    params={"shape": [(1000, 1000)], "dtype": [torch.float32], "dim": [0, 1]},
    devices=["cpu"],
)
interpreted = suite(
    impls={"triton": softmax},
    params=[point((20, 36), torch.float32, dim=0), point((5, 12, 7), torch.float16, dim=2)],
    devices=["cpu"],
    timed=False,
)
