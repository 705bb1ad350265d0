"""`index_select`, along each dim."""

import math
from functools import partial

import torch

from stridewatch import Operator
from stridewatch_kernels import index_select
from stridewatch_kernels.shared.suites import Shape, compiled, point

SECTOR = 32


def inputs(shape: Shape, dtype: torch.dtype, dim: int) -> tuple[torch.Tensor, int, torch.Tensor]:
    return torch.randn(shape, dtype=dtype), dim, torch.randperm(shape[dim])[: math.ceil(shape[dim] / 2)]


def moved(input: torch.Tensor, dim: int, index: torch.Tensor) -> int:
    """The output and the index, and the sectors of a contiguous input that hold a selected element."""
    outer, run = math.prod(input.shape[:dim]), math.prod(input.shape[dim + 1 :]) * input.element_size()
    written = outer * len(index) * run
    read = written if run >= SECTOR else outer * len(torch.unique(index * run // SECTOR)) * SECTOR
    return read + written + index.nbytes


suite = partial(
    Operator,
    "index_select",
    inputs=inputs,
    reference=torch.index_select,
    operands=["input", "dim", "index"],
    layouts=["transposed", "padded", "offset"],
    bytes=moved,
)

on_gpu = suite(
    impls={"torch_compile": compiled(torch.index_select), "triton": index_select},
    params=[
        *(point((4096, 4096), dtype, dim=dim) for dtype in (torch.float32, torch.float16) for dim in (0, 1)),
        point((64, 512, 512), torch.float32, dim=1),
        point((1048576, 64), torch.float16, dim=0),
    ],
    devices=["cuda"],
)
timed_on_cpu = suite(
    impls={"torch_compile": compiled(torch.index_select)},
    on_request=["torch_compile"],
    params={"shape": [(1000, 1000)], "dtype": [torch.float32], "dim": [0, 1]},
    devices=["cpu"],
)
interpreted = suite(
    impls={"triton": index_select},
    params=[point((20, 36), torch.float32, dim=0), point((5, 12, 7), torch.float16, dim=2)],
    devices=["cpu"],
    timed=False,
)
