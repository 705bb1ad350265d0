"""One planted fault an impl, beside impls that are right."""

import ctypes
import itertools
import os
import sys
import time

import torch

from stridewatch import Operator

SHAPE = (12, 20)


def matrix():
    return torch.randn(SHAPE)


def past(tensor, count):
    """Memory just behind a tensor, as a kernel with no mask reaches it."""
    end = tensor.data_ptr() + tensor.numel() * tensor.element_size()
    return torch.frombuffer((ctypes.c_float * count).from_address(end), dtype=torch.float32)


def on_call(number, fault):
    calls = itertools.count(1)
    return lambda x: fault(x) if next(calls) == number else 2 * x


def ignores_strides(x):
    dense = torch.frombuffer((ctypes.c_float * x.numel()).from_address(x.data_ptr()), dtype=torch.float32)
    return 2 * dense.view(x.shape)


def refuses(x):
    if not x.is_contiguous():
        raise ValueError("x must be [bold]contiguous\x1b[2J\x00")
    return 2 * x


def writes_between_rows(x):
    if x.stride(1) == 1 and x.stride(0) > x.shape[1]:
        x.as_strided((1,), (1,), x.shape[1]).zero_()
    return 2 * x


KEPT = torch.zeros(SHAPE)


def stale(x):
    return torch.mul(x, 2, out=KEPT) if x.is_contiguous() else KEPT


def always_raises(x):
    raise RuntimeError("no kernel image")


layouts = Operator(
    "layouts",
    inputs=matrix,
    reference=lambda x: 2 * x,
    impls={
        "right": lambda x: print("noise on stdout") or x + x,
        "ignores_strides": ignores_strides,
        "ignores_offset": lambda x: 2 * x.as_strided(x.shape, x.stride(), 0),
        "refuses": refuses,
        "declared": ignores_strides,
        "writes_between_rows": writes_between_rows,
        "stale": stale,
        "always_raises": always_raises,
    },
    unsupported={"declared": ["transposed", "padded", "x=stepped", "expanded"]},
)


def skips_a_row(x):
    out = torch.empty_like(x)
    out[:-1] = 2 * x[:-1]
    return out


def overruns_output(x):
    out = torch.empty_like(x).copy_(2 * x)
    past(out, 4).zero_()
    return out


def overruns_input(x):
    past(x, 4).add_(1)
    return 2 * x


def overwrites_input(x):
    out = 2 * x
    x[3, 4] = 0
    return out


def resizes_its_output(x):
    return torch.empty(1).resize_(x.shape).copy_(2 * x)


def device_fault(x):
    raise RuntimeError("CUDA error: misaligned address\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")


def aborts(x):
    print("last words", file=sys.stderr)
    os.abort()


def worn_out():
    calls = itertools.count(1)
    return lambda x: 2 * x + (next(calls) > 6)


def dies_when_timed():
    calls = itertools.count(1)
    return lambda x: os.abort() if next(calls) > 6 else 2 * x


faults = Operator(
    "faults",
    inputs=matrix,
    reference=lambda x: 2 * x,
    impls={
        "right": lambda x: x + x,
        "skips_a_row": skips_a_row,
        "overruns_output": overruns_output,
        "overruns_input": overruns_input,
        "overwrites_input": overwrites_input,
        "flaky": on_call(3, lambda x: 2 * x.roll(1, 0)),
        "worn_out": worn_out(),
        "half_precision": lambda x: (2 * x.half()).float(),
        "wrong_shape": lambda x: 2 * x[0],
        "wrong_dtype": lambda x: 2 * x.double(),
        "returns_nothing": lambda x: None,
        "aborts": aborts,
        "segfaults": lambda x: ctypes.string_at(0),
        "exits": lambda x: sys.exit(0),
        "vanishes": lambda x: os._exit(0),
        "device_fault": device_fault,
        "out_of_memory": lambda x: torch.empty(2**60, dtype=torch.uint8),
        "dies_when_timed": dies_when_timed(),
        "resizes_its_output": resizes_its_output,
        "sees_no_token": lambda x: 2 * x + ("STRIDEWATCH_TOKEN" in os.environ),
        "sleeps": lambda x: time.sleep(0.003) or 2 * x,
    },
    layouts=["contiguous"],
)

sizes = Operator(
    "sizes",
    inputs=lambda n: torch.randn(n, 5),
    params={"n": [0, 8, 800]},
    reference=lambda x: x + 1,
    impls={"wraps": lambda x: x[torch.arange(len(x)) % 512] + 1},
    layouts=["contiguous"],
)


def index_inputs():
    return matrix(), 0, torch.randperm(12)[:6], torch.randn(6, 20)


def without_atomics(x, dim, index, source):
    out = x.clone()
    out[index] += source
    return out


index_add = Operator(
    "index_add",
    inputs=index_inputs,
    reference=torch.index_add,
    impls={
        "without_atomics": without_atomics,
        "sorted": lambda x, dim, index, source: x.index_add(dim, index.flip(0), source.flip(0)),
    },
)


def scribbles(x, y):
    """Right, unless its operands share memory."""
    x.add_(1)
    out = x - 1 + y
    x.sub_(1)
    return out


def by_storage(x, y):
    same = x.untyped_storage().data_ptr() == y.untyped_storage().data_ptr()
    return 2 * x if same else x + y


pairs = Operator(
    "pairs",
    inputs=lambda: (matrix(), matrix()),
    reference=lambda x, y: x + y,
    impls={"by_storage": by_storage, "adds_in_place": lambda x, y: x.add_(y)},
    layouts=["aliased", "overlapping", "overlapping_storage", "pinned", "y=peer"],
)

chosen_alias = Operator(
    "chosen_alias",
    inputs=lambda: (matrix(), matrix()),
    reference=lambda x, y: x + y,
    impls={"scribbles": scribbles},
    mutates=["x"],
    layouts=["aliased", {"y": "aliased:x"}],
)


def launches_in_place(x, y):
    x += y


TUNED = []


def tunes_on_its_operand(x, y):
    for _ in range(1 if TUNED else 3):
        x += y
    TUNED.append(True)


in_place = Operator(
    "in_place",
    inputs=lambda: (matrix(), matrix()),
    reference=lambda x, y: x.add_(y),
    impls={"right": launches_in_place, "tunes_on_its_operand": tunes_on_its_operand},
    layouts=["transposed", "padded", "expanded", "aliased"],
)


def structured_inputs():
    return {"parts": [matrix(), matrix()], "scale": 0.5, "how": "sum"}


def structured(parts, scale, how):
    joined = torch.cat(parts) * scale
    return {"total": getattr(joined, how)(1), "rest": (joined.argmax(), len(joined))}


def second_output_wrong(parts, scale, how):
    result = structured(parts, scale, how)
    return {"total": result["total"], "rest": (result["rest"][0] + 1, 24)}


several = Operator(
    "several",
    inputs=structured_inputs,
    reference=structured,
    impls={"right": structured, "second_output_wrong": second_output_wrong},
    layouts=["transposed"],
    flops=lambda parts, scale, how: 2 * sum(part.numel() for part in parts),
    bytes=1234,
)


class Doubles(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, grad):
        return ignores_strides(grad)


gradients = Operator(
    "gradients",
    inputs=matrix,
    reference=lambda x: 2 * x,
    impls={"right": lambda x: x + x, "dense_gradient": Doubles.apply},
    layouts=["transposed", "expanded"],
    backward=True,
)

explicit = Operator(
    "explicit",
    inputs=lambda: torch.randint(100, SHAPE, dtype=torch.uint8),
    reference=lambda x: 2 * x,
    impls={"narrow_offsets": lambda x: 2 * x * (x.stride(0) * (len(x) - 1) < 2**31)},
    layouts=[{"x": (64, 3)}, "huge"],
)

domain = Operator(
    "domain",
    inputs=lambda: torch.randn(6, 6) + 6 * torch.eye(6),
    reference=torch.linalg.inv,
    impls={"solves": lambda a: torch.linalg.solve(a, torch.eye(6))},
    layouts=["expanded"],
)

cancels = Operator(
    "cancels",
    inputs=matrix,
    reference=lambda x: x.var(0, False),
    impls={"right": lambda x: (x * x).mean(0) - x.mean(0) ** 2},
    layouts=["expanded"],
)

random = Operator(
    "random",
    inputs=matrix,
    reference=lambda x: torch.dropout(x, 0.5, True),
    impls={"masks": lambda x: 2 * x * (torch.rand(x.shape) < 0.5)},
    layouts=["contiguous"],
)

copies = Operator(
    "copies",
    inputs=lambda: torch.randn(200, 300),
    reference=lambda x: 2 * x,
    impls={"round_trip": lambda x: (2 * x.t().contiguous()).t().contiguous()},
    layouts=["contiguous"],
)

broken_reference = Operator(
    "broken_reference", inputs=matrix, reference=lambda x: 1 / 0, impls={"any": lambda x: x}, layouts=["contiguous"]
)

invented = Operator(
    "invented",
    inputs=matrix,
    reference=lambda x: 2 * x,
    impls={"dies_of_nan": lambda x: os.abort() if x.isnan().any() else 2 * x, "right": lambda x: x + x},
    layouts=["contiguous"],
)

MISTAKES = {
    "bad_impl": {"impls": {"any": 3}},
    "bad_option": {"rtol": "loose"},
    "bad_operand": {"mutates": ["y"]},
    "bad_layout": {"layouts": ["sideways"]},
    "bad_count": {"atol": [1, 2]},
    "bad_key": {"rtol": {"out": 1}},
    "bad_compare": {"compare": lambda got, want: 1 / 0},
}
misdeclared = [
    Operator(name, inputs=matrix, reference=lambda x: x + x, **{"impls": {"any": lambda x: 2 * x}} | mistake)
    for name, mistake in MISTAKES.items()
]
listed = Operator("bad_impls", inputs=matrix, reference=abs, impls=[abs])
