"""The distinct calls that one process's tests make, kept until they are swept."""

import hashlib
import inspect
import shlex
from collections.abc import Mapping, Sequence
from types import MethodType
from typing import Any

import torch

from stridewatch.operators import Function
from stridewatch_runners.cases.case import Call, Group, Outcome, plain_text
from stridewatch_runners.measure.checking.exceptions import describe_error
from stridewatch_runners.measure.session import Session
from stridewatch_runners.process.machine import describe_device
from stridewatch_runners.testing.isolation import can_fork, swept_in_children, undisturbed
from stridewatch_runners.testing.outcomes import UNSWEPT, Harvest, SweptCall
from stridewatch_runners.testing.snapshot import Snapshot, describe, tensors_in
from stridewatch_runners.testing.sweeping import Sweep, device_works

# Where a sweep cannot have a process of its own, it waits for the end of the tests, unless its copies take this much.
_MOST_WAITING_BYTES = 2**32
_DEVICE_LOST = "an earlier sweep left the GPU unusable"


class Calls:
    def __init__(self) -> None:
        self.harvest = Harvest()
        self.device_lost = False
        self._waiting: list[tuple[SweptCall, Sweep]] = []

    def note(self, test: str, package: str, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        tensors = tensors_in((args, kwargs))
        if not tensors or not all(map(_is_real, tensors)) or _is_traced(tensors):
            return
        owner = getattr(function, "__self__", None)
        # Autograd turns gradients off around a Function's `forward`.
        grad = torch.is_grad_enabled() or inspect.isclass(owner)
        if args and isinstance(args[0], torch.nn.Module) and _is_method_of(args[0], function):
            function, args = MethodType(function, args[0]), args[1:]
        op = _name(function)
        facts = (function.__module__, op, getattr(function, "__self__", None), args, kwargs, grad)
        identity = describe((*facts, torch.is_autocast_enabled(tensors[0].device.type)))
        digest = hashlib.blake2b(identity.encode(errors="replace"), digest_size=6).hexdigest()
        if digest in self.harvest.calls:
            return
        call = self.harvest.calls[digest] = SweptCall(package=package, op=op, test=plain_text(test))
        params = {
            "shape": list(tensors[0].shape),
            "dtype": str(tensors[0].dtype).removeprefix("torch."),
            "call": digest,
        }
        try:
            snapshot = Snapshot(function, args, kwargs, grad)
        except Exception as error:
            outcome = Outcome("skipped", UNSWEPT, f"its arguments cannot be copied: {describe_error(error)}")
            call.results = [Group(call=Call(operator=0, point=0, op=op, params=params)).result(package, outcome)]
        else:
            self._waiting.append((call, Sweep(snapshot, op, package, params, integers=False)))

    def sweep_if_due(self) -> None:
        if can_fork() or sum(sweep.snapshot.bytes for _, sweep in self._waiting) > _MOST_WAITING_BYTES:
            self.sweep()

    def sweep(self) -> None:
        while self._waiting:
            call, sweep = self._waiting.pop(0)
            device = sweep.snapshot.device
            if self.device_lost or not device_works(device):
                call.results = [sweep.whole.result(call.package, Outcome("skipped", UNSWEPT, _DEVICE_LOST))]
                self.device_lost = True
                continue
            if self.harvest.device is None or (device.type, self.harvest.device.kind) == ("cuda", "cpu"):
                self.harvest.device, self.harvest.software = describe_device(Session([], device))
            if can_fork():
                call.results = swept_in_children(sweep)
            else:
                with undisturbed():
                    call.results = list(sweep.results())
                self.device_lost = not device_works(device)
            for result in call.results:
                result.reproduce = plain_text(shlex.join(["pytest", call.test, f"--stridewatch={call.package}"]))


def _is_real(tensor: torch.Tensor) -> bool:
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.device.type in ("cpu", "cuda")


def _is_traced(tensors: Sequence[torch.Tensor]) -> bool:
    recorded = any(tensor.is_cuda for tensor in tensors) and torch.cuda.is_current_stream_capturing()
    return bool(recorded or torch._C._is_tracing() or torch._C._are_functorch_transforms_active())


def _is_method_of(module: torch.nn.Module, function: Function) -> bool:
    return any(function is member for base in type(module).__mro__ for member in vars(base).values())


def _name(function: Function) -> str:
    """A module or an autograd Function goes by its class."""
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if owner is not None:
        kind = (owner if inspect.isclass(owner) else type(owner)).__name__
        return kind if name in ("apply", "forward") else f"{kind}.{name}"
    return str(getattr(getattr(function, "_init_fn", function), "__qualname__", name)).rpartition("<locals>.")[2][:200]
