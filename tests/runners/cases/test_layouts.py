import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from stridewatch.errors import InputError
from stridewatch_runners.cases.layouts.geometry import Geometry, Spec, dense
from stridewatch_runners.cases.sweep import covers, resolve, sweep
from stridewatch_runners.measure.interpreter import loses_stores
from stridewatch_runners.measure.operands.memory import Memory
from stridewatch_runners.measure.operands.tensors import address_range, overlap

pytestmark = pytest.mark.usefixtures("one_thread")

shapes = st.lists(st.integers(0, 4), max_size=4).map(tuple)
dtypes = st.sampled_from([torch.float32, torch.bfloat16, torch.int64, torch.uint8, torch.bool, torch.complex64])


def spec(*shape, floating=True):
    return Spec(shape, "float32" if floating else "int64", floating, dense(shape))


def labels(wanted, specs, written=()):
    return [arrangement.label for arrangement in sweep(wanted, specs, (), written)]


def laid_out(values, layouts):
    return Memory(values, resolve(layouts, {name: spec(*tensor.shape) for name, tensor in values.items()}))


def test_each_operand_varies_alone_and_then_all_together():
    specs = {"x": spec(4, 6), "index": spec(3, floating=False), "y": spec(3, 6)}
    assert labels(["transposed", "offset"], specs) == [
        "contiguous",
        *("x=transposed", "y=transposed", "all=transposed"),
        *("x=offset", "index=offset", "y=offset", "all=offset"),
    ]


def test_layouts_that_come_to_the_same_strides_run_once():
    assert labels(["transposed", "order:1-0", {"x": (1, 4)}], {"x": spec(4, 6)}) == ["contiguous", "x=transposed"]
    assert labels(["transposed", "padded"], {"x": spec(1, 6)}) == ["contiguous"]


def test_a_written_operand_shares_no_memory():
    specs = {"out": spec(4, 6), "x": spec(4, 6), "y": spec(4, 6)}
    found = labels(["expanded", "aliased"], specs, written={"out"})
    assert found == ["contiguous", "x=expanded", "y=expanded", "all=expanded", "y=aliased:x"]


def test_channels_last_is_torch_s():
    tensor = torch.randn(2, 3, 4, 5)
    assert laid_out({"x": tensor}, {"x": "channels_last"}).tensors["x"].is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("wanted", ["sideways", "padded:x", "padded:0", "offset:1-2", {"x": 3}, {"x": (-1, 2)}, 7])
def test_a_bad_layout_is_an_input_error(wanted):
    with pytest.raises(InputError):
        labels([wanted], {"x": spec(4, 6)})


def test_a_declared_layout_covers_its_arguments_and_no_other_operand():
    assert covers("padded", {"x": "padded:8"})
    assert not covers("y=padded", {"x": "padded"})
    assert not covers("padded:3", {"x": "padded:8"})


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 9)), max_size=3))
def test_strides_that_do_not_repeat_give_each_element_its_own_address(dims):
    shape, strides = [size for size, _ in dims], tuple(stride for _, stride in dims)
    addresses = [sum(map(int.__mul__, index, strides)) for index in itertools.product(*map(range, shape))]
    assert Geometry(strides).extent(shape) == max(addresses) + 1
    assert Geometry(strides).repeats(shape) or len(set(addresses)) == len(addresses)


@given(shapes, dtypes)
def test_every_default_layout_holds_valid_values_and_sees_any_write(shape, dtype):
    values = {name: (torch.rand(shape) * 100).to(dtype) for name in "xy"}
    specs = {name: spec(*shape) for name in values}
    for arrangement in sweep(["default"], specs):
        memory = laid_out(values, arrangement.layouts)
        known = {value for tensor in values.values() for value in tensor.flatten().tolist()}
        for name, tensor in memory.tensors.items():
            assert torch.equal(tensor, values[name]) or name in memory.altered
            assert set(tensor.flatten().tolist()) <= known
        assert memory.damage() == []
        if memory.tensors["y"].numel():
            last = memory.tensors["y"][(-1,) * len(shape)]
            last.copy_(~last if dtype == torch.bool else last + 1)
            assert "was overwritten" in memory.damage()[0].message
            memory.restore()
            assert memory.damage() == []


def test_aliases_share_what_they_say():
    values = {"x": torch.randn(20, 10), "y": torch.randn(20, 10)}
    memories = [laid_out(values, {"y": f"{name}:x"}) for name in ("aliased", "overlapping", "overlapping_storage")]
    same, views, storages = (memory.tensors for memory in memories)
    assert same["x"] is same["y"]
    for pair, shared in [(views, True), (storages, False)]:
        assert overlap(address_range(pair["x"]), address_range(pair["y"]))
        assert (pair["x"].untyped_storage().data_ptr() == pair["y"].untyped_storage().data_ptr()) is shared
        assert torch.equal(pair["x"], values["x"])


@pytest.mark.gpu
def test_overlap_between_storages_is_found_by_address():
    x = torch.randn(100, device="cuda")
    assert loses_stores([x, torch.from_dlpack(x[1:])])
    assert not loses_stores([x, x[1:], x.clone()])


def test_a_replica_has_the_same_operands_elsewhere():
    memory = laid_out({"x": torch.randn(20, 10), "y": torch.randn(20, 10)}, {"y": "overlapping:x"})
    replica = memory.replica()
    replica.tensors["x"].zero_()
    replica.reset(["x"])
    for name, tensor in memory.tensors.items():
        twin = replica.tensors[name]
        assert (twin.stride(), twin.storage_offset()) == (tensor.stride(), tensor.storage_offset())
        assert torch.equal(twin, tensor)
        assert not memory.holds(twin)
