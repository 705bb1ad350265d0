"""Runs torch's OpInfo samples on the CPU, and notes the calls that reach some aten operators.

OpInfo describes torch's Python functions. Watching the dispatcher turns those into overloads with no table of names.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import torch
from torch._ops import OpOverload
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

from stridewatch_runners.sources.audit.aten import family_name, find_overload, without_defaults
from stridewatch_runners.sources.audit.samples import Sample, stored

_DTYPES = (torch.float32, torch.int32, torch.int64, torch.bool, torch.complex64)
_MOST_SAMPLES, _SAMPLES_A_GLANCE = 120, 10
_MOST_ELEMENTS = 20_000
_CALLS_A_SAMPLE = 3
BATCHED_RANK = 3


@dataclass(frozen=True)
class Seen:
    """A call that reached an overload, and the dtypes of what came back."""

    name: str
    sample: Sample
    dtypes: list[torch.dtype]


def namesakes(family: str) -> list[int]:
    """The positions of the OpInfos that go by a family's name."""
    return [position for position in range(len(op_db)) if _stem(family) in _names(position)]


def calls_in(position: int, family: str, batched: bool = False) -> list[Seen]:
    """The calls to a family that one OpInfo's samples make, forward or backward.

    With `batched`, each input of `BATCHED_RANK` is given one more leading dim, and the other samples are left out.
    """
    info, seen = op_db[position], []
    callers = [info, *(alias.op for alias in info.aliases)]
    if _stem(family) in _names(position) and not batched:
        # Python never calls some overloads, and handles others with no dispatch.
        callers += [getattr(torch.ops.aten, op) for op in {name.partition(".")[0] for name in _members(family)}]
    samples = _spread(_batches(position) if batched else _samples(position), _MOST_SAMPLES)
    for backward in (False, True):
        with _Spy([family], backward).listening() as spy:
            for sample in samples:
                for caller in callers[:1] if backward else sorted(callers, key=lambda caller: caller is not info):
                    seen += spy.watch(partial(_call, caller, sample, backward))[:_CALLS_A_SAMPLE]
        if seen:
            break
    return seen


def families_reached(families: Collection[str], positions: Sequence[int]) -> list[tuple[str, int]]:
    """Which of these families each of these OpInfos reaches, going by a few of its samples."""
    samples = {position: _spread(_samples(position), _SAMPLES_A_GLANCE) for position in positions}
    reached = set()
    for backward in (False, True):
        with _Spy(families, backward).listening() as spy:
            for position in positions:
                for sample in samples[position] if op_db[position].supports_autograd or not backward else ():
                    calls = spy.watch(partial(_call, op_db[position], sample, backward))
                    reached |= {(family_name(call.name), position) for call in calls}
    return sorted(reached)


class _Spy:
    """A kernel in front of torch's own, for every overload of some families."""

    def __init__(self, families: Collection[str], backward: bool) -> None:
        names = [name for family in families for name in _members(family)]
        # An operator that is made of others has no derivative once it has a kernel of its own.
        self._names = [name for name in names if not (backward and _is_composite(name) and "backward" not in name)]
        self._calls: list[tuple[Seen, list[int]]] | None = None
        self._alive: list[Any] = []

    @contextmanager
    def listening(self) -> Iterator["_Spy"]:
        library = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
        for name in self._names:
            kernel = partial(self._kernel, name, find_overload(name), torch.library.get_kernel(f"aten::{name}", "CPU"))
            library.impl(name, kernel, "CPU", with_keyset=True)  # type: ignore[no-untyped-call]
        try:
            yield self
        finally:
            library._destroy()  # type: ignore[no-untyped-call]

    def watch(self, prepare: Callable[[], Callable[[], Any]]) -> list[Seen]:
        calls: list[tuple[Seen, list[int]]] = []
        returned = None
        with suppress(Exception):
            call = prepare()
            self._calls = calls
            returned = call()
        self._calls = None
        visible, found = set(map(_storage, tree_leaves(returned))), []
        for seen, storages in calls:
            public = tuple(position for position, storage in enumerate(storages) if storage and storage in visible)
            found.append(replace(seen, sample=replace(seen.sample, public=public * (len(public) < len(storages)))))
        self._alive.clear()
        return found

    def _kernel(self, name: str, overload: OpOverload, original: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        calls, self._calls, sample = self._calls, None, None
        if calls is not None:
            arguments = dict(zip((each.name for each in overload._schema.arguments), args, strict=False)) | kwargs
            if all(leaf.numel() <= _MOST_ELEMENTS for leaf in _tensors(arguments)):
                with suppress(TypeError, RuntimeError):
                    sample = Sample(stored(without_defaults(overload, arguments)))
        self._calls = calls
        returned = original.call_boxed(keys, *args, **kwargs)
        if calls is not None and sample is not None:
            self._alive.append(returned)
            storages = list(map(_storage, returned)) if isinstance(returned, tuple) else []
            calls.append((Seen(name, sample, [x.dtype for x in _tensors(returned)]), storages))
        return returned


def _call(caller: Callable[..., Any], sample: Any, backward: bool) -> Callable[[], Any]:
    def fresh(x: torch.Tensor) -> torch.Tensor:
        return x.detach().clone().requires_grad_(backward and x.requires_grad)

    args, kwargs = tree_map_only(torch.Tensor, fresh, ((sample.input, *sample.args), sample.kwargs))
    torch.default_generator.manual_seed(0)
    if not backward:
        return partial(caller, *args, **kwargs)
    outputs = [x for x in _tensors(caller(*args, **kwargs)) if x.requires_grad]
    return partial(torch.autograd.backward, outputs, [torch.randn_like(x) for x in outputs])


def _samples(position: int) -> list[Any]:
    info, samples = op_db[position], []
    if dtype := next((dtype for dtype in _DTYPES if info.supports_dtype(dtype, "cpu")), None):
        torch.default_generator.manual_seed(0)
        with suppress(Exception):
            samples.extend(
                info.sample_inputs_func(info, "cpu", dtype, info.supports_autograd and dtype.is_floating_point)
            )
    return samples


def _batches(position: int) -> list[Any]:
    """Half of an input has its signs and its order, and so lies in the same domain."""
    samples = [s for s in _samples(position) if torch.is_tensor(s.input) and s.input.dim() == BATCHED_RANK]
    for sample in samples:
        sample.input = torch.stack([sample.input, (sample.input / 2).to(sample.input.dtype)])
    return samples


def _spread(samples: list[Any], most: int) -> list[Any]:
    """So many, from all over the list. A fixed step would fall in with the loops that made it."""
    order = torch.randperm(len(samples), generator=torch.Generator().manual_seed(0))
    return [samples[position] for position in sorted(order[:most].tolist())]


@cache
def _names(position: int) -> set[str]:
    info = op_db[position]
    names = [info.name, info.aten_name or "", *(alias.name for alias in info.aliases)]
    spellings = [spelling for name in names for spelling in (name.rpartition(".")[2], name.replace(".", "_"))]
    return {_stem(family_name(spelling)) for spelling in spellings}


def _stem(name: str) -> str:
    return re.sub(r"^_(?!_)", "", name)


@cache
def _families() -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for qualified in sorted(torch._C._dispatch_get_all_op_names()):
        namespace, _, name = qualified.partition("::")
        if namespace == "aten":
            families.setdefault(family_name(name), []).append(name)
    return families


def _members(family: str) -> list[str]:
    names = _families().get(family, [])
    return [name for name in names if torch._C._dispatch_has_computed_kernel_for_dispatch_key(f"aten::{name}", "CPU")]


def _is_composite(name: str) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", "CompositeImplicitAutograd")


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _storage(leaf: Any) -> int:
    return leaf.untyped_storage()._cdata if isinstance(leaf, torch.Tensor) and leaf.layout == torch.strided else 0
