"""A whole suite for a released kernel. It needs a GPU, and `pip install --no-deps flag-gems==5.0.2 sqlalchemy`."""

import flag_gems
import torch

import stridewatch


def inputs(n):
    return torch.randn(n, n), 0, torch.randperm(n)[: n // 2], torch.randn(n // 2, n)


index_add = stridewatch.Operator(
    "index_add",
    inputs=inputs,
    params={"n": [1024, 4096]},
    reference=torch.index_add,
    impls={"flag_gems": flag_gems.index_add},
)
