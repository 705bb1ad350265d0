"""Right kernels of ordinary kinds, each by another route than its reference. None may get any finding."""

import functools
import math

import torch
from torch import nn
from torch.nn import functional

from stridewatch import Operator
from tests.runners.suites.field_faults import attention_inputs, function, keys, logits, losses, matrix, pair, rms

OPERATORS = []


def right(name, inputs, reference, impl, **options):
    OPERATORS.append(
        Operator(
            name,
            inputs=inputs,
            reference=reference,
            impls={"right": impl},
            timed=False,
            time_reference=False,
            **options,
        )
    )


def softmax(x, dim):
    weights = (x - x.amax(dim, keepdim=True)).exp()
    return weights / weights.sum(dim, keepdim=True)


def flash(q, k, v):
    """Causal, and skipping the blocks that the mask hides."""
    rows = []
    for first in range(0, q.shape[1], 4):
        last = min(first + 4, q.shape[1])
        scores = q[:, first:last].float() @ k[:, :last].float().mT / math.sqrt(q.shape[-1])
        hidden = torch.arange(scores.shape[-1]) > torch.arange(first, last)[:, None]
        rows.append(softmax(scores.masked_fill(hidden, -math.inf), -1) @ v[:, :last].float())
    return torch.cat(rows, 1).to(q.dtype)


def causal(q, k, v):
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def loss_and_gradient(x, target):
    chosen = functional.one_hot(target, x.shape[1])
    return x.logsumexp(1) - x.gather(1, target[:, None])[:, 0], softmax(x, 1) - chosen


def layer_norm(x, weight, bias):
    centred = x - x.mean(1, keepdim=True)
    return centred * (centred.square().mean(1, keepdim=True) + 1e-5).rsqrt() * weight + bias


fused_loss = function(loss_and_gradient, lambda g, saved: (g[:, None] * saved, None))
FEW = ["transposed", "expanded"]
right("softmax_of_rows", matrix(), lambda x: x.softmax(1), lambda x: softmax(x, 1), backward=True, layouts=FEW)
right("softmax_of_columns", matrix(), lambda x: x.softmax(0), lambda x: softmax(x, 0))
right("attention", attention_inputs, causal, flash, backward=True, layouts=["expanded", "aliased"])
right("short_attention", lambda: [x.bfloat16() for x in attention_inputs()], causal, flash, layouts=["aliased"])
right("fused_loss", logits, losses, fused_loss, backward=True, layouts=FEW)
right("mean_loss", logits, functional.cross_entropy, lambda x, t: fused_loss(x, t).mean(), layouts=FEW)
right(
    "layer_norm",
    lambda: (torch.randn(24, 48), torch.randn(48), torch.randn(48)),
    lambda x, weight, bias: functional.layer_norm(x, x.shape[1:], weight, bias),
    layer_norm,
    backward=True,
    layouts=FEW,
)
right("rms", matrix(dtype=torch.float16), rms, lambda x: functional.rms_norm(x.float(), x.shape[1:], eps=0).half())
right("gelu", matrix(), functional.gelu, lambda x: 0.5 * x * (1 + (x * 0.5**0.5).erf()), backward=True, layouts=FEW)
right(
    "swiglu",
    lambda: (matrix()(), matrix()()),
    lambda a, b: functional.silu(a) * b,
    lambda a, b: a * b / (1 + (-a).exp()),
)
right("split_k", pair, functional.linear, lambda x, w: x[:, :7] @ w[:, :7].T + x[:, 7:] @ w[:, 7:].T, layouts=FEW)
right("cumsum", matrix(), lambda x: x.cumsum(1), lambda x: x.double().cumsum(1).float(), layouts=FEW)
right("variance", matrix(), lambda x: x.var(1), lambda x: (x - x.mean(1, True)).square().sum(1) / (x.shape[1] - 1))


def scale_of(x):
    return x.abs().amax(1, keepdim=True) / 127


def by_reciprocal(x):
    return (x * (1 / scale_of(x))).round()


def last_of_equals(x):
    return x.shape[1] - 1 - x.flip(1).argmax(1)


def top_by_sorting(x):
    values, indices = x.sort(dim=1, stable=True)
    return values.flip(1)[:, :4], indices.flip(1)[:, :4]


def same_values(got, want, x):
    return x.gather(1, got[1]).equal(want[0])


ONE = ["contiguous"]
right(
    "int8", matrix(512, 512), lambda x: (x / scale_of(x)).round().char(), lambda x: by_reciprocal(x).char(), layouts=ONE
)
right(
    "fake_quantise",
    matrix(64, 64, dtype=torch.float16),
    lambda x: (x / scale_of(x)).round() * scale_of(x),
    lambda x: by_reciprocal(x) * scale_of(x),
    layouts=ONE,
)
right(
    "float8",
    matrix(256, 256),
    lambda x: (x / 0.03).to(torch.float8_e4m3fn),
    lambda x: (x * (1 / 0.03)).to(torch.float8_e4m3fn),
    layouts=ONE,
)
right("tied_maxima", lambda: torch.randint(4, (64, 32)).float(), lambda x: x.argmax(1), last_of_equals, layouts=FEW)
right(
    "beside_a_pole",
    lambda dtype: torch.tensor([-3.0, -2.5, 0.5, 4.0], dtype=dtype),
    torch.digamma,
    lambda x: (x.double() + 1e-9).digamma().to(x.dtype),
    params={"dtype": [torch.float32, torch.float16]},
    layouts=["contiguous"],
    invent=False,
)
right("top_k", matrix(128, 256, dtype=torch.bfloat16), lambda x: tuple(x.topk(4)), top_by_sorting, layouts=FEW)
right("top_k_of_integers", lambda: torch.randint(5, (8, 16)), lambda x: x.topk(4), top_by_sorting, compare=same_values)


def slots():
    return torch.zeros(48, 8), torch.randperm(48)[:24], torch.randn(24, 8)


def writes_backwards(cache, slot, new):
    cache.index_copy_(0, slot.flip(0), new.flip(0))


def unpermutes(x, order):
    return torch.empty_like(x).index_copy_(0, order, x)


def packed():
    return torch.randn(32, 4), torch.tensor([0, 8, 16, 32])


def sums_by_segment(x, starts):
    segment = torch.bucketize(torch.arange(len(x)), starts[1:-1].contiguous(), right=True)
    return x.new_zeros(len(starts) - 1, x.shape[1]).index_add(0, segment, x)


def sums_by_loop(x, starts):
    return torch.stack([x[starts[i] : starts[i + 1]].sum(0) for i in range(len(starts) - 1)])


def adam(parameter, gradient, moment):
    moment.lerp_(gradient, 0.1)
    parameter.sub_(moment, alpha=0.01)


def fused_adam(parameter, gradient, moment):
    parameter -= 0.01 * moment.mul_(0.9).add_(0.1 * gradient)


right("writes_a_cache", slots, lambda cache, slot, new: cache.index_copy_(0, slot, new), writes_backwards)
right("scatter_add", slots, lambda x, i, new: x.index_add(0, i, new), lambda x, i, new: x.index_put((i,), new, True))
right("unpermute", lambda: (matrix()(), torch.randperm(24)), lambda x, order: x[order.argsort()], unpermutes)
right("segments", packed, sums_by_loop, sums_by_segment)
right("optimiser", lambda: [torch.randn(8, 12) for _ in range(3)], adam, fused_adam, layouts=FEW)
right("scratch", matrix(), torch.exp, torch.exp_, mutates=[0], layouts=FEW)
right(
    "scratch_gradient",
    matrix(),
    lambda x: 2 * x,
    function(lambda x: (2 * x,), lambda g: g.contiguous().mul_(2)),
    backward=True,
    mutates=["grad"],
)


@functools.cache
def table(rows):
    return torch.empty(rows).copy_(torch.arange(rows)).sqrt()


PACKED, SCRATCH = {}, torch.empty(4096)
PLAIN, FUSED, NORM, TWIN = nn.Linear(48, 8), nn.Linear(48, 8), nn.BatchNorm1d(48), nn.BatchNorm1d(48)
FUSED.load_state_dict(PLAIN.state_dict())


def packs_by_version(x, w):
    return x @ PACKED.setdefault((w.data_ptr(), w._version), (w, w.T.clone()))[1]


def halves(x):
    both = torch.cat([x + 1, x - 1], 1)
    return both[:, : x.shape[1]], both[:, x.shape[1] :]


right("cached_table", matrix(), lambda x: torch.arange(len(x)).sqrt(), lambda x: table(len(x)), layouts=FEW)
right("returns_a_weight", matrix(), lambda x: (PLAIN(x), PLAIN.bias + 0), lambda x: (FUSED(x), FUSED.bias), layouts=FEW)
right("cache_by_version", pair, functional.linear, packs_by_version, layouts=FEW)
right(
    "private_scratch",
    matrix(),
    lambda x: 1 - x,
    lambda x: 1 + SCRATCH[: x.numel()].view(x.shape).copy_(-x),
    layouts=FEW,
)
right("halves_of_one_buffer", matrix(), lambda x: (x + 1, x - 1), halves, layouts=FEW)
right("may_return_its_input", matrix(), lambda x: x.T.contiguous(), lambda x: x.permute(1, 0).contiguous())
right("module", matrix(), PLAIN, FUSED, backward=True, layouts=FEW)
right("closure_over_a_module", matrix(), PLAIN, lambda x: x @ PLAIN.weight.T + PLAIN.bias, backward=True, layouts=ONE)
right("batch_norm", matrix(), NORM, TWIN, layouts=ONE)
right(
    "loose_second_output",
    matrix(),
    lambda x: {"y": x + 1, "z": x + 2},
    lambda x: {"y": x + 1, "z": x + 2.01},
    atol={"z": 0.1},
    layouts=ONE,
)


def checks_with_torch(x):
    torch._check(x.is_contiguous() and x.shape[1] % 16 == 0 and len(x) > 0, lambda: "needs whole, dense rows")
    return -x


def reraises(x):
    try:
        flat = x.view(-1)
    except RuntimeError as error:
        raise TypeError("x must be dense") from error
    return -flat.view(x.shape)


right("refuses_by_torch_check", matrix(), torch.neg, checks_with_torch)
right("refuses_by_raising_again", matrix(), torch.neg, reraises)
right("refuses_as_the_reference_does", matrix(), lambda x: x.view(-1) * 2, lambda x: x.view(-1) + x.view(-1))


def gumbel(probabilities):
    return (probabilities / torch.empty_like(probabilities).exponential_()).argmax(1, keepdim=True)


def by_bytes(x):
    return x * (torch.randint(256, x.shape) >= 26) / 0.9


def dropout(x):
    return functional.dropout(x, 0.1)


GENERATOR = torch.Generator()
right("dropout_by_bytes", matrix(64, 64), dropout, by_bytes, backward=True, layouts=ONE)
right(
    "short_dropout",
    matrix(64, 64, dtype=torch.bfloat16),
    dropout,
    lambda x: by_bytes(x.float()).bfloat16(),
    layouts=ONE,
)
right(
    "dropout_in_place",
    matrix(64, 64),
    lambda x: functional.dropout(x, 0.1, inplace=True),
    lambda x: x.copy_(by_bytes(x)),
    layouts=ONE,
)
right(
    "dropped_rows",
    matrix(64, 64),
    lambda x: functional.dropout1d(x, 0.5),
    lambda x: 2 * x * (torch.rand(len(x), 1) < 0.5),
    layouts=ONE,
)
right("sampling", lambda: torch.randn(256, 20).softmax(1), lambda p: torch.multinomial(p, 1), gumbel, layouts=ONE)
right(
    "own_generator",
    matrix(64, 64),
    lambda x: x + torch.randn(x.shape, generator=GENERATOR),
    lambda x: torch.normal(x, 1),
    layouts=ONE,
)
right(
    "random_and_exact",
    matrix(64, 64),
    lambda x: (dropout(x), x.logsumexp(1)),
    lambda x: (by_bytes(x), x.exp().sum(1).log()),
    layouts=ONE,
)


def seeded_dropout(x, seed):
    return x * (torch.rand(x.shape, generator=torch.Generator().manual_seed(seed)) > 0.1) / 0.9


def sums_by_count(x, counts):
    segment = torch.repeat_interleave(counts)[: len(x)]
    return x.new_zeros(len(counts), x.shape[1]).index_add(0, segment, x)


class InPlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.neg_()

    @staticmethod
    def backward(ctx, grad):
        return -grad


def recomputes(grad, x):
    with torch.enable_grad():
        PLAIN(x := x.detach().requires_grad_()).backward(grad)
    return x.grad, None, None


class Tiled(nn.Module):
    """Its backward pass adds to the parameters' `grad` itself."""

    def __init__(self):
        super().__init__()
        self.weight, self.bias = PLAIN.weight, PLAIN.bias

    def forward(self, x):
        return function(lambda x, *_: (PLAIN(x), x), recomputes)(x, self.weight, self.bias)


right("seed_argument", lambda: (torch.randn(64, 64), 7), lambda x, seed: dropout(x), seeded_dropout, layouts=ONE)
right("tied_integers", keys, lambda x: x.argmax(1), last_of_equals, layouts=ONE)
right(
    "median_tied_by_a_shift",
    lambda: torch.tensor([[-9.0, 1, 1.0001, 9, 20], *[[-9.0, 1, 2, 9, 20]] * 20]),
    lambda x: x.sort(dim=1, stable=True).indices[:, 2],
    lambda x: 4 - x.flip(1).sort(dim=1, stable=True).indices[:, 2],
    layouts=ONE,
)
right("top_integers", keys, lambda x: tuple(x.topk(4)), top_by_sorting, layouts=ONE)
right(
    "short_attention_in_training",
    lambda: [x.half() for x in attention_inputs()],
    causal,
    flash,
    backward=True,
    layouts=ONE,
)
right("size_argument", lambda: (matrix()(), 48), lambda x, n: x.mean(1), lambda x, n: x.sum(1) / n, layouts=ONE)
right(
    "counts",
    lambda: (matrix()(), torch.tensor([10, 14])),
    sums_by_count,
    lambda x, counts: torch.stack([part.sum(0) for part in x.split(counts.tolist())]),
    layouts=ONE,
)
right(
    "sorted_edges",
    lambda: (torch.randn(16).sort().values, torch.randn(40)),
    torch.searchsorted,
    lambda edges, x: (~(edges >= x[:, None])).sum(1),
    layouts=ONE,
)
right("in_place_in_training", matrix(), torch.neg_, InPlace.apply, backward=True, layouts=["transposed"])
right("tiled_backward", matrix(), PLAIN, Tiled(), backward=True, layouts=ONE)
right("one_more_gradient", matrix(), lambda x: (x.detach() + 1, -x), lambda x: (x + 1, -x), backward=True, layouts=ONE)


def increasing(got, want):
    assert (got.diff(dim=0) > 0).all()


right(
    "compare_has_a_domain", matrix(), torch.msort, lambda x: x.sort(0).values, compare=increasing, layouts=["expanded"]
)


def square(make):
    return lambda: (make(torch.randn(16, 16)), torch.randn(16, 4))


def doubled():
    return torch.randn(16, 8), torch.randn(16, 4).repeat(1, 2)


def merged(a, b, a_lse, b_lse):
    return (torch.stack([a_lse, b_lse]).softmax(0) * torch.stack([a, b])).sum(0)


def clamped_entropy(p):
    return -(p * p.clamp(1e-9, 1).log()).sum(1)


def by_substitution(a, b):
    return torch.linalg.solve_triangular(a, b, upper=False, unitriangular=True)


def relies(name, make, reference, impl):
    right(f"relies_on_{name}", square(make), reference, impl, layouts=ONE)


relies("probabilities", lambda x: x.softmax(1), lambda p, v: p @ v / p.sum(1, True), torch.matmul)
relies("log_probabilities", lambda x: x.log_softmax(0), lambda x, v: x.softmax(0) @ v, lambda x, v: x.exp() @ v)
relies("unit_rows", functional.normalize, lambda x, v: functional.normalize(x) @ v, torch.matmul)
relies("a_triangle", torch.triu, torch.matmul, lambda a, b: a.triu() @ b)
relies("a_unit_diagonal", lambda x: x.tril(-1) / 16 + torch.eye(16), torch.linalg.solve, by_substitution)
relies("symmetry", lambda x: x + x.T, torch.matmul, lambda a, b: a.T @ b)
relies("sorted_rows", lambda x: x.sort().values, lambda x, v: x.amax(1), lambda x, v: x[:, -1].clone())
right("relies_on_halves", doubled, torch.mul, lambda x, t: x * t[:, : t.shape[1] // 2].repeat(1, 2), layouts=ONE)
right(
    "relies_on_padding",
    lambda: (torch.randn(16, 16), torch.arange(16) < torch.randint(1, 17, (16, 1))),
    lambda x, keep: x.where(keep, 0).sum(1),
    lambda x, keep: x.where(torch.arange(x.shape[1]) < keep.sum(1, True), 0).sum(1),
    layouts=ONE,
)
right("clamps_probabilities", lambda: torch.rand(16, 8), lambda p: torch.special.entr(p).sum(1), clamped_entropy)
right(
    "limit_at_infinity",
    lambda: [torch.randn(16) for _ in range(4)],
    merged,
    lambda a, b, a_lse, b_lse: b + (a - b) * (a_lse - b_lse).sigmoid(),
    layouts=ONE,
)


class Warming(nn.Module):
    """Its average goes by a count that is no buffer."""

    def __init__(self):
        super().__init__()
        self.mean, self.calls = nn.Buffer(torch.zeros(48)), 0

    def forward(self, x):
        self.calls += 1
        self.mean.lerp_(x.mean(0) + 1, 1 / (self.calls + 9))
        return -x


right("cumulative_statistics", matrix(), *(nn.BatchNorm1d(48, momentum=None) for _ in range(2)), layouts=ONE)
right("statistics_by_a_count", matrix(), Warming(), Warming(), layouts=ONE)
