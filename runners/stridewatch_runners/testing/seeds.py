"""Even torch deals a seed's numbers out in memory order, so a seeded call owes no layout the same numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from stridewatch.operators import Function
from stridewatch_runners.measure.operands.problem import seed_torch

_SEEDS = 2**31


def reseeded(name: str, value: Any, device: torch.device) -> Any:
    """A seed or a generator, drawn afresh from the device's own. Any other argument as it is."""
    is_generator = isinstance(value, torch.Generator)
    if not (is_generator or (type(value) is int and name.rpartition("_")[2] == "seed")):
        return value
    seed = int(torch.randint(_SEEDS, (), device=device))
    return value.manual_seed(seed) if is_generator else seed


def with_one_seed(function: Function, device: torch.device) -> Function:
    """The function, drawing the same numbers at each call."""

    def call(*args: Any, **kwargs: Any) -> Any:
        with torch.random.fork_rng(range(torch.cuda.device_count()) if device.type == "cuda" else []):
            seed_torch(0, device)
            return function(*args, **kwargs)

    vars(call).update(vars(function))
    return call


class ContiguousDraws(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """For a seed that cannot be reached: each of torch's draws is dealt out as it is to a contiguous tensor."""

    reordered = False

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """torch.compile goes on compiling."""
        return True

    def __torch_dispatch__(
        self, op: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        x = args[0] if args and torch.Tag.nondeterministic_seeded in op.tags else None
        if not isinstance(x, torch.Tensor) or x.is_contiguous():
            return op(*args, **(kwargs or {}))
        self.reordered, dense = True, x.contiguous()
        result = op(dense, *args[1:], **(kwargs or {}))
        return x.copy_(dense) if result is dense else result
