"""Functions of two released libraries, forward and backward, each against plain torch.

It needs a GPU, and `pip install --no-deps liger-kernel==0.8.7 fla-core==0.6.2 einops`.
"""

import math

import torch
from fla.modules import activations
from fla.modules.fused_cross_entropy import cross_entropy_loss
from fla.modules.rotary import rotary_embedding
from fla.modules.token_shift import token_shift
from fla.ops.utils.matmul import matmul
from liger_kernel.transformers import functional as liger
from torch.nn import functional

import stridewatch

ROWS, WIDTH, EPS = 64, 256, 1e-6
OPERATORS = []


def add(name, inputs, reference, impl, library="liger", backward=True, **options):
    layouts = ["transposed", "padded", "stepped", "expanded"]
    OPERATORS.append(
        stridewatch.Operator(
            name,
            inputs=inputs,
            reference=reference,
            impls={library: impl},
            layouts=layouts,
            backward=backward,
            timed=False,
            time_reference=False,
            **options,
        )
    )


def normal(*shapes):
    return lambda: [torch.randn(shape) for shape in shapes]


def labelled(*shapes):
    return lambda: [*normal(*shapes)(), torch.randint(WIDTH, (ROWS,))]


def distributions(first, second):
    """Only the first has a gradient."""
    return lambda: (first(torch.randn(MATRIX), 1).requires_grad_(), second(torch.randn(MATRIX), 1))


def unit(x):
    return x * (x.square().mean(-1, keepdim=True) + EPS).rsqrt()


def jensen_shannon(x, target):
    middle = torch.logaddexp(x, target) - math.log(2)
    return ((x.exp() * (x - middle)).sum() + (target.exp() * (target - middle)).sum()) / (2 * len(x))


def sparsemax(x):
    ordered = x.sort(-1, descending=True).values
    thresholds = (ordered.cumsum(-1) - 1) / torch.arange(1, x.shape[-1] + 1, device=x.device)
    return (x - thresholds.amax(-1, keepdim=True)).relu()


def rotated(x, cos, sin):
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def rope_inputs():
    angles = torch.rand(1, 16, 32).repeat(1, 1, 2)
    q, k = (torch.randn(2, 4, 16, 64, requires_grad=True) for _ in range(2))
    return q, k, angles.cos(), angles.sin()


def rope(q, k, cos, sin):
    cos, sin = (table[:, None, :, : table.shape[-1] // 2] for table in (cos, sin))
    return rotated(q, cos, sin), rotated(k, cos, sin)


def rotary_inputs():
    angles = torch.rand(16, 32)
    return torch.randn(2, 16, 4, 64, requires_grad=True), angles.cos(), angles.sin()


MATRIX, VECTOR = (ROWS, WIDTH), (WIDTH,)
one, two = normal(MATRIX), normal(MATRIX, MATRIX)

# Liger saves memory by writing gradients over tensors that it has finished with. `mutates` declares those.
add(
    "cross_entropy",
    labelled(MATRIX),
    lambda x, target: functional.cross_entropy(x, target),
    liger.liger_cross_entropy,
    mutates=["x"],
)
add(
    "fused_linear_cross_entropy",
    labelled((ROWS, 32), (WIDTH, 32)),
    lambda x, weight, target: functional.cross_entropy(x @ weight.T, target),
    liger.liger_fused_linear_cross_entropy,
)
add("swiglu", two, lambda a, b: functional.silu(a) * b, liger.liger_swiglu, mutates=["a", "b"])
add("geglu", two, lambda a, b: functional.gelu(a, approximate="tanh") * b, liger.liger_geglu, mutates=["a", "b"])
add("relu_squared", one, lambda x: x.relu().square(), liger.liger_relu_squared)
add("softmax", one, lambda x: x.softmax(-1), liger.liger_softmax)
add("sparsemax", one, sparsemax, liger.liger_sparsemax)
add(
    "rms_norm",
    normal(MATRIX, VECTOR),
    lambda x, weight: unit(x) * weight,
    lambda x, weight: liger.liger_rms_norm(x, weight, EPS),
    mutates=["grad"],
)
add(
    "fused_add_rms_norm",
    normal(MATRIX, MATRIX, VECTOR),
    lambda x, residual, weight: (unit(x + residual) * weight, x + residual),
    lambda x, residual, weight: liger.liger_fused_add_rms_norm(x, residual, weight, EPS),
    mutates=["grad"],
)
add(
    "layer_norm",
    normal(MATRIX, VECTOR, VECTOR),
    lambda x, weight, bias: functional.layer_norm(x, x.shape[-1:], weight, bias, EPS),
    lambda x, weight, bias: liger.liger_layer_norm(x, weight, bias, EPS),
)
add(
    "group_norm",
    normal((4, 8, 128), (8,), (8,)),
    lambda x, weight, bias: functional.group_norm(x, 2, weight, bias, EPS),
    lambda x, weight, bias: liger.liger_group_norm(x, weight, bias, x.shape[1], 2, EPS),
)
add(
    "poly_norm",
    normal(MATRIX, (3,), ()),
    lambda x, weight, bias: weight[0] * unit(x**3) + weight[1] * unit(x**2) + weight[2] * unit(x) + bias,
    liger.liger_poly_norm,
    mutates=["grad"],
)
add(
    "dyt",
    normal(MATRIX, (1,), VECTOR, VECTOR),
    lambda x, alpha, gamma, beta: gamma * (alpha * x).tanh() + beta,
    liger.liger_dyt,
)
add(
    "kl_div",
    distributions(torch.log_softmax, torch.softmax),
    lambda x, target: functional.kl_div(x, target, reduction="batchmean"),
    lambda x, target: liger.liger_kl_div(x, target, reduction="batchmean"),
)
add("jsd", distributions(torch.log_softmax, torch.log_softmax), jensen_shannon, liger.liger_jsd)
add(
    "tvd",
    distributions(torch.softmax, torch.softmax),
    lambda x, target: (x - target).abs().sum() / (2 * len(x)),
    lambda x, target: liger.liger_tvd(x, target, reduction="batchmean"),
)
add("rope", rope_inputs, rope, liger.liger_rope, mutates=["q", "k", "grad"])

add("swiglu", two, lambda a, b: functional.silu(a) * b, activations.swiglu, "fla")
add("swish", one, lambda x: functional.silu(x), activations.swish, "fla")
add("matmul", normal(MATRIX, (WIDTH, 32)), torch.matmul, matmul, "fla", backward=False)
add("token_shift", normal((2, 32, 64)), lambda x: functional.pad(x, (0, 0, 1, -1)) - x, token_shift, "fla")
add(
    "rotary_embedding",
    rotary_inputs,
    lambda x, cos, sin: rotated(x, cos[:, None], sin[:, None]),
    rotary_embedding,
    "fla",
)
add(
    "cross_entropy_loss",
    labelled(MATRIX),
    lambda x, target: functional.cross_entropy(x, target, reduction="none"),
    lambda x, target: cross_entropy_loss(x, target)[0],
    "fla",
)
