"""`layer_norm` over the last dim, forward and backward."""

from functools import partial

import torch

from stridewatch import Operator
from stridewatch_kernels import layer_norm
from stridewatch_kernels.shared.suites import Shape, compiled, point


def inputs(shape: Shape, dtype: torch.dtype) -> tuple[object, ...]:
    weight, bias = (torch.randn(shape[-1], dtype=dtype) for _ in range(2))
    return torch.randn(shape, dtype=dtype), shape[-1:], weight, bias


suite = partial(
    Operator,
    "layer_norm",
    inputs=inputs,
    reference=torch.layer_norm,
    operands=["input", "normalized_shape", "weight", "bias"],
    layouts=["transposed", "padded", "offset"],
    backward=True,
)

on_gpu = suite(
    impls={"torch_compile": compiled(torch.layer_norm), "triton": layer_norm},
    # Transposed, the first is what an MLP-Mixer normalises.
    params=[point((64, 196, 768), torch.bfloat16), point((8192, 4096), torch.float32)],
    devices=["cuda"],
)
timed_on_cpu = suite(
    impls={"torch_compile": compiled(torch.layer_norm)},
    on_request=["torch_compile"],
    params=[point((1000, 1000), torch.float32)],
    devices=["cpu"],
)
interpreted = suite(
    impls={"triton": layer_norm},
    params=[point((20, 36), torch.float32), point((5, 12, 7), torch.float16)],
    devices=["cpu"],
    timed=False,
)
