"""Every operator against torch, on random shapes, strides, offsets and dtypes."""

import pytest
import torch

import stridewatch_kernels as kernels
from stridewatch_kernels.shared.plans.geometry import INT32_ROOM
from tests.kernels.problems import DEVICE, OPERATORS, reference_index_add


def counting(*shape, dtype=torch.float32):
    return (torch.arange(torch.Size(shape).numel(), device=DEVICE) % 127).to(dtype).view(shape)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("op", OPERATORS)
def test_random_layouts(op, seed):
    OPERATORS[op](seed, 3000).check()


@pytest.mark.usefixtures("inverting")
@pytest.mark.parametrize("seed", range(25))
def test_random_layouts_through_the_inverted_index(seed):
    OPERATORS["index_add"](seed, 3000).check()


@pytest.mark.parametrize(
    ("shape", "dims", "dtype"),
    [
        ((131, 37), (1, 0), torch.float32),  # skewed stores
        ((3, 45, 7, 9), (3, 2, 1, 0), torch.float16),  # skewed, with flattened sides
        ((41, 5, 13), (1, 0, 2), torch.float32),  # skewed runs
        ((2, 2500, 3), (0, 2, 1), torch.uint8),  # packed, short in the input
        ((2, 3, 1500), (0, 2, 1), torch.float16),  # packed, short in the output
        ((5, 21, 13, 9), (1, 0, 3, 2), torch.float32),  # packed, short in both
        ((71, 67, 3), (1, 0, 2), torch.int16),  # packed runs, with edges on two dims
    ],
)
def test_awkward_permutations(shape, dims, dtype):
    x = torch.randint(100, shape, device=DEVICE, generator=torch.Generator(DEVICE).manual_seed(0)).to(dtype)
    result = kernels.permute(x, dims)
    assert result.is_contiguous()
    assert torch.equal(result, x.permute(dims))


@pytest.mark.usefixtures("inverting")
@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("transposed", ["", "x", "source", "x source"])
def test_index_add_with_lists_and_overflow(dim, transposed):
    index = torch.tensor([5, 6, 6, 7, 7, 7, 4, 39] + [21] * 9 + [22] * 7, device=DEVICE)
    x, source = counting(40, 40), counting(40, 40).narrow(dim, 0, len(index)).contiguous()
    x, source = (t.T.contiguous().T if name in transposed else t for name, t in [("x", x), ("source", source)])
    assert torch.equal(kernels.index_add(x, dim, index, source, alpha=3), reference_index_add(x, dim, index, source, 3))


def test_index_select_from_lines_longer_than_one_window():
    x = torch.arange(2 * 20000, device=DEVICE).view(2, -1)
    index = torch.arange(19999, 0, -3, device=DEVICE)
    assert torch.equal(kernels.index_select(x, 1, index), x[:, index])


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
