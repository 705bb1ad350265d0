"""What the interpreter cannot show: the compiled code, huge offsets, graphs, streams and stray accesses."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import stridewatch_kernels as kernels
from tests.kernels.problems import OPERATORS, reference_index_add

pytestmark = pytest.mark.gpu


def whole_numbers(*shape, dtype=torch.float32):
    return torch.randint(-8, 8, shape, device="cuda", dtype=torch.int8).to(dtype)


@pytest.mark.parametrize("seed", range(1000, 1080))
@pytest.mark.parametrize("op", OPERATORS)
def test_large_random_layouts(op, seed):
    OPERATORS[op](seed, 4_000_000).check()


@pytest.mark.usefixtures("inverting")
@pytest.mark.parametrize("seed", range(2000, 2060))
def test_large_random_layouts_through_the_inverted_index(seed):
    OPERATORS["index_add"](seed, 1_000_000).check()


@pytest.mark.parametrize("dim", [0, 1])
def test_bfloat16_rounds_once(dim):
    x, source = (torch.randn(640, 640, device="cuda").bfloat16() for _ in range(2))
    index = torch.randint(160, (640,), device="cuda")
    expected = reference_index_add(x, dim, index, source, 0.3)
    torch.testing.assert_close(kernels.index_add(x, dim, index, source, alpha=0.3), expected, rtol=2**-7, atol=1e-5)
    assert torch.equal(kernels.mul(x, source.T), x * source.T)
    assert torch.equal(kernels.mul(x, 0.3), x * 0.3)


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
        for at, addend in zip(index.tolist(), source.unbind(dim), strict=True):
            expected.select(dim, at).add_(addend)
        assert torch.equal(kernels.index_add(x, dim, index, source), expected)
        assert torch.equal(kernels.index_add_(x, dim, index, source), expected)


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("targets", [1, 7, 100, 2048])
def test_repeats_race_for_lists_and_slots(dim, targets):
    x, source = (whole_numbers(2048, 2048, dtype=torch.float16) for _ in range(2))
    for _ in range(10):
        index = torch.randint(targets, (2048,), device="cuda")
        assert torch.equal(kernels.index_add(x, dim, index, source), reference_index_add(x, dim, index, source))


@pytest.mark.parametrize("count", [16384, 32768])
def test_no_source_is_lost_while_a_slot_opens(count):
    """At these lengths a block of the index is shorter than a program, so several warps hold each element."""
    x, source = torch.zeros(64, 32, device="cuda"), torch.ones(count, 32, device="cuda")
    indices = [torch.randint(targets, (count,), device="cuda") for targets in (1, 8, 64)]
    totals = torch.stack([kernels.index_add(x, 0, index, source).sum() for index in indices * 200])
    assert totals.unique().tolist() == [source.numel()]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_lines_too_long_for_shared_memory(dtype):
    x, source = whole_numbers(256, 70000, dtype=dtype), whole_numbers(256, 30000, dtype=dtype)
    index = torch.randint(70000, (30000,), device="cuda")
    assert torch.equal(kernels.index_select(x, 1, index), x[:, index])
    assert torch.equal(kernels.index_add(x, 1, index, source), reference_index_add(x, 1, index, source))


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


def test_streams_share_no_state():
    x, source = whole_numbers(1024, 1024), whole_numbers(512, 1024)
    indices = [torch.randint(targets, (512,), device="cuda") for targets in (1024, 3, 1024, 40) * 4]
    torch.cuda.synchronize()
    results = []
    for index in indices:
        with torch.cuda.stream(torch.cuda.Stream()):
            results.append(kernels.index_add(x, 0, index, source))
    torch.cuda.synchronize()
    assert all(torch.equal(got, x.index_add(0, index, source)) for got, index in zip(results, indices, strict=True))


@pytest.mark.parametrize("op", ["index_add", "index_select"])
def test_a_bad_index_is_reported_with_no_sync_and_no_harm(op):
    x, index = whole_numbers(64, 64), torch.tensor([1, 64, -1, 2**40], device="cuda")
    args = (x, 0, index, x[:4]) if op == "index_add" else (x, 0, index)
    getattr(kernels, op)(*args)
    with pytest.raises(IndexError):
        kernels.check_indices()
    torch.cuda.set_sync_debug_mode("error")
    try:
        getattr(kernels, op)(*args)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    with pytest.raises(IndexError, match="earlier call"):
        kernels.index_select(x, 0, index[:1])
    assert torch.equal(kernels.index_select(x, 0, index[:1]), x[1:2])
    kernels.check_indices()


def test_a_cpu_number_scales_a_gpu_tensor():
    x, number = whole_numbers(5, 7, dtype=torch.float16), torch.tensor(0.1, dtype=torch.float64)
    assert torch.equal(kernels.mul(number, x), number * x)


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
def test_compute_sanitizer_finds_nothing():
    """Without torch's caching allocator each tensor is an allocation of its own, so an overrun is seen."""
    script = "from tests.kernels import problems; problems.GUARD = 0\n"
    script += "for seed in range(8):\n for make in problems.OPERATORS.values(): make(seed, 200_000).check()\n"
    script += "from stridewatch_kernels.operators.index_add import plan; plan.SMALL = 0\n"
    script += "for seed in range(8, 20): problems.index_add(seed, 200_000).check()"
    command = ["compute-sanitizer", "--tool=memcheck", "--error-exitcode=9", sys.executable, "-c", script]
    environment = {**os.environ, "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert "ERROR SUMMARY: 0 errors" in done.stdout
