"""`index_add`: straight on strides, and by the known-slow method that permutes its operands first."""

import math
from functools import partial

import torch

from stridewatch import Operator
from stridewatch_kernels import index_add, permute_first
from stridewatch_kernels.shared.suites import Shape, compiled, point


def inputs(shape: Shape, dtype: torch.dtype, dim: int, repeats: bool = False) -> tuple[object, ...]:
    """The index is half as long as the indexed dim."""
    size, count = shape[dim], math.ceil(shape[dim] / 2)
    index = torch.randint(size, (count,)) if repeats else torch.randperm(size)[:count]
    source = torch.randn(*shape[:dim], count, *shape[dim + 1 :], dtype=dtype)
    return torch.randn(shape, dtype=dtype), dim, index, source


suite = partial(
    Operator,
    "index_add",
    inputs=inputs,
    reference=torch.index_add,
    operands=["input", "dim", "index", "source"],
    layouts=["transposed", "padded", "offset"],
)
triton_impls = {"triton": index_add, "permute_first": permute_first.index_add}
on_gpu = partial(suite, impls={"torch_compile": compiled(torch.index_add), **triton_impls}, devices=["cuda"])

swept = on_gpu(
    params=[
        *(point((4096, 4096), dtype, dim=dim) for dtype in (torch.float32, torch.float16) for dim in (0, 1)),
        point((64, 512, 512), torch.float32, dim=1),
    ]
)
other_shapes = on_gpu(
    params=[
        point((64, 512, 512), torch.float16, dim=0),
        point((64, 512, 512), torch.float16, dim=2),
        point((1024, 65536), torch.float32, dim=1),
        point((1048576, 64), torch.float16, dim=0),
        point((4096, 4096), torch.float32, dim=0, repeats=True),
        point((4096, 4096), torch.float16, dim=1, repeats=True),
    ],
    layouts=["contiguous"],
)

timed_on_cpu = suite(
    impls={"torch_compile": compiled(torch.index_add), "permute_first": permute_first.index_add_torch},
    on_request=["torch_compile"],
    params={"shape": [(1000, 1000)], "dtype": [torch.float32], "dim": [0, 1]},
    devices=["cpu"],
)
interpreted = suite(
    impls=triton_impls,
    params=[point((20, 36), torch.float32, dim=0), point((5, 12, 7), torch.float16, dim=2)],
    devices=["cpu"],
    timed=False,
)
interpreted_with_repeats = suite(
    impls=triton_impls,
    params=[point((20, 36), torch.float32, dim=0, repeats=True)],
    layouts=["contiguous"],
    devices=["cpu"],
    timed=False,
)
