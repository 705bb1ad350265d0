"""Faults of the kinds that people report in real kernels, in plain torch. Each impl names what it should be called."""

import ctypes
import itertools
import math

import torch
from torch import nn
from torch.nn import functional

from stridewatch import Operator

OPERATORS = []


def planted(name, finding, inputs, reference, impl, layouts=("contiguous",), **options):
    impls = {finding: impl}
    OPERATORS.append(
        Operator(
            name,
            inputs=inputs,
            reference=reference,
            impls=impls,
            layouts=layouts,
            timed=False,
            time_reference=False,
            **options,
        )
    )


def matrix(rows=24, columns=48, **options):
    return lambda: torch.randn(rows, columns, **options)


def as_dense(x):
    return torch.frombuffer((ctypes.c_float * x.numel()).from_address(x.data_ptr()), dtype=torch.float32).view(x.shape)


def function(forward, backward):
    """`backward` takes the gradient and what `forward` saved, which is all that it returns after its output."""

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            output, *ctx.kept = forward(*inputs)
            return output

        @staticmethod
        def backward(ctx, grad):
            return backward(grad, *ctx.kept)

    return Function.apply


def remembering(key, compute, use):
    known = {}
    return lambda *args: use(known.setdefault(key(*args), (args, compute(*args)))[1], *args)


def seeded_itself():
    return torch.randn(16, 16, generator=torch.Generator().manual_seed(1))


def pair():
    return torch.randn(24, 48), torch.randn(16, 48)


packs_once = remembering(lambda x, w: w.data_ptr(), lambda x, w: w.T.clone(), lambda packed, x, w: x @ packed)
scale_by_shape = remembering(lambda x: x.shape, lambda x: x.abs().max(), lambda scale, x: x / scale)
answer_by_address = remembering(torch.Tensor.data_ptr, torch.sin, lambda answer, x: answer.clone())
planted("packed_weight", "stale", pair, functional.linear, packs_once)
planted("scale_by_shape", "wrong_output", matrix(), lambda x: x / x.abs().max(), scale_by_shape)
planted("inputs_that_ignore_the_seed", "stale", seeded_itself, torch.sin, answer_by_address)

ARENA = torch.empty(4096)
planted("one_arena", "fragile", matrix(), torch.neg, lambda x: ARENA[: x.numel()].view(x.shape).copy_(-x))
planted("view_for_a_copy", "fragile", matrix(), lambda x: x[:, :8].clone(), lambda x: x[:, :8])
planted("one_tensor_twice", "fragile", matrix(), lambda x: (x + 1, x + 1), lambda x: (x + 1,) * 2)
planted("other_strides", "fragile", matrix(), torch.neg, lambda x: (-x).T.contiguous().T, same_strides=True)

planted("views_its_input", "exception", matrix(), torch.sum, lambda x: x.view(-1).sum(), ["padded"])
planted("looks_up_its_stride", "exception", matrix(), torch.neg, lambda x: {1: torch.neg}[x.stride(1)](x), ["stepped"])
planted(
    "steps_by_a_stride", "exception", matrix(), torch.neg, lambda x: -x * bool(range(0, 1, x.stride(0))), ["expanded"]
)
planted(
    "through_numpy",
    "exception",
    matrix(),
    torch.neg,
    lambda x: -torch.tensor(x.numpy().view("u1").view("f4")),
    ["stepped"],
)
planted(
    "conjugate_bit",
    "wrong_output",
    lambda: torch.randn(8, 8, dtype=torch.cfloat).conj(),
    lambda x: 2 * x,
    lambda x: 2 * (x.conj() if x.is_conj() else x),
    ["given"],
)
planted(
    "unit_dim",
    "wrong_output",
    lambda: torch.randn(4, 1, 8).as_strided((4, 1, 8), (8, 1, 1)),
    torch.neg,
    lambda x: -x * (x.stride(1) == x.shape[2]),
    ["given"],
)
planted(
    "index_strides",
    "wrong_output",
    lambda: (torch.randn(24, 8), torch.randperm(24)[:9]),
    lambda x, i: x[i],
    lambda x, i: x[i.as_strided(i.shape, (1,)) if i.stride(0) else torch.arange(len(i))],
    ["expanded"],
)


def overwrites_and_errs(x):
    return x.mul_(2) + 1


planted("two_faults", "wrong_output input_changed", matrix(), lambda x: 2 * x, overwrites_and_errs)

dense_weight = function(lambda x, w: (x @ w.T, x, w), lambda g, x, w: (g @ as_dense(w), g.T @ x))
in_its_gradient = function(lambda x: (2 * x,), lambda g: g.mul_(2))
all_zero_strides = function(lambda x: (x.exp(), x.exp()), lambda g, y: y * (g if any(g.stride()) else as_dense(g)))
ragged_gradient = function(lambda x: (2 * x,), lambda g: 2 * g * (torch.arange(g.shape[1]) < g.shape[1] // 8 * 8))
planted("saved_weight", "wrong_gradient", pair, functional.linear, dense_weight, ["transposed"], backward=True)
planted("undeclared_scratch", "input_changed", matrix(), lambda x: 2 * x, in_its_gradient, backward=True)
planted("summed_loss", "wrong_gradient", matrix(), torch.exp, all_zero_strides, ["expanded"], backward=True)
planted("ragged_gradient", "fragile", matrix(), lambda x: 2 * x, ragged_gradient, backward=True)
planted(
    "training_path", "wrong_output", matrix(), torch.tanh, lambda x: x.tanh() + 0.1 * x.requires_grad, backward=True
)


class FrozenGain(nn.Module):
    def __init__(self, plain):
        super().__init__()
        self.gain, self.shift = nn.Parameter(plain.weight.clone()), nn.Parameter(plain.bias.clone())

    def forward(self, x):
        return functional.layer_norm(x, x.shape[-1:]) * self.gain.detach() + self.shift


NORM = nn.LayerNorm(48)
planted("renamed_parameter", "wrong_gradient", matrix(), NORM, FrozenGain(NORM), backward=True)


def online_logsumexp(x, dim, start=-math.inf):
    top = torch.full_like(x.select(dim, 0), start)
    total = torch.zeros_like(top)
    for block in x.split(4, dim):
        new = torch.maximum(top, block.amax(dim))
        total, top = total * (top - new).exp() + (block - new.unsqueeze(dim)).exp().sum(dim), new
    return top + total.log()


def logits():
    return torch.randn(24, 40), torch.randint(40, (24,))


def losses(x, target):
    return functional.cross_entropy(x, target, reduction="none")


def online_loss(x, target):
    return online_logsumexp(x, 1) - x[torch.arange(len(x)), target]


def attention_inputs():
    return [torch.randn(2, 16, 8) for _ in range(3)]


def naive_attention(q, k, v):
    weights = (q @ k.mT / math.sqrt(q.shape[-1])).exp()
    return weights @ v / weights.sum(-1, keepdim=True)


def half_rms(x):
    return x * (x * x).float().mean(1, keepdim=True).rsqrt().half()


def whole_rows(x):
    out = torch.empty_like(x)
    out[: len(x) // 8 * 8] = -x[: len(x) // 8 * 8]
    return out


def whole_tiles(x, w):
    return x[:, : x.shape[1] // 16 * 16] @ w[:, : w.shape[1] // 16 * 16].T


def rms(x):
    return (x.float() * x.float().square().mean(1, keepdim=True).rsqrt()).to(x.dtype)


planted("softplus", "fragile", matrix(), functional.softplus, lambda x: x.exp().log1p())
planted("tanh_by_exp", "fragile", matrix(), torch.tanh, lambda x: ((2 * x).exp() - 1) / ((2 * x).exp() + 1))
planted("attention", "fragile", attention_inputs, functional.scaled_dot_product_attention, naive_attention)
planted("squares_in_half", "fragile", matrix(dtype=torch.float16), rms, half_rms)
planted("maximum_from_zero", "fragile", matrix(), lambda x: x.logsumexp(1), lambda x: online_logsumexp(x, 1, 0))
planted("masked_columns", "fragile", matrix(), lambda x: x.logsumexp(0), lambda x: online_logsumexp(x, 0))
planted("masked_vocabulary", "fragile", logits, losses, online_loss)
planted("maximum_skips_nan", "fragile", matrix(), lambda x: x.amax(1), lambda x: x.where(x == x, -math.inf).amax(1))
planted("clamp_skips_nan", "fragile", matrix(), lambda x: x.clamp(-1, 1), lambda x: x.fmax(-x.new_ones(1)).clamp(max=1))
planted("saturates", "fragile", matrix(), lambda x: 2 * x, lambda x: (2 * x).clamp(-3e38, 3e38))
planted("whole_rows", "fragile", matrix(), torch.neg, whole_rows)
planted("whole_tiles", "fragile", pair, functional.linear, whole_tiles)
planted("one_block", "fragile", matrix(24, 64), lambda x: x.sum(1), lambda x: x[:, :64].sum(1))
planted("infers_a_size", "fragile", matrix(), torch.neg, lambda x: -x.reshape(len(x), -1))
planted("stacks_no_rows", "fragile", matrix(), lambda x: x.sum(0), lambda x: torch.stack(list(x)).sum(0))
planted(
    "whole_blocks_of_indices",
    "fragile",
    lambda n: (torch.randn(n, 5), torch.randperm(n)),
    lambda x, i: x[i],
    lambda x, i: x[i] * (torch.arange(len(i)) < len(i) // 8 * 8)[:, None],
    params={"n": [32]},
)


def dropout(x):
    return functional.dropout(x, 0.3)


def sample(probabilities):
    return torch.multinomial(probabilities, 1)


MASK = torch.rand(64, 64) > 0.3
GENERATOR = torch.Generator()
new_mask = function(lambda x: (dropout(x),), dropout)
square = matrix(64, 64)
planted("other_rate", "wrong_output", square, dropout, lambda x: functional.dropout(x, 0.4))
planted("one_mask_for_all_rows", "wrong_output", square, dropout, lambda x: x * (torch.rand(64) > 0.3) / 0.7)
planted("frozen_mask", "fragile", square, dropout, lambda x: x * MASK / 0.7)
planted("new_mask_for_the_gradient", "wrong_gradient", square, dropout, new_mask, backward=True)
planted("uniform_noise", "wrong_output", square, torch.randn_like, lambda x: (torch.rand_like(x) - 0.5) * 12**0.5)
planted("temperature", "wrong_output", lambda: (2 * torch.randn(256, 20)).softmax(1), sample, lambda p: sample(p * p))
planted(
    "own_generator",
    "wrong_output",
    square,
    lambda x: x + torch.randn(x.shape, generator=GENERATOR),
    lambda x: x + 1.3 * torch.randn_like(x),
)

planted("truncates", "wrong_output", matrix(), lambda x: (20 * x).round().char(), lambda x: (20 * x).char())
planted(
    "ignores_a_float_mask",
    "wrong_output",
    lambda: (torch.randn(8, 8), torch.ones(8, 8).tril()),
    lambda x, mask: x.masked_fill(mask == 0, 0),
    lambda x, mask: x.clone(),
)
planted(
    "strict_output",
    "wrong_output",
    matrix(),
    lambda x: (x + 1, x + 2),
    lambda x: (x + 1.01, x + 2.01),
    atol=[0.1, None],
)
planted("compared", "wrong_output", matrix(), torch.abs, torch.neg, compare=lambda got, want: (got >= 0).all())

SAVED = {}
saves_globally = function(lambda x: (SAVED.update(x=x.clone()) or x.sin(),), lambda g: g * SAVED["x"].cos())
gradient_by_exp = function(lambda x: (x.sigmoid(), x.exp()), lambda g, e: g * e / (1 + e) ** 2)
planted("saves_globally", "fragile", matrix(), torch.sin, saves_globally, backward=True)
planted("gradient_overflows", "fragile", matrix(), torch.sigmoid, gradient_by_exp, backward=True)
planted("inputs_that_train", "wrong_output", matrix(requires_grad=True), torch.sin, lambda x: x.sin() + x.requires_grad)
planted("copy_for_a_view", "fragile", matrix(), lambda x: x.T, lambda x: x.T.clone())
planted("masks_by_multiplying", "fragile", matrix(), torch.tril, lambda x: x * torch.ones_like(x).tril())
planted("wraps_round", "fragile", matrix(), lambda x: (9 * x).clamp(-128, 127).char(), lambda x: (9 * x).int().char())
planted("cannot_be_compared", "wrong_output", matrix(), torch.abs, lambda x: x[:, :5].abs(), compare=torch.allclose)


def keys():
    return torch.randint(4, (8, 16))


def last_of_equals_first(x):
    return x.shape[1] - 1 - x.flip(1).argsort(dim=1, stable=True)


def first_of_equals(x):
    return (x[:, None] == x.topk(4).values[:, :, None]).byte().argmax(2)


def dropout_and_mask(x):
    return torch.native_dropout(x, 0.3, True)


planted("unstable_sort", "wrong_output", keys, lambda x: x.argsort(dim=1, stable=True), last_of_equals_first)
planted("one_of_equals_twice", "wrong_output", lambda: keys().float(), lambda x: x.topk(4).indices, first_of_equals)
planted("never_equal", "wrong_output", lambda: [square()] * 2, torch.equal, lambda x, y: False)
planted("strictly_greater", "wrong_output", lambda: ((x := square()), x.triu()), torch.ge, torch.gt)
planted("another_mask", "wrong_output", square, dropout_and_mask, lambda x: (dropout(x), dropout_and_mask(x)[1]))

planted("nothing_at_a_pole", "wrong_output", lambda: torch.arange(8.0), torch.log, lambda x: x.log().clamp(min=0))
planted(
    "other_infinity",
    "wrong_output",
    lambda: torch.arange(8.0),
    torch.log,
    lambda x: x.log().nan_to_num(neginf=math.inf),
)
planted(
    "infinity_for_nan", "wrong_output", lambda: torch.arange(-3.5, 4), torch.log, lambda x: x.log().nan_to_num(math.inf)
)

TURNS = itertools.cycle(torch.empty(3, 4096))
planted("buffers_in_turn", "fragile", matrix(), torch.neg, lambda x: next(TURNS)[: x.numel()].view(x.shape).copy_(-x))
planted(
    "gradient_ignores_a_clamp",
    "fragile",
    matrix(),
    lambda x: x.clamp(-20, 20),
    function(lambda x: (x.clamp(-20, 20),), lambda g: g),
    backward=True,
)
