"""A call on contiguous copies before its sweep, which shows what kind of call it is."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from stridewatch_runners.measure.checking.expected import random_state
from stridewatch_runners.measure.operands.gradients import overwritable
from stridewatch_runners.testing.snapshot import Snapshot, tensors_in


@dataclass(frozen=True)
class Rehearsal:
    """It is empty if the call raised."""

    arguments: dict[str, Any] = field(default_factory=dict)
    """By name, as the call left them."""
    results: list[torch.Tensor] = field(default_factory=list)
    floats: list[float] = field(default_factory=list)
    draws: bool = False
    """Whether it took numbers from torch's generator."""

    @property
    def operands(self) -> list[torch.Tensor]:
        return tensors_in(self.arguments)

    @property
    def borrows(self) -> bool:
        """Whether the results are new tensors in the operands' memory, and not the operands themselves."""
        given = storages(self.operands)
        within = all(x.layout == torch.strided and x.untyped_storage() in given for x in self.results)
        return bool(self.results) and within and not {*map(id, self.results)} & {*map(id, self.operands)}

    def repeats(self, other: "Rehearsal") -> bool:
        with suppress(RuntimeError):
            return self is other or all(map(torch.equal, self.operands + self.results, other.operands + other.results))
        return False


def rehearse(snapshot: Snapshot) -> Rehearsal:
    """Its seeds are drawn afresh."""
    with suppress(Exception):
        copied = Snapshot(snapshot.function, snapshot.args, snapshot.kwargs, grad=True)
        args, kwargs = tree_map_only(torch.Tensor, _as_an_activation, (copied.args, copied.kwargs))
        before = random_state(snapshot.device)
        returned = snapshot.as_called(copied.unseeded)(*args, **kwargs)
        floats = [leaf for leaf in tree_leaves(returned) if isinstance(leaf, float)]
        draws = random_state(snapshot.device) != before
        return Rehearsal(snapshot.by_name(args, kwargs), tensors_in(returned), floats, draws)
    return Rehearsal()


def storages(tensors: list[torch.Tensor]) -> list[torch.UntypedStorage]:
    return [x.untyped_storage() for x in tensors if x.layout == torch.strided]


def _as_an_activation(x: torch.Tensor) -> torch.Tensor:
    return overwritable(x.contiguous()) if x.layout == torch.strided else x
