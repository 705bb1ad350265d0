"""`index_select`, along each dim."""

import math
from functools import cache, partial
from typing import Any

import torch

from stridewatch import Operator
from stridewatch_kernels import index_select

Shape = tuple[int, ...]
SECTOR = 32


def inputs(shape: Shape, dtype: torch.dtype, dim: int) -> tuple[torch.Tensor, int, torch.Tensor]:
    return torch.randn(shape, dtype=dtype), dim, torch.randperm(shape[dim])[: math.ceil(shape[dim] / 2)]


# Not at import: loading torch.compile takes seconds, and a CPU run may never call it.
compile_once: Any = cache(torch.compile)


def compiled(*arguments: object) -> object:
    return compile_once(torch.index_select, dynamic=False)(*arguments)


def moved(input: torch.Tensor, dim: int, index: torch.Tensor) -> int:
    """The output and the index, and the sectors of a contiguous input that hold a selected element."""
    outer, run = math.prod(input.shape[:dim]), math.prod(input.shape[dim + 1 :]) * input.element_size()
    written = outer * len(index) * run
    read = written if run >= SECTOR else outer * len(torch.unique(index * run // SECTOR)) * SECTOR
    return read + written + index.nbytes


def point(shape: Shape, dtype: torch.dtype, dim: int) -> dict[str, object]:
    return {"shape": shape, "dtype": dtype, "dim": dim}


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
    impls={"torch_compile": compiled, "triton": index_select},
    params=[
        *(point((4096, 4096), dtype, dim) for dtype in (torch.float32, torch.float16) for dim in (0, 1)),
        point((64, 512, 512), torch.float32, 1),
        point((1048576, 64), torch.float16, 0),
    ],
    devices=["cuda"],
)
timed_on_cpu = suite(
    impls={"torch_compile": compiled},
    on_request=["torch_compile"],
    params={"shape": [(1000, 1000)], "dtype": [torch.float32], "dim": [0, 1]},
    devices=["cpu"],
)
interpreted = suite(
    impls={"triton": index_select},
    params=[point((20, 36), torch.float32, 0), point((5, 12, 7), torch.float16, 2)],
    devices=["cpu"],
    timed=False,
)
