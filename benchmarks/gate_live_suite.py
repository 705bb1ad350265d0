"""Forty cases of torch's own kernels, from a few microseconds up. With EXTRA_ROWS=0.03, one does 3% more work."""

import os

import torch

import stridewatch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SIZES = [128, 512, 2048, 6144] if DEVICE == "cuda" else [16, 32, 64, 512]
EXTRA_ROWS = float(os.environ.get("EXTRA_ROWS", 0))


def inputs(n, dtype):
    return torch.randn(n + n // 8, n, dtype=getattr(torch, dtype), device=DEVICE)


def square(x):
    return x[: x.shape[1]]


def scale(x):
    n = x.shape[1]
    extra = EXTRA_ROWS if n == SIZES[-1] and x.dtype == torch.float32 else 0
    return (x[: round(n * (1 + extra))] * 2)[:n]


KERNELS = {
    "scale": scale,
    "transpose": lambda x: square(x).T.contiguous(),
    "amax": lambda x: square(x).amax(0),
    "softmax": lambda x: square(x).softmax(1),
    "shift": lambda x: square(x).roll(1, 1) + 1,
}
PARAMS = {"n": SIZES, "dtype": ["float32", "float16"]}
suite = [
    stridewatch.Operator(name, inputs=inputs, reference=kernel, params=PARAMS, layouts=["contiguous"])
    for name, kernel in KERNELS.items()
]
