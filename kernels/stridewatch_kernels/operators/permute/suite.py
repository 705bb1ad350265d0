"""`permute` into a new contiguous tensor, in the shapes that models ask for."""

from functools import partial

import torch

from stridewatch import Operator
from stridewatch_kernels import permute
from stridewatch_kernels.shared.suites import Shape, compiled, point


def inputs(shape: Shape, dtype: torch.dtype, perm: Shape) -> tuple[torch.Tensor, Shape]:
    values = torch.randn(shape, dtype=dtype) if dtype.is_floating_point else torch.randint(100, shape, dtype=dtype)
    return values, perm


def reference(input: torch.Tensor, perm: Shape) -> torch.Tensor:
    # `contiguous()` would do nothing where the layout happens to undo the permutation.
    return input.permute(perm).clone(memory_format=torch.contiguous_format)


suite = partial(
    Operator,
    "transpose",
    inputs=inputs,
    reference=reference,
    layouts=["transposed", "padded", "offset"],
    rtol=0,
    atol=0,
)

on_gpu = suite(
    impls={"torch_compile": compiled(reference), "triton": permute},
    params=[
        point((4096, 4096), torch.float32, perm=(1, 0)),
        point((8191, 4097), torch.bfloat16, perm=(1, 0)),
        point((64, 128, 56, 56), torch.float16, perm=(0, 2, 3, 1)),
        point((4, 2048, 32, 128), torch.bfloat16, perm=(0, 2, 1, 3)),
        point((4, 2048, 32, 128), torch.bfloat16, perm=(0, 2, 3, 1)),
        point((256, 224, 224, 3), torch.uint8, perm=(0, 3, 1, 2)),
    ],
    devices=["cuda"],
)
timed_on_cpu = suite(
    impls={"torch_compile": compiled(reference)},
    on_request=["torch_compile"],
    params=[point((1000, 1000), torch.float32, perm=(1, 0)), point((8, 64, 32, 32), torch.float32, perm=(0, 2, 3, 1))],
    devices=["cpu"],
)
interpreted = suite(
    impls={"triton": permute},
    params=[point((37, 50), torch.float32, perm=(1, 0)), point((3, 10, 6, 7), torch.bfloat16, perm=(0, 2, 3, 1))],
    devices=["cpu"],
    timed=False,
)
