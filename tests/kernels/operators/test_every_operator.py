"""Every operator against torch: random shapes, strides, offsets and dtypes, huge offsets, graphs and stray accesses."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import stridewatch_kernels as kernels
from stridewatch_kernels.shared.plans.geometry import INT32_ROOM
from tests.kernels.problems import OPERATORS, reference_index_add
from tests.kernels.support import DEVICE, Torch, at, counting, ones, whole_numbers


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("op", OPERATORS)
def test_random_layouts(op, seed):
    OPERATORS[op](seed, 3000).check()


@pytest.mark.usefixtures("either_method")
def test_offsets_past_2_to_the_31_in_sparse_memory():
    """Only a few pages of the buffer are touched, so this needs little real memory."""
    step = INT32_ROOM // 2 + 2**20
    x = torch.empty(2 * step + 8, dtype=torch.int8, device=DEVICE).as_strided((3, 8), (step, 1))
    dense, index = counting(3, 8, dtype=torch.int8), torch.tensor([2, 0, 2], device=DEVICE, dtype=torch.int32)
    x.copy_(dense)
    assert torch.equal(kernels.permute(x, (1, 0)), dense.T)
    assert torch.equal(kernels.mul(x, 3), dense * 3)
    assert torch.equal(kernels.index_select(x, 0, index), dense[index])
    assert torch.equal(kernels.index_add(dense, 0, index, x), dense.index_add(0, index, dense))
    assert torch.equal(kernels.index_add_(x, 0, index, dense), dense.index_add(0, index, dense))


def test_gradients_match_torchs():
    def gradients(k):
        x, y, source = (tensor.clone().requires_grad_() for tensor in (ones(3, 4), ones(3), ones(2, 3)))
        total = k.index_add(k.mul(k.permute(x, (1, 0)), y), 0, at(3, 3), source, alpha=2)
        total = k.index_add_(k.mul(total, 3), 0, at(0, 1), source)
        return torch.autograd.grad(k.index_select(total, -1, at(2, 2, 0)), (x, y, source), ones(4, 3))

    torch.testing.assert_close(gradients(kernels), gradients(Torch), rtol=0, atol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(1000, 1080))
@pytest.mark.parametrize("op", OPERATORS)
def test_large_random_layouts(op, seed):
    OPERATORS[op](seed, 4_000_000).check()


@pytest.mark.gpu
@pytest.mark.parametrize("dim", [0, 1])
def test_bfloat16_rounds_once(dim):
    x, source = (torch.randn(640, 640, device="cuda").bfloat16() for _ in range(2))
    index = torch.randint(160, (640,), device="cuda")
    expected = reference_index_add(x, dim, index, source, 0.3)
    torch.testing.assert_close(kernels.index_add(x, dim, index, source, alpha=0.3), expected, rtol=2**-7, atol=1e-5)
    assert torch.equal(kernels.mul(x, source.T), x * source.T)
    assert torch.equal(kernels.mul(x, 0.3), x * 0.3)


@pytest.mark.gpu
def test_offsets_past_2_to_the_31():
    x = whole_numbers(2**16 + 64, 2**15, dtype=torch.int8)
    assert torch.equal(kernels.permute(x, (1, 0)), x.T)
    assert torch.equal(kernels.mul(x, x[-1]), x * x[-1])
    triples = x.view(-1)[: x.numel() // 3 * 3].view(-1, 3)
    assert torch.equal(kernels.permute(triples, (1, 0)), triples.T)
    for dim in (0, 1):
        index = torch.tensor([x.shape[dim] - 1, 0, x.shape[dim] - 1, 5], device="cuda", dtype=torch.int32)
        source = kernels.index_select(x, dim, index)
        assert torch.equal(source, torch.stack([x.select(dim, at) for at in index.tolist()], dim))
        expected = x.clone()
        for target, addend in zip(index.tolist(), source.unbind(dim), strict=True):
            expected.select(dim, target).add_(addend)
        assert torch.equal(kernels.index_add(x, dim, index, source), expected)
        assert torch.equal(kernels.index_add_(x, dim, index, source), expected)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_lines_too_long_for_shared_memory(dtype):
    x, source = whole_numbers(256, 70000, dtype=dtype), whole_numbers(256, 30000, dtype=dtype)
    index = torch.randint(70000, (30000,), device="cuda")
    assert torch.equal(kernels.index_select(x, 1, index), x[:, index])
    assert torch.equal(kernels.index_add(x, 1, index, source), reference_index_add(x, 1, index, source))


@pytest.mark.gpu
def test_a_graph_replays_on_new_values():
    x, source, index = whole_numbers(600, 500), whole_numbers(600, 200), torch.randint(500, (200,), device="cuda")

    def chain(ops, permute):
        total = ops.index_add(x, 1, index, source)
        return ops.mul(permute(ops.index_select(total, 1, index), (1, 0)), source.T)

    chain(kernels, kernels.permute)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = chain(kernels, kernels.permute)
    for targets in (500, 2, 500):
        index.random_(targets)
        x.copy_(whole_numbers(600, 500))
        graph.replay()
        assert torch.equal(result, chain(torch, torch.permute))


SANITIZED = {
    **{op: f"for seed in range(8): problems.{op}(seed, 200_000).check()" for op in OPERATORS},
    "inverting": "plan.SMALL = 0\nfor seed in range(8, 20): problems.index_add(seed, 200_000).check()",
    "odd lines": "x = torch.ones(9001, 131, device='cuda')\n"
    "k.permute(x.char()[1:], (1, 0)), k.softmax(x, 0), k.cumsum(x, 0), k.sum(x, 0)\n"
    "k.layer_norm(x.T.requires_grad_(), (9001,), x[:, 0].requires_grad_()).sum().backward()",
}


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("calls", SANITIZED.values(), ids=SANITIZED)
def test_compute_sanitizer_finds_nothing(calls):
    """Without torch's caching allocator each tensor is an allocation of its own, so an overrun is seen."""
    script = "import torch, stridewatch_kernels as k; from stridewatch_kernels.operators.index_add import plan\n"
    script += f"from tests.kernels import problems; problems.GUARD = 0\n{calls}"
    command = ["compute-sanitizer", "--tool=memcheck", "--error-exitcode=9", sys.executable, "-c", script]
    environment = {**os.environ, "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    done = subprocess.run(command, cwd=Path(__file__).parents[3], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert "ERROR SUMMARY: 0 errors" in done.stdout
