"""Tests that call Liger-Kernel's functions on contiguous tensors, for the pytest plugin to sweep.

    pip install --no-deps liger-kernel==0.8.7
    pytest benchmarks/liger_calls.py --stridewatch=liger_kernel

Only the gradient of `liger_cross_entropy` should be found wrong.
"""

import pytest
import torch
from liger_kernel.transformers import LigerRMSNorm, LigerSwiGLUMLP
from liger_kernel.transformers import functional as liger
from torch.utils._pytree import tree_leaves

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ROWS, WIDTH, EPS = 16, 64, 1e-6
MATRIX = (ROWS, WIDTH)


class Config:
    hidden_size, intermediate_size, hidden_act = WIDTH, 2 * WIDTH, "silu"


def normal(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def labels():
    return torch.randint(WIDTH, (ROWS,))


def distributions(first, second):
    return first(torch.randn(MATRIX), 1).requires_grad_(), second(torch.randn(MATRIX), 1)


def tables():
    angles = torch.rand(1, 8, 16).repeat(1, 1, 2)
    return angles.cos(), angles.sin()


CALLS = {
    "cross_entropy": lambda: liger.liger_cross_entropy(*normal(MATRIX), labels()),
    "fused_linear_cross_entropy": lambda: liger.liger_fused_linear_cross_entropy(
        *normal((ROWS, 32), (WIDTH, 32)), labels()
    ),
    "fused_linear_jsd": lambda: liger.liger_fused_linear_jsd(
        *normal((ROWS, 32), (WIDTH, 32)), torch.randn(ROWS, 32), torch.randn(WIDTH, 32)
    ),
    "swiglu": lambda: liger.liger_swiglu(*normal(MATRIX, MATRIX)),
    "geglu": lambda: liger.liger_geglu(*normal(MATRIX, MATRIX)),
    "relu_squared": lambda: liger.liger_relu_squared(*normal(MATRIX)),
    "softmax": lambda: liger.liger_softmax(*normal(MATRIX)),
    "sparsemax": lambda: liger.liger_sparsemax(*normal(MATRIX)),
    "rms_norm": lambda: liger.liger_rms_norm(*normal(MATRIX, WIDTH), EPS),
    "fused_add_rms_norm": lambda: liger.liger_fused_add_rms_norm(*normal(MATRIX, MATRIX, WIDTH), EPS),
    "layer_norm": lambda: liger.liger_layer_norm(*normal(MATRIX, WIDTH, WIDTH), EPS),
    "group_norm": lambda: liger.liger_group_norm(*normal((4, 8, 32), 8, 8), 8, 2, EPS),
    "poly_norm": lambda: liger.liger_poly_norm(*normal(MATRIX, 3, ())),
    "dyt": lambda: liger.liger_dyt(*normal(MATRIX, 1, WIDTH, WIDTH)),
    "kl_div": lambda: liger.liger_kl_div(*distributions(torch.log_softmax, torch.softmax), reduction="batchmean"),
    "jsd": lambda: liger.liger_jsd(*distributions(torch.log_softmax, torch.log_softmax)),
    "tvd": lambda: liger.liger_tvd(*distributions(torch.softmax, torch.softmax)),
    "rope": lambda: liger.liger_rope(*normal((2, 4, 8, 32), (2, 4, 8, 32)), *tables()),
    "rms_norm_module": lambda: LigerRMSNorm(WIDTH).bfloat16()(normal(MATRIX)[0].bfloat16()),
    "mlp_module": lambda: LigerSwiGLUMLP(Config())(*normal(MATRIX)),
}


@pytest.mark.parametrize("name", CALLS)
def test_it_is_finite(name):
    torch.manual_seed(0)
    with torch.device(DEVICE):
        outputs = tree_leaves(CALLS[name]())
    assert all(output.isfinite().all() for output in outputs)
