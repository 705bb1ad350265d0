"""Seeded random problems: any shape, order of dims, padding, step, broadcast and offset."""

import math
import random
from dataclasses import dataclass

import torch

import stridewatch_kernels as kernels
from tests.kernels.support import DEVICE

DTYPES = [torch.float32, torch.float16, torch.bfloat16, torch.float64, torch.int8, torch.uint8, torch.int16]
DTYPES += [torch.int32, torch.int64, torch.bool, torch.complex64]
GUARD = 64


def shape_of(rng, most, lowest_rank=1):
    rank = rng.randint(lowest_rank, rng.choice([2, 3, 6]))
    weights = [rng.random() + 0.1 for _ in range(rank)]
    total = most ** rng.uniform(0.6, 1)
    sizes = [max(int(total ** (weight / sum(weights))), 1) for weight in weights]
    unit = rng.choice([1, 1, 4, 16])
    return [size // unit * unit or size for size in sizes]


def strides_of(rng, shape, writable=False):
    order = list(reversed(range(len(shape))))
    if rng.random() < 0.5:
        rng.shuffle(order)
    strides, stride = [0] * len(shape), rng.choice([1] * 7 + [2])
    for axis in order:
        if writable or rng.random() > 0.08:
            strides[axis] = stride
            stride = stride * max(shape[axis], 1) + rng.choice([0] * 8 + [3, 16])
    return strides


def values(rng, count, dtype):
    """Small whole numbers, so that sums are exact in any order."""
    generator = torch.Generator(DEVICE).manual_seed(rng.getrandbits(32))
    low, high = (0, 2) if dtype == torch.bool else (-100, 100)
    drawn = torch.randint(low, high, (count, 2), generator=generator, device=DEVICE)
    return torch.view_as_complex(drawn.float()).clone() if dtype.is_complex else drawn[:, 0].to(dtype, copy=True)


def tensor_of(rng, shape, dtype, writable=False):
    """A view into the middle of a larger buffer, which is its `_base`."""
    strides, offset = strides_of(rng, shape, writable), GUARD + rng.choice([0, 0, 0, 1, 2, 5])
    span = sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True))
    return values(rng, offset + span + 1 + GUARD, dtype).as_strided(shape, strides, offset)


def index_of(rng, count, limit):
    pool = rng.choice([limit, limit, min(limit, 3), 1])
    start = rng.randint(0, limit - pool)
    index = tensor_of(rng, [count], rng.choice([torch.int32, torch.int64]))
    generator = torch.Generator(DEVICE).manual_seed(rng.getrandbits(32))
    index._base.random_(start, start + pool, generator=generator)
    return index


@dataclass
class Problem:
    function: object
    args: tuple
    kwargs: dict
    expected: torch.Tensor
    written: torch.Tensor | None = None

    def check(self):
        """The result is exact, and no other element of any argument's buffer changes."""
        tensors = [value for value in (*self.args, *self.kwargs.values()) if isinstance(value, torch.Tensor)]
        wanted = [tensor._base.clone() for tensor in tensors]
        for tensor, buffer in zip(tensors, wanted, strict=True):
            if tensor is self.written:
                buffer.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).copy_(self.expected)
        result = self.function(*self.args, **self.kwargs)
        torch.testing.assert_close(result, self.expected, rtol=0, atol=0)
        assert self.written is None or result is self.written
        assert all(torch.equal(tensor._base, buffer) for tensor, buffer in zip(tensors, wanted, strict=True))
        return result


def _maybe_out(rng, expected):
    return {"out": tensor_of(rng, expected.shape, expected.dtype, writable=True)} if rng.random() < 0.25 else {}


def permute(seed, most):
    rng = random.Random(seed)
    x = tensor_of(rng, shape_of(rng, most, 2), rng.choice(DTYPES))
    dims = [dim - rng.choice([0, x.dim()]) for dim in rng.sample(range(x.dim()), x.dim())]
    return Problem(kernels.permute, (x, dims), {}, x.permute(dims))


def mul(seed, most):
    rng = random.Random(seed)
    shape, dtype = shape_of(rng, most), rng.choice(DTYPES)
    partner = rng.choice([dtype, dtype, rng.choice([one for one in DTYPES if one != torch.float64])])
    if dtype == torch.float64 and partner.is_complex:
        partner = dtype
    smaller = [1 if rng.random() < 0.2 else size for size in shape[rng.choice([0, 0, 0, 1]) :]]
    other = rng.choice([3, -2, True]) if rng.random() < 0.15 else tensor_of(rng, smaller, partner)
    factors = rng.sample([tensor_of(rng, shape, dtype), other], 2)
    expected = torch.mul(*factors)
    out = _maybe_out(rng, expected)
    return Problem(kernels.mul, tuple(factors), out, expected, out.get("out"))


def index_select(seed, most):
    rng = random.Random(seed)
    x = tensor_of(rng, shape_of(rng, most), rng.choice(DTYPES))
    dim = rng.randrange(-x.dim(), x.dim())
    index = index_of(rng, math.ceil(x.shape[dim] * rng.choice([0.05, 0.5, 1, 1.5])), x.shape[dim])
    expected = torch.index_select(x, dim, index)
    out = _maybe_out(rng, expected)
    return Problem(kernels.index_select, (x, dim, index), out, expected, out.get("out"))


def index_add(seed, most):
    rng = random.Random(seed)
    in_place, dtype = rng.random() < 0.3, rng.choice(DTYPES)
    x = tensor_of(rng, shape_of(rng, most, rng.choice([1, 2, 2])), dtype, writable=in_place)
    dim = rng.randrange(-x.dim(), x.dim())
    shape = list(x.shape)
    shape[dim] = min(math.ceil(shape[dim] * rng.choice([0.05, 0.5, 1, 1.5])), 40_000 if DEVICE == "cuda" else 60)
    index, source = index_of(rng, shape[dim], x.shape[dim]), tensor_of(rng, shape, dtype)
    alpha = 1 if dtype == torch.bool else rng.choice([1, 1, 2, -1])
    expected = reference_index_add(x, dim, index, source, alpha)
    if in_place:
        return Problem(kernels.index_add_, (x, dim, index, source), {"alpha": alpha}, expected, x)
    out = _maybe_out(rng, expected)
    return Problem(kernels.index_add, (x, dim, index, source), {"alpha": alpha, **out}, expected, out.get("out"))


def reference_index_add(x, dim, index, source, alpha=1):
    wide = torch.complex128 if x.is_complex() else torch.float64 if x.is_floating_point() else torch.int64
    return torch.index_add(x.to(wide), dim, index.long().contiguous(), source.to(wide) * alpha).to(x.dtype)


OPERATORS = {"permute": permute, "mul": mul, "index_select": index_select, "index_add": index_add}
